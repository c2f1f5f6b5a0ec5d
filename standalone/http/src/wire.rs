//! Converts between the requests and responses of `wasi:http` and those that rmcp takes.

use std::io::{self, Read};

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST};
use http::request::Parts;
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use sqlmoat_mcp::message::MAX_BYTES;
use sqlmoat_mcp::web::reply::{Refusal, Reply};
use wasip2::http::types::{Fields, IncomingRequest, Method, OutgoingBody, OutgoingResponse, ResponseOutparam};
use wasip2::io::streams::StreamError;

/// The most that WASI takes in one blocking write.
const MAX_WRITE_BYTES: usize = 4096;

/// Everything but the body, which is read only once the caller has signed in.
pub fn read_head(request: &IncomingRequest) -> Result<Parts, Refusal> {
    let mut head = Request::builder().method(method_name(&request.method()));
    head = head.uri(request.path_with_query().unwrap_or_default());
    // Runtimes give the host as the authority, and most of them take its header away.
    if let Some(host) = request.authority() {
        head = head.header(HOST, host);
    }
    for (name, value) in request.headers().entries() {
        if !name.eq_ignore_ascii_case(HOST.as_str()) {
            head = head.header(name, value);
        }
    }
    match head.body(()) {
        Ok(request) => Ok(request.into_parts().0),
        Err(error) => Err(Refusal::new(StatusCode::BAD_REQUEST, "head", format!("the request is malformed: {error}"))),
    }
}

/// The whole body, if it is no longer than a message may be.
pub fn read_body(request: &IncomingRequest) -> Result<Bytes, Refusal> {
    let body = request.consume().map_err(|()| Refusal::broken_body())?;
    let stream = body.stream().map_err(|()| Refusal::broken_body())?;
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|_| Refusal::broken_body())?;
    if bytes.len() > MAX_BYTES { Err(Refusal::too_long(MAX_BYTES)) } else { Ok(bytes.into()) }
}

/// Sends the reply whole. With one thread, a call has ended before any of it could leave.
pub async fn send(reply: Reply, destination: ResponseOutparam) -> io::Result<()> {
    let (mut head, body) = reply.into_parts();
    let Ok(body) = body.collect().await;
    let bytes = body.to_bytes();
    if head.status != StatusCode::NO_CONTENT {
        head.headers.insert(CONTENT_LENGTH, bytes.len().into());
    }
    let headers: Vec<_> =
        head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect();
    let response = OutgoingResponse::new(Fields::from_list(&headers).map_err(io::Error::other)?);
    response.set_status_code(head.status.as_u16()).expect("the status is a valid one");
    let body = response.body().expect("the body is taken once");
    ResponseOutparam::set(destination, Ok(response));

    let stream = body.write().expect("the stream is taken once");
    for part in bytes.chunks(MAX_WRITE_BYTES) {
        match stream.blocking_write_and_flush(part) {
            Ok(()) => {}
            // wasmtime closes the stream as soon as the client has every byte, or has gone.
            Err(StreamError::Closed) => break,
            Err(StreamError::LastOperationFailed(error)) => return Err(io::Error::other(error.to_debug_string())),
        }
    }
    drop(stream);
    OutgoingBody::finish(body, None).map_err(io::Error::other)
}

fn method_name(method: &Method) -> &str {
    match method {
        Method::Get => "GET",
        Method::Head => "HEAD",
        Method::Post => "POST",
        Method::Put => "PUT",
        Method::Delete => "DELETE",
        Method::Connect => "CONNECT",
        Method::Options => "OPTIONS",
        Method::Trace => "TRACE",
        Method::Patch => "PATCH",
        Method::Other(name) => name,
    }
}
