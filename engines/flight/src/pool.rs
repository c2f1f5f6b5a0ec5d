//! Lends sessions to calls.
//!
//! On GizmoSQL a session has a current schema, and a cancel stops whatever it runs, so each call has
//! one to itself. Other servers keep tables in a session or know no sessions, so there all share one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::{Duration, Instant};

use arrow_flight::FlightInfo;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, locked};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::timeout;

use crate::fault::{Fault, Outcome};
use crate::server::Server;
use crate::session::Session;
use crate::sso::Sso;
use crate::{Settings, stop};

const MAX_IDLE: usize = 4;

/// How long a stopped call waits for its cancel to be delivered, in case the process is about to end.
const CANCEL_PATIENCE: Duration = Duration::from_millis(200);

/// How long a server gets for a cancel or a close.
const FAREWELL: Duration = Duration::from_secs(5);

/// How long the end of the process waits for them.
const LAST_FAREWELLS: Duration = Duration::from_secs(2);

static POOLS: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());
static UNCLOSED: AtomicUsize = AtomicUsize::new(0);

/// Counts a session that a server still keeps for us.
pub(crate) struct Unclosed(());

impl Unclosed {
    pub(crate) fn new() -> Self {
        UNCLOSED.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Unclosed {
    fn drop(&mut self) {
        UNCLOSED.fetch_sub(1, Ordering::SeqCst);
    }
}

/// For the end of the process. GizmoSQL would keep its sessions for good, and count them against its limit.
pub fn close_sessions() {
    let pools = std::mem::take(&mut *locked(&POOLS));
    for pool in pools.iter().filter_map(Weak::upgrade) {
        pool.forget_sessions();
    }
    let patience = Instant::now() + LAST_FAREWELLS;
    while UNCLOSED.load(Ordering::SeqCst) > 0 && Instant::now() < patience {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs a cancel or a close in the background. It gives None if the server took too long.
pub(crate) fn say_farewell<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<Option<T>> {
    runtime().spawn(async { timeout(FAREWELL, work).await.ok() })
}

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
    pub(crate) fn new(settings: Settings, timeout: Duration) -> Arc<Self> {
        let pool =
            Arc::new(Self { settings: Arc::new(settings), sso: Sso::default(), timeout, state: Mutex::default() });
        locked(&POOLS).push(Arc::downgrade(&pool));
        pool
    }

    pub(crate) fn known_server(&self) -> Option<Server> {
        self.state().server.clone()
    }

    /// When one session is lost the others mostly are too, as after a restart.
    pub(crate) fn forget_sessions(&self) {
        let mut state = self.state();
        state.generation += 1;
        state.idle.clear();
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
            Err(Fault::Lost(..)) => attempt(),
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
        Ok(Lease {
            session,
            pool: self.clone(),
            call: call.clone(),
            generation,
            running: None,
            write: None,
            is_cut: false,
            reusable: true,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

pub(crate) struct Lease {
    pub(crate) session: Session,
    /// The query that a cancel would stop.
    pub(crate) running: Option<FlightInfo>,
    /// Set when a result is dropped before its end.
    pub(crate) is_cut: bool,
    /// The call to the server that runs a write.
    write: Option<AbortHandle>,
    /// Cleared while the session is in a state that the next call must not inherit.
    pub(crate) reusable: bool,
    pool: Arc<Pool>,
    call: Call,
    generation: u64,
}

impl Lease {
    pub(crate) fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outcome = wait(&self.call.clone(), work(self));
        if let Err(Fault::Lost(..)) = outcome {
            self.pool.forget_sessions();
        }
        outcome
    }

    /// Runs a write's request. If the call stops, it is left open, since only its end shows that a cancel has worked.
    pub(crate) async fn see_through<T: Send + 'static>(
        &mut self,
        request: impl Future<Output = Outcome<T>> + Send + 'static,
    ) -> Outcome<T> {
        if !self.session.server.has_private_sessions() {
            return request.await;
        }
        let deadline = self.call.deadline() + FAREWELL;
        let task = runtime().spawn(tokio::time::timeout_at(deadline.into(), request));
        self.write = Some(task.abort_handle());
        task.await.ok().and_then(Result::ok).unwrap_or(Err(Error::Timeout.into()))
    }

    /// Stops what the server may still be running. Returns whether the session is then fit for another call.
    fn settle(&mut self) -> bool {
        let stopped = self.call.check().err();
        let link = self.session.link.clone();
        let briefly = |work: JoinHandle<Option<bool>>| {
            runtime().block_on(async { timeout(CANCEL_PATIENCE, work).await.ok()?.ok()? })
        };
        if self.session.server.has_private_sessions() && (stopped.is_some() || self.is_cut) {
            let write = self.write.take();
            let is_halted = briefly(say_farewell(async move { stop::halt(&link, write).await.is_ok() }));
            // A stop may have come in the middle of a change of scope.
            return is_halted == Some(true) && stopped.is_none();
        }
        if let Some(info) = self.running.take()
            && stopped.is_some()
        {
            briefly(say_farewell(async move {
                stop::cancel(&link, info).await;
                true
            }));
        }
        // After a timeout the connection may be dead.
        if stopped == Some(Error::Timeout) {
            self.pool.forget_sessions();
        }
        stopped.is_none()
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
        let is_fit = self.settle() && self.reusable;
        let mut state = self.pool.state();
        let room = if self.session.server.has_private_sessions() { MAX_IDLE } else { 1 };
        if is_fit && self.generation == state.generation && state.idle.len() < room {
            state.idle.push(self.session.clone());
        }
    }
}
