//! What PostgreSQL's SQL can reach. Any function can stand where a table does, and `(x).f` calls `f`.

use super::Tokens;
use crate::guard::Guard;
use crate::problem::{Result, bail};

/// Families of functions that administer the server, reach files or other servers, or run SQL from a string.
const FAMILIES: [&str; 14] = [
    "binary_upgrade_",
    "brin_",
    "connectby",
    "crosstab",
    "dblink",
    "gin_clean",
    "http_delete",
    "http_get",
    "http_post",
    "http_put",
    "lo_",
    "pg_",
    "postgres_fdw_",
    "xpath_table",
];
const OTHERS: [&str; 7] = ["http", "loread", "lowrite", "setseed", "setval", "ts_rewrite", "ts_stat"];
/// Starts of the names in those families that only describe the database.
const DESCRIBING: [&str; 17] = [
    "pg_backend_pid",
    "pg_collation_for",
    "pg_column_",
    "pg_database_size",
    "pg_describe_object",
    "pg_encoding_",
    "pg_get_",
    "pg_has_role",
    "pg_indexes_size",
    "pg_input_",
    "pg_is_in_recovery",
    "pg_partition_",
    "pg_relation_size",
    "pg_size_",
    "pg_sleep",
    "pg_table_",
    "pg_total_relation_size",
];
/// Starts of the names of views that show passwords, the server's files or other callers' SQL.
const TELLING_VIEWS: [&str; 10] = [
    "pg_authid",
    "pg_file_settings",
    "pg_hba_file",
    "pg_ident_file",
    "pg_largeobject",
    "pg_shadow",
    "pg_stat_activity",
    "pg_stat_statements",
    "pg_subscription",
    "pg_user_mapping",
];

pub(super) fn check(tokens: &Tokens, guard: &Guard) -> Result<()> {
    for (at, name) in
        (0..tokens.0.len()).filter_map(|at| Some((at, tokens.name(at)?))).filter(|(_, name)| !guard.allows(name))
    {
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if starts(&TELLING_VIEWS) {
            bail!("Refused: {name} can show secrets or other callers' SQL. The operator can allow it by name.");
        }
        let in_family = starts(&FAMILIES) && !starts(&DESCRIBING) && name != "pg_typeof";
        if may_be_called(tokens, at) && (in_family || OTHERS.contains(&name) || name.contains("_to_xml")) {
            bail!("Refused: {name}() can reach beyond the database's tables. The operator can allow it by name.");
        }
    }
    Ok(())
}

/// After `pg_catalog.` a name is that schema's table, unless the query has made it an alias.
fn may_be_called(tokens: &Tokens, at: usize) -> bool {
    let is_alias = |place: usize| tokens.name(place) == Some("pg_catalog") && !tokens.is(place + 1, '.');
    let in_catalog = || tokens.name(at.wrapping_sub(2)) == Some("pg_catalog") && !(0..tokens.0.len()).any(is_alias);
    tokens.is(at + 1, '(') || (tokens.is(at.wrapping_sub(1), '.') && !in_catalog())
}
