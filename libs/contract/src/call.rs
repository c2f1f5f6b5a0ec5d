use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::types::Error;
use crate::{Claims, Result, locked};

type Hook = Box<dyn Fn() + Send>;

/// One request's right to keep working. Clones share it.
///
/// Whatever waits or loops must [`check`](Self::check) at least every
/// [`POLL_INTERVAL`](Self::POLL_INTERVAL), or register a way to be stopped.
#[derive(Clone)]
pub struct Call(Arc<State>);

struct State {
    deadline: Instant,
    claims: Arc<Claims>,
    stopped: AtomicBool,
    hooks: Mutex<Vec<Option<Hook>>>,
}

impl Call {
    /// The longest that an engine should wait between checks.
    pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

    /// Starts the clock, for a caller with no claims.
    pub fn new(timeout: Duration) -> Self {
        Self::claiming(Arc::default(), timeout)
    }

    /// Starts the clock.
    pub fn claiming(claims: Arc<Claims>, timeout: Duration) -> Self {
        let deadline = Instant::now() + timeout;
        Self(Arc::new(State { deadline, claims, stopped: false.into(), hooks: Mutex::default() }))
    }

    /// A call that ends after `time`, or with this one for as long as the hook is kept.
    pub fn shortened(&self, time: Duration) -> (Self, StopHook) {
        let left = self.deadline().saturating_duration_since(Instant::now());
        let shorter = Self::claiming(self.claims().clone(), time.min(left));
        let stopped = shorter.clone();
        (shorter, self.on_stop(move || stopped.stop()))
    }

    /// What the caller's token says.
    pub fn claims(&self) -> &Arc<Claims> {
        &self.0.claims
    }

    /// Whether both are clones of one.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// When the time runs out.
    pub fn deadline(&self) -> Instant {
        self.0.deadline
    }

    /// Fails once the time has run out or the call is stopped.
    pub fn check(&self) -> Result<()> {
        if Instant::now() >= self.0.deadline {
            Err(Error::Timeout)
        } else if self.0.stopped.load(Ordering::Relaxed) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    /// Ends the call, because the client withdrew it or the deadline came.
    pub fn stop(&self) {
        self.0.stopped.store(true, Ordering::Relaxed);
        self.hooks().iter().flatten().for_each(|hook| hook());
    }

    /// Runs `hook` on each [`stop`](Self::stop), and never after the returned value is dropped.
    pub fn on_stop(&self, hook: impl Fn() + Send + 'static) -> StopHook {
        let mut hooks = self.hooks();
        hooks.push(Some(Box::new(hook)));
        StopHook { call: self.clone(), slot: hooks.len() - 1 }
    }

    fn hooks(&self) -> MutexGuard<'_, Vec<Option<Hook>>> {
        locked(&self.0.hooks)
    }
}

/// Keeps a hook of [`Call::on_stop`] registered.
pub struct StopHook {
    call: Call,
    slot: usize,
}

impl Drop for StopHook {
    fn drop(&mut self) {
        let mut hooks = self.call.hooks();
        hooks[self.slot] = None;
        while hooks.last().is_some_and(Option::is_none) {
            hooks.pop();
        }
    }
}
