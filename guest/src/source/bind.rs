//! Writes a statement's placeholders and values as its engine takes them.

use sqlmoat_sql::dialect::Moment;
use sqlmoat_sql::placeholders::Placeholders;
use sqlmoat_sql::{Dialect, Tokens, hex, refuse};

use crate::problem::Result;
use crate::wit::types::{Statement, Traits, Value};

/// SQLPad binds no parameters, so they are written `as_constants` for it.
pub(super) fn bind(Statement { sql, params }: Statement, traits: Traits, as_constants: bool) -> Result<Statement> {
    if params.is_empty() && !sql.contains(['?', '$']) {
        return Ok(Statement { sql, params });
    }
    let dialect = traits.dialect.facts();
    let tokens = Tokens::of_any_length(&sql, dialect)?;
    let placeholders = Placeholders::counted(&tokens, params.len())?;
    if as_constants {
        let constants = params.iter().map(|value| constant(value, dialect)).collect::<Result<Vec<_>>>()?;
        return Ok(Statement {
            sql: placeholders.rewrite(&tokens, |index| constants[index].clone()),
            params: Vec::new(),
        });
    }
    let sql = if dialect.lexis.question_mark_is_operator { placeholders.numbered(&tokens) } else { sql.clone() };
    Ok(Statement { sql, params })
}

/// A parameter as SQL that can be nothing but that value.
fn constant(value: &Value, dialect: &Dialect) -> Result<String> {
    let moment = |sort: Moment, text: Option<String>| Some((dialect.spelling.moment)(sort, &text?));
    let written = match value {
        Value::Null => Some("NULL".into()),
        Value::Boolean(truth) => Some(truth.to_string()),
        // SQLPad takes nothing but digits after LIMIT.
        Value::Integer(number @ 0..) => Some(number.to_string()),
        Value::Integer(number) => Some(format!("({number})")),
        Value::Real(number) => number.is_finite().then(|| format!("({number:?})")),
        Value::Decimal(digits) => Some(format!("({digits})")),
        Value::Text(text) => dialect.string(text).ok(),
        Value::Binary(bytes) => Some((dialect.spelling.bytes)(&hex(bytes))),
        Value::Date(days) => moment(Moment::Date, chrono::NaiveDate::from_epoch_days(*days).map(|day| day.to_string())),
        Value::Timestamp(time) => {
            let text = chrono::DateTime::from_timestamp_micros(time.micros).map(|time| time.naive_utc().to_string());
            moment(if time.utc { Moment::Instant } else { Moment::Clock }, text)
        }
    };
    match written {
        Some(written) => Ok(written),
        None => refuse!(
            Unsafe,
            "SQLPad binds no parameters, and one of these cannot be written safely in this database's SQL"
        ),
    }
}
