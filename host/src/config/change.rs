//! What differs between two readings of the settings, and so what a reload may keep.
//!
//! Each comparison names the keys that do not matter to it. So a key that is added later counts as a change.

use sqlmoat_config::http_setting::{
    HOST, HTTP_SETTINGS, LOG_LEVEL, METRICS_HOST, METRICS_PORT, PORT, REQUEST_SECONDS, TLS_CERT,
};
use sqlmoat_config::published::Published;
use sqlmoat_config::setting::{
    AUDIT_LOG, BLOCK, MAX_CELL_CHARS, MAX_RESULT_BYTES, MAX_ROWS, MAX_RUNNING_CALLS, PROFILE, TRANSPORT,
};
use sqlmoat_config::setting::{Setting, every_setting};

use super::{Config, Stamp};

/// The sockets and the threads are made from these.
static FIXED: [&Setting; 9] = [
    &TRANSPORT,
    &HOST,
    &PORT,
    &METRICS_HOST,
    &METRICS_PORT,
    &LOG_LEVEL,
    &REQUEST_SECONDS,
    &MAX_RUNNING_CALLS,
    &PROFILE,
];

/// Beside those of HTTP, the options that no connection is made from.
static ABOVE_CONNECTIONS: [&Setting; 4] = [&AUDIT_LOG, &MAX_ROWS, &MAX_CELL_CHARS, &MAX_RESULT_BYTES];

/// A connection's keys that change no row.
const WORDING: [&str; 2] = ["descriptions", "models"];

/// A connection's keys that say what is withheld, and nothing of how it is reached.
const RULES: [&str; 6] = ["block", "mask", "rows", "safe", "redact", "redact_patterns"];

pub struct Change<'a> {
    pub old: &'a Config,
    pub new: &'a Config,
    /// The old and the new `[connections]`, as they are written.
    sections: [Option<toml::Value>; 2],
}

impl<'a> Change<'a> {
    pub fn between(old: &'a Config, new: &'a Config) -> Self {
        let sections = [old, new].map(|config| config.file_text.parse::<toml::Table>().ok()?.remove("connections"));
        Self { old, new, sections }
    }

    /// With any, nothing is applied: a new sign-in, for one, may be safe only on the new address.
    pub fn needs_restart(&self) -> Vec<String> {
        let in_force =
            |config: &'a Config, setting: &Setting| values(config, setting).first().copied().or(setting.default);
        let changed = FIXED.into_iter().filter(|setting| !self.same(|config| in_force(config, setting)));
        let mut faults: Vec<_> =
            changed.map(|setting| format!("{}: changes only with a restart", setting.key())).collect();
        if !self.same(|config| in_force(config, &TLS_CERT).is_some()) {
            faults.push("tls_cert: TLS is turned on or off only with a restart".into());
        }
        if self.new.init.is_some() {
            faults.push("init: a script runs only at the start".into());
        }
        faults
    }

    /// Whether each connection is still there, under the same rules, so that what was read from them may be kept.
    pub fn keeps_rules(&self) -> bool {
        self.same(|config| config.builtin_tools)
            && self.same(|config| values(config, &BLOCK))
            && self.old.connections.iter().all(|connection| {
                self.same_keys(&connection.name, &WORDING)
                    && self.same(|config| {
                        let same_name = config.connections.iter().find(|other| other.name == connection.name);
                        same_name.map(|connection| &connection.policy.hash_key)
                    })
            })
    }

    /// Whether nothing has changed that this connection is made from.
    pub fn keeps_connection(&self, name: &str) -> bool {
        self.keeps_engine(name) && self.same_keys(name, &[])
    }

    /// The same, but for its rules and its descriptions.
    pub fn keeps_engine(&self, name: &str) -> bool {
        let is_above =
            |setting: &Setting| HTTP_SETTINGS.iter().chain(&ABOVE_CONNECTIONS).any(|own| own.flag == setting.flag);
        let secrets = |config: &'a Config| {
            let connection = config.connections.iter().find(|connection| connection.name == name)?;
            let own: Vec<&Stamp> =
                config.stamps.iter().filter(|stamp| connection.own_files.contains(&stamp.path)).collect();
            Some(own)
        };
        let has_published_write = |config: &Config| {
            config.published.iter().filter_map(Published::query).any(|query| query.writes && query.connection == name)
        };
        every_setting().all(|setting| is_above(setting) || self.same(|config| values(config, setting)))
            && self.same_keys(name, &[&WORDING[..], &RULES].concat())
            && self.same(secrets)
            && self.same(has_published_write)
            && self.same(|config| &config.own_files)
    }

    /// Whether the audit log is the file that it was, and has not been rotated away.
    pub fn keeps_audit_log(&self) -> bool {
        self.old.audit_file.as_ref().zip(self.new.audit_file.as_ref()).is_some_and(|(old, new)| old.is_same_file(new))
    }

    pub fn same<T: PartialEq>(&self, part: impl Fn(&'a Config) -> T) -> bool {
        part(self.old) == part(self.new)
    }

    fn same_keys(&self, name: &str, ignored: &[&str]) -> bool {
        let [old, new] = self.sections.each_ref().map(|sections| {
            let mut keys = sections.as_ref()?.get(name)?.as_table()?.clone();
            keys.retain(|key, _| !ignored.contains(&key));
            // As text, since the order of some keys matters.
            Some(keys.to_string())
        });
        old == new
    }
}

/// The strongest comes first.
fn values<'a>(config: &'a Config, setting: &Setting) -> Vec<&'a str> {
    config.given.iter().filter(|given| given.sets(setting)).map(|given| given.value.as_str()).collect()
}
