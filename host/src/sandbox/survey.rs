//! Asks several connections at once how they are, so that a silent one uses up no other's time.

use std::thread;
use std::time::{Duration, Instant};

use sqlmoat_contract::types::{Error, Fact, Scope};
use sqlmoat_contract::{Call, Result};

use super::instance::State;
use crate::grants::Grants;

/// A server that is silent for longer is as good as down.
const MAX_WAIT: Duration = Duration::from_secs(20);

/// Enough to open a database, since no SQL of the agent's runs here.
const STACK_BYTES: usize = 16 << 20;

impl State {
    /// One answer for each of `settings.grants`.
    pub(super) fn ask_every_connection(&self) -> Vec<Result<Vec<Fact>>> {
        // The call needs some of its time to use the answers.
        let wait = (self.call.deadline().saturating_duration_since(Instant::now()) * 2 / 3).min(MAX_WAIT);
        let (probe, _stop) = self.call.shortened(wait);
        let grants = self.grants.as_ref();
        let probe = &probe;
        let silent = || Error::Unavailable(format!("it did not answer within {:.1} s", wait.as_secs_f64()));
        let answers: Vec<_> = thread::scope(|scope| {
            let start = |index| {
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || ask(grants, index, probe))
            };
            let started: Vec<_> = (0..grants.sources.len()).map(start).collect();
            started.into_iter().map(|thread| thread.ok()?.join().ok()).collect()
        });
        let judge = |answer| match answer {
            Some(Err(Error::Timeout | Error::Cancelled)) => self.call.check().and_then(|()| Err(silent())),
            Some(answer) => answer,
            None => Err(Error::Unavailable("it could not be asked".into())),
        };
        answers.into_iter().map(judge).collect()
    }
}

fn ask(grants: &Grants, index: usize, call: &Call) -> Result<Vec<Fact>> {
    let grant = &grants.sources[index].grant;
    let granted = grants.find(grant.engine, &grant.name)?;
    // Asking would start a worker that may never be needed.
    if grant.engine == sqlmoat_contract::settings::Engine::Saved {
        return Ok(Vec::new());
    }
    call.claims().all(&granted.claims)?;
    granted.source.connect(call, &Scope::DEFAULT)?.about()
}
