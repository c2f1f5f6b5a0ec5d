//! From a request to its answer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ACCEPT, ALLOW, AUTHORIZATION, CACHE_CONTROL, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, StatusCode};
use serde_json::json;
use tokio::sync::Notify;

use super::gate::{self, Gate};
use super::metrics::Metrics;
use super::reply::{self, Refusal, Reply};
use super::sessions::Sessions;
use super::sign_in::Doorman;
use crate::init::Introspection;
use sqlmoat_mcp::lines::MAX_MESSAGE_BYTES;

const MAX_FORM_BYTES: usize = 64 << 10;

pub struct Routes {
    pub gate: Gate,
    pub doorman: Doorman,
    pub sessions: Arc<Sessions>,
    pub metrics: Arc<Metrics>,
    /// A duckdb_mcp script also has `/` and `/health`, and may end the server after some requests.
    pub script: Option<Arc<Introspection>>,
    pub has_had_enough: Notify,
    pub request_time: Duration,
}

impl Routes {
    pub async fn answer(self: Arc<Self>, request: Request<Incoming>, peer: SocketAddr) -> Reply {
        // A probe names the pod's own address, and learns nothing.
        if request.uri().path() == "/healthz" {
            return reply::text(StatusCode::OK, "text/plain", concat!("ok sqlmoat ", env!("CARGO_PKG_VERSION")));
        }
        let (origin, outcome) = match self.gate.check(request.headers()) {
            Ok(origin) => (origin, self.route(request).await),
            Err(refusal) => (None, Err(refusal)),
        };
        let mut reply = outcome.unwrap_or_else(|refusal| {
            tracing::warn!(%peer, status = refusal.status.as_u16(), code = refusal.code, reason = refusal.reason, "refused");
            self.metrics.count_refusal(refusal.code);
            refusal.into_reply()
        });
        self.metrics.count_request(reply.status());
        origin.into_iter().for_each(|origin| gate::share(&mut reply, origin));
        let private = [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        reply.headers_mut().extend(private.map(|(name, value)| (name, HeaderValue::from_static(value))));
        reply
    }

    async fn route(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        let keys = self.script.as_ref().and_then(|script| script.started.as_ref()).map(|started| &started.keys);
        let (method, path) = (request.method(), request.uri().path());
        match (method, path, &self.doorman) {
            (&Method::OPTIONS, ..) => Ok(reply::text(StatusCode::NO_CONTENT, "text/plain", "")),
            _ if path == "/mcp" || (path == "/" && keys.is_some()) => self.mcp(request).await,
            (&Method::GET, "/health", _) if keys.is_some_and(|keys| keys.is_on("enable_health_endpoint")) => {
                if keys.is_some_and(|keys| keys.is_on("auth_health_endpoint")) {
                    self.doorman.admit(request.headers()).await?;
                }
                Ok(reply::json(&json!({"status": "ok"})))
            }
            (_, _, Doorman::Oauth(server)) if server.is_public_path(path) => self.mcp(request).await,
            (&Method::POST, "/oauth/token", Doorman::Oauth(server)) => {
                let credentials = request.headers().get(AUTHORIZATION).cloned();
                server.forward_token_request(self.read(request.into_body(), MAX_FORM_BYTES).await?, credentials).await
            }
            (&Method::GET, _, Doorman::Oauth(server)) => server.metadata(path).await?.ok_or_else(not_found),
            _ => Err(not_found()),
        }
    }

    async fn mcp(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        let caller = self.doorman.admit(request.headers()).await?;
        if request.method() != Method::POST {
            // Clients ask for a stream as a matter of course, so this is not logged.
            return Ok(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method",
                "this server is stateless, and takes POST alone",
            )
            .with(ALLOW, "POST")
            .into_reply());
        }
        let (session, _place) = self.sessions.enter(caller)?;
        let (mut head, body) = request.into_parts();
        let body = self.read(body, MAX_MESSAGE_BYTES).await?;
        head.headers.remove(AUTHORIZATION);
        // A reply is JSON unless the request asks for progress.
        if head.headers.get(ACCEPT).is_none_or(|accepted| accepted == "*/*" || accepted == "application/json") {
            head.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        }
        let reply = session.service.handle(Request::from_parts(head, Full::new(body))).await;
        if let Some(script) = self.script.as_ref().filter(|_| reply.status() != StatusCode::ACCEPTED) {
            [&script.requests, &script.responses].iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
            script.errors.fetch_add((!reply.status().is_success()).into(), Relaxed);
            script.has_had_enough().then(|| self.has_had_enough.notify_one());
        }
        Ok(reply)
    }

    async fn read(&self, body: Incoming, max_bytes: usize) -> Result<Bytes, Refusal> {
        let too_large = || {
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "size",
                format!("the body is longer than {} KiB", max_bytes >> 10),
            )
        };
        if body.size_hint().lower() > max_bytes as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(self.request_time, Limited::new(body, max_bytes).collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "body", "the body broke off")),
            Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "slow", "the body took too long to arrive")),
        }
    }
}

fn not_found() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "path", "the server is at /mcp")
}
