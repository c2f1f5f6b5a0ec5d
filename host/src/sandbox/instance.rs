//! One instance of the guest, and the limits on it.

use std::sync::Arc;

use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::{Call, StopHook};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store, Trap, UpdateDeadline};

use super::approval::Approval;
use super::sink_imports::Reporter;
use super::wasi::Wasi;
use super::{Exports, bindings};
use crate::audit::Trail;
use crate::grants::Grants;

const MAX_MEMORY_BYTES: usize = 128 << 20;

/// Wasm memory never shrinks, so an instance that has grown past this is dropped.
const MAX_KEPT_MEMORY_BYTES: usize = 16 << 20;

/// The most that the host allocates to receive one call's arguments or results from the guest.
const MAX_TRANSFER_BYTES: usize = 64 << 20;

const MAX_HANDLES: usize = 16;
const MAX_TABLE_ELEMENTS: usize = 100_000;

/// What the imports work with.
pub struct State {
    pub grants: Arc<Grants>,
    pub call: Call,
    /// A shorter call within it, for the connections that are opened from now on.
    pub hurried: Option<(Call, StopHook)>,
    pub handles: ResourceTable,
    pub panic: Option<String>,
    pub reporter: Reporter,
    pub trail: Trail,
    pub approval: Approval,
    /// Whether the guest has said that its next read is of the catalog.
    pub reads_catalog: bool,
    /// The stand-ins that this call has named.
    pub declared: Arc<Vec<StandIn>>,
    pub wasi: Wasi,
    memory: Memory,
}

pub struct Instance {
    store: Store<State>,
    guest: Option<bindings::Guest>,
}

impl Instance {
    pub fn new(engine: &Engine, grants: Arc<Grants>, call: Call) -> Self {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let mut store = Store::new(
            engine,
            State {
                grants,
                call,
                hurried: None,
                handles,
                panic: None,
                reporter: Reporter::default(),
                trail: Trail::default(),
                approval: Approval::default(),
                reads_catalog: false,
                declared: Arc::default(),
                wasi: Wasi::empty(),
                memory: Memory::default(),
            },
        );
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        // The epoch advances only when some call is stopped, and then each guest asks whether it is that one.
        store.epoch_deadline_callback(|store| match store.data().call.check() {
            Ok(()) => Ok(UpdateDeadline::Continue(1)),
            Err(_) => Ok(UpdateDeadline::Interrupt),
        });
        Self { store, guest: None }
    }

    /// After an error the instance must be dropped.
    pub fn run<T>(
        &mut self,
        linked: &bindings::GuestPre<State>,
        call: Call,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        self.store.data_mut().call = call;
        self.store.data_mut().hurried = None;
        Arc::make_mut(&mut self.store.data_mut().declared).clear();
        self.store.data_mut().reads_catalog = false;
        let asks = self.store.data().grants.time_to_approve.is_some();
        self.store.data_mut().approval = if asks { Approval::Impossible } else { Approval::NotNeeded };
        self.store.set_epoch_deadline(0);
        let enter = || {
            let guest = match &self.guest {
                Some(guest) => guest,
                None => self.guest.insert(linked.instantiate(&mut self.store)?),
            };
            export(guest.sqlmoat_core_server(), &mut self.store)
        };
        enter().map_err(|trap| self.explain(&trap))
    }

    /// A guest that kept a handle could keep a lock with it.
    pub fn is_reusable(&self) -> bool {
        let state = self.store.data();
        state.handles.is_empty() && state.memory.bytes <= MAX_KEPT_MEMORY_BYTES
    }

    fn explain(&self, error: &wasmtime::Error) -> String {
        let state = self.store.data();
        match (error.downcast_ref(), &state.panic) {
            (Some(Trap::Interrupt), _) => state.grants.timeout_message(),
            _ if state.memory.refused => format!(
                "Too large: the call needed more than the sandbox's {} MiB. Send less SQL, or select less.",
                MAX_MEMORY_BYTES >> 20
            ),
            (Some(Trap::StackOverflow), _) => "Refused: the SQL or the result is nested too deeply.".into(),
            (_, Some(panic)) => format!("The call failed inside sqlmoat: {panic}"),
            _ => format!("The call failed inside sqlmoat: {}", error.root_cause()),
        }
    }
}

#[derive(Default)]
struct Memory {
    bytes: usize,
    /// A refused allocation reaches us only as `unreachable`, so the refusal is noted here.
    refused: bool,
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.refused = desired > MAX_MEMORY_BYTES;
        if !self.refused {
            self.bytes = desired;
        }
        Ok(!self.refused)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn memories(&self) -> usize {
        1
    }
}
