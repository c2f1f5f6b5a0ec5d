//! Waits for work that cannot be interrupted, such as looking up a name.

use std::sync::mpsc::{RecvTimeoutError, channel};

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

/// Runs `work` on a thread of its own, which is left to finish if the call stops first.
pub(crate) fn on_thread<T: Send + 'static>(call: &Call, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = channel();
    std::thread::Builder::new()
        .spawn(move || drop(sender.send(work())))
        .map_err(|error| Error::Unavailable(format!("a thread could not be started: {error}")))?;
    loop {
        match receiver.recv_timeout(Call::POLL_INTERVAL) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Timeout) => call.check()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::Unavailable("a thread ended early".into())),
        }
    }
}

/// A child process that ends when this is dropped.
pub(crate) struct Owned(pub(crate) std::process::Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
