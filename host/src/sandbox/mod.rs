//! Runs the guest: each call under a deadline and a memory cap.

mod approval;
mod bindings;
mod calls;
mod code;
mod engine_config;
mod exports;
mod extras;
mod imports;
mod instance;
mod machine;
mod name_imports;
mod profile_imports;
mod published_imports;
mod sink_imports;
mod sqlpad_imports;
mod statements;
mod survey;
mod turns;
mod wasi;
mod writes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sqlmoat_config::caller::Caller;
use sqlmoat_contract::{Call, locked};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout, timeout_at};
use wasmtime::{Engine, Store};

use self::approval::Tickets;
pub use self::approval::unguessable;
use self::bindings::exports::sqlmoat::core::server::Guest as Exports;
pub use self::extras::Extras;
use self::instance::{Instance, State};
pub use self::machine::Machine;
use self::turns::Turns;
use crate::grants::Grants;

const MAX_IDLE_INSTANCES: usize = 4;

/// After the deadline, how long the guest has to report the timeout itself.
const GRACE: Duration = Duration::from_millis(250);

/// The guest, for one caller: instances are reused between that caller's calls only.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    machine: Arc<Machine>,
    grants: Arc<Grants>,
    idle: Mutex<Vec<(Instance, OwnedSemaphorePermit)>>,
    turns: Turns,
    tickets: Tickets,
}

impl Sandbox {
    pub fn new(machine: Arc<Machine>, grants: Arc<Grants>) -> Self {
        let limits = grants.limits;
        let running = if grants.caller.subject.is_some() { limits.calls_per_user } else { limits.running_calls };
        let turns = Turns::new(machine.turns.clone(), running, limits.waiting_calls);
        Self(Arc::new(Shared { machine, grants, idle: Mutex::default(), turns, tickets: Tickets::default() }))
    }

    /// Another on the same machine.
    pub fn with_grants(&self, grants: Arc<Grants>) -> Self {
        Self::new(self.0.machine.clone(), grants)
    }

    pub fn grants(&self) -> &Arc<Grants> {
        &self.0.grants
    }

    pub fn caller(&self) -> &Caller {
        &self.0.grants.caller
    }

    /// After a reload, so that no late yes runs a write under the old rules.
    pub fn forget_questions(&self) {
        self.0.tickets.forget();
    }

    /// Whether a person must approve each write.
    pub fn asks(&self) -> bool {
        self.0.grants.time_to_approve.is_some()
    }

    /// How many of its calls run or wait.
    pub fn admitted(&self) -> usize {
        self.0.turns.admitted()
    }

    /// Gives the export's answer, or says why there is none. Dropping the future stops the work.
    async fn run<T: Send + 'static>(
        &self,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let call = Call::claiming(self.caller().claims.clone(), self.0.grants.limits.timeout);
        let deadline = call.deadline().into();
        let turn = self.0.turns.take(deadline).await?;
        let mut running = Running { call: Some(call.clone()), engine: self.0.machine.linked.engine().clone() };
        let mut task = self.0.machine.jobs.submit({
            let shared = self.0.clone();
            let call = call.clone();
            let runtime = tokio::runtime::Handle::current();
            move || {
                let _turn = turn;
                // Outside a runtime, wasmtime-wasi would start one of its own for a guest that writes to a stream.
                let _inside = runtime.enter();
                shared.run_here(call, export)
            }
        });
        let joined = match timeout_at(deadline, &mut task).await {
            Ok(joined) => joined,
            Err(_) => {
                call.stop();
                timeout(GRACE, task).await.map_err(|_| self.0.grants.timeout_message())?
            }
        };
        running.call = None;
        joined.unwrap_or_else(|_| Err("The call failed inside sqlmoat, whose standard error has the cause.".into()))
    }
}

impl Shared {
    fn run_here<T>(
        &self,
        call: Call,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let idle = || locked(&self.idle);
        let (linked, (kept, place)) = (&self.machine.linked, idle().pop().unzip());
        let mut instance = kept.unwrap_or_else(|| Instance::new(linked.engine(), self.grants.clone(), call.clone()));
        let answer = instance.run(linked, call, export)?;
        let mut idle = idle();
        if instance.is_reusable() && idle.len() < MAX_IDLE_INSTANCES {
            idle.extend(place.or_else(|| self.machine.place_to_keep()).map(|place| (instance, place)));
        }
        Ok(answer)
    }
}

/// Stops a call that nobody waits for any more.
struct Running {
    call: Option<Call>,
    engine: Engine,
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(call) = self.call.take() else { return };
        let engine = self.engine.clone();
        let stop = move || {
            call.stop();
            engine.increment_epoch();
        };
        stop();
        // Once more, for a guest or engine that had just looked and was about to go on.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                sleep(GRACE).await;
                stop();
            });
        }
    }
}
