//! Single values, on their way into a statement or out of a table function's arguments.

use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Result, parse_decimal};

use crate::api::{Handle, Owned, Text, get, make};

const TYPE_VARCHAR: u32 = 25;

/// # Safety
/// `factory` is live.
pub(crate) unsafe fn to_duckdb(factory: Handle, value: &Value) -> Result<Owned> {
    // SAFETY: the caller's promise, and DuckDB copies what it is given.
    unsafe {
        match value {
            Value::Null => {
                let null = named_type(factory, "\"NULL\"")?;
                make!(value_create_null(factory, null.0), value_destroy)
            }
            Value::Boolean(truth) => make!(value_create_bool(factory, *truth), value_destroy),
            Value::Integer(number) => make!(value_create_bigint(factory, *number), value_destroy),
            Value::Real(number) => make!(value_create_double(factory, *number), value_destroy),
            Value::Decimal(digits) => {
                let (units, precision, scale) = parse_decimal(digits)?;
                let halves = [units as u64, (units >> 64) as u64];
                make!(value_create_decimal(factory, &halves, precision, scale as u8), value_destroy)
            }
            Value::Text(text) => make!(value_create_varchar(factory, &Text::of(text)), value_destroy),
            Value::Binary(bytes) => make!(value_create_blob(factory, &Text::of(bytes)), value_destroy),
            Value::Date(days) => make!(value_create_date(factory, *days), value_destroy),
            Value::Timestamp(time) if time.utc => make!(value_create_timestamp_tz(factory, time.micros), value_destroy),
            Value::Timestamp(time) => make!(value_create_timestamp(factory, time.micros), value_destroy),
        }
    }
}

/// # Safety
/// `factory` is live.
pub(crate) unsafe fn to_json(factory: Handle, value: &Owned) -> Result<serde_json::Value> {
    // SAFETY: the caller's promise, and each text is copied while its value lives.
    unsafe {
        if get!(value_is_null(value.0))? {
            return Ok(serde_json::Value::Null);
        }
        let own_type = make!(value_get_logical_type(value.0), logical_type_destroy)?;
        // A cast would parse a string as JSON.
        if get!(logical_type_get_id(own_type.0))? == TYPE_VARCHAR {
            return Ok(get!(value_get_varchar(value.0))?.read().into());
        }
        let json_type = named_type(factory, "JSON")?;
        let json = make!(value_cast(factory, value.0, json_type.0), value_destroy)?;
        serde_json::from_str(&get!(value_get_varchar(json.0))?.read())
            .map_err(|error| Error::Invalid(error.to_string()))
    }
}

/// None for NULL.
///
/// # Safety
/// `factory` is live.
pub(crate) unsafe fn to_text(factory: Handle, value: &Owned) -> Result<Option<String>> {
    // SAFETY: the caller's promise, and the text is copied while its value lives.
    unsafe {
        if get!(value_is_null(value.0))? {
            return Ok(None);
        }
        let text_type = named_type(factory, "VARCHAR")?;
        let text = make!(value_cast(factory, value.0, text_type.0), value_destroy)?;
        Ok(Some(get!(value_get_varchar(text.0))?.read()))
    }
}

unsafe fn named_type(factory: Handle, name: &str) -> Result<Owned> {
    // SAFETY: the callers' promise.
    unsafe { make!(factory_create_type_from_text(factory, &Text::of(name)), logical_type_destroy) }
}
