//! DuckDB's own types, which it hands over as opaque bytes, as values that every reader knows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_array::*;
use arrow_buffer::{IntervalMonthDayNano, i256};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit};
use parquet_variant::Variant;
use parquet_variant_json::VariantToJson;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use sqlmoat_typed::{Column, batch, column, named};

/// Converts each column of a result that DuckDB gave with `arrow_lossless_conversion` on.
pub fn exact(rows: RecordBatch) -> Result<RecordBatch> {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns()).map(|(field, array)| convert(field, array));
    batch(columns.collect::<Result<_>>()?, rows.num_rows())
}

fn convert(field: &Field, array: &ArrayRef) -> Result<Column> {
    let name = field.name();
    let opaque = field.extension_type_metadata().and_then(|json| serde_json::from_str::<serde_json::Value>(json).ok());
    let kind = opaque.as_ref().and_then(|opaque| opaque["type_name"].as_str()).or(field.extension_type_name());
    let bytes = || arrow_cast::cast(array, &DataType::Binary);
    let spelled = |type_name, spell: fn(&[u8]) -> Option<String>| {
        let texts: StringArray = bytes()?.as_binary::<i32>().iter().map(|value| spell(value?)).collect();
        Ok::<_, Error>(named(name, Arc::new(texts), type_name))
    };
    let wide = || array.as_fixed_size_binary().iter().map(|value| <[u8; 16]>::try_from(value?).ok());
    let (converted, array) = match kind {
        Some("arrow.bool8") => column(name, arrow_cast::cast(array, &DataType::Boolean)?),
        Some("hugeint") => {
            let numbers: Decimal128Array = wide().map(|value| value.map(i128::from_le_bytes)).collect();
            column(name, Arc::new(numbers.with_precision_and_scale(38, 0)?))
        }
        Some("uhugeint") => {
            let numbers: Decimal256Array =
                wide().map(|value| Some(i256::from_parts(u128::from_le_bytes(value?), 0))).collect();
            column(name, Arc::new(numbers.with_precision_and_scale(39, 0)?))
        }
        Some("arrow.uuid") => spelled("UUID", uuid)?,
        Some("time_tz") => spelled("TIMETZ", time_with_zone)?,
        Some("bit") => spelled("BIT", bits)?,
        Some("bignum" | "varint") => spelled("BIGNUM", big_number)?,
        Some("arrow.json") => named(name, array.clone(), "JSON"),
        Some("arrow.parquet.variant") => {
            let texts = decoded(|| variants_as_json(array)).ok_or_else(|| needs_cast("VARIANT", name))?;
            named(name, Arc::new(texts), "VARIANT")
        }
        Some("geoarrow.wkb") => {
            let binary = bytes()?;
            let texts = decoded(|| geometries_as_text(&binary)).ok_or_else(|| needs_cast("GEOMETRY", name))?;
            named(name, Arc::new(texts), "GEOMETRY")
        }
        Some(kind) => return Err(needs_cast(&kind.rsplit('.').next().unwrap_or(kind).to_uppercase(), name)),
        None if *array.data_type() == DataType::Interval(IntervalUnit::MonthDayNano) => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            column(name, Arc::new(intervals.unary::<_, IntervalMonthDayNanoType>(unwrapped)))
        }
        None => column(name, within(array)?),
    };
    Ok((converted.with_nullable(field.is_nullable()), array))
}

fn needs_cast(type_name: &str, column: &str) -> Error {
    Error::Invalid(format!("a {type_name} value cannot be shown as it is; cast {column} to VARCHAR"))
}

/// Both libraries panic on some values that DuckDB allows, such as an infinite date or an empty point in a collection.
fn decoded(decode: impl FnOnce() -> Option<StringArray>) -> Option<StringArray> {
    catch_unwind(AssertUnwindSafe(decode)).ok()?
}

/// The library's full validation would refuse most objects, since DuckDB does not sort their keys.
fn variants_as_json(array: &ArrayRef) -> Option<StringArray> {
    let part = |name| arrow_cast::cast(array.as_struct_opt()?.column_by_name(name)?, &DataType::Binary).ok();
    let metadata = part("metadata")?;
    let values = part("value")?;
    let mut texts = StringBuilder::new();
    for row in 0..array.len() {
        if array.is_null(row) || values.is_null(row) {
            texts.append_null();
            continue;
        }
        match Variant::new(metadata.as_binary::<i32>().value(row), values.as_binary::<i32>().value(row)) {
            // DuckDB keeps no difference between this and SQL's NULL.
            Variant::Null => texts.append_null(),
            variant => texts.append_value(variant.to_json_string().ok()?),
        }
    }
    Some(texts.finish())
}

/// From well-known binary to well-known text, such as `POINT(1 2)`. None if a value cannot be read.
fn geometries_as_text(binary: &ArrayRef) -> Option<StringArray> {
    let mut texts = StringBuilder::new();
    for value in binary.as_binary::<i32>() {
        let Some(value) = value else {
            texts.append_null();
            continue;
        };
        let mut text = String::new();
        wkt::to_wkt::write_geometry(&mut text, &wkb::reader::read_wkb(value).ok()?).ok()?;
        // It writes an empty member of a collection as `()`.
        texts.append_value(text.replace("()", "EMPTY"));
    }
    Some(texts.finish())
}

/// Converts the members of a nested value.
fn within(array: &ArrayRef) -> Result<ArrayRef> {
    let data = array.to_data();
    let mut children = Vec::new();
    let mut member = |field: &FieldRef| -> Result<FieldRef> {
        let (field, child) = convert(field, &make_array(data.child_data()[children.len()].clone()))?;
        children.push(child.to_data());
        Ok(field.into())
    };
    let data_type = match array.data_type() {
        DataType::List(item) => DataType::List(member(item)?),
        DataType::LargeList(item) => DataType::LargeList(member(item)?),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(member(item)?, *size),
        DataType::Map(entries, sorted) => DataType::Map(member(entries)?, *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(member).collect::<Result<_>>()?),
        DataType::Union(fields, mode) => {
            DataType::Union(fields.iter().map(|(id, field)| Ok((id, member(field)?))).collect::<Result<_>>()?, *mode)
        }
        _ => return Ok(array.clone()),
    };
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}

/// DuckDB lets microseconds wrap when it makes nanoseconds of them, beyond 292 years. Multiplying by the inverse of
/// 125 undoes that for up to 36,000 years, whose whole days then move to the field for days.
fn unwrapped(interval: IntervalMonthDayNano) -> IntervalMonthDayNano {
    const INVERSE_OF_125: i64 = 0x1cac_0831_26e9_78d5;
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    let micros = interval.nanoseconds.wrapping_mul(INVERSE_OF_125) >> 3;
    if micros.checked_mul(1000).is_some() {
        return interval;
    }
    let days = interval.days.saturating_add((micros / MICROS_PER_DAY) as i32);
    IntervalMonthDayNano::new(interval.months, days, micros % MICROS_PER_DAY * 1000)
}

fn uuid(bytes: &[u8]) -> Option<String> {
    let digits = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
    Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-"))
}

/// Microseconds above 24 bits that count down from the greatest offset.
fn time_with_zone(bytes: &[u8]) -> Option<String> {
    const MAX_OFFSET: i64 = 16 * 3600 - 1;
    let packed = i64::from_le_bytes(bytes.try_into().ok()?);
    let micros = packed >> 24;
    let offset = MAX_OFFSET - (packed & 0xff_ffff);
    let clock = |seconds: i64| format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let fraction = format!(".{:06}", micros % 1_000_000);
    let sign = if offset < 0 { '-' } else { '+' };
    let zone = clock(offset.abs());
    Some(format!(
        "{}{}{sign}{}",
        clock(micros / 1_000_000),
        fraction.trim_end_matches('0').trim_end_matches('.'),
        zone.trim_end_matches(":00")
    ))
}

/// The first byte counts the padding.
fn bits(bytes: &[u8]) -> Option<String> {
    let (padding, bytes) = bytes.split_first()?;
    bytes.iter().map(|byte| format!("{byte:08b}")).collect::<String>().get(usize::from(*padding)..).map(Into::into)
}

/// Three bytes of sign and length, then the magnitude. A negative number has every bit inverted.
fn big_number(bytes: &[u8]) -> Option<String> {
    const BASE: u64 = 10_000_000_000_000_000;
    let negative = bytes.first()? & 0x80 == 0;
    let mut groups = vec![0];
    for byte in bytes.get(3..)? {
        let mut carry = u64::from(if negative { !byte } else { *byte });
        for group in &mut groups {
            let sum = *group * 256 + carry;
            (*group, carry) = (sum % BASE, sum / BASE);
        }
        if carry > 0 {
            groups.push(carry);
        }
    }
    let leading = groups.pop()?;
    let rest: String = groups.iter().rev().map(|group| format!("{group:016}")).collect();
    Some(format!("{}{leading}{rest}", if negative { "-" } else { "" }))
}
