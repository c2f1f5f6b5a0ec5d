//! The `chdb` profile: chdb-mcp's variables, as settings and a connection.

use std::path::Path;

use sqlmoat_adbc::Product;

use super::adbc::AdbcTarget;
use super::connection::ConnectionConfig;
use super::faults::Faults;
use super::given::{Given, NO_TIMEOUT, variable};
use super::setting::{ALLOW_DIR, ALLOW_WRITES, MAX_RESULT_BYTES, TIMEOUT};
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
    given.push(Given::new(&MAX_RESULT_BYTES, variable(BYTES).unwrap_or("1048576".into()), BYTES));
    given.extend(seconds.map(|value| Given::new(&TIMEOUT, value, SECONDS)));
    let allowlist = variable(ALLOWLIST).unwrap_or_default();
    given.extend(
        allowlist
            .split(':')
            .map(str::trim)
            .filter(|path| !path.is_empty())
            .map(|path| Given::new(&ALLOW_DIR, path, ALLOWLIST)),
    );
    if connections.is_empty() {
        let target = faults.check(SESSION, AdbcTarget::chdb(&variable(SESSION).unwrap_or_default(), Path::new("")));
        connections.extend(target.map(|target| ConnectionConfig::new("chdb".into(), Target::Adbc(target))));
    } else if !matches!(connections.as_slice(), [only] if only.adbc().is_some_and(|target| matches!(target.settings.product, Product::Chdb { .. })))
    {
        faults.add("--profile", "chdb serves one chdb:// connection");
    }
}
