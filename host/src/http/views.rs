//! Before revision 2026-07-28 a client says only in `initialize` that it shows views. The server keeps nothing of a
//! client, so it gives such a one a session id that says so, which comes back with each request, to any replica.

use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use rmcp::model::{InitializeRequest, JsonRpcRequest};
use sqlmoat_mcp::web::reply::Reply;

use crate::front::view::{ShowsViews, is_declared};

const SESSION_ID: &str = "mcp-session-id";

/// Ends the id. Whoever makes one up is only sent a view's data, which the same policy has passed.
const MARK: &str = "-views";

pub fn recognise(head: &mut Parts) {
    if head.headers.get(SESSION_ID).is_some_and(|id| id.as_bytes().ends_with(MARK.as_bytes())) {
        head.extensions.insert(ShowsViews);
    }
}

/// `request` is the text that `reply` answers.
pub fn mark(reply: &mut Reply, request: &[u8]) {
    // No greeting is this long, and parsing a message of many values takes far more memory than its text.
    if request.len() > 1 << 16 {
        return;
    }
    let Ok(hello) = serde_json::from_slice::<JsonRpcRequest<InitializeRequest>>(request) else { return };
    if reply.status().is_success() && is_declared(&hello.request.params.capabilities) {
        let start = reply.headers().get(SESSION_ID).map_or(&b"sqlmoat"[..], HeaderValue::as_bytes);
        let id = HeaderValue::from_bytes(&[start, MARK.as_bytes()].concat()).expect("both parts fit a header");
        reply.headers_mut().insert(SESSION_ID, id);
    }
}
