//! Answers of our own, and refusals.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Frame};
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub type Reply = Response<BoxBody<Bytes, Infallible>>;

pub fn text(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).boxed());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    reply
}

pub fn json(body: &Value) -> Reply {
    text(StatusCode::OK, "application/json", body.to_string())
}

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    /// A word for the metrics, and for the body's `error`.
    pub code: &'static str,
    /// For the log and the client. It never holds a token.
    pub reason: String,
    pub header: Option<(HeaderName, String)>,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, reason: impl Into<String>) -> Self {
        Self { status, code, reason: reason.into(), header: None }
    }

    pub fn with(self, name: HeaderName, value: impl Into<String>) -> Self {
        Self { header: Some((name, value.into())), ..self }
    }

    pub fn into_reply(self) -> Reply {
        let mut reply = json(&json!({"error": self.code, "error_description": self.reason}));
        *reply.status_mut() = self.status;
        reply.headers_mut().extend(self.header.and_then(|(name, value)| Some((name, value.try_into().ok()?))));
        reply
    }
}

/// A body of whatever a task sends.
pub struct Sent(pub mpsc::Receiver<Frame<Bytes>>);

impl Body for Sent {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|frame| frame.map(Ok))
    }
}
