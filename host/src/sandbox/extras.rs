//! What a tool's call gives the client beside the guest's answer, and the reading of it later.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlmoat_contract::mcp::Failure;

use super::Sandbox;
use crate::sinks::{Contents, Link};

tokio::task_local! {
    static OF_THIS_CALL: Extras;
}

#[derive(Default)]
pub struct Gathered {
    /// To the files that the call exported.
    pub links: Vec<Link>,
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
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sandbox {
    /// The guest has no part in it, but it takes a turn and is audited like any other read.
    pub async fn read_export(&self, uri: String) -> Result<(Contents, &'static str), Failure> {
        let links = self.grants().links.clone();
        self.audited("resources/read", move |_, _| Ok(links.read(&uri)), Result::is_ok)
            .await
            .map_err(Failure::Failed)?
    }
}
