//! The guest's code and the threads that run it, which all callers' sandboxes share.

use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::component::{Component, HasSelf, Linker};

use super::instance::State;
use super::{bindings, code, wasi};
use crate::relay::Jobs;

/// Beyond these, a call makes an instance and drops it.
const MAX_KEPT_INSTANCES: usize = 256;

static COMPONENT: LazyLock<wasmtime::Result<Component>> = LazyLock::new(code::load);

pub struct Machine {
    pub(super) linked: bindings::GuestPre<State>,
    pub(super) jobs: Jobs,
    pub(super) turns: Arc<Semaphore>,
    running_calls: usize,
    kept: Arc<Semaphore>,
}

impl Machine {
    /// Loading the guest and copying its data take as long as the rest of the start, so they are done beside it.
    pub fn prepare() {
        std::thread::spawn(|| COMPONENT.as_ref().map(Component::initialize_copy_on_write_image).is_ok());
    }

    pub fn new(jobs: Jobs, running_calls: usize) -> anyhow::Result<Arc<Self>> {
        let component = COMPONENT.as_ref().map_err(|error| anyhow::anyhow!("the guest cannot be loaded: {error}"))?;
        let mut linker = Linker::new(component.engine());
        wasi::add_to_linker(&mut linker)?;
        bindings::Guest::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        let linked = bindings::GuestPre::new(linker.instantiate_pre(component)?)?;
        let [turns, kept] = [running_calls, MAX_KEPT_INSTANCES].map(|places| Arc::new(Semaphore::new(places)));
        Ok(Arc::new(Self { linked, jobs, turns, running_calls, kept }))
    }

    pub fn running(&self) -> usize {
        self.running_calls - self.turns.available_permits()
    }

    pub(super) fn place_to_keep(&self) -> Option<OwnedSemaphorePermit> {
        self.kept.clone().try_acquire_owned().ok()
    }
}
