//! Notices that the catalog has changed, by the server's counts of the statements that can change it.
//!
//! The server counts a statement when it starts. So counts are trusted only once the server has been seen with those
//! counts and with nothing else running, since then every such statement has finished.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, locked};

use crate::pool::Request;

const STATUS: &str = "SHOW GLOBAL STATUS WHERE LEFT(variable_name, 8) IN ('Com_alte', 'Com_crea', 'Com_drop', 'Com_flus', \
    'Com_gran', 'Com_impo', 'Com_inst', 'Com_rena', 'Com_revo', 'Com_unin', 'Threads_', 'Uptime')";

/// A replica may not count what it applies, or not show it as running. MySQL shows its idle scheduler as running.
const THREADS_WHEN_ALONE: &str = "SELECT IF(@@read_only OR @@innodb_read_only, 0, \
    1 + (@@event_scheduler = 'ON' AND VERSION() NOT LIKE '%MariaDB%'))";

/// A proxy may send the question about counts to one server and that about tables to another, so no stamp lasts longer.
const LIFE_SECONDS: u64 = 60;

/// The last counts that are known to be of finished statements.
#[derive(Default)]
pub(crate) struct Settled(Mutex<Option<String>>);

struct Status {
    counts: String,
    running: u64,
    uptime: u64,
}

impl Request {
    /// None if a change could go unnoticed.
    pub(crate) fn stamp(&self) -> Result<Option<String>> {
        let Some(status) = self.status()? else { return Ok(None) };
        let is_known = locked(&self.pool.settled.0).as_ref() == Some(&status.counts);
        if !is_known && !self.settle(&status.counts)? {
            return Ok(None);
        }
        Ok(Some(format!("{} {} {:?}", status.counts, status.uptime / LIFE_SECONDS, self.role)))
    }

    /// Asks again, since one reply's figures are not all from the same moment.
    fn settle(&self, counts: &str) -> Result<bool> {
        let alone = self.ask(THREADS_WHEN_ALONE)?.rows().next().and_then(|row| row.name(0).parse().ok());
        let is_settled = self.status()?.is_some_and(|again| again.counts == counts && Some(again.running) == alone);
        if is_settled {
            *locked(&self.pool.settled.0) = Some(counts.into());
        }
        Ok(is_settled)
    }

    /// None on a server that only speaks MySQL's protocol, and has no such counts.
    fn status(&self) -> Result<Option<Status>> {
        let grid = match self.ask(STATUS) {
            Ok(grid) => grid,
            Err(Error::Invalid(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let number = |name: &str| grid.rows().find(|row| row.name(0) == name)?.name(1).parse::<u64>().ok();
        let (Some(running), Some(uptime), Some(_)) =
            (number("Threads_running"), number("Uptime"), number("Com_create_table"))
        else {
            return Ok(None);
        };
        // After a restart the counts start again, and every session is new.
        let mut counts = self.pool.sessions_opened.load(Ordering::SeqCst).to_string();
        for row in grid.rows().filter(|row| row.name(0).starts_with("Com_")) {
            counts += &format!(",{}", row.name(1));
        }
        Ok(Some(Status { counts, running, uptime }))
    }
}
