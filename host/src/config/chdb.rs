//! The `chdb` profile: chdb-mcp's variables, as settings and a connection.

use std::path::Path;

use sqlmoat_adbc::Product;
use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::{Given, NO_TIMEOUT, variable};
use sqlmoat_config::setting::{ALLOW_DIR, ALLOW_WRITES, MAX_RESULT_BYTES, TIMEOUT};

use super::adbc::AdbcTarget;
use super::connection::ConnectionConfig;
use super::target::Target;

const WRITE: &str = "CHDB_MCP_WRITE";
const BYTES: &str = "CHDB_MCP_MAX_RESULT_BYTES";
const SECONDS: &str = "CHDB_MCP_QUERY_TIMEOUT_SEC";
const ALLOWLIST: &str = "CHDB_MCP_FILE_ALLOWLIST";
const SESSION: &str = "CHDB_MCP_SESSION_PATH";

pub fn is_configured() -> bool {
    [WRITE, BYTES, SECONDS, ALLOWLIST, SESSION].into_iter().any(|name| variable(name).is_some())
}

pub fn apply(given: &mut Vec<Given>, connections: &mut Vec<ConnectionConfig>, faults: &mut Faults) {
    let seconds = variable(SECONDS).map(|seconds| if seconds.trim() == "0" { NO_TIMEOUT.into() } else { seconds });
    given.extend(variable(WRITE).map(|value| Given::new(&ALLOW_WRITES, value, WRITE)));
    given.push(Given::new(&MAX_RESULT_BYTES, variable(BYTES).map_or("1048576".into(), nearest_cap), BYTES));
    given.extend(seconds.map(|value| Given::new(&TIMEOUT, value, SECONDS)));
    let allowlist = variable(ALLOWLIST).unwrap_or_default();
    for path in allowlist.split(':').map(str::trim).filter(|path| !path.is_empty()) {
        let directory = Given::new(&ALLOW_DIR, path, ALLOWLIST);
        // chdb-mcp starts all the same. Leaving it out grants less, never more.
        if directory.path().is_dir() {
            given.push(directory)
        } else {
            eprintln!("sqlmoat: {ALLOWLIST}: {path} is no directory, so it is not granted")
        }
    }
    if connections.is_empty() {
        let target = AdbcTarget::chdb(&variable(SESSION).unwrap_or_default(), Path::new(""));
        connections.push(ConnectionConfig::new("chdb".into(), Target::Adbc(target)));
    } else if !matches!(connections.as_slice(), [only] if only.adbc().is_some_and(|target| matches!(target.settings.product, Product::Chdb { .. })))
    {
        faults.add("--profile", "chdb serves one chdb:// connection");
    }
}

/// chdb-mcp takes any number.
fn nearest_cap(bytes: String) -> String {
    let Ok(asked) = bytes.trim().parse::<u64>() else { return bytes };
    let Some((least, most)) = MAX_RESULT_BYTES.range else { return bytes };
    // ClickHouse takes 0 for no limit.
    let cap = if asked == 0 { most as u64 } else { asked.clamp(least as u64, most as u64) };
    if cap != asked {
        eprintln!("sqlmoat: {BYTES}: the nearest cap that is possible is {cap}, so that is used");
    }
    cap.to_string()
}
