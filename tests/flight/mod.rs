//! Flight SQL, on real servers and on a mock for GizmoSQL.

mod access;
mod guard;
pub mod policy;
mod profile;
mod real_servers;
mod sessions;
mod statements;

/// Runs on DuckDB until it is interrupted, before any row is sent.
const ENDLESS: &str = "SELECT sum(i % 7) FROM range(1000000000000000) t(i)";

/// A table `t` in each of three schemas, holding that schema's name.
const THREE_SCHEMAS: &str =
    "CREATE TABLE t AS SELECT 'main' AS a; CREATE SCHEMA s1; CREATE TABLE s1.t AS SELECT 's1' AS a;
    ATTACH ':memory:' AS other; CREATE SCHEMA other.s2; CREATE TABLE other.s2.t AS SELECT 's2' AS a";
