//! Makes what the settings call for. It comes after they are read and checked, so that wrong ones leave nothing behind.

use sqlmoat_config::faults::Faults;
use sqlmoat_config::setting::AUDIT_LOG;

use super::{Config, Stamp, Target};
use crate::audit::AuditLog;

impl Config {
    /// Makes the engines' directories, and opens the audit log.
    pub fn prepare(mut self) -> Result<Self, Vec<String>> {
        let mut faults = Faults::default();
        for connection in &mut self.connections {
            if let Target::Adbc(target) = &mut connection.target {
                faults.check(&connection.name, target.make_directories());
            }
        }
        if let Some(log) = self.given.iter().find(|given| given.sets(&AUDIT_LOG))
            && !faults.any()
        {
            let opened = AuditLog::open(&log.path()).map_err(|error| format!("{}: {error}", log.path().display()));
            self.audit = faults.check(&log.origin, opened);
            self.audit_file = Some(Stamp::of(log.path()));
            // A log that did not exist until now must be hidden too.
            self.own_files = self.find_own_files();
        }
        faults.or_else(self)
    }
}
