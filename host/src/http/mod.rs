//! MCP over Streamable HTTP, for callers who do not trust one another.
//!
//! A request passes the gate (Host and Origin), `sign_in`, its caller's rate in `sessions`, and only then is its body read.

mod asking;
mod batch;
mod body;
mod glance;
mod listener;
mod metrics;
mod oauth;
mod observed;
mod places;
mod renew;
mod routes;
mod sent;
mod sessions;
mod sign_in;
mod streams;
mod views;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::metrics::Metrics;
use self::places::Places;
use self::renew::HttpRenewer;
use self::routes::Routes;
use self::sessions::Sessions;
use self::sign_in::Doorman;
use self::streams::Streams;
use crate::cli::Invocation;
use crate::commands::told_to_stop;
use crate::config::{Config, Http, SignIn};
use crate::front::Announcer;
use crate::grants::Common;
use crate::relay::{Jobs, STACK_BYTES};
use crate::reload;
use crate::sandbox::Machine;

/// Beyond a call's own time limit, for its reply to be sent.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// Only a scraper or two come to the port for metrics.
const METRICS_FILES: usize = 128;

pub fn serve(config: Config, http: &Http, invocation: Invocation) -> Result<()> {
    // Only our own events: a library's may quote a request.
    let log =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(log)
        .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), http.log_level))
        .init();
    // Unbounded, the pool adds a thread whenever a call comes just before another's thread is free, and each holds memory.
    let oauth_threads = if matches!(http.sign_in, SignIn::Oauth(_)) { oauth::MAX_THREADS } else { 0 };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(config.limits.running_calls + oauth_threads)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(run(config, http, invocation));
    // An engine that cannot be interrupted must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}

async fn run(config: Config, http: &Http, invocation: Invocation) -> Result<()> {
    let places = Places::new(listener::allow_many_files() / 2);
    let tls = listener::tls(http)?;
    let common = Arc::new(Common::new(&config)?);
    let metrics = Arc::new(Metrics::default());
    let machine = Machine::new(Jobs::Pool, config.limits.running_calls)?;
    let (sessions, lists) = Sessions::new(common, machine, http, metrics.clone()).await?;
    let announcer = Announcer::new(reload::can_change_lists(&config).then_some(lists));
    let sessions = Arc::new(sessions.announcing(announcer.clone()));
    let bind = async |address| TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"));
    let socket = bind(http.address).await?;
    let address = socket.local_addr()?;

    let url = format!("http{}://{address}/mcp", if tls.is_some() { "s" } else { "" });
    let has_had_enough = Arc::new(Notify::new());
    let (routes, current) = watch::channel(Arc::new(Routes {
        gate: http.gate(address.port()),
        doorman: Doorman::new(&config, http),
        sessions,
        tls,
        metrics,
        streams: Streams::new(announcer.clone()),
        script: config.introspection.clone(),
        request_time: http.request_time,
        profile: config.profile,
        asking: asking::Asking::default(),
        has_had_enough: has_had_enough.clone(),
    }));

    let mut metrics_address = None;
    if let Some(address) = http.metrics {
        let socket = bind(address).await?;
        let current = current.clone();
        metrics_address = Some(socket.local_addr()?.to_string());
        let answer = move |request, _| {
            let routes = current.borrow().clone();
            std::future::ready(routes.metrics.answer(&request, &routes.sessions))
        };
        let places = Places::new(METRICS_FILES);
        tokio::spawn(listener::accept(socket, places, || None, http.request_time, answer, std::future::pending()));
    }
    tokio::spawn(sessions::sweep(current.clone()));
    let watch = reload::watch(config, invocation, HttpRenewer { routes, port: address.port() });
    let answer = {
        let current = current.clone();
        move |request, place| Routes::answer(current.clone(), request, place)
    };
    let stop = told_to_stop();
    tracing::info!(url, metrics = metrics_address, "listening");
    let stop = async {
        tokio::select! {
            () = stop => {}
            () = has_had_enough.notified() => {}
        }
    };
    let tls = || current.borrow().tls.clone();
    let open = listener::accept(socket, places, tls, http.request_time, answer, stop).await;
    announcer.close();
    let longest_call = current.borrow().sessions.common.limits.timeout;
    tracing::info!(connections = open.count(), "draining");
    tokio::select! {
        _ = tokio::time::timeout(longest_call + LAST_REPLIES, open.shutdown()) => {}
        () = told_to_stop() => {}
    }
    watch.stop().await;
    Ok(())
}
