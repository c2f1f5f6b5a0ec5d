//! Keeps the type of each value that is sent to GizmoSQL.
//!
//! It binds a value as text and casts it to the type of what it meets, so that `id = ?` with 2.6 finds id 3. It cannot
//! prepare a statement in which a placeholder has no type, or has one and then needs another. So only text and bytes are
//! bound. Any other value is written as a typed constant, which holds nothing that the agent spelt.

use std::collections::HashMap;

use arrow_cast::display::array_value_to_string;
use sqlmoat_contract::types::{Error, Statement, Value};
use sqlmoat_contract::{Result, parameter_batch, parse_decimal};
use sqlmoat_sql::dialect::DUCKDB;
use sqlmoat_sql::placeholders::Placeholders;
use sqlmoat_sql::{Edits, Kind, Tokens, hex, is_in};

const MAX_WRITTEN_BYTES: usize = 1 << 20;

/// The ways to send the statement. In the first, text is bound.
///
/// No placeholder can stand where a function wants a constant, as in `strftime(day, ?)`, and one that is cast to text
/// cannot stand for a date. So in the second, text is written as strings, which can.
pub(crate) fn spellings(statement: &Statement) -> Result<Vec<Statement>> {
    let tokens = Tokens::of_any_length(&statement.sql, &DUCKDB)?;
    let placeholders = Placeholders::counted(&tokens, statement.params.len())?;
    let bound = spell(&tokens, &placeholders, &statement.params, true)?;
    let written =
        spell(&tokens, &placeholders, &statement.params, false).ok().filter(|written| written.sql != bound.sql);
    Ok([bound].into_iter().chain(written).collect())
}

fn spell(tokens: &Tokens<'_>, placeholders: &Placeholders, values: &[Value], binds_text: bool) -> Result<Statement> {
    // A long text at many placeholders would make a statement of any size.
    let bytes = |(_, index): &(usize, usize)| if let Value::Text(text) = &values[*index] { text.len() } else { 0 };
    if !binds_text && placeholders.all().iter().map(bytes).sum::<usize>() > MAX_WRITTEN_BYTES {
        return Err(Error::TooLarge("the parameters are too long to write into the SQL".into()));
    }
    let mut edits = Edits::default();
    let mut params = Vec::new();
    let mut numbers = HashMap::new();
    let is_listed = listed(tokens);
    for &(at, index) in placeholders.all() {
        let mut bind = |text: &dyn Fn() -> String, is_bare: bool| {
            // A placeholder has one type, so a value that is used with and without a cast is bound twice.
            let number = *numbers.entry((index, is_bare)).or_insert_with(|| {
                params.push(Value::Text(text()));
                params.len()
            });
            if is_bare { format!("${number}") } else { format!("CAST(${number} AS VARCHAR)") }
        };
        let written = match &values[index] {
            // With no cast, text takes the type of what it meets, as a string in the SQL does.
            Value::Text(text) if binds_text => bind(&|| text.clone(), is_compared(tokens, at, &is_listed)),
            // In brackets a string can only be a value, never the name of a table or a file.
            Value::Text(text) => format!("({})", DUCKDB.string(text)?),
            Value::Binary(bytes) => format!("from_hex({})", bind(&|| hex(bytes), false)),
            other => constant(other)?,
        };
        edits.replace(at..at + 1, written);
    }
    Ok(Statement { sql: edits.apply(tokens), params })
}

fn constant(value: &Value) -> Result<String> {
    let type_name = match value {
        Value::Null => return Ok("NULL".into()),
        Value::Text(_) | Value::Binary(_) => unreachable!("these are no constants"),
        Value::Boolean(_) => "BOOLEAN",
        // As with a number in the SQL. Functions such as round() take no BIGINT.
        Value::Integer(whole) if i32::try_from(*whole).is_ok() => "INTEGER",
        Value::Integer(_) => "BIGINT",
        Value::Real(_) => "DOUBLE",
        Value::Decimal(digits) => {
            let (_, precision, scale) = parse_decimal(digits)?;
            &format!("DECIMAL({precision}, {scale})")
        }
        Value::Date(_) => "DATE",
        Value::Timestamp(time) if time.utc => "TIMESTAMPTZ",
        Value::Timestamp(_) => "TIMESTAMP",
    };
    let text = array_value_to_string(parameter_batch(std::slice::from_ref(value))?.column(0), 0)?;
    Ok(format!("CAST({} AS {type_name})", DUCKDB.string(&text)?))
}

/// Whether the placeholder is the whole of one side of a comparison, or an item of a list.
fn is_compared(tokens: &Tokens<'_>, at: usize, is_listed: &[bool]) -> bool {
    let is_mark = |at: usize, marks: &str| matches!(tokens.kind(at), Some(Kind::Symbol(mark)) if marks.contains(mark));
    let before = at.wrapping_sub(1);
    let after = at + 1;
    if is_mark(before, "|") || is_mark(after, "|") || tokens.word(after) == "is" {
        return false;
    }
    is_mark(before, "<=>")
        || is_mark(after, "!<=>")
        || is_in("and between", tokens.word(before))
        || is_in("between in", tokens.word(after))
        || is_listed[at]
}

/// For each token, whether it is in a list of constants after `IN` or `VALUES`.
fn listed(tokens: &Tokens<'_>) -> Vec<bool> {
    let mut is_listed = false;
    let step = |at| {
        let is_item = matches!(
            tokens.kind(at),
            Some(Kind::Placeholder(_) | Kind::Text | Kind::Number | Kind::Symbol(',' | '(' | ')'))
        );
        is_listed = (is_listed && is_item) || is_in("in values", tokens.word(at));
        is_listed
    };
    tokens.places().map(step).collect()
}
