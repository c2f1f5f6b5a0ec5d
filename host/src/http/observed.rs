//! A sandbox whose calls are logged and counted.

use std::sync::Arc;
use std::time::Instant;

use sqlmoat_contract::mcp::{Failure, Offer, ResourceEntry, ResourceText};
use sqlmoat_mcp::asking::{Called, Person};
use sqlmoat_mcp::{Guest, Progress};

use super::metrics::Metrics;
use crate::front::Hosted;
use crate::sandbox::Sandbox;

#[derive(Clone)]
pub struct Observed {
    sandbox: Sandbox,
    metrics: Arc<Metrics>,
    /// No other name becomes a label, since a caller could make up any number.
    tools: Arc<[String]>,
}

/// A call in progress. If it is dropped as it is, the client hung up.
struct ObservedCall<'a> {
    observed: &'a Observed,
    tool: &'a str,
    began: Instant,
    outcome: &'static str,
}

impl Drop for ObservedCall<'_> {
    fn drop(&mut self) {
        let Self { observed, tool, began, outcome } = *self;
        tracing::info!(
            caller = observed.sandbox.caller().name,
            tool,
            outcome,
            duration_ms = began.elapsed().as_micros() as f64 / 1000.0,
            "call"
        );
        observed.metrics.count_call(tool, outcome, began.elapsed());
    }
}

impl Observed {
    pub fn new(sandbox: Sandbox, metrics: Arc<Metrics>, offer: &Offer) -> Self {
        Self { sandbox, metrics, tools: offer.tools.iter().map(|tool| tool.name.clone()).collect() }
    }

    pub fn of(&self, sandbox: Sandbox) -> Self {
        Self { sandbox, ..self.clone() }
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.metrics
    }

    async fn watch<T>(
        &self,
        tool: &str,
        work: impl Future<Output = Result<T, Failure>>,
        outcome: fn(&T) -> &'static str,
    ) -> Result<T, Failure> {
        let mut watch = ObservedCall { observed: self, tool, began: Instant::now(), outcome: "cancelled" };
        let answer = work.await;
        watch.outcome = answer.as_ref().map_or("error", outcome);
        answer
    }
}

impl Hosted for Observed {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Guest for Observed {
    async fn call_tool(
        &self,
        name: String,
        arguments: String,
        progress: Option<Progress>,
        person: Person,
    ) -> Result<Called, Failure> {
        let outcome = |called: &Called| match called {
            Called::Asks(_) => "asked",
            Called::Done(result) if !result.is_error => "ok",
            Called::Done(result) if result.texts.first().is_some_and(|text| text.starts_with("Busy:")) => "busy",
            _ => "error",
        };
        let label = self.tools.iter().find(|tool| **tool == name).map_or("unknown", |tool| tool);
        self.watch(label, self.sandbox.call_tool(name, arguments, progress, person), outcome).await
    }

    async fn list_resources(&self) -> Result<Vec<ResourceEntry>, Failure> {
        self.watch("resources/list", self.sandbox.list_resources(), |_| "ok").await
    }

    async fn read_resource(&self, uri: String) -> Result<ResourceText, Failure> {
        self.watch("resources/read", self.sandbox.read_resource(uri), |_| "ok").await
    }

    async fn get_prompt(&self, name: String, arguments: String) -> Result<String, Failure> {
        self.watch("prompts/get", self.sandbox.get_prompt(name, arguments), |_| "ok").await
    }
}
