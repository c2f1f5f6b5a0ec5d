//! Calls the guest's exports for MCP. Each call is audited, and each answer's size is checked.

use sqlmoat_contract::mcp::{Failure, Offer, ResourceEntry, ResourceText, ToolResult};
use sqlmoat_mcp::Progress;
use wasmtime::Store;

use super::instance::State;
use super::sink_imports::Reporter;
use super::{Exports, Sandbox};

const MAX_PICTURE_BYTES: usize = 2 << 20;

impl Sandbox {
    pub async fn offer(&self) -> anyhow::Result<Offer> {
        self.run(|exports, store| exports.call_get_offer(store)).await.map_err(anyhow::Error::msg)
    }

    /// Runs an export that can reach a connection. An answer that cannot be logged is withheld.
    pub(super) async fn audited<T: Send + 'static>(
        &self,
        tool: &str,
        export: impl FnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T> + Send + 'static,
        succeeded: fn(&T) -> bool,
    ) -> Result<T, String> {
        let Some(log) = &self.0.grants.audit else { return self.run(export).await };
        let mut entry = log.begin(&self.caller().name, tool).map_err(|error| {
            format!("Unavailable: the call was not started, since the audit log cannot be written ({error}).")
        })?;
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
        let reporter = Reporter::new(progress);
        let call = move |exports: &Exports, store: &mut Store<State>| {
            store.data_mut().reporter = reporter;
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
