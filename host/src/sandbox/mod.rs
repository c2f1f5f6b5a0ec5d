//! Runs the guest: each call under a deadline and a memory cap.

mod code;
mod engine_config;
mod imports;
mod instance;
mod machine;
mod published_imports;
mod sink_imports;
mod sqlpad_imports;
mod turns;
mod wasi;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sqlmoat_contract::Call;
use sqlmoat_contract::mcp::{Failure, Offer, ResourceEntry, ResourceText, ToolResult};
use sqlmoat_mcp::Progress;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout, timeout_at};
use wasmtime::{Engine, Store};

use self::bindings::exports::sqlmoat::core::server::Guest as Exports;
use self::instance::{Instance, State};
pub use self::machine::Machine;
use self::sink_imports::Reporter;
use self::turns::Turns;
use crate::caller::Caller;
use crate::grants::Grants;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "guest",
        imports: { "sqlmoat:core/database": trappable, "sqlmoat:core/sinks": trappable, "sqlmoat:core/caller-state": trappable },
        with: {
            "sqlmoat:core/types": sqlmoat_contract::types,
            "sqlmoat:core/sink-types": sqlmoat_contract::sink_types,
            "sqlmoat:core/sinks.sink": crate::sinks::Sink,
            "sqlmoat:core/published-types": sqlmoat_contract::published_types,
            "sqlmoat:core/sqlpad-types": sqlmoat_contract::sqlpad_types,
            "sqlmoat:core/mcp": sqlmoat_contract::mcp,
            "sqlmoat:core/settings": sqlmoat_contract::settings,
            "sqlmoat:core/database.connection": super::imports::OpenConnection,
            "sqlmoat:core/database.rows": sqlmoat_contract::CappedRows,
        },
    });
}

const MAX_PICTURE_BYTES: usize = 2 << 20;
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
}

impl Sandbox {
    pub fn new(machine: Arc<Machine>, grants: Arc<Grants>) -> Self {
        let limits = grants.limits;
        let running = if grants.caller.subject.is_some() { limits.calls_per_user } else { limits.running_calls };
        let turns = Turns::new(machine.turns.clone(), running, limits.waiting_calls);
        Self(Arc::new(Shared { machine, grants, idle: Mutex::default(), turns }))
    }

    pub fn caller(&self) -> &Caller {
        &self.0.grants.caller
    }

    /// How many of its calls run or wait.
    pub fn admitted(&self) -> usize {
        self.0.turns.admitted()
    }

    pub async fn offer(&self) -> anyhow::Result<Offer> {
        self.run(|exports, store| exports.call_get_offer(store)).await.map_err(anyhow::Error::msg)
    }

    /// Runs an export that can reach a connection. An answer that cannot be logged is withheld.
    async fn audited<T: Send + 'static>(
        &self,
        tool: &str,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T> + Send + 'static,
        succeeded: fn(&T) -> bool,
    ) -> Result<T, String> {
        let Some(log) = &self.0.grants.audit else { return self.run(export).await };
        let mut entry = log.begin(&self.caller().name, tool);
        let trail = entry.trail.clone();
        let traced = move |exports: &Exports, store: &mut Store<State>| {
            store.data_mut().trail = Some(trail);
            let answer = export(exports, store);
            store.data_mut().trail = None;
            answer
        };
        let answer = self.run(traced).await;
        entry.finish(if answer.as_ref().is_ok_and(succeeded) { "ok" } else { "error" }).map_err(|error| {
            format!("The call ran, but its answer is withheld: the audit log cannot be written ({error}).")
        })?;
        answer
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
            let (shared, call) = (self.0.clone(), call.clone());
            move || {
                let _turn = turn;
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

    /// The host's own cap on a reply, which holds even if the guest ignores it.
    fn check_size(&self, bytes: usize) -> Result<(), String> {
        let cap = self.0.grants.limits.max_result_bytes;
        if bytes > cap as usize { Err(format!("Too large: the reply passed {cap} bytes.")) } else { Ok(()) }
    }

    fn bounded<T>(&self, answer: Result<T, Failure>, size: impl Fn(&T) -> usize) -> Result<Result<T, Failure>, String> {
        self.check_size(match &answer {
            Ok(answer) => size(answer),
            Err(Failure::NotFound(text) | Failure::Invalid(text) | Failure::Failed(text)) => text.len(),
        })?;
        Ok(answer)
    }
}

impl Shared {
    fn run_here<T>(
        &self,
        call: Call,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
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

impl sqlmoat_mcp::Guest for Sandbox {
    async fn call_tool(
        &self,
        name: String,
        arguments: String,
        progress: Option<Progress>,
    ) -> Result<ToolResult, Failure> {
        let size = |result: &ToolResult| {
            result
                .texts
                .iter()
                .map(|text| text.len().max(1))
                .sum::<usize>()
                .max(result.structured.as_ref().map_or(0, String::len))
        };
        let tool = name.clone();
        let call = move |exports: &Exports, store: &mut Store<State>| {
            store.data_mut().reporter = Reporter::new(progress);
            let answer = exports.call_call_tool(&mut *store, &name, &arguments);
            store.data_mut().reporter = Reporter::default();
            answer
        };
        let answer = self.audited(&tool, call, |answer| answer.as_ref().is_ok_and(|result| !result.is_error)).await;
        let failed = |reason| Ok(ToolResult { texts: vec![reason], structured: None, picture: None, is_error: true });
        match answer.and_then(|answer| self.bounded(answer, size)) {
            Ok(Ok(ToolResult { picture: Some(png), .. })) if png.len() > MAX_PICTURE_BYTES => {
                failed("Too large: the picture passed 2 MiB.".into())
            }
            answer => answer.unwrap_or_else(failed),
        }
    }

    async fn list_resources(&self) -> Result<Vec<ResourceEntry>, Failure> {
        self.audited("resources/list", |exports, store| exports.call_list_resources(store), |_| true)
            .await
            .map_err(Failure::Failed)
    }

    async fn read_resource(&self, uri: String) -> Result<ResourceText, Failure> {
        let answer = self
            .audited("resources/read", move |exports, store| exports.call_read_resource(store, &uri), Result::is_ok)
            .await;
        answer.and_then(|answer| self.bounded(answer, |resource| resource.text.len())).map_err(Failure::Failed)?
    }

    async fn get_prompt(&self, name: String, arguments: String) -> Result<String, Failure> {
        let answer = self
            .audited(
                "prompts/get",
                move |exports, store| exports.call_get_prompt(store, &name, &arguments),
                Result::is_ok,
            )
            .await;
        answer.and_then(|answer| self.bounded(answer, String::len)).map_err(Failure::Failed)?
    }
}
