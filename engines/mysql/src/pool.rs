//! Lends out connections, takes them back clean, and stops what they leave running.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use mysql_common::constants::Command;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, locked};

use crate::Settings;
use crate::mentions::Known;
use crate::session::Session;
use crate::stamp::Settled;

const MAX_IDLE: usize = 8;

/// A connection that was idle for longer is not trusted to be there.
const MAX_IDLE_TIME: Duration = Duration::from_secs(300);

/// How long a call waits to hear that its statement has stopped. The host's reply waits only a little longer.
const STOP_WAIT: Duration = Duration::from_millis(180);

/// How long the attempt to stop it goes on after that.
const STOP_BUDGET: Duration = Duration::from_secs(15);

/// A `KILL QUERY` that arrives between two commands is lost, so it is sent again this often.
const KILL_INTERVAL: Duration = Duration::from_millis(60);

pub(crate) struct Pool {
    pub(crate) settings: Settings,
    idle: Mutex<Vec<(Instant, Session)>>,
    pub(crate) sessions_opened: AtomicU64,
    pub(crate) settled: Settled,
    /// The names in the catalog, with the stamp that it had before they were read.
    pub(crate) known: Mutex<Option<(String, Arc<Known>)>>,
}

/// What one call asks of a connection.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) pool: Arc<Pool>,
    pub(crate) call: Call,
    pub(crate) database: Option<String>,
    pub(crate) role: Option<String>,
}

impl Pool {
    pub(crate) fn new(settings: Settings) -> Self {
        let (idle, sessions_opened, settled, known) = Default::default();
        Self { settings, idle, sessions_opened, settled, known }
    }

    fn open(&self, call: &Call) -> Result<Session> {
        self.sessions_opened.fetch_add(1, Ordering::SeqCst);
        Session::open(&self.settings, call)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Instant, Session)>> {
        locked(&self.idle)
    }

    /// An idle session that `fits`, is reset and is still open.
    fn reuse(&self, call: &Call, fits: impl Fn(&Session) -> bool) -> Option<Session> {
        while call.check().is_ok() {
            let (since, mut session) = {
                let mut idle = self.idle();
                let at = idle.iter().rposition(|(_, session)| fits(session))?;
                idle.remove(at)
            };
            let is_ready = since.elapsed() < MAX_IDLE_TIME && session.confirm(call).is_ok();
            if is_ready && !session.wire.has_unread() && session.wire.stream.is_quiet() {
                return Some(session);
            }
        }
        None
    }

    /// The reset is sent now, so that no lock outlives the call. Its replies wait for the next one.
    fn give_back(&self, mut session: Session) {
        session.reset();
        if session.wire.flush(&Call::new(STOP_WAIT)).is_ok() && !session.wire.is_swollen() {
            let mut idle = self.idle();
            idle.push((Instant::now(), session));
            if idle.len() > MAX_IDLE {
                idle.remove(0);
            }
        }
    }

    /// Ends a session that may be running a statement, and says whether the server confirmed that it has stopped.
    fn stop(&self, mut session: Session) -> Result<bool> {
        let call = Call::new(STOP_BUDGET);
        // The server reads this only when the statement is over, so the end of the connection is the confirmation.
        session.wire.command(Command::COM_QUIT, &[]);
        if session.wire.flush(&call).is_err() || session.wire.ends_within(&Call::new(Duration::from_millis(2))) {
            return Ok(call.check().is_ok());
        }
        // Behind a load balancer, the same id on another server is somebody else's.
        let is_same_server = |other: &Session| other.server == session.server;
        let mut killer = match self.reuse(&call, is_same_server) {
            Some(idle) => idle,
            None => self.open(&call)?,
        };
        if !is_same_server(&killer) {
            return Ok(false);
        }
        let mut has_ended = session.wire.ends_within(&Call::new(Duration::from_millis(2)));
        while !has_ended {
            call.check()?;
            killer.wire.query(&format!("KILL QUERY {}", session.id));
            // It fails if the session has just ended.
            let _ = killer.wire.done(&call)?;
            has_ended = session.wire.ends_within(&Call::new(KILL_INTERVAL));
        }
        self.give_back(killer);
        Ok(true)
    }
}

impl Request {
    /// Takes a session and runs `begin` on it. `begin` must change nothing, since it runs again on a new
    /// connection if a pooled one turns out to be dead.
    pub(crate) fn begin<T>(&self, rows: Option<u32>, begin: impl Fn(&mut Session) -> Result<T>) -> Result<(Lease, T)> {
        let start = |mut session: Session| {
            session.adapt(self, rows);
            let mut lease = Lease { pool: self.pool.clone(), session: Some(session) };
            let begun = lease.run(&begin)?;
            Ok((lease, begun))
        };
        let fits = |session: &Session| session.database.is_none() || self.database.is_some();
        match self.pool.reuse(&self.call, fits).map(start) {
            Some(Err(Error::Unavailable(_))) if self.call.check().is_ok() => {}
            Some(outcome) => return outcome,
            None => self.call.check()?,
        }
        start(self.pool.open(&self.call)?)
    }
}

/// A session that is lent out. Unless it is given back, whatever it is running is stopped.
pub(crate) struct Lease {
    pool: Arc<Pool>,
    session: Option<Session>,
}

impl Lease {
    /// Any failure of `work` ends the session, which rolls back its transaction.
    pub(crate) fn run<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let session = self.session.as_mut().ok_or_else(|| Error::Invalid("this result has already ended".into()))?;
        work(session).map_err(|error| match (self.stop(), error) {
            (false, error @ (Error::Timeout | Error::Cancelled)) => Error::Unavailable(format!(
                "{}, but the server has not confirmed that the statement stopped, so it may still be running",
                error.reason()
            )),
            (_, error) => error,
        })
    }

    /// For a session whose replies have all been read.
    pub(crate) fn give_back(&mut self) {
        if let Some(session) = self.session.take() {
            self.pool.give_back(session);
        }
    }

    fn stop(&mut self) -> bool {
        let Some(session) = self.session.take() else { return true };
        let pool = self.pool.clone();
        let (sender, stopped) = channel();
        let stop = move || sender.send(pool.stop(session).unwrap_or(false));
        std::thread::Builder::new().spawn(stop).is_ok() && stopped.recv_timeout(STOP_WAIT).unwrap_or(false)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.stop();
    }
}
