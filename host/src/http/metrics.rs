//! Prometheus metrics. No label names a caller.

use std::time::Duration;

use hyper::{Request, StatusCode};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sqlmoat_mcp::web::reply::{self, Reply};

use super::sessions::Sessions;

type Counts<Label, const N: usize> = Family<[(&'static str, Label); N], Counter>;

pub struct Metrics {
    requests: Counts<u16, 1>,
    refusals: Counts<&'static str, 1>,
    calls: Counts<String, 2>,
    seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let (requests, refusals, calls) = Default::default();
        Self { requests, refusals, calls, seconds: Histogram::new(exponential_buckets(0.001, 3.0, 11)) }
    }
}

impl Metrics {
    pub fn count_request(&self, status: StatusCode) {
        self.requests.get_or_create(&[("status", status.as_u16())]).inc();
    }

    pub fn count_refusal(&self, code: &'static str) {
        self.refusals.get_or_create(&[("code", code)]).inc();
    }

    pub fn count_call(&self, tool: &str, outcome: &str, time: Duration) {
        self.calls.get_or_create(&[("tool", tool.into()), ("outcome", outcome.into())]).inc();
        self.seconds.observe(time.as_secs_f64());
    }

    pub fn answer<Body>(&self, request: &Request<Body>, sessions: &Sessions) -> Reply {
        if request.uri().path() != "/metrics" {
            return reply::text(StatusCode::NOT_FOUND, "text/plain", "The metrics are at /metrics");
        }
        let (open, admitted) = sessions.census();
        let running = sessions.machine.running();
        let mut registry = Registry::with_prefix("sqlmoat");
        let mut text = String::new();
        registry.register("requests", "HTTP requests", self.requests.clone());
        registry.register("refusals", "Requests that were refused before MCP", self.refusals.clone());
        registry.register("calls", "Calls of tools, resources and prompts", self.calls.clone());
        registry.register("call_seconds", "Their time, with any wait", self.seconds.clone());
        registry.register("sessions", "Callers that have a session", ConstGauge::new(open as i64));
        registry.register("calls_running", "Calls that run now", ConstGauge::new(running as i64));
        registry.register(
            "calls_waiting",
            "Calls that wait for a turn",
            ConstGauge::new(admitted.saturating_sub(running) as i64),
        );
        let _ = encode(&mut text, &registry);
        reply::text(StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", text)
    }
}
