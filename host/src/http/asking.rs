//! Elicitation for clients from before revision 2026-07-28, with no session kept for them.
//!
//! Such a client says only in `initialize` that it can ask a person, so it is given a session id that says so. A
//! question goes out on its call's stream, and the answer comes back as a request of its own.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Frame};
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use rmcp::model::{RequestId, ServerJsonRpcMessage, ServerRequest};
use serde_json::Value;
use sqlmoat_config::caller::Caller;
use sqlmoat_contract::locked;
use sqlmoat_mcp::asking::BackChannel;
use sqlmoat_mcp::web::reply::{self, Reply};
use sqlmoat_mcp::web::written;
use tokio::sync::{mpsc, oneshot};

use super::glance::{Glance, SESSION_ID};
use super::sent::Sent;
use super::sessions::Session;
use crate::sandbox::unguessable;

/// Starts the id of a client that can ask. Whoever makes one up is only sent a question.
const CAN_ASK: &str = "asks-";

/// Proxies close a stream that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The questions that are out, by the id of their request.
#[derive(Default)]
pub struct Asking(Mutex<HashMap<String, (Caller, oneshot::Sender<Value>)>>);

impl Asking {
    /// Answers one message, where writes need approval.
    pub async fn serve(
        &self,
        session: &Session,
        caller: &Caller,
        mut head: Parts,
        text: Bytes,
        glance: &Glance<'_>,
    ) -> Reply {
        if self.deliver(caller, glance) {
            return reply::text(StatusCode::ACCEPTED, "text/plain", "");
        }
        let (channel, mut questions) = mpsc::channel(1);
        if head.headers.get(SESSION_ID).is_some_and(|id| id.as_bytes().starts_with(CAN_ASK.as_bytes())) {
            head.extensions.insert(BackChannel(channel));
        }
        let service = session.service.clone();
        let mut call = Box::pin(async move { service.handle(Request::from_parts(head, Full::new(text))).await });
        let (question, answer) = tokio::select! {
            Some(asked) = questions.recv() => asked,
            reply = &mut call => return reply,
        };
        let id = unguessable();
        let request = ServerJsonRpcMessage::request(
            ServerRequest::ElicitRequest(question),
            RequestId::String(id.as_str().into()),
        );
        let mut waiting = locked(&self.0);
        waiting.retain(|_, (_, answer)| !answer.is_closed());
        waiting.insert(id, (caller.clone(), answer));
        stream(event(written(&request).as_bytes()), call)
    }

    /// False unless this answers a question that was put to this caller.
    fn deliver(&self, caller: &Caller, glance: &Glance<'_>) -> bool {
        let Some(id) = glance.answered_id() else { return false };
        let Ok(result) = glance.result() else { return false };
        let mut waiting = locked(&self.0);
        let Entry::Occupied(question) = waiting.entry(id) else { return false };
        let (asked, _) = question.get();
        if asked.subject != caller.subject || asked.claims != caller.claims {
            return false;
        }
        let (_, answer) = question.remove();
        answer.send(result).is_ok()
    }
}

/// For the reply to the greeting of a client that can ask.
pub fn mark(reply: &mut Reply) {
    let id = HeaderValue::try_from(format!("{CAN_ASK}{}", unguessable())).expect("it is letters and digits");
    reply.headers_mut().insert(SESSION_ID, id);
}

fn event(message: &[u8]) -> Bytes {
    [b"data: ", message, b"\n\n"].concat().into()
}

/// The question, and in time the call's answer. If the client hangs up, the call is dropped, which stops it.
fn stream(question: Bytes, call: impl Future<Output = Reply> + Send + 'static) -> Reply {
    let (sender, events) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut answer = pin!(async {
            let Ok(body) = call.await.into_body().collect().await;
            let body = body.to_bytes();
            // With reports of progress it is a stream already.
            if body.starts_with(b"{") { event(&body) } else { body }
        });
        let mut next = question;
        while sender.send(Frame::data(next)).await.is_ok() {
            next = tokio::select! {
                answer = &mut answer => return drop(sender.send(Frame::data(answer)).await),
                () = sender.closed() => return,
                () = tokio::time::sleep(KEEP_ALIVE) => Bytes::from_static(b":\n\n"),
            };
        }
    });
    let mut reply = reply::text(StatusCode::OK, "text/event-stream", "").map(|_| Sent(events).boxed());
    // nginx would otherwise hold the question back.
    reply.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}
