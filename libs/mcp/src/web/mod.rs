//! Stateless Streamable HTTP, as far as it is the same in the binary and in the HTTP component.

pub mod batch;
pub mod gate;
pub mod reply;

use std::sync::Arc;

use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, StatusCode};
use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler};

use self::reply::Reply;
use crate::message;

/// rmcp's server, with no sessions. A request must have passed the [`gate`] before it comes here.
pub fn service<Handler: ServerHandler + Clone>(
    handler: Handler,
) -> StreamableHttpService<Handler, NeverSessionManager> {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config)
}

/// None unless the request has exactly one `Authorization` header, of the scheme `Bearer`.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let mut given = headers.get_all(AUTHORIZATION).iter();
    let (Some(only), None) = (given.next(), given.next()) else { return None };
    let (scheme, token) = only.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// rmcp wants a client to accept streams too, although a reply is JSON unless the request asks for progress.
pub fn accept_streams(headers: &mut HeaderMap) {
    if headers.get(ACCEPT).is_none_or(|accepted| accepted == "*/*" || accepted == "application/json") {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    }
}

/// The reply to a body that is not given to rmcp.
pub fn rejection(body: &[u8], error: ErrorData) -> Reply {
    let answer = message::rejection(body, error.clone()).unwrap_or(ServerJsonRpcMessage::error(error, None));
    reply::text(StatusCode::BAD_REQUEST, "application/json", written(&answer))
}

/// A message as JSON.
pub fn written(answer: &ServerJsonRpcMessage) -> String {
    serde_json::to_string(answer).expect("a message always serialises")
}
