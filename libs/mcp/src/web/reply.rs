//! Answers of our own, and refusals.

use std::convert::Infallible;

use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use http::{Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};

/// As rmcp gives one.
pub type Reply = Response<BoxBody<Bytes, Infallible>>;

/// A reply with this body.
pub fn text(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).boxed());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    reply
}

/// A reply of status 200.
pub fn json(body: &Value) -> Reply {
    text(StatusCode::OK, "application/json", body.to_string())
}

/// Why a request is not served.
#[derive(Debug)]
pub struct Refusal {
    /// The status of the reply.
    pub status: StatusCode,
    /// A word for the metrics, and for the body's `error`.
    pub code: &'static str,
    /// For the log and the client. It never holds a token.
    pub reason: String,
    /// One that the status calls for.
    pub header: Option<(HeaderName, String)>,
}

impl Refusal {
    /// One with no header of its own.
    pub fn new(status: StatusCode, code: &'static str, reason: impl Into<String>) -> Self {
        Self { status, code, reason: reason.into(), header: None }
    }

    /// For a request with no bearer token.
    pub fn no_token() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", "there is no bearer token").with(WWW_AUTHENTICATE, "Bearer")
    }

    /// For a bearer token that is nobody's.
    pub fn wrong_token() -> Self {
        Self { reason: "the bearer token is wrong".into(), ..Self::no_token() }
    }

    /// For a path at which there is nothing.
    pub fn wrong_path() -> Self {
        Self::new(StatusCode::NOT_FOUND, "path", "the server is at /mcp")
    }

    /// For any method but POST.
    pub fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "method", "this server is stateless, and takes POST alone")
            .with(ALLOW, "POST")
    }

    /// For a body of more than `max_bytes`.
    pub fn too_long(max_bytes: usize) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "size", format!("the body is longer than {} KiB", max_bytes >> 10))
    }

    /// For a body that did not arrive whole.
    pub fn broken_body() -> Self {
        Self::new(StatusCode::BAD_REQUEST, "body", "the body broke off")
    }

    /// Adds the header.
    pub fn with(self, name: HeaderName, value: impl Into<String>) -> Self {
        Self { header: Some((name, value.into())), ..self }
    }

    /// Its body is JSON, with the fields that OAuth gives an error.
    pub fn into_reply(self) -> Reply {
        let mut reply = json(&json!({"error": self.code, "error_description": self.reason}));
        *reply.status_mut() = self.status;
        reply.headers_mut().extend(self.header.and_then(|(name, value)| Some((name, value.try_into().ok()?))));
        reply
    }
}
