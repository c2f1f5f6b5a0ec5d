//! The answers to a JSON-RPC batch, which rmcp does not take. Each of its messages is served as a request of its own.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use rmcp::ErrorData;

use super::reply::{self, Reply};

/// A request that names no revision is taken to be of this one.
const LAST_REVISION: &str = "2025-03-26";

/// Fails if the request's revision of the protocol has no batches.
pub fn check_revision(headers: &HeaderMap) -> Result<(), ErrorData> {
    if headers.get("mcp-protocol-version").is_some_and(|revision| revision.as_bytes() > LAST_REVISION.as_bytes()) {
        return Err(ErrorData::invalid_request(format!("Revisions after {LAST_REVISION} have no batches"), None));
    }
    Ok(())
}

/// None for a notification. The error is a refusal of the request's head, which all the messages share.
pub async fn answer_in(reply: Reply) -> Result<Option<String>, Box<Reply>> {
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

/// The reply to the whole batch.
pub fn joined(answers: &[String]) -> Reply {
    if answers.is_empty() {
        return reply::text(StatusCode::ACCEPTED, "text/plain", "");
    }
    reply::text(StatusCode::OK, "application/json", format!("[{}]", answers.join(",")))
}
