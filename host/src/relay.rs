//! The threads of a server with one client.
//!
//! Waking another thread costs more than a small query. So the thread that drives the async runtime
//! also runs each blocking job itself. If a job is still running a moment later, a new thread takes
//! the runtime over, and so a slow call holds up no other.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

/// Room for the guest's frames, and for SQLite's on top of them. By flattening a chain of subqueries it can build
/// an expression with a level for each byte of SQL. Only what is used takes memory.
pub const STACK_BYTES: usize = 192 << 20;

/// A job keeps the runtime waiting for one or two of these at most.
const TICK: Duration = Duration::from_millis(5);

/// The watching thread sleeps until the next job after this many ticks with none.
const IDLE_TICKS: u32 = 40;

/// At the end: long enough for a stopped write to roll back, but a stuck engine does not hold up the exit.
const LAST_JOBS: Duration = Duration::from_millis(500);

type Job = Box<dyn FnOnce() + Send>;

/// Takes blocking work from async code.
#[derive(Clone)]
pub enum Jobs {
    Relay(UnboundedSender<Job>),
    /// The blocking threads of a runtime that serves many clients.
    Pool,
}

impl Jobs {
    /// The result is an error if `job` panics.
    pub fn submit<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
        let (finished, result) = oneshot::channel();
        let job = move || drop(finished.send(job()));
        match self {
            Self::Relay(queue) => drop(queue.send(Box::new(job))),
            Self::Pool => drop(tokio::task::spawn_blocking(job)),
        }
        result
    }
}

pub struct Relay {
    runtime: Runtime,
    jobs: Jobs,
    /// Whoever holds this lock drives the runtime.
    baton: Mutex<UnboundedReceiver<Job>>,
    /// Goes up when a thread takes the baton and when it lets go, so it is odd while the runtime is driven.
    passes: AtomicU64,
    running: AtomicU64,
    watcher: Thread,
    watcher_asleep: AtomicBool,
}

impl Relay {
    pub fn new() -> io::Result<Arc<Self>> {
        let (jobs, queue) = unbounded_channel();
        Ok(Arc::new(Self {
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            jobs: Jobs::Relay(jobs),
            baton: Mutex::new(queue),
            passes: 0.into(),
            running: 0.into(),
            watcher: thread::current(),
            watcher_asleep: false.into(),
        }))
    }

    pub fn jobs(&self) -> Jobs {
        self.jobs.clone()
    }

    /// Runs `main` to its end, with this thread as the watcher.
    pub fn run<T: Send + 'static>(self: Arc<Self>, main: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
        let (finished, result) = mpsc::channel();
        let main = self.runtime.spawn(main);
        let watcher = self.watcher.clone();
        self.runtime.spawn(async move {
            let _ = finished.send(main.await);
            watcher.unpark();
        });
        let mut last_seen = 0;
        let mut idle_ticks = 0;
        let outcome = loop {
            let passes = self.passes.load(Ordering::SeqCst);
            idle_ticks = if passes == last_seen { idle_ticks + 1 } else { 0 };
            last_seen = passes;
            if passes.is_multiple_of(2) && idle_ticks > 0 {
                let relay = self.clone();
                thread::Builder::new().stack_size(STACK_BYTES).spawn(move || relay.drive())?;
            } else if idle_ticks > IDLE_TICKS {
                crate::memory::give_back();
                self.watcher_asleep.store(true, Ordering::SeqCst);
                if self.passes.load(Ordering::SeqCst) == passes {
                    thread::park();
                }
                self.watcher_asleep.store(false, Ordering::SeqCst);
            }
            if let Ok(outcome) = result.recv_timeout(TICK) {
                break outcome;
            }
        };
        let patience = Instant::now() + LAST_JOBS;
        while self.running.load(Ordering::SeqCst) > 0 && Instant::now() < patience {
            thread::sleep(TICK);
        }
        Ok(outcome?)
    }

    /// Returns when another thread has taken over.
    fn drive(&self) {
        while let Ok(mut queue) = self.baton.try_lock() {
            self.passes.fetch_add(1, Ordering::SeqCst);
            let Some(job) = self.runtime.block_on(queue.recv()) else { return };
            self.running.fetch_add(1, Ordering::SeqCst);
            self.passes.fetch_add(1, Ordering::SeqCst);
            drop(queue);
            if self.watcher_asleep.load(Ordering::SeqCst) {
                self.watcher.unpark();
            }
            let _ = catch_unwind(AssertUnwindSafe(job));
            self.running.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A job that waits this long for another has been left waiting for good.
    const PATIENCE: Duration = Duration::from_secs(30);

    /// Whether a second job runs while the first is still waiting for it.
    async fn jobs_overlap(jobs: Jobs) -> bool {
        let (release, released) = mpsc::channel();
        let slow = jobs.submit(move || released.recv_timeout(PATIENCE).is_ok());
        jobs.submit(move || release.send(()).is_ok()).await.unwrap() && slow.await.unwrap()
    }

    #[test]
    fn a_job_runs_on_the_thread_that_submitted_it() {
        let relay = Relay::new().unwrap();
        let jobs = relay.jobs();
        let main = async move { (thread::current().id(), jobs.submit(|| thread::current().id()).await.unwrap()) };
        let (submitter, runner) = relay.run(main).unwrap();
        assert_eq!(submitter, runner);
    }

    #[test]
    fn a_slow_job_holds_up_no_other() {
        let relay = Relay::new().unwrap();
        let main = jobs_overlap(relay.jobs());
        assert!(relay.run(main).unwrap());
    }

    #[test]
    fn a_slow_job_wakes_the_watcher() {
        let relay = Relay::new().unwrap();
        let watched = relay.clone();
        let main = async move {
            while !watched.watcher_asleep.load(Ordering::SeqCst) {
                tokio::time::sleep(TICK).await;
            }
            jobs_overlap(watched.jobs()).await
        };
        assert!(relay.run(main).unwrap());
    }

    #[test]
    fn a_job_that_panics_fails_alone() {
        let relay = Relay::new().unwrap();
        let jobs = relay.jobs();
        let main = async move { (jobs.submit::<()>(|| panic!("on purpose")).await, jobs.submit(|| 7).await) };
        let (panicked, next) = relay.run(main).unwrap();
        assert!(panicked.is_err());
        assert_eq!(next, Ok(7));
    }

    #[test]
    fn a_stuck_job_does_not_hold_up_the_end() {
        let relay = Relay::new().unwrap();
        let jobs = relay.jobs();
        let (release, released) = mpsc::channel();
        let (start, started) = oneshot::channel();
        let main = async move {
            drop(jobs.submit(move || {
                start.send(()).unwrap();
                released.recv_timeout(PATIENCE)
            }));
            started.await.unwrap();
        };
        relay.run(main).unwrap();
        assert!(release.send(()).is_ok(), "the job is still waiting");
    }
}
