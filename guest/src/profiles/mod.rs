//! The tools and resources of the servers that sqlmoat replaces, mapped onto its own logic.

pub mod chdb;
pub mod duckdb;
pub mod gizmosql;
pub mod sql_explorer;
pub mod sqlpad;
