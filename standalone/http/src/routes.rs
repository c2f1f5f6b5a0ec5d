//! From a request to its answer. It passes the gate (Host and Origin) and the sign-in before its body is read.

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::Full;
use rmcp::ErrorData;
use sqlmoat_front::control::{self, Form, SignInFailure};
use sqlmoat_front::{BAD_SETTINGS, Composed};
use sqlmoat_mcp::web::gate::{self, Gate};
use sqlmoat_mcp::web::reply::{self, Refusal, Reply};
use sqlmoat_mcp::web::{self, batch};
use sqlmoat_mcp::{Server, message};
use wasip2::http::types::IncomingRequest;

use crate::wire;

pub async fn answer(request: &IncomingRequest) -> Reply {
    let (origin, outcome) = match pass_gate(request) {
        Ok((head, origin)) => (origin, route(head, request).await),
        Err(refusal) => (None, Err(refusal)),
    };
    let mut reply = outcome.unwrap_or_else(|refusal| {
        eprintln!("sqlmoat: refused with status {}: {}", refusal.status.as_u16(), refusal.reason);
        refusal.into_reply()
    });
    gate::finish(&mut reply, origin);
    reply
}

/// Gives the request's head, and its origin if it has one.
fn pass_gate(request: &IncomingRequest) -> Result<(Parts, Option<http::HeaderValue>), Refusal> {
    if control::configure(Form::Http).is_err() {
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "settings", BAD_SETTINGS));
    }
    let head = wire::read_head(request)?;
    // A probe names the machine's own address, and learns nothing.
    if head.uri.path() == "/healthz" {
        return Ok((head, None));
    }
    let gate = Gate { hosts: control::allowed_hosts(), origins: control::allowed_origins() };
    let origin = gate.check(&head.headers)?;
    Ok((head, origin))
}

async fn route(mut head: Parts, request: &IncomingRequest) -> Result<Reply, Refusal> {
    if head.uri.path() == "/healthz" {
        return Ok(reply::text(StatusCode::OK, "text/plain", concat!("ok sqlmoat ", env!("CARGO_PKG_VERSION"))));
    } else if head.method == Method::OPTIONS {
        return Ok(reply::text(StatusCode::NO_CONTENT, "text/plain", ""));
    } else if head.uri.path() != "/mcp" {
        return Err(Refusal::wrong_path());
    }
    sign_in(&head.headers)?;
    if head.method != Method::POST {
        // Clients ask for a stream as a matter of course, so this is not logged.
        return Ok(Refusal::wrong_method().into_reply());
    }
    let body = wire::read_body(request)?;
    head.headers.remove(AUTHORIZATION);
    web::accept_streams(&mut head.headers);
    Ok(serve(head, &body).await.unwrap_or_else(|error| web::rejection(&body, error)))
}

fn sign_in(headers: &HeaderMap) -> Result<(), Refusal> {
    let token = web::bearer_token(headers).ok_or_else(Refusal::no_token)?;
    control::sign_in(token).map_err(|failure| match failure {
        SignInFailure::WrongToken => Refusal::wrong_token(),
        SignInFailure::InstanceIsTaken => Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "instance",
            "this instance has served another caller; have the runtime make a new one for each request",
        ),
    })
}

async fn serve(head: Parts, body: &Bytes) -> Result<Reply, ErrorData> {
    message::weight(body)?;
    let server = Server::new(Composed, sqlmoat_front::offer());
    let service = web::service(server.map_err(|error| ErrorData::internal_error(error.to_string(), None))?);
    let serve_one = |text: Bytes| service.handle(Request::from_parts(head.clone(), Full::new(text)));
    if !message::is_batch(body) {
        return Ok(serve_one(body.clone()).await);
    }

    batch::check_revision(&head.headers)?;
    let mut answers = Vec::new();
    for part in message::split_batch(body)? {
        match part {
            Ok(text) => match batch::answer_in(serve_one(text.to_owned().into()).await).await {
                Ok(answer) => answers.extend(answer),
                Err(refusal) => return Ok(*refusal),
            },
            Err(rejection) => answers.push(web::written(&rejection)),
        }
    }
    Ok(batch::joined(&answers))
}
