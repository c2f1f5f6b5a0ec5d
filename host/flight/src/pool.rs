//! Lends sessions to calls.
//!
//! On GizmoSQL a session has a current schema, and a cancel stops whatever it runs, so each call has
//! one to itself. Other servers keep tables in a session or know no sessions, so there all share one.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use arrow_flight::FlightInfo;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::Settings;
use crate::fault::{Fault, Outcome};
use crate::server::Server;
use crate::session::{FAREWELL, Session};
use crate::sso::Sso;

const MAX_IDLE: usize = 4;

/// How long a stopped call waits for its cancel to be delivered, in case the process is about to end.
const CANCEL_PATIENCE: Duration = Duration::from_millis(200);

pub(crate) struct Pool {
    pub(crate) settings: Arc<Settings>,
    pub(crate) sso: Sso,
    timeout: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Session>,
    /// As the last session found it.
    server: Option<Server>,
    /// Goes up when the sessions are forgotten, so that those on loan are not taken back.
    generation: u64,
}

/// One thread serves the sockets of all servers. Calls wait on their own threads.
fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can be started")
    })
}

/// Runs `work` for as long as the call has time.
pub(crate) fn wait<T>(call: &Call, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    runtime().block_on(async {
        let mut work = std::pin::pin!(work);
        loop {
            call.check()?;
            if let Ok(outcome) = timeout(Call::POLL_INTERVAL, &mut work).await {
                return outcome;
            }
        }
    })
}

impl Pool {
    pub(crate) fn new(settings: Settings, timeout: Duration) -> Self {
        Self { settings: Arc::new(settings), sso: Sso::default(), timeout, state: Mutex::default() }
    }

    pub(crate) fn known_server(&self) -> Option<Server> {
        self.state().server.clone()
    }

    /// When one session is lost the others mostly are too, as after a restart.
    pub(crate) fn forget_sessions(&self) {
        let mut state = self.state();
        state.generation += 1;
        state.idle.drain(..).for_each(|session| drop(dismiss(session, None)));
    }

    /// Runs `work` on a session, and once more on a new one if that turns out to be lost.
    pub(crate) fn with_session<T>(
        self: &Arc<Self>,
        call: &Call,
        work: impl AsyncFn(&mut Lease) -> Outcome<T>,
    ) -> Result<(Lease, T)> {
        let attempt = || {
            let mut lease = self.lease(call)?;
            lease.run(&work).map(|value| (lease, value))
        };
        match attempt() {
            Err(Fault::Lost(_)) => attempt(),
            outcome => outcome,
        }
        .map_err(Error::from)
    }

    fn lease(self: &Arc<Self>, call: &Call) -> Outcome<Lease> {
        let (kept, generation) = {
            let mut state = self.state();
            let shared = state.idle.last().filter(|session| !session.server.has_private_sessions()).cloned();
            (shared.or_else(|| state.idle.pop()), state.generation)
        };
        let session = match kept {
            Some(session) => session,
            None => wait(
                call,
                Session::open(self.settings.clone(), &self.sso.credentials(&self.settings.auth)?, self.timeout),
            )?,
        };
        self.state().server = Some(session.server.clone());
        Ok(Lease { session, pool: self.clone(), call: call.clone(), generation, running: None, reusable: true })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Lease {
    pub(crate) session: Session,
    /// The query that a cancel would stop.
    pub(crate) running: Option<FlightInfo>,
    /// Cleared while the session is in a state that the next call must not inherit.
    pub(crate) reusable: bool,
    pool: Arc<Pool>,
    call: Call,
    generation: u64,
}

impl Lease {
    pub(crate) fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outcome = wait(&self.call.clone(), work(self));
        if let Err(Fault::Lost(_)) = outcome {
            self.pool.forget_sessions();
        }
        outcome
    }

    /// Confirms that the session is still there, and counts it as used now.
    pub(crate) async fn wake(&mut self, before_write: bool) -> Outcome<()> {
        self.session.confirm_alive(before_write).await?;
        self.session.last_used = Instant::now();
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let session = self.session.clone();
        if let Err(stop) = self.call.check() {
            // A cancel can arrive late, so its session is never used again. After a timeout the connection may be dead.
            if stop == Error::Timeout && !session.server.has_private_sessions() {
                self.pool.forget_sessions();
            }
            let dismissed = dismiss(session, Some(self.running.take()));
            let _ = runtime().block_on(async { timeout(CANCEL_PATIENCE, dismissed).await });
            return;
        }
        let mut state = self.pool.state();
        let room = if session.server.has_private_sessions() { MAX_IDLE } else { 1 };
        if self.reusable && self.generation == state.generation && state.idle.len() < room {
            state.idle.push(session);
        } else {
            drop(dismiss(session, None));
        }
    }
}

/// Closes a session in the background, after a cancel if one is given.
fn dismiss(session: Session, cancel: Option<Option<FlightInfo>>) -> tokio::task::JoinHandle<()> {
    let farewell = async move {
        if let Some(running) = cancel {
            session.cancel(running).await;
        }
        session.close().await;
    };
    runtime().spawn(async { drop(timeout(FAREWELL, farewell).await) })
}
