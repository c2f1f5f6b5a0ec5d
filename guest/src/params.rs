//! Reads a statement's parameters from JSON, plain or as `{"type", "value"}`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, NaiveDate, NaiveDateTime, Timelike};
use serde_json::{Number, Value as Json};

use crate::problem::{Problem, Result};
use crate::render::MAX_SAFE_INTEGER;
use crate::wit::types::{Timestamp, Value};

const TYPES: &str = "string, number, bigint, decimal, boolean, date, timestamp, binary or null";
const MICROS_PER_DAY: i64 = 86_400_000_000;

pub fn parse(params: Vec<Json>) -> Result<Vec<Value>> {
    let numbered =
        |(index, json)| value(json).map_err(|reason| Problem::new(format!("Parameter {} {reason}.", index + 1)));
    params.into_iter().enumerate().map(numbered).collect()
}

fn value(json: Json) -> Result<Value, String> {
    match json {
        Json::Null => Ok(Value::Null),
        Json::Bool(truth) => Ok(Value::Boolean(truth)),
        Json::Number(number) => plain_number(&number),
        Json::String(text) => Ok(Value::Text(text)),
        Json::Array(_) => Err("is an array; give each item a placeholder of its own".into()),
        Json::Object(mut object) => match (object.remove("type"), object.remove("value")) {
            (Some(Json::String(kind)), None) if kind == "null" => Ok(Value::Null),
            (Some(Json::String(kind)), Some(value)) if object.is_empty() => typed(&kind, value),
            _ => Err(format!(r#"must be a plain value or {{"type", "value"}}, with type {TYPES}"#)),
        },
    }
}

fn plain_number(number: &Number) -> Result<Value, String> {
    let real = number.as_f64().unwrap_or(f64::NAN);
    match number.as_i64() {
        Some(whole) if whole.unsigned_abs() <= MAX_SAFE_INTEGER => Ok(Value::Integer(whole)),
        // JavaScript writes numbers below 1e21 as digits, after rounding them.
        _ if real.abs() > MAX_SAFE_INTEGER as f64 && real.abs() < 1e21 => {
            Err(r#"is beyond 2^53-1 and may have been rounded; send {"type":"bigint","value":"<digits>"}"#.into())
        }
        _ => Ok(Value::Real(real)),
    }
}

fn typed(kind: &str, json: Json) -> Result<Value, String> {
    let text = match (kind, &json) {
        (_, Json::String(text)) => text.clone(),
        ("bigint" | "decimal", Json::Number(number)) => plain_number(number).map(|_| number.to_string())?,
        _ => json.to_string(),
    };
    let (value, expected) = match kind {
        "null" => (None, "null"),
        "string" => (json.is_string().then_some(Value::Text(text)), "a string"),
        "number" => (number(&text), "a number"),
        "bigint" => (text.parse().ok().map(Value::Integer), "the digits of a 64-bit integer"),
        "decimal" => {
            (is_decimal(&text).then_some(Value::Decimal(text)), "digits with an optional minus sign and point")
        }
        "boolean" => (text.parse().ok().map(Value::Boolean), "true or false"),
        "date" => (date(&json), "a real date, as YYYY-MM-DD or epoch milliseconds"),
        "timestamp" => (
            timestamp(&json).map(Value::Timestamp),
            "a real time to the microsecond, as YYYY-MM-DD HH:MM[:SS[.f]][zone] or epoch milliseconds",
        ),
        "binary" => (json.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).map(Value::Binary), "base64"),
        _ => return Err(format!("has the unknown type {kind}; use {TYPES}")),
    };
    if json.is_null() {
        return Ok(Value::Null);
    }
    value.ok_or_else(|| format!("must be {expected}"))
}

fn number(text: &str) -> Option<Value> {
    match text.parse::<i64>() {
        Ok(whole) => Some(Value::Integer(whole)),
        Err(_) => text.parse().ok().map(Value::Real),
    }
}

fn is_decimal(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).replacen('.', "", 1);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A time of day is refused, not dropped.
fn date(json: &Json) -> Option<Value> {
    let micros = timestamp(json)?.micros;
    (micros % MICROS_PER_DAY == 0).then_some(Value::Date((micros / MICROS_PER_DAY) as i32))
}

fn timestamp(json: &Json) -> Option<Timestamp> {
    let Some(text) = json.as_str() else {
        return Some(Timestamp { micros: json.as_i64()?.checked_mul(1000)?, utc: true });
    };
    let text = text.replacen('T', " ", 1);
    let in_form = |form: &str| {
        let zoned = DateTime::parse_from_str(&text, &format!("{form}%#z")).map(|time| (time.naive_utc(), true));
        zoned.or_else(|_| NaiveDateTime::parse_from_str(&text, form).map(|time| (time, false))).ok()
    };
    let (time, utc) = in_form("%F %T%.f")
        .or_else(|| in_form("%F %R"))
        .or_else(|| Some((NaiveDate::parse_from_str(&text, "%F").ok()?.into(), false)))?;
    // chrono would read `24-01-02` as the year 24.
    let exact = time.nanosecond() % 1000 == 0 && text.find('-') == Some(4);
    exact.then(|| Timestamp { micros: time.and_utc().timestamp_micros(), utc })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_arrive_exact() {
        let at = |micros, utc| Value::Timestamp(Timestamp { micros, utc });
        for (json, expected) in [
            (json!("2024-03-10"), Value::Text("2024-03-10".into())),
            (json!(9007199254740991_i64), Value::Integer(9007199254740991)),
            (json!(1e300), Value::Real(1e300)),
            (json!({"type": "bigint", "value": "-9223372036854775808"}), Value::Integer(i64::MIN)),
            (json!({"type": "decimal", "value": "-0.10"}), Value::Decimal("-0.10".into())),
            (json!({"type": "number", "value": "2.5"}), Value::Real(2.5)),
            (json!({"type": "date", "value": "1969-12-31"}), Value::Date(-1)),
            (json!({"type": "date", "value": 86_400_000}), Value::Date(1)),
            (json!({"type": "timestamp", "value": "1970-01-01T00:00:00.000007"}), at(7, false)),
            (json!({"type": "timestamp", "value": "1970-01-01 09:01+09:00"}), at(60_000_000, true)),
            (json!({"type": "timestamp", "value": "1970-01-01T00:00:01Z"}), at(1_000_000, true)),
            (json!({"type": "binary", "value": "AP8="}), Value::Binary(vec![0, 255])),
            (json!({"type": "string", "value": null}), Value::Null),
            (json!({"type": "null"}), Value::Null),
        ] {
            assert_eq!(value(json.clone()), Ok(expected), "{json}");
        }
    }

    #[test]
    fn what_would_change_on_the_way_is_refused() {
        for (json, reason) in [
            (json!(9007199254740992_i64), "may have been rounded"),
            (json!({"type": "bigint", "value": 9007199254740993_i64}), "may have been rounded"),
            (json!({"type": "bigint", "value": "9223372036854775808"}), "64-bit"),
            (json!({"type": "date", "value": "2024-02-30"}), "a real date"),
            (json!({"type": "date", "value": "24-02-03"}), "a real date"),
            (json!({"type": "date", "value": "2024-02-03 10:00"}), "a real date"),
            (json!({"type": "timestamp", "value": "2024-02-03 10:00:00.0000001"}), "microsecond"),
            (json!({"type": "decimal", "value": "1e3"}), "digits"),
            (json!({"type": "binary", "value": "!"}), "base64"),
            (json!({"type": "uuid", "value": null}), "unknown type"),
            (json!({"type": "string"}), "plain value"),
            (json!([1]), "array"),
        ] {
            assert!(value(json.clone()).is_err_and(|error| error.contains(reason)), "{json}");
        }
    }
}
