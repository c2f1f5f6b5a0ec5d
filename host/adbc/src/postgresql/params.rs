//! The driver binds every string as `text`, which PostgreSQL will not compare with a date or a uuid.
//! So the server is asked what each placeholder stands for, and the bound text is cast to that.
//!
//! Given a timestamp with a zone, the driver sends a `COMMIT` of its own. So it is never given one.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Dialect, Statement, Timestamp, Value};

use super::columns::type_of;
use super::session::Session;
use crate::query::quoted;
use crate::sql::{Tokens, numbered};

pub(super) fn typed(session: &mut Session, statement: &Statement) -> Result<Statement> {
    let needs_type = |value: &Value| {
        matches!(value, Value::Text(_) | Value::Decimal(_) | Value::Timestamp(Timestamp { utc: true, .. }))
    };
    if !statement.params.iter().any(|value| needs_type(value) || *value == Value::Null) {
        return Ok(statement.clone());
    }
    let tokens = Tokens::of(&statement.sql, Dialect::Postgresql)?;
    // `$1 IS NULL` says nothing of the type, and would keep a later use from saying it.
    let mut asked = Vec::new();
    let probe = tokens.replace_placeholders(|name, next| match numbered(name, &statement.params)? {
        (index, Value::Text(_)) if tokens.word(next) != "is" => Ok(slot(&mut asked, index)),
        (_, value) => Ok(stand_in(value).into()),
    })?;
    let types = if asked.is_empty() { Vec::new() } else { inferred(session, &probe)? };

    let mut bound = Vec::new();
    let sql = tokens.replace_placeholders(|name, _| {
        let (index, value) = numbered(name, &statement.params)?;
        let wanted = asked.iter().position(|asked| *asked == index).and_then(|place| types.get(place));
        Ok(match (value, wanted) {
            (Value::Null, _) => "NULL".into(),
            (Value::Decimal(_), _) => format!("CAST({} AS numeric)", slot(&mut bound, index)),
            (Value::Timestamp(time), _) if time.utc => format!("({} AT TIME ZONE 'UTC')", slot(&mut bound, index)),
            (_, Some(wanted)) => format!("CAST({} AS {wanted})", slot(&mut bound, index)),
            (_, None) => slot(&mut bound, index),
        })
    })?;
    // As a number the driver would drop a decimal's final zeros.
    let value = |index: usize| match &statement.params[index] {
        Value::Decimal(digits) => Value::Text(digits.clone()),
        Value::Timestamp(time) => Value::Timestamp(Timestamp { utc: false, ..*time }),
        other => other.clone(),
    };
    Ok(Statement { sql, params: bound.into_iter().map(value).collect() })
}

/// The placeholder for a parameter, where only those in `used` are numbered.
fn slot(used: &mut Vec<usize>, index: usize) -> String {
    format!("${}", crate::sql::slot(used, index))
}

fn stand_in(value: &Value) -> &'static str {
    match value {
        Value::Null | Value::Text(_) => "NULL",
        Value::Boolean(_) => "(NULL::boolean)",
        Value::Integer(_) => "(NULL::bigint)",
        Value::Real(_) => "(NULL::float8)",
        Value::Decimal(_) => "(NULL::numeric)",
        Value::Binary(_) => "(NULL::bytea)",
        Value::Date(_) => "(NULL::date)",
        Value::Timestamp(_) => "(NULL::timestamp)",
    }
}

/// Empty if the server cannot tell. Then the strings stay text, and any real fault shows when the statement runs.
fn inferred(session: &mut Session, sql: &str) -> Result<Vec<String>> {
    session.query("SAVEPOINT probe", &[])?.update()?;
    let schema = session.query(sql, &[])?.parameters();
    session.query("ROLLBACK TO probe; RELEASE probe", &[])?.update()?;
    let mut names = Vec::new();
    for field in schema.iter().flat_map(|schema| schema.fields()) {
        let oid =
            type_of(field).strip_prefix("unnamed<oid:").and_then(|rest| rest.trim_end_matches('>').parse::<u32>().ok());
        names.push(match oid {
            Some(oid) => session.text(&format!("SELECT pg_catalog.format_type({oid}, -1)"))?,
            None => quoted(type_of(field)),
        });
    }
    Ok(names)
}
