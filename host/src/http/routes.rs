//! From a request to its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, StatusCode};
use serde_json::json;
use sqlmoat_config::caller::Caller;
use sqlmoat_contract::settings::Profile;
use sqlmoat_mcp::web::gate::{self, Gate};
use sqlmoat_mcp::web::reply::{self, Refusal, Reply};
use sqlmoat_mcp::{message, web};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

use super::body::Reader;
use super::glance::Glance;
use super::metrics::Metrics;
use super::places::Place;
use super::renew::Current;
use super::sessions::{Session, Sessions};
use super::sign_in::Doorman;
use super::streams::Streams;
use super::{asking, batch, views};
use crate::init::Introspection;

const MAX_FORM_BYTES: usize = 64 << 10;
const MAX_SUBSCRIPTION_BYTES: usize = 16 << 10;

/// All that answers under one reading of the settings.
pub struct Routes {
    pub gate: Gate,
    pub doorman: Doorman,
    pub sessions: Arc<Sessions>,
    pub tls: Option<TlsAcceptor>,
    pub metrics: Arc<Metrics>,
    pub streams: Arc<Streams>,
    /// A duckdb_mcp script also has `/` and `/health`, and may end the server after some requests.
    pub script: Option<Arc<Introspection>>,
    pub profile: Profile,
    pub has_had_enough: Arc<Notify>,
    pub asking: asking::Asking,
    pub request_time: Duration,
}

impl Routes {
    pub async fn answer(mut current: Current, request: Request<Incoming>, place: Arc<Place>) -> Reply {
        let routes = current.borrow_and_update().clone();
        routes.reply(request, place, current).await
    }

    /// `current` shows whether a reload has replaced these routes since the request came.
    async fn reply(&self, request: Request<Incoming>, place: Arc<Place>, current: Current) -> Reply {
        // A probe names the pod's own address, and learns nothing.
        if request.uri().path() == "/healthz" {
            let version = env!("CARGO_PKG_VERSION");
            return match self.profile {
                Profile::Gizmosql => reply::json(&json!({"ok": true, "server": "sqlmoat", "version": version})),
                _ => reply::text(StatusCode::OK, "text/plain", format!("ok sqlmoat {version}")),
            };
        }
        let (origin, outcome) = match self.gate.check(request.headers()) {
            Ok(origin) => (origin, self.route(request, &place, current).await),
            Err(refusal) => (None, Err(refusal)),
        };
        let mut reply = outcome.unwrap_or_else(|refusal| {
            tracing::warn!(peer = %place.peer, status = refusal.status.as_u16(), code = refusal.code, reason = refusal.reason, "refused");
            self.metrics.count_refusal(refusal.code);
            refusal.into_reply()
        });
        self.metrics.count_request(reply.status());
        gate::finish(&mut reply, origin);
        reply
    }

    async fn route(&self, request: Request<Incoming>, place: &Arc<Place>, current: Current) -> Result<Reply, Refusal> {
        let keys = self.script.as_ref().and_then(|script| script.started.as_ref()).map(|started| &started.keys);
        let method = request.method();
        let path = request.uri().path();
        match (method, path, &self.doorman) {
            (&Method::OPTIONS, ..) => Ok(reply::text(StatusCode::NO_CONTENT, "text/plain", "")),
            _ if path == "/mcp" || (path == "/" && keys.is_some()) => self.mcp(request, place, current).await,
            (&Method::GET, "/health", _) if keys.is_some_and(|keys| keys.is_on("enable_health_endpoint")) => {
                if keys.is_some_and(|keys| keys.is_on("auth_health_endpoint")) {
                    self.doorman.admit(request.headers()).await?;
                }
                Ok(reply::json(&json!({"status": "ok"})))
            }
            (_, _, Doorman::Oauth(server)) if server.is_public_path(path) => self.mcp(request, place, current).await,
            (&Method::POST, "/oauth/token", Doorman::Oauth(server)) => {
                let credentials = request.headers().get(AUTHORIZATION).cloned();
                let form = Reader::new(request.into_body(), MAX_FORM_BYTES, self.request_time).whole().await?;
                server.forward_token_request(form, credentials).await
            }
            (&Method::GET, _, Doorman::Oauth(server)) => server.metadata(path).await?.ok_or_else(Refusal::wrong_path),
            _ => Err(Refusal::wrong_path()),
        }
    }

    async fn mcp(&self, request: Request<Incoming>, place: &Arc<Place>, current: Current) -> Result<Reply, Refusal> {
        let caller = self.doorman.admit(request.headers()).await?;
        if self.streams.is_asked_for(&request) {
            let (_, _open_request) = self.sessions.enter(caller.clone())?;
            let in_use = place.use_for_caller()?;
            let (mut head, body) = request.into_parts();
            let text = Reader::new(body, MAX_SUBSCRIPTION_BYTES, self.request_time).whole().await?;
            let signed_in = (&caller, take_credentials(&mut head.headers));
            return self.streams.open(Request::from_parts(head, Full::new(text)), signed_in, current, in_use).await;
        } else if request.method() != Method::POST {
            // Clients ask for a stream as a matter of course, so this is not logged.
            return Ok(Refusal::wrong_method().into_reply());
        }
        let (session, open_request) = self.sessions.enter(caller.clone())?;
        let in_use = place.use_for_caller()?;
        let (mut head, body) = request.into_parts();
        let (text, reserved) = Reader::new(body, message::MAX_BYTES, self.request_time).message(&session.room).await?;
        let credentials = take_credentials(&mut head.headers);
        // A body that is held back must not keep a revoked token, or the old rules, in force.
        let routes = current.borrow().clone();
        let (caller, (session, open_request)) = if std::ptr::eq(self, &*routes) {
            (caller, (session, open_request))
        } else {
            let caller = routes.doorman.admit(&credentials).await?;
            (caller.clone(), routes.sessions.enter(caller)?)
        };
        web::accept_streams(&mut head.headers);
        views::recognise(&mut head);
        // rmcp keeps the head for as long as the call runs.
        let served = match reserved.map(|reserved| head.extensions.insert(Arc::new(reserved))) {
            Ok(_) if message::is_batch(&text) => batch::answer(&routes.sessions, &caller, &head, &text).await,
            Ok(_) => Ok(routes.serve_message(&session, &caller, head, text.clone()).await),
            Err(error) => Err(error),
        };
        let reply = served.unwrap_or_else(|error| web::rejection(&text, error));

        if let Some(script) = &self.script
            && reply.status() != StatusCode::ACCEPTED
        {
            script.requests.fetch_add(1, Relaxed);
            script.responses.fetch_add(1, Relaxed);
            if !reply.status().is_success() {
                script.errors.fetch_add(1, Relaxed);
            }
            if script.has_had_enough() {
                self.has_had_enough.notify_one();
            }
        }
        // A stream goes on after this returns, so the body keeps the places. `map_err` leaves its length known.
        let held = (open_request, in_use);
        let keep = move |never| {
            let _held = &held;
            never
        };
        Ok(reply.map(|body| body.map_err(keep).boxed()))
    }

    /// One message that is not a batch. Memory for it must have been reserved.
    async fn serve_message(&self, session: &Session, caller: &Caller, head: Parts, text: Bytes) -> Reply {
        let glance = Glance::at(&text);
        let greeting = glance.greeting();
        let needs_approval = session.sandbox.asks();
        let mut reply = if needs_approval {
            self.asking.serve(session, caller, head, text.clone(), &glance).await
        } else {
            session.service.handle(Request::from_parts(head, Full::new(text.clone()))).await
        };
        if needs_approval && greeting.can_ask {
            asking::mark(&mut reply);
        }
        if greeting.shows_views && reply.status().is_success() {
            views::mark(&mut reply);
        }
        reply
    }
}

/// No token goes on to rmcp.
fn take_credentials(headers: &mut HeaderMap) -> HeaderMap {
    headers.remove(AUTHORIZATION).map(|value| (AUTHORIZATION, value)).into_iter().collect()
}
