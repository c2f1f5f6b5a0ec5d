//! JSON-RPC's batches, which revision 2025-03-26 alone has. Each message is served, and counted, as a request of its own.

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use rmcp::ErrorData;
use rmcp::model::ServerJsonRpcMessage;
use sqlmoat_mcp::message;
use tokio::task::JoinSet;

use super::reply::{self, Reply};
use super::sessions::Sessions;
use crate::caller::Caller;

/// A request that names no revision is taken to be of this one.
const LAST_REVISION: &str = "2025-03-26";

pub async fn answer(sessions: &Sessions, caller: &Caller, head: &Parts, text: &[u8]) -> Result<Reply, ErrorData> {
    if head.headers.get("mcp-protocol-version").is_some_and(|revision| revision.as_bytes() > LAST_REVISION.as_bytes()) {
        return Err(ErrorData::invalid_request(format!("Revisions after {LAST_REVISION} have no batches"), None));
    }
    // If the client hangs up, dropping this stops every call.
    let mut running = JoinSet::new();
    let mut answers = Vec::new();
    for part in message::split_batch(text)? {
        let part = match part {
            Ok(part) => part,
            Err(rejection) => {
                answers.push(written(&rejection));
                continue;
            }
        };
        match sessions.enter(caller.clone()) {
            Ok((session, place)) => {
                let request = Request::from_parts(head.clone(), Full::new(Bytes::from(part.to_owned())));
                running.spawn(async move {
                    let _place = place;
                    answer_in(session.service.handle(request).await).await
                });
            }
            Err(refusal) => {
                let error = ErrorData::internal_error(format!("Busy: {}", refusal.reason), None);
                answers.extend(message::rejection(part.as_bytes(), error).as_ref().map(written));
            }
        }
    }
    for outcome in running.join_all().await {
        match outcome {
            Ok(answer) => answers.extend(answer),
            Err(refusal) => return Ok(*refusal),
        }
    }
    Ok(if answers.is_empty() {
        reply::text(StatusCode::ACCEPTED, "text/plain", "")
    } else {
        reply::text(StatusCode::OK, "application/json", format!("[{}]", answers.join(",")))
    })
}

/// None for a notification. The error is a refusal of the request's head, which all the messages share.
async fn answer_in(reply: Reply) -> Result<Option<String>, Box<Reply>> {
    let has_type = |start: &str| {
        reply.headers().get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(start.as_bytes()))
    };
    let is_stream = has_type("text/event-stream");
    if reply.status() == StatusCode::ACCEPTED {
        return Ok(None);
    } else if !is_stream && !has_type("application/json") {
        return Err(reply.into());
    }
    let Ok(body) = reply.into_body().collect().await;
    let text = String::from_utf8_lossy(&body.to_bytes()).into_owned();
    // Reports of progress come before the answer, and are left out.
    Ok(if is_stream {
        text.lines().rev().find_map(|line| line.strip_prefix("data:")).map(Into::into)
    } else {
        Some(text)
    })
}

pub fn written(answer: &ServerJsonRpcMessage) -> String {
    serde_json::to_string(answer).expect("a message always serialises")
}
