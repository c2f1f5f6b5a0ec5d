//! Parameters, as `COM_STMT_EXECUTE` takes them.

use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};
use mysql_common::constants::ColumnType::{self, *};
use mysql_common::io::BufMutExt;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Timestamp, Value};

use crate::pool::Request;

const MICROS_A_DAY: i64 = 86_400_000_000;

pub(crate) fn encode(request: &Request, values: &[Value]) -> Result<Vec<u8>> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let mut nulls = vec![0; values.len().div_ceil(8)];
    let mut types = Vec::new();
    let mut data = Vec::new();
    for (index, value) in values.iter().enumerate() {
        let (kind, bytes) = typed(request, value)?;
        types.extend([kind as u8, 0]);
        match kind {
            MYSQL_TYPE_NULL => nulls[index / 8] |= 1 << (index % 8),
            MYSQL_TYPE_LONGLONG | MYSQL_TYPE_DOUBLE => data.extend(bytes),
            _ => data.put_lenenc_str(&bytes),
        }
    }
    let types_follow = vec![1];
    Ok([nulls, types_follow, types, data].concat())
}

fn typed(request: &Request, value: &Value) -> Result<(ColumnType, Vec<u8>)> {
    Ok(match value {
        Value::Null => (MYSQL_TYPE_NULL, Vec::new()),
        Value::Boolean(truth) => (MYSQL_TYPE_LONGLONG, i64::from(*truth).to_le_bytes().into()),
        Value::Integer(number) => (MYSQL_TYPE_LONGLONG, number.to_le_bytes().into()),
        Value::Real(number) => (MYSQL_TYPE_DOUBLE, number.to_le_bytes().into()),
        Value::Decimal(digits) => (MYSQL_TYPE_NEWDECIMAL, digits.clone().into()),
        Value::Text(text) => (MYSQL_TYPE_VAR_STRING, text.clone().into()),
        Value::Binary(bytes) => (MYSQL_TYPE_BLOB, bytes.clone()),
        Value::Date(days) => {
            (MYSQL_TYPE_DATE, clock_bytes(clock(i64::from(*days).saturating_mul(MICROS_A_DAY))?)[..4].into())
        }
        Value::Timestamp(Timestamp { micros, utc: false }) => (MYSQL_TYPE_DATETIME, clock_bytes(clock(*micros)?)),
        Value::Timestamp(Timestamp { micros, utc: true }) => {
            (MYSQL_TYPE_DATETIME, clock_bytes(in_server_zone(request, clock(*micros)?)?))
        }
    })
}

fn clock(micros: i64) -> Result<NaiveDateTime> {
    let time = DateTime::from_timestamp_micros(micros).filter(|time| (0..=9999).contains(&time.year()));
    Ok(time.ok_or_else(|| Error::Invalid("a date parameter must be in the years 0 to 9999".into()))?.naive_utc())
}

fn clock_bytes(time: NaiveDateTime) -> Vec<u8> {
    let small = [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as u8);
    [&(time.year() as u16).to_le_bytes()[..], &small, &(time.nanosecond() / 1000).to_le_bytes()].concat()
}

/// MariaDB takes no offset with a value, and only the server knows the rules of its zone.
fn in_server_zone(request: &Request, utc: NaiveDateTime) -> Result<NaiveDateTime> {
    let sql = format!("SELECT TIMESTAMPDIFF(SECOND, '{utc}', CONVERT_TZ('{utc}', '+00:00', @@time_zone))");
    let offset = request.ask(&sql)?.rows().find_map(|row| row.name(0).parse().ok());
    let offset =
        offset.ok_or_else(|| Error::Invalid("the server cannot put a timestamp parameter in its zone".into()))?;
    Ok(utc + chrono::TimeDelta::seconds(offset))
}
