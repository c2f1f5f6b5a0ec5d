//! The `duckdb` profile, as far as it is known before its script runs.

use std::path::PathBuf;

use sqlmoat_adbc::Product;
use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::Given;
use sqlmoat_config::http_setting::*;
use sqlmoat_config::setting::{MAX_CELL_CHARS, Setting, TRANSPORT};
use sqlmoat_contract::types::Fact;

use super::adbc::AdbcTarget;
use super::connection::ConnectionConfig;
use super::target::Target;
use crate::init::{ScriptKeys, Started};

/// The guard's names for the ways to a file that our own readers answer, if a DuckDB file has a granted directory.
pub fn our_readers() -> impl Iterator<Item = &'static str> {
    sqlmoat_files::READERS.into_iter().chain(["read_file", sqlmoat_sql::dialect::OTHER_READER])
}

pub fn apply(given: &mut Vec<Given>, connections: &mut Vec<ConnectionConfig>, has_script: bool, faults: &mut Faults) {
    // duckdb_mcp cuts no cell, and a script may publish whole documents.
    given.push(Given::new(&MAX_CELL_CHARS, "40000", "the profile"));
    if connections.is_empty() && has_script {
        connections.push(ConnectionConfig::new("memory".into(), Target::Adbc(AdbcTarget::duckdb(PathBuf::new()))));
    }
    match connections.as_mut_slice() {
        [only] if only.adbc().is_some_and(|target| matches!(target.settings.product, Product::Duckdb { .. })) => {
            only.allowed.extend(["analyze", "vacuum"].map(String::from));
        }
        _ if faults.any() => {}
        _ => faults.add("--profile", "duckdb serves an --init script, one DuckDB file, or both"),
    }
}

/// With no script, `--allow-writes` is what offers `execute`.
pub fn options(allow_writes: bool) -> Vec<Fact> {
    [vec![Fact::new("enable_execute_tool", allow_writes.to_string())], ScriptKeys::default().facts()].concat()
}

pub fn add_transport(
    given: &mut Vec<Given>,
    Started { transport, host, port, keys, .. }: &Started,
    faults: &mut Faults,
) {
    const ORIGIN: &str = "mcp_server_start";
    if transport == "stdio" {
        return;
    }
    let origins = match keys.text("origin_policy").as_str() {
        "reject" => Ok(""),
        "loopback" => Ok("http://localhost:*,http://127.0.0.1:*,http://[::1]:*"),
        "allow" => Ok("*"),
        _ => Err("origin_policy must be reject, loopback or allow"),
    };
    let for_tls = |key| if transport == "https" { keys.text(key) } else { String::new() };
    let values = [
        (&TRANSPORT, "http".into()),
        (&HOST, host.clone()),
        (&PORT, port.to_string()),
        (&BEARER_TOKEN, keys.text("auth_token")),
        (&TLS_CERT, for_tls("ssl_cert_path")),
        (&TLS_KEY, for_tls("ssl_key_path")),
        (&ALLOWED_ORIGINS, keys.text("cors_origins")),
        (&ALLOWED_ORIGINS, faults.check(ORIGIN, origins).unwrap_or_default().into()),
    ];
    given.extend(
        values
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(setting, value)| Given::new(setting, value, ORIGIN)),
    );
    let has = |setting: &Setting| given.iter().any(|given| given.sets(setting));
    if transport == "https" && !has(&TLS_CERT) {
        faults.add(ORIGIN, "https needs ssl_cert_path and ssl_key_path");
    } else if keys.is_on("require_auth") && has(&NO_AUTH) {
        faults.add(ORIGIN, "require_auth rules out --no-auth");
    }
}
