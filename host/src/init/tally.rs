//! Counts a scripted server's messages, for `mcp_server_status` and `max_requests`, and answers duckdb_mcp's
//! `shutdown`. Over HTTP that is no method, since one caller would stop the server for all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, CustomResult, JsonRpcMessage, ServerJsonRpcMessage, ServerResult};
use rmcp::transport::{OneshotTransport, Transport};

use super::Introspection;

pub struct Tallied<T> {
    transport: T,
    counts: Option<Arc<Introspection>>,
}

impl<T> Tallied<T> {
    pub fn new(transport: T, counts: Option<Arc<Introspection>>) -> Self {
        Self { transport, counts }
    }
}

impl Introspection {
    pub fn has_had_enough(&self) -> bool {
        let most = self.started.as_ref().map_or(0, |started| started.keys.number("max_requests"));
        self.is_shut_down.load(Relaxed) || (most > 0 && self.requests.load(Relaxed) >= most)
    }
}

/// A transport that can take no more requests, and still answer those that it has.
pub trait Ending: Transport<RoleServer> {
    /// Ready when rmcp may be told that the input has ended.
    fn end(&mut self) -> impl Future<Output = ()> + Send;
}

impl Ending for OneshotTransport<RoleServer> {
    async fn end(&mut self) {}
}

impl<T: Ending> Transport<RoleServer> for Tallied<T> {
    type Error = T::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let (Some(counts), JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) = (&self.counts, &message) {
            counts.responses.fetch_add(1, Relaxed);
            counts.errors.fetch_add(matches!(message, JsonRpcMessage::Error(_)).into(), Relaxed);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while !self.counts.as_ref().is_some_and(|counts| counts.has_had_enough()) {
            let message = self.transport.receive().await?;
            let (Some(counts), JsonRpcMessage::Request(request)) = (&self.counts, &message) else {
                return Some(message);
            };
            counts.requests.fetch_add(1, Relaxed);
            if request.request.method() != "shutdown" {
                return Some(message);
            }
            counts.is_shut_down.store(true, Relaxed);
            let result = serde_json::json!({"status": "shutting down", "message": "Server shutdown initiated"});
            let answer = JsonRpcMessage::response(ServerResult::CustomResult(CustomResult(result)), request.id.clone());
            self.send(answer).await.ok()?;
        }
        self.transport.end().await;
        None
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
