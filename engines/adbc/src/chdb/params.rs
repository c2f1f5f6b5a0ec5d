//! `$1` as ClickHouse's own kind of parameter, which has a type and is sent apart from the SQL.

use sqlmoat_contract::types::{Error, Statement, Value};
use sqlmoat_contract::{Result, parse_decimal};
use sqlmoat_sql::dialect::CLICKHOUSE;
use sqlmoat_sql::script::ScriptTokens;

use super::library::Bound;

pub(super) fn bind(statement: &Statement) -> Result<Bound> {
    if statement.params.is_empty() {
        return Ok(Bound { sql: statement.sql.clone(), params: Vec::new() });
    }
    let mut params = Vec::new();
    let sql = ScriptTokens::of(&statement.sql, &CLICKHOUSE)?.replace_placeholders(|number| {
        let value = number.parse::<usize>().ok().and_then(|number| statement.params.get(number.checked_sub(1)?));
        let name = format!("p{}", params.len());
        let typed = |type_name: &str| format!("{{{name}:{type_name}}}");
        let (sql, text) = match value.ok_or_else(|| Error::Invalid(format!("params has no value for ${number}")))? {
            Value::Null => return Ok("NULL".into()),
            Value::Boolean(truth) => (typed("Bool"), truth.to_string()),
            Value::Integer(number) => (typed("Int64"), number.to_string()),
            Value::Real(number) => (typed("Float64"), format!("{number:e}")),
            Value::Decimal(digits) => (typed(&format!("Decimal(38, {})", parse_decimal(digits)?.2)), digits.clone()),
            Value::Text(text) => (typed("String"), escaped(text.as_bytes())),
            Value::Binary(bytes) => (typed("String"), escaped(bytes)),
            Value::Date(days) => (format!("(toDate32('1970-01-01') + {})", typed("Int32")), days.to_string()),
            Value::Timestamp(time) => {
                (format!("fromUnixTimestamp64Micro({}, 'UTC')", typed("Int64")), time.micros.to_string())
            }
        };
        params.push((name, text));
        Ok::<_, Error>(sql)
    })?;
    Ok(Bound { sql, params })
}

/// ClickHouse reads a parameter as a cell of a tab-separated file.
pub(super) fn escaped(bytes: &[u8]) -> String {
    let escape =
        |byte: &u8| if byte.is_ascii_alphanumeric() { char::from(*byte).into() } else { format!(r"\x{byte:02x}") };
    bytes.iter().map(escape).collect()
}
