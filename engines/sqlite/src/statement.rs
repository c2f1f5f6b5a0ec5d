//! Prepares an agent's statement and binds its parameters.

use chrono::{DateTime, NaiveDate};
use rusqlite::config::DbConfig;
use rusqlite::types::Value as Owned;
use sqlmoat_contract::types::{Error, Statement, Value};
use sqlmoat_contract::{Result, confirm_parameter_count};

use crate::failure;
use crate::session::Session;

/// This bounds how deep SQLite recurses, which its own limits do not.
const MAX_SQL_BYTES: usize = 256 << 10;

/// [`prepare`], or a stricter form of it.
pub(crate) type Prepare = for<'s> fn(&'s Session, &Statement) -> failure::Result<rusqlite::Statement<'s>>;

pub(crate) fn prepare<'s>(session: &'s Session, statement: &Statement) -> failure::Result<rusqlite::Statement<'s>> {
    // SQLite would stop reading there, and run less than was sent.
    if statement.sql.contains('\0') {
        return Err(Error::Invalid("the SQL holds a NUL character; pass such text as a parameter".into()).into());
    }
    if statement.sql.len() > MAX_SQL_BYTES {
        return Err(Error::Refused(format!("the SQL is longer than {} KiB", MAX_SQL_BYTES >> 10)).into());
    }
    let rewritten = session.survey().map(|survey| survey.admit(&statement.sql)).transpose()?;
    let sql = rewritten.as_ref().map_or(&statement.sql, |rewritten| &rewritten.sql).clone();
    session.wall().state().start_statement(sql.clone(), rewritten.unwrap_or_default());
    let mut prepared = compile(session.db(), &sql).map_err(|error| session.explain(error))?;
    // Bytecode shows where tables are stored.
    if session.survey().is_some() && prepared.is_explain() == 1 {
        return Err(Error::Refused("under a data policy use EXPLAIN QUERY PLAN".into()).into());
    }
    for (slot, position) in placeholders(&prepared, statement)?.into_iter().enumerate() {
        let value = to_sqlite(&statement.params[position])?;
        prepared.raw_bind_parameter(slot + 1, value).map_err(|error| session.explain(error))?;
    }
    Ok(prepared)
}

/// Compiles so that a misspelt `"name"` is an error, not a string.
///
/// Old views and triggers do write strings that way. They get SQLite's lenient reading, once the
/// statement has compiled with backticks, which are always names, in place of its own double quotes.
fn compile<'d>(db: &'d rusqlite::Connection, sql: &str) -> rusqlite::Result<rusqlite::Statement<'d>> {
    accept_double_quoted_strings(db, false)?;
    match db.prepare(sql) {
        Err(strict) if strict.to_string().contains("should this be a string literal") => {
            accept_double_quoted_strings(db, true)?;
            db.prepare(&sql.replace('"', "`")).map_err(|error| quote_missing_name(error, sql))?;
            db.prepare(sql)
        }
        outcome => outcome,
    }
}

/// Shows where a name of several words ends.
fn quote_missing_name(mut error: rusqlite::Error, sql: &str) -> rusqlite::Error {
    const MISSING: &str = "no such column: ";
    if let rusqlite::Error::SqlInputError { msg: message, .. } | rusqlite::Error::SqliteFailure(_, Some(message)) =
        &mut error
        && let Some(name) = message.strip_prefix(MISSING).map(|name| format!("\"{name}\""))
        && name.contains([' ', '(', '\'', '\n'])
        && sql.contains(&name)
    {
        *message = format!("{MISSING}{name}");
    }
    error
}

pub(crate) fn accept_double_quoted_strings(db: &rusqlite::Connection, accept: bool) -> rusqlite::Result<()> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, accept).map(drop)
}

/// The position in the parameter list for each of the statement's slots.
///
/// SQLite treats `$2` as a name and numbers its slot by first appearance, not as 2.
fn placeholders(prepared: &rusqlite::Statement<'_>, statement: &Statement) -> Result<Vec<usize>> {
    let names: Vec<_> = (1..=prepared.parameter_count()).map(|slot| prepared.parameter_name(slot)).collect();
    let numbered = names.iter().flatten().any(|name| !name.starts_with('?'));
    let position = |(slot, name): (usize, &Option<&str>)| match *name {
        _ if !numbered => Ok(slot),
        Some(name) if !name.starts_with('?') => name
            .strip_prefix('$')
            .and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1))
            .ok_or_else(|| Error::Invalid(format!("the placeholder {name} is not supported; use ? or $1, $2"))),
        _ => Err(Error::Invalid("the SQL mixes ? with $n; use one kind of placeholder".into())),
    };
    let positions = names.iter().enumerate().map(position).collect::<Result<Vec<_>>>()?;
    let wanted = positions.iter().max().map_or(0, |last| last + 1);
    confirm_parameter_count(wanted, statement)?;
    Ok(positions)
}

pub(crate) fn to_sqlite(value: &Value) -> Result<Owned> {
    let out_of_range = || Error::Invalid("a parameter is out of range".into());
    Ok(match value {
        Value::Text(text) => Owned::Text(text.clone()),
        Value::Binary(bytes) => Owned::Blob(bytes.clone()),
        Value::Null => Owned::Null,
        Value::Boolean(truth) => Owned::Integer((*truth).into()),
        Value::Integer(number) => Owned::Integer(*number),
        Value::Real(number) if number.is_nan() => return Err(Error::Invalid("SQLite cannot hold NaN".into())),
        Value::Real(number) => Owned::Real(*number),
        // SQLite has no decimals: this is the number that the same digits give as a literal.
        Value::Decimal(digits) => match digits.parse() {
            Ok(whole) => Owned::Integer(whole),
            Err(_) => Owned::Real(digits.parse().map_err(|_| out_of_range())?),
        },
        // Nor has it dates: these are the forms that its date() and datetime() give.
        Value::Date(days) => Owned::Text(NaiveDate::from_epoch_days(*days).ok_or_else(out_of_range)?.to_string()),
        Value::Timestamp(time) => {
            Owned::Text(DateTime::from_timestamp_micros(time.micros).ok_or_else(out_of_range)?.naive_utc().to_string())
        }
    })
}
