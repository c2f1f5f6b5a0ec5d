//! Connections that wait for the next request.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use sqlmoat_contract::{Call, Result, locked};

use crate::connect::Link;

const MAX_IDLE: usize = 8;
/// A firewall may have forgotten a connection that is older, and would then drop its packets in silence.
const MAX_IDLE_TIME: Duration = Duration::from_secs(300);
/// How long the answer to a clean-up is waited for. It has usually arrived long before.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<(Link, Instant)>>);

impl Pool {
    /// The newest connection whose clean-up succeeded and which the server has not closed.
    pub(crate) fn take(&self, call: &Call) -> Result<Option<Link>> {
        loop {
            call.check()?;
            let Some((mut link, since)) = self.idle().pop() else { return Ok(None) };
            if since.elapsed() < MAX_IDLE_TIME && link.wire.settle(&Call::new(CLEAN_UP_TIMEOUT)) {
                return Ok(Some(link));
            }
        }
    }

    /// Takes a connection whose clean-up has been sent. Nobody waits for the answer until it is wanted again.
    pub(crate) fn put(&self, mut link: Link) {
        link.wire.shrink();
        let mut idle = self.idle();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE_TIME);
        if idle.len() < MAX_IDLE {
            idle.push((link, Instant::now()));
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Link, Instant)>> {
        locked(&self.0)
    }
}
