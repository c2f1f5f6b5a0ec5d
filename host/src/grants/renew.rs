//! The grants after a reload. Calls that are running keep the old ones, which end with the last of them.

use std::sync::Arc;

use super::Common;
use crate::config::{Change, Target};

impl Common {
    /// Keeps what has not changed, and with it caches, sign-ins, databases in memory and what quotas have counted.
    pub fn renewed(&self, change: &Change<'_>) -> anyhow::Result<Arc<Self>> {
        let mut renewed = Self::new(change.new)?;
        for (granted, connection) in renewed.sources.iter_mut().zip(&change.new.connections) {
            let Some(old) = self.sources.iter().find(|old| old.grant.name == connection.name) else { continue };
            let has_rules_outside = match &connection.target {
                // Its URL can name certificates, which may have been replaced. Connecting again loses nothing.
                Target::Server(_) => continue,
                Target::Flight(_) => true,
                // DuckDB's worker holds the rules on the files in its directories.
                Target::Adbc(target) => target.directories.is_empty(),
                _ => false,
            };
            if change.keeps_connection(&connection.name) {
                *granted = old.clone();
            } else if has_rules_outside && change.keeps_engine(&connection.name) {
                Arc::get_mut(granted).expect("it was just made").replace_source(old.source.clone());
            }
        }
        if change.same(|config| (&config.export_dir, config.limits.export_bytes, config.builtin_tools)) {
            renewed.exports = self.exports.clone();
        }
        if change.keeps_audit_log() {
            renewed.audit = self.audit.clone();
        }
        if change.same(|config| config.limits.saved_bytes) {
            renewed.saved_quota = self.saved_quota.clone();
        }
        Ok(Arc::new(renewed))
    }
}
