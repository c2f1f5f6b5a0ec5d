//! What the binary does once its settings are known.

mod call;
mod check;
mod serve;

use std::io::{ErrorKind, Write};

use anyhow::Result;

pub use self::call::call;
pub use self::check::check;
pub use self::serve::serve;
use crate::config::Config;
use crate::grants::Grants;
use crate::sandbox::{Sandbox, THREAD_STACK_BYTES};

fn with_sandbox<T>(config: &Config, work: impl AsyncFnOnce(Sandbox) -> Result<T>) -> Result<T> {
    // This thread only passes messages on. Calls run on the blocking pool.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().thread_stack_size(THREAD_STACK_BYTES).build()?;
    let sandbox = Sandbox::new(Grants::new(config)?)?;
    let outcome = runtime.block_on(work(sandbox));
    // Long enough for a stopped write to roll back, but a stuck engine does not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    outcome
}

/// A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    match write!(std::io::stdout(), "{text}{ending}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
