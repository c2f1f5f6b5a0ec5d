//! Where gizmosql-mcp spells a value or a type otherwise than sqlmoat does.

use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use serde_json::{Value, json};

/// A plain string that looks like a date is a timestamp. One that is no real date is then an error.
pub(super) fn typed_by_shape(param: Value) -> Value {
    let has_shape = |text: &str, shape: &str| {
        text.len() >= shape.len()
            && text
                .bytes()
                .zip(shape.bytes())
                .all(|(byte, wanted)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted })
    };
    let is_time = |text: &str| {
        let timed = ["0000-00-00T00:00", "0000-00-00 00:00"].iter().any(|shape| has_shape(text, shape));
        timed && text[16..].bytes().all(|byte| byte.is_ascii_digit() || b":.+-Z".contains(&byte))
    };
    match param.as_str() {
        Some(text) if (text.len() == 10 && has_shape(text, "0000-00-00")) || is_time(text) => {
            json!({"type": "timestamp", "value": text})
        }
        _ => param,
    }
}

/// Bytes are bare base64, and a `T` joins a date and its time.
pub(super) fn respell(cell: &mut Value, data_type: &DataType) {
    use DataType::*;
    match (data_type, &mut *cell) {
        (Binary | LargeBinary | BinaryView | FixedSizeBinary(_), Value::Object(labelled)) => {
            *cell = labelled.remove("base64").unwrap_or_default()
        }
        (Timestamp(..), Value::String(text)) => *text = text.replacen(' ', "T", 1),
        (List(item) | LargeList(item) | FixedSizeList(item, _), Value::Array(items)) => {
            items.iter_mut().for_each(|value| respell(value, item.data_type()));
        }
        (Struct(fields), Value::Object(members)) => {
            members.values_mut().zip(fields).for_each(|(value, field)| respell(value, field.data_type()));
        }
        (Dictionary(_, values), _) => respell(cell, values),
        _ => {}
    }
}

/// A type as Arrow's JavaScript library prints it.
pub(super) fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let unit = |unit: &TimeUnit| format!("{unit:?}").to_uppercase();
    match data_type {
        Boolean => "Bool".into(),
        UInt8 | UInt16 | UInt32 | UInt64 => data_type.to_string().replace("UInt", "Uint"),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            format!("Decimal[{precision}e{}{scale}]", if *scale > 0 { "+" } else { "" })
        }
        Date32 => "Date32<DAY>".into(),
        Date64 => "Date64<MILLISECOND>".into(),
        Time32(ticks) => format!("Time32<{}>", unit(ticks)),
        Time64(ticks) => format!("Time64<{}>", unit(ticks)),
        Timestamp(ticks, zone) => {
            format!("Timestamp<{}{}>", unit(ticks), zone.as_ref().map(|zone| format!(", {zone}")).unwrap_or_default())
        }
        Duration(ticks) => format!("Duration<{}>", unit(ticks)),
        Interval(IntervalUnit::YearMonth) => "Interval<YEAR_MONTH>".into(),
        Interval(IntervalUnit::DayTime) => "Interval<DAY_TIME>".into(),
        Interval(IntervalUnit::MonthDayNano) => "Interval<MONTH_DAY_NANO>".into(),
        FixedSizeBinary(bytes) => format!("FixedSizeBinary[{bytes}]"),
        List(item) | LargeList(item) => format!("List<{}>", type_name(item.data_type())),
        FixedSizeList(item, length) => format!("FixedSizeList[{length}]<{}>", type_name(item.data_type())),
        Dictionary(keys, values) => format!("Dictionary<{}, {}>", type_name(keys), type_name(values)),
        Struct(fields) => {
            let members: Vec<_> =
                fields.iter().map(|field| format!("{}:{}", field.name(), type_name(field.data_type()))).collect();
            format!("Struct<{{{}}}>", members.join(", "))
        }
        Map(entries, _) => type_name(entries.data_type()).replacen("Struct", "Map", 1),
        Union(fields, _) => format!(
            "Union<{}>",
            fields.iter().map(|(_, field)| type_name(field.data_type())).collect::<Vec<_>>().join(" | ")
        ),
        _ => data_type.to_string(),
    }
}
