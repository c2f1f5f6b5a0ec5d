//! What the binary does once its settings are known.

mod call;
mod check;
mod scan;
mod serve;

use std::io::{ErrorKind, Write};
use std::sync::Arc;

use anyhow::Result;

pub use self::call::call;
pub use self::check::check;
pub use self::scan::scan;
pub use self::serve::{serve, told_to_stop};
use crate::config::Config;
use crate::grants::{Common, Grants};
use crate::relay::Relay;
use crate::sandbox::{Machine, Sandbox};

fn grants(config: &Config) -> Result<Arc<Grants>> {
    Ok(Grants::for_operator(Common::new(config)?, config))
}

pub fn with_sandbox<T: Send + 'static, Work: Future<Output = Result<T>> + Send + 'static>(
    grants: Arc<Grants>,
    work: impl FnOnce(Sandbox) -> Work,
) -> Result<T> {
    let relay = Relay::new()?;
    let sandbox = Sandbox::new(Machine::new(relay.jobs(), grants.limits.running_calls)?, grants);
    relay.run(work(sandbox))?
}

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    match write!(std::io::stdout(), "{text}{ending}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
