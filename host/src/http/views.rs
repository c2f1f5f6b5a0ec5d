//! Before revision 2026-07-28 a client says only in `initialize` that it shows views. The server keeps nothing of a
//! client, so it gives such a one a session id that says so, which comes back with each request, to any replica.

use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use sqlmoat_mcp::web::reply::Reply;

use super::glance::SESSION_ID;
use crate::front::view::ShowsViews;

/// Ends the id. Whoever makes one up is only sent a view's data, which the same policy has passed.
const MARK: &str = "-views";

pub fn recognise(head: &mut Parts) {
    if head.headers.get(SESSION_ID).is_some_and(|id| id.as_bytes().ends_with(MARK.as_bytes())) {
        head.extensions.insert(ShowsViews);
    }
}

/// For the reply to a greeting that declares views. It keeps what the id already says.
pub fn mark(reply: &mut Reply) {
    let start = reply.headers().get(SESSION_ID).map_or(&b"sqlmoat"[..], HeaderValue::as_bytes);
    let id = HeaderValue::from_bytes(&[start, MARK.as_bytes()].concat()).expect("both parts fit a header");
    reply.headers_mut().insert(SESSION_ID, id);
}
