//! Reads the catalog of an engine that has schemas. Nothing here does I/O: the engine's own crate runs the SQL.

mod clickhouse;
mod duckdb;
mod grid;
mod mysql;
mod names;
mod postgresql;
mod queries;

pub use clickhouse::CLICKHOUSE;
pub use duckdb::DUCKDB;
pub use grid::{Grid, Row};
pub use mysql::MYSQL;
pub use names::{answers, find_all, is_within, listing, parts};
pub use postgresql::POSTGRESQL;
pub use queries::{Queries, assemble};
