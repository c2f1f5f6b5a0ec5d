//! The `duckdb` profile, as far as it is known before its script runs.

use std::path::PathBuf;

use sqlmoat_adbc::Product;
use sqlmoat_contract::types::Fact;

use super::adbc::AdbcTarget;
use super::connection::ConnectionConfig;
use super::faults::Faults;
use super::given::Given;
use super::setting::MAX_CELL_CHARS;
use super::target::Target;
use crate::init::{Keys, TABLE_FUNCTIONS};

pub fn apply(given: &mut Vec<Given>, connections: &mut Vec<ConnectionConfig>, has_script: bool, faults: &mut Faults) {
    // duckdb_mcp cuts no cell, and a script may publish whole documents.
    given.push(Given::new(&MAX_CELL_CHARS, "40000", "the profile"));
    if connections.is_empty() && has_script {
        connections.push(ConnectionConfig::new("memory".into(), Target::Adbc(AdbcTarget::duckdb(PathBuf::new()))));
    }
    match connections.as_mut_slice() {
        [only] if only.adbc().is_some_and(|target| matches!(target.settings.product, Product::Duckdb { .. })) => {
            only.allowed.extend(TABLE_FUNCTIONS.iter().chain(&["analyze", "vacuum"]).map(|name| name.to_string()));
        }
        _ if faults.any() => {}
        _ => faults.add("--profile", "duckdb serves an --init script, one DuckDB file, or both"),
    }
}

/// With no script, `--allow-writes` is what offers `execute`.
pub fn options(allow_writes: bool) -> Vec<Fact> {
    [vec![Fact::new("enable_execute_tool", allow_writes.to_string())], Keys::default().facts()].concat()
}
