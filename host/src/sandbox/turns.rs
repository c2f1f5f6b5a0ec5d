//! Who runs next. A caller first waits for one of its own few places, and then for one of the server's, so
//! the server's queue never holds more than those few of its calls, however many it sends.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

pub struct Turns {
    /// For the calls that run or wait.
    admitted: Arc<Semaphore>,
    own: Arc<Semaphore>,
    server: Arc<Semaphore>,
    limits: [usize; 2],
}

/// Held until the work has really ended.
pub type Turn = [OwnedSemaphorePermit; 3];

impl Turns {
    pub fn new(server: Arc<Semaphore>, running: usize, waiting: usize) -> Self {
        let places = |count| Arc::new(Semaphore::new(count));
        Self { admitted: places(running + waiting), own: places(running), server, limits: [running, waiting] }
    }

    pub async fn take(&self, deadline: Instant) -> Result<Turn, String> {
        let [running, waiting] = self.limits;
        let Ok(admitted) = self.admitted.clone().try_acquire_owned() else {
            return Err(format!(
                "Busy: {} of your calls are running or waiting, so this one was not started. Send it again when they have answered.",
                running + waiting
            ));
        };
        let places = async {
            Some([
                admitted,
                self.own.clone().acquire_owned().await.ok()?,
                self.server.clone().acquire_owned().await.ok()?,
            ])
        };
        let late = || "Busy: other calls ran for the whole time limit, so this one never started.".into();
        timeout_at(deadline, places).await.ok().flatten().ok_or_else(late)
    }

    /// How many calls run or wait.
    pub fn admitted(&self) -> usize {
        self.limits.iter().sum::<usize>() - self.admitted.available_permits()
    }
}
