//! Each caller's own sandbox, saved results and rate. A session is found by who signed in, never by anything that a client sends.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use hyper::StatusCode;
use hyper::header::RETRY_AFTER;
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use sqlmoat_config::caller::Caller;
use sqlmoat_contract::locked;
use sqlmoat_mcp::Server;
use sqlmoat_mcp::web::reply::Refusal;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::metrics::Metrics;
use super::observed::Observed;
use super::renew::Current;
use crate::config::{Change, Http};
use crate::front::{Announcer, Front, Lists};
use crate::grants::{Common, Grants};
use crate::room::Room;
use crate::sandbox::{Machine, Sandbox};

pub struct Sessions {
    pub common: Arc<Common>,
    pub machine: Arc<Machine>,
    /// What every session's server is made from.
    model: Server<Observed>,
    announcer: Announcer,
    idle_life: Duration,
    most: usize,
    rate: f64,
    room: Room,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: HashMap<String, SessionEntry>,
    /// The latest sessions to have ended, and when, so that their callers can be told.
    ended: VecDeque<(String, SystemTime)>,
}

struct SessionEntry {
    session: Arc<Session>,
    last_used: Instant,
    /// How many requests it may make at once. Time refills it.
    allowance: f64,
}

pub struct Session {
    pub service: StreamableHttpService<Front<Observed>, NeverSessionManager>,
    pub sandbox: Sandbox,
    pub room: Room,
    /// Bounds the connections that one caller can keep at work.
    requests: Arc<Semaphore>,
}

impl SessionEntry {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.session) == 1 && self.session.sandbox.admitted() == 0
    }
}

impl Sessions {
    pub async fn new(
        common: Arc<Common>,
        machine: Arc<Machine>,
        http: &Http,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<(Self, Lists)> {
        let sandbox = Sandbox::new(machine.clone(), Grants::new(common.clone(), Caller::default(), None));
        let offer = sandbox.offer().await?;
        let lists = Lists::of(&offer, &common);
        let model = Server::new(Observed::new(sandbox, metrics, &offer), offer)?;
        let idle_life = http.session_idle;
        let most = http.max_sessions;
        let rate = http.requests_per_second;
        let announcer = Announcer::new(None);
        let room = Room::of_server();
        let state = Mutex::default();
        Ok((Self { common, machine, model, announcer, idle_life, most, rate, room, state }, lists))
    }

    pub fn announcing(self, announcer: Announcer) -> Self {
        Self { announcer, ..self }
    }

    /// The sessions after a reload. Each caller who is still known keeps its rate, and what the new rules allow.
    pub async fn renewed(&self, change: &Change<'_>, http: &Http) -> anyhow::Result<(Arc<Self>, Lists)> {
        let common = self.common.renewed(change)?;
        let metrics = self.model.guest().metrics().clone();
        let (renewed, lists) = Self::new(common.clone(), self.machine.clone(), http, metrics).await?;
        let renewed = Self { announcer: self.announcer.clone(), room: self.room.clone(), ..renewed };
        let old = self.state();
        let mut state = renewed.state();
        state.ended.clone_from(&old.ended);
        for (key, SessionEntry { session, last_used, allowance }) in &old.open {
            let grants = session.sandbox.grants();
            let caller = session.sandbox.caller().clone();
            let is_known = change.old.http.as_ref().is_some_and(|old| http.sign_in.still_knows(&old.sign_in, &caller));
            if !is_known || !change.same(|config| &config.fixed_claims) {
                renewed.end(&mut state, key);
                continue;
            }
            let session = renewed.start(grants.renewed(common.clone(), caller, change));
            state.open.insert(key.clone(), SessionEntry { session, last_used: *last_used, allowance: *allowance });
        }
        drop(state);
        Ok((Arc::new(renewed), lists))
    }

    /// Counts a request against its caller's limits.
    pub fn enter(&self, caller: Caller) -> Result<(Arc<Session>, OwnedSemaphorePermit), Refusal> {
        // With other claims the same user may be of another tenant, and must not find this one's saved results.
        let key = serde_json::json!([caller.subject, *caller.claims]).to_string();
        let name = caller.name.clone();
        let burst = (2.0 * self.rate).max(10.0);
        let mut state = self.state();
        if state.open.get(&key).is_some_and(|entry| self.has_expired(entry)) {
            self.end(&mut state, &key);
        }
        if !state.open.contains_key(&key) {
            self.make_room(&mut state)?;
            let ended =
                state.ended.iter().position(|(ended, _)| *ended == key).and_then(|place| state.ended.remove(place));
            let session = self.start(Grants::new(self.common.clone(), caller, ended.map(|(_, time)| time)));
            state.open.insert(key.clone(), SessionEntry { session, last_used: Instant::now(), allowance: burst });
        }
        let entry = state.open.get_mut(&key).expect("it was just looked for");
        let rested = std::mem::replace(&mut entry.last_used, Instant::now()).elapsed();
        entry.allowance = burst.min(entry.allowance + rested.as_secs_f64() * self.rate);
        let refuse = |code, reason: String, seconds: f64| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, code, reason).with(RETRY_AFTER, seconds.ceil().to_string())
        };
        if entry.allowance < 1.0 {
            return Err(refuse(
                "rate",
                format!("{name} may send {} requests a second", self.rate),
                (1.0 - entry.allowance) / self.rate,
            ));
        }
        entry.allowance -= 1.0;
        let place = entry.session.requests.clone().try_acquire_owned();
        Ok((
            entry.session.clone(),
            place.map_err(|_| refuse("requests", format!("{name} has too many requests open"), 1.0))?,
        ))
    }

    fn start(&self, grants: Arc<Grants>) -> Arc<Session> {
        let room = if grants.caller.subject.is_some() { self.room.for_user() } else { self.room.clone() };
        let sandbox = Sandbox::new(self.machine.clone(), grants);
        let server = self.model.with_guest(self.model.guest().of(sandbox.clone()));
        let limits = self.common.limits;
        Arc::new(Session {
            service: sqlmoat_mcp::web::service(Front::new(server, self.announcer.clone())),
            sandbox,
            room,
            requests: Arc::new(Semaphore::new(2 * (limits.running_calls + limits.waiting_calls))),
        })
    }

    fn make_room(&self, state: &mut State) -> Result<(), Refusal> {
        if state.open.len() >= self.most {
            let idle = state.open.iter().filter(|(_, entry)| entry.is_idle());
            let oldest = idle.min_by_key(|(_, entry)| entry.last_used).map(|(key, _)| key.clone());
            let full = || {
                Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "sessions",
                    format!("all {} sessions are at work", self.most),
                )
            };
            self.end(state, &oldest.ok_or_else(|| full().with(RETRY_AFTER, "1"))?);
        }
        Ok(())
    }

    fn has_expired(&self, entry: &SessionEntry) -> bool {
        entry.last_used.elapsed() >= self.idle_life && entry.is_idle()
    }

    fn end(&self, state: &mut State, key: &str) {
        state.open.remove(key);
        if state.ended.len() >= 4 * self.most {
            state.ended.pop_front();
        }
        state.ended.push_back((key.into(), SystemTime::now()));
    }

    fn end_expired(&self) {
        let mut state = self.state();
        let expired: Vec<_> =
            state.open.iter().filter(|(_, entry)| self.has_expired(entry)).map(|(key, _)| key.clone()).collect();
        for key in expired.iter() {
            self.end(&mut state, key);
        }
    }

    /// How many sessions there are, and how many of their calls run or wait.
    pub fn census(&self) -> (usize, usize) {
        let state = self.state();
        (state.open.len(), state.open.values().map(|entry| entry.session.sandbox.admitted()).sum())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

/// Frees what expired sessions hold, even if no request comes.
pub async fn sweep(current: Current) {
    let sessions = || current.borrow().sessions.clone();
    loop {
        let idle_life = sessions().idle_life;
        tokio::time::sleep(idle_life.min(Duration::from_secs(30))).await;
        sessions().end_expired();
        crate::memory::give_back();
    }
}
