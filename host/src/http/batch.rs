//! JSON-RPC's batches, which revision 2025-03-26 alone has. Each message is served, and counted, as a request of its own.

use http_body_util::Full;
use hyper::Request;
use hyper::body::Bytes;
use hyper::http::request::Parts;
use rmcp::ErrorData;
use sqlmoat_config::caller::Caller;
use sqlmoat_mcp::message;
use sqlmoat_mcp::web::batch::{answer_in, check_revision, joined};
use sqlmoat_mcp::web::reply::Reply;
use sqlmoat_mcp::web::written;
use tokio::task::JoinSet;

use super::sessions::Sessions;

pub async fn answer(sessions: &Sessions, caller: &Caller, head: &Parts, text: &[u8]) -> Result<Reply, ErrorData> {
    check_revision(&head.headers)?;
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
    Ok(joined(&answers))
}
