//! Calls the guest's exports for MCP. Each call is audited, and each answer's size is checked.

use sqlmoat_contract::mcp::{Failure, Offer, ResourceEntry, ResourceText};
use sqlmoat_mcp::Progress;
use sqlmoat_mcp::asking::{Called, Person};
use wasmtime::Store;

use super::instance::State;
use super::{Exports, Sandbox};
use crate::audit::{Reason, Trail};

impl Sandbox {
    pub async fn offer(&self) -> anyhow::Result<Offer> {
        self.run(|exports, store| exports.call_get_offer(store)).await.map_err(anyhow::Error::msg)
    }

    /// Runs an export that can reach a connection.
    pub(super) async fn audited<T: Send + 'static>(
        &self,
        tool: &str,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T> + Send + 'static,
        succeeded: fn(&T) -> bool,
    ) -> Result<T, String> {
        self.logged(tool, |trail| self.traced(trail, export), succeeded).await
    }

    pub(super) async fn traced<T: Send + 'static>(
        &self,
        trail: Trail,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let traced = move |exports: &Exports, store: &mut Store<State>| {
            store.data_mut().trail = trail;
            let answer = export(exports, store);
            store.data_mut().trail = Trail::default();
            answer
        };
        self.run(traced).await
    }

    /// An answer that cannot be logged is withheld.
    pub(super) async fn logged<T, Work: Future<Output = Result<T, String>>>(
        &self,
        tool: &str,
        work: impl FnOnce(Trail) -> Work,
        succeeded: fn(&T) -> bool,
    ) -> Result<T, String> {
        let Some(log) = &self.0.grants.audit else { return work(Trail::default()).await };
        let mut entry = log.begin(&self.caller().name, tool).map_err(|error| {
            format!("Unavailable: the call was not started, since the audit log cannot be written ({error}).")
        })?;
        let answer = work(entry.trail.clone()).await.inspect_err(|reply| entry.trail.failed(Reason::of_reply(reply)));
        entry.finish(if answer.as_ref().is_ok_and(succeeded) { "ok" } else { "error" }).map_err(|error| {
            format!("The call ran, but its answer is withheld: the audit log cannot be written ({error}).")
        })?;
        answer
    }

    /// The host's own cap on a reply, which holds even if the guest ignores it.
    fn check_size(&self, bytes: usize) -> Result<(), String> {
        let cap = self.0.grants.limits.max_result_bytes;
        if bytes > cap as usize { Err(format!("Too large: the reply passed {cap} bytes.")) } else { Ok(()) }
    }

    pub(super) fn bounded<T>(
        &self,
        answer: Result<T, Failure>,
        size: impl Fn(&T) -> usize,
    ) -> Result<Result<T, Failure>, String> {
        self.check_size(match &answer {
            Ok(answer) => size(answer),
            Err(Failure::NotFound(text) | Failure::Invalid(text) | Failure::Failed(text)) => text.len(),
        })?;
        Ok(answer)
    }
}

impl sqlmoat_mcp::Guest for Sandbox {
    async fn call_tool(
        &self,
        name: String,
        arguments: String,
        progress: Option<Progress>,
        person: Person,
    ) -> Result<Called, Failure> {
        self.call(name, arguments, progress, person).await
    }

    async fn list_resources(&self) -> Result<Vec<ResourceEntry>, Failure> {
        self.audited("resources/list", |exports, store| exports.call_list_resources(store), |_| true)
            .await
            .map_err(Failure::Failed)
    }

    async fn read_resource(&self, uri: String) -> Result<ResourceText, Failure> {
        let read = move |exports: &Exports, store: &mut Store<State>| {
            store.data().trail.reading(&uri);
            exports.call_read_resource(store, &uri)
        };
        let answer = self.audited("resources/read", read, Result::is_ok).await;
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
