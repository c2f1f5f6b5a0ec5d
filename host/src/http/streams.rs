//! The streams on which clients wait to hear that a list has changed: `subscriptions/listen`, and before
//! 2026-07-28 a GET. They last for hours, so they have limits of their own and hold no session.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Frame};
use hyper::header::{ACCEPT, RETRY_AFTER};
use hyper::{HeaderMap, Method, Request, StatusCode};
use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use sqlmoat_config::caller::Caller;
use sqlmoat_mcp::web::reply::{self, Refusal, Reply};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::renew::Current;
use super::sent::Sent;
use crate::front::Announcer;
use sqlmoat_contract::locked;

/// Half of the connections that callers may have.
const MAX_STREAMS: usize = 2048;
const MAX_STREAMS_OF_USER: usize = 32;

/// A comment this often keeps a proxy from closing the stream.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub struct Streams {
    pub announcer: Announcer,
    subscriptions: StreamableHttpService<Announcer, NeverSessionManager>,
    /// By each caller's subject. Each open stream holds a clone of the value.
    open: Mutex<HashMap<Option<String>, Arc<()>>>,
}

impl Streams {
    pub fn new(announcer: Announcer) -> Arc<Self> {
        Arc::new(Self {
            subscriptions: sqlmoat_mcp::web::service(announcer.clone()),
            announcer,
            open: Mutex::default(),
        })
    }

    pub fn is_asked_for<B>(&self, request: &Request<B>) -> bool {
        let header = |name: &str| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_stream = match *request.method() {
            Method::GET => {
                header(ACCEPT.as_str()).contains("text/event-stream") && header("mcp-protocol-version") < "2026-07-28"
            }
            Method::POST => header("mcp-method") == "subscriptions/listen",
            _ => false,
        };
        is_stream && self.announcer.is_on()
    }

    /// The stream ends when a reload no longer admits `credentials`. Until then it keeps `held`.
    pub async fn open(
        &self,
        request: Request<Full<Bytes>>,
        (caller, credentials): (&Caller, HeaderMap),
        mut current: Current,
        held: impl Send + 'static,
    ) -> Result<Reply, Refusal> {
        let place = self.take_place(caller)?;
        let reply = match *request.method() {
            Method::GET => self.unasked_notices(),
            _ => self.subscriptions.handle(request).await,
        };
        if !reply.status().is_success() {
            return Ok(reply);
        }
        let (head, mut body) = reply.into_parts();
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let _held = (place, held);
            loop {
                tokio::select! {
                    biased;
                    () = sender.closed() => return,
                    Ok(()) = current.changed() => {
                        let routes = current.borrow_and_update().clone();
                        if routes.doorman.admit(&credentials).await.is_err() {
                            return;
                        }
                    }
                    frame = body.frame() => match frame {
                        Some(Ok(frame)) => drop(sender.send(frame).await),
                        None => return,
                    },
                }
            }
        });
        Ok(Reply::from_parts(head, Sent(receiver).boxed()))
    }

    fn unasked_notices(&self) -> Reply {
        let mut listener = self.announcer.listener();
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut events = String::new();
            while sender.send(Frame::data(format!("{events}:\n\n").into())).await.is_ok() {
                let Some(notices) = timeout(KEEP_ALIVE, listener.next()).await.unwrap_or(Some(Vec::new())) else {
                    return;
                };
                let event = |notice| {
                    format!("data: {}\n\n", sqlmoat_mcp::web::written(&ServerJsonRpcMessage::notification(notice)))
                };
                events = notices.into_iter().map(event).collect();
            }
        });
        reply::text(StatusCode::OK, "text/event-stream", "").map(|_| Sent(receiver).boxed())
    }

    fn take_place(&self, caller: &Caller) -> Result<Arc<()>, Refusal> {
        let mut open = locked(&self.open);
        let count = |places: &Arc<()>| Arc::strong_count(places) - 1;
        open.retain(|_, places| count(places) > 0);
        let in_all: usize = open.values().map(count).sum();
        let own = open.entry(caller.subject.clone()).or_default();
        if in_all >= MAX_STREAMS || (caller.subject.is_some() && count(own) >= MAX_STREAMS_OF_USER) {
            let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, "streams", "too many streams are open");
            return Err(refusal.with(RETRY_AFTER, "60"));
        }
        Ok(own.clone())
    }
}
