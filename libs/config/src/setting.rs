//! The options. Each is defined once, as a flag, a variable and a key of the file.

use crate::http_setting::HTTP_SETTINGS;

pub struct Setting {
    pub flag: &'static str,
    /// None for a switch.
    pub value_name: Option<&'static str>,
    pub help: &'static str,
    pub default: Option<&'static str>,
    /// The least and the greatest value, where `--help` states them.
    pub range: Option<(f64, f64)>,
    /// The table of the file that holds it, if not the top level.
    pub section: Option<&'static str>,
    /// Whether each value counts, and not only the strongest.
    pub repeatable: bool,
    /// A secret is only a variable: a flag would show in the process list, and a file in version control.
    pub secret: bool,
}

pub const fn option(flag: &'static str, value_name: Option<&'static str>, help: &'static str) -> Setting {
    Setting { flag, value_name, help, default: None, range: None, section: None, repeatable: false, secret: false }
}

pub const fn limit(flag: &'static str, value_name: &'static str, default: &'static str, help: &'static str) -> Setting {
    Setting { section: Some("limits"), ..defaulted(flag, value_name, default, help) }
}

pub const fn list(flag: &'static str, value_name: &'static str, help: &'static str) -> Setting {
    Setting { repeatable: true, ..option(flag, Some(value_name), help) }
}

pub const fn defaulted(
    flag: &'static str,
    value_name: &'static str,
    default: &'static str,
    help: &'static str,
) -> Setting {
    Setting { default: Some(default), ..option(flag, Some(value_name), help) }
}

pub static CONFIG: Setting = option("config", Some("FILE"), "A TOML file of connections and settings");
pub static ALLOW_WRITES: Setting = option(
    "allow-writes",
    None,
    "Offer execute_statement, which can change and delete data. With =ask, a person approves each write",
);
pub static APPROVAL_SECONDS: Setting =
    limit("approval-seconds", "SECONDS", "300", "How long a person has to approve a write");
pub static EXPORT_DIR: Setting =
    option("export-dir", Some("DIR"), "Offer export_query, which adds files to this directory");
pub static ALLOW_SQL_WRITES: Setting =
    option("allow-sql-writes", None, "The same on SQLPad, where --allow-writes is for saved queries");
pub static ALLOW_ADMIN: Setting = option("allow-admin", None, "Offer an administrator's tools");
pub static BASE_URL: Setting = option("base-url", Some("URL"), "SQLPad's address, with its subpath");
pub static TOKEN: Setting =
    option("token", Some("TOKEN"), "A service token. SQLPAD_SERVICE_TOKEN keeps it out of the process list");
pub static TIMEOUT_MS: Setting =
    defaulted("timeout-ms", "N", "50000", "How long run_sql waits before it hands back a batch id");
pub static BLOCK: Setting = list("block", "TABLE.COLUMN", "Withhold a column, or with TABLE.* a table. Repeatable");
pub static ALLOW_DIR: Setting =
    list("allow-dir", "DIR", "Let SQL on DuckDB and chDB read the files in a directory. Repeatable");
pub static ALLOW_HOST: Setting =
    list("allow-host", "HOST:PORT", "Let SQL on chDB, or a test on SQLPad, reach a server. Repeatable");
pub static ALLOW_UNCONFINED: Setting =
    option("allow-unconfined", None, "Run chDB even where the system cannot confine it");
pub static BUILTIN_TOOLS: Setting = Setting {
    default: Some("true"),
    ..option("builtin-tools", None, "With =false, offer only what the configuration publishes")
};
pub static INIT: Setting = option("init", Some("FILE.sql"), "Run a duckdb_mcp script, and serve what it publishes");
pub static DUCKDB_LIBRARY: Setting =
    option("duckdb-library", Some("FILE"), "DuckDB's library, if it is not found by itself");
pub static CHDB_LIBRARY: Setting = option("chdb-library", Some("FILE"), "The same for chDB");
pub static AUDIT_LOG: Setting = option("audit-log", Some("FILE"), "Append a line of JSON for each call");
pub static MAX_ROWS: Setting = limit("max-rows", "N", "500", "Rows in one result").within(1.0, 1e6);
pub static MAX_CELL_CHARS: Setting = limit("max-cell-chars", "N", "200", "Characters in one cell").within(1.0, 16e6);
/// The reply and its copies must fit the guest's memory, and a note must fit the reply.
pub static MAX_RESULT_BYTES: Setting =
    limit("max-result-bytes", "N", "48000", "Bytes of text in one result").within(500.0, 16e6);
pub static TIMEOUT: Setting = limit("timeout", "SECONDS", "30", "How long one call may run").within(0.1, 86_400.0);
pub static MAX_EXPORT_MIB: Setting = limit("max-export-mib", "N", "2048", "Disk for all that this server exports");
pub static MAX_SAVED_MIB: Setting = limit("max-saved-mib", "N", "1024", "Disk for saved results");
pub static SAVED_SECONDS: Setting =
    limit("saved-seconds", "SECONDS", "3600", "How long a saved result outlives its last use");
pub static WORKER_MEMORY_MIB: Setting =
    limit("worker-memory-mib", "N", "2048", "Memory for the process that runs one connection's engine");
pub static MAX_SPILL_MIB: Setting =
    limit("max-spill-mib", "N", "4096", "Disk for that process's large sorts and joins");
pub static PROFILE: Setting = option(
    "profile",
    Some("NAME"),
    "Present the tools of the server that this replaces: chdb, duckdb, gizmosql, sql-explorer or sqlpad",
);
pub static TRANSPORT: Setting = defaulted("transport", "NAME", "stdio", "How clients connect: stdio or http");
pub static CLAIM: Setting =
    list("claim", "NAME=VALUE", "A value for $claims.NAME, where no caller's token gives one. Repeatable");
pub static MAX_RUNNING_CALLS: Setting = limit("max-running-calls", "N", "16", "Calls that run at once");
pub static MAX_CALLS_PER_CALLER: Setting =
    limit("max-calls-per-caller", "N", "4", "How many of those one signed-in user may have");
pub static MAX_WAITING_CALLS: Setting = limit("max-waiting-calls", "N", "64", "How many more of one caller's may wait");

pub fn every_setting() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().chain(HTTP_SETTINGS).chain(SQLPAD_SETTINGS).copied()
}

pub static SETTINGS: &[&Setting] = &[
    &CONFIG,
    &ALLOW_WRITES,
    &ALLOW_SQL_WRITES,
    &BLOCK,
    &EXPORT_DIR,
    &ALLOW_DIR,
    &ALLOW_HOST,
    &ALLOW_UNCONFINED,
    &BUILTIN_TOOLS,
    &INIT,
    &AUDIT_LOG,
    &MAX_ROWS,
    &MAX_CELL_CHARS,
    &MAX_RESULT_BYTES,
    &TIMEOUT,
    &APPROVAL_SECONDS,
    &MAX_EXPORT_MIB,
    &MAX_SAVED_MIB,
    &SAVED_SECONDS,
    &WORKER_MEMORY_MIB,
    &MAX_SPILL_MIB,
    &PROFILE,
    &DUCKDB_LIBRARY,
    &CHDB_LIBRARY,
    &TRANSPORT,
    &CLAIM,
    &MAX_RUNNING_CALLS,
    &MAX_CALLS_PER_CALLER,
    &MAX_WAITING_CALLS,
];

pub static SQLPAD_SETTINGS: &[&Setting] = &[&BASE_URL, &TOKEN, &ALLOW_ADMIN, &TIMEOUT_MS];

impl Setting {
    const fn within(self, least: f64, most: f64) -> Self {
        Self { range: Some((least, most)), ..self }
    }

    pub fn key(&self) -> String {
        self.flag.replace('-', "_")
    }

    pub fn variable(&self) -> String {
        format!("SQLMOAT_{}", self.key().to_ascii_uppercase())
    }
}
