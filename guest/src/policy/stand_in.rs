//! The SQL for a protected table's permitted columns and rows.

use crate::guard::{Guard, Intent, without_spare_values};
use crate::names::quoted_for;
use crate::problem::{Result, bail};
use crate::source::Source;
use crate::wit::settings::{RemoteMask, Rule};
use crate::wit::types::{Column, Dialect, Protection, Statement, Table, Value};

/// No engine moves a condition past a limit, so the agent's never meet a hidden row. This is DuckDB's highest.
const BARRIER: &str = "LIMIT 4611686018427387903";

const DOMAIN: &str = "'@[A-Za-z0-9.-]*$'";

/// An entry of a `WITH` list. The host has marked the table's columns.
pub(super) fn definition(
    source: &Source,
    guard: &Guard,
    rule: &Rule,
    table: &Table,
    claims: &[Value],
) -> Result<String> {
    let (name, dialect) = (&table.entry.name, guard.traits.dialect);
    let shown = table.columns.iter().filter(|column| column.protection != Some(Protection::Blocked));
    let columns: Vec<_> = shown.clone().map(|column| value(column, rule, dialect)).collect();
    if columns.is_empty() {
        bail!("Refused: {} is blocked by policy.", name.name);
    }
    let current = source.connection.current_scope()?;
    let Some(schema) = name.scope.schema.as_ref().or(current.schema.as_ref()) else {
        bail!("Refused: the server does not say which schema {} is in, so its policy cannot be held.", name.name);
    };
    let parts = [name.scope.catalog.as_ref().or(current.catalog.as_ref()), Some(schema), Some(&name.name)];
    let mut rows = parts.into_iter().flatten().map(|part| quoted_for(part, dialect)).collect::<Vec<_>>().join(".");
    if let Some(filter) = &rule.rows {
        if dialect == Dialect::Spark {
            bail!("Refused: Spark's SQL cannot keep a query away from the hidden rows of {}.", name.name);
        }
        rows += &format!(" WHERE ({filter}\n)");
        // A name that is no column of the table could otherwise be supplied by the agent's query.
        let trial = Statement { sql: format!("SELECT 1 FROM {rows} LIMIT 0"), params: claims.into() };
        let trial = if claims.is_empty() { trial } else { without_spare_values(trial, guard)? };
        let trial = if guard.through_sqlpad {
            Guard { trusted: true, ..source.guard()? }.admit(trial, Intent::Read)?
        } else {
            trial
        };
        if source.connection.read(&trial, Some(1)).is_err() {
            bail!("Refused: the row filter of {} could not be checked on the server.", name.name);
        }
        rows += &format!(" {BARRIER}");
    }
    let (name, columns) = (quoted_for(&name.name, dialect), columns.join(", "));
    if dialect == Dialect::Clickhouse {
        // There an alias hides a column or even `equals`, but not within `view`, nor in an inner query.
        let real: Vec<_> = shown.map(|column| quoted_for(&column.name, dialect)).collect();
        return Ok(format!(
            "{name} AS (SELECT * FROM view(SELECT {columns} FROM (SELECT {} FROM {rows})))",
            real.join(", ")
        ));
    }
    Ok(format!("{name} AS (SELECT {columns} FROM {rows})"))
}

fn value(column: &Column, rule: &Rule, dialect: Dialect) -> String {
    let name = quoted_for(&column.name, dialect);
    let Some((_, mask)) = rule.masks.iter().find(|(masked, _)| masked.eq_ignore_ascii_case(&column.name)) else {
        return name;
    };
    let (text_type, length, right) = match dialect {
        Dialect::Spark => ("STRING", "length", "right"),
        Dialect::Clickhouse => ("Nullable(String)", "lengthUTF8", "rightUTF8"),
        _ => ("VARCHAR", "length", "right"),
    };
    let text = format!("CAST({name} AS {text_type})");
    let ending = |shown: String| format!("CASE WHEN {name} IS NOT NULL THEN '***' || {shown} END");
    let value = match (mask, dialect) {
        (RemoteMask::Null, _) => format!("CAST(NULL AS {text_type})"),
        (RemoteMask::Redact, _) => "'***'".into(),
        (RemoteMask::Last4, Dialect::Sqlite) => {
            ending(format!("CASE WHEN length({text}) > 4 THEN substr({text}, -4) ELSE '' END"))
        }
        (RemoteMask::EmailDomain, Dialect::Sqlite) => {
            let tail =
                format!("substr({text}, length(rtrim(lower({text}), 'abcdefghijklmnopqrstuvwxyz0123456789.-')))");
            ending(format!("CASE WHEN {tail} LIKE '@%' THEN {tail} ELSE '' END"))
        }
        (RemoteMask::Last4, _) => ending(format!("CASE WHEN {length}({text}) > 4 THEN {right}({text}, 4) ELSE '' END")),
        (RemoteMask::EmailDomain, Dialect::Datafusion) => {
            ending(format!("coalesce(regexp_match({text}, {DOMAIN})[1], '')"))
        }
        (RemoteMask::EmailDomain, Dialect::Postgresql) => {
            ending(format!("coalesce(substring({text} FROM {DOMAIN}), '')"))
        }
        (RemoteMask::EmailDomain, Dialect::Clickhouse) => ending(format!("extract({text}, {DOMAIN})")),
        (RemoteMask::EmailDomain, _) => ending(format!("regexp_extract({text}, {DOMAIN}, 0)")),
    };
    format!("{value} AS {name}")
}
