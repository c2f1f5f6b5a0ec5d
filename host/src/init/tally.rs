//! Counts a scripted server's messages, for `mcp_server_status` and `max_requests`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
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
        most > 0 && self.requests.load(Relaxed) >= most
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
        if self.counts.as_ref().is_some_and(|counts| counts.has_had_enough()) {
            self.transport.end().await;
            return None;
        }
        let message = self.transport.receive().await?;
        if let (Some(counts), JsonRpcMessage::Request(_)) = (&self.counts, &message) {
            counts.requests.fetch_add(1, Relaxed);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
