//! What a tool's call gives the client beside the guest's answer, and the reading of it later.

use std::sync::{Arc, Mutex, MutexGuard};

use sqlmoat_contract::locked;
use sqlmoat_contract::mcp::Failure;
use wasmtime::Store;

use super::bindings::sqlmoat::core::view;
use super::instance::State;
use super::{Exports, Sandbox};
use crate::sinks::{Contents, Link};

const MAX_VIEW_BYTES: usize = 2 << 20;

tokio::task_local! {
    static OF_THIS_CALL: Extras;
}

#[derive(Default)]
pub struct Gathered {
    /// To the files that the call exported.
    pub links: Vec<Link>,
    /// JSON for the page that shows the result to a person.
    pub view: Option<String>,
}

#[derive(Clone, Default)]
pub struct Extras(Arc<Mutex<Gathered>>);

impl Extras {
    /// Runs a call, and collects what its imports add.
    pub async fn gather<T>(call: impl Future<Output = T>) -> (T, Gathered) {
        let extras = Self::default();
        let answer = OF_THIS_CALL.scope(extras.clone(), call).await;
        (answer, std::mem::take(&mut *extras.gathered()))
    }

    /// None outside [`Self::gather`].
    pub(super) fn of_this_call() -> Option<Self> {
        OF_THIS_CALL.try_with(Self::clone).ok()
    }

    pub(super) fn gathered(&self) -> MutexGuard<'_, Gathered> {
        locked(&self.0)
    }
}

impl view::Host for State {
    fn show(&mut self, data: String) {
        if let Some(extras) = self.reporter.extras.as_ref().filter(|_| data.len() <= MAX_VIEW_BYTES) {
            extras.gathered().view = Some(data);
        }
    }
}

impl Sandbox {
    /// The guest has no part in it, but it takes a turn and is audited like any other read.
    pub async fn read_export(&self, uri: String) -> Result<(Contents, &'static str), Failure> {
        let links = self.grants().links.clone();
        let read = move |_: &Exports, store: &mut Store<State>| {
            // The rest of a link is its secret.
            store.data().trail.reading(uri.rsplit('/').next().unwrap_or_default());
            Ok(links.read(&uri))
        };
        self.audited("resources/read", read, Result::is_ok).await.map_err(Failure::Failed)?
    }
}
