//! ClickHouse's type names, such as `Map(String, Nullable(DateTime64(3, 'UTC')))`.

use arrow_schema::DataType::*;
use arrow_schema::TimeUnit;

use sqlmoat_typed::Shape;

pub(super) fn shape(type_name: &str) -> Shape {
    let (family, inner) = type_name.strip_suffix(')').and_then(|open| open.split_once('(')).unwrap_or((type_name, ""));
    let arguments = split(inner, ',');
    let number = |text: &str| text.parse::<u8>().unwrap_or(0);
    let zone = |name: &[&str]| Some(name.first().map_or("UTC", |name| name.trim_matches('\'')).into());
    Shape::Plain(match (family, arguments.as_slice()) {
        ("Nullable" | "LowCardinality" | "SimpleAggregateFunction", [.., inner]) => return shape(inner),
        ("Array", [item]) => return Shape::List(shape(item).into()),
        ("Map", [key, value]) => return Shape::Map([shape(key), shape(value)].into()),
        ("Tuple", [_, ..]) => return Shape::Struct(arguments.iter().enumerate().map(member).collect()),
        ("Nothing", _) => Null,
        ("Bool", _) => Boolean,
        ("Int8", _) => Int8,
        ("Int16", _) => Int16,
        ("Int32", _) => Int32,
        ("Int64", _) => Int64,
        ("UInt8", _) => UInt8,
        ("UInt16", _) => UInt16,
        ("UInt32", _) => UInt32,
        ("UInt64", _) => UInt64,
        ("Int128" | "UInt128", _) => Decimal256(39, 0),
        ("Float32" | "BFloat16", _) => Float32,
        ("Float64", _) => Float64,
        ("Decimal", [precision, scale]) if number(precision) <= 38 => {
            Decimal128(number(precision), number(scale) as i8)
        }
        ("Decimal", [precision, scale]) => Decimal256(number(precision), number(scale) as i8),
        ("String" | "FixedString", _) => Utf8,
        ("Date" | "Date32", _) => Date32,
        ("DateTime", name) => Timestamp(TimeUnit::Second, zone(name)),
        ("DateTime64", [digits, name @ ..]) => {
            let units = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
            Timestamp(units[usize::from(number(digits).div_ceil(3).min(3))], zone(name))
        }
        _ => return Shape::Named(family.into()),
    })
}

/// A member with no name is known by its place.
fn member((index, text): (usize, &&str)) -> (String, Shape) {
    match split(text, ' ').as_slice() {
        [name, type_name] => (name.trim_matches('`').into(), shape(type_name)),
        _ => ((index + 1).to_string(), shape(text)),
    }
}

/// Splits outside brackets and quotes.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let mut quote = None;
    let mut escaped = false;
    let separates = |letter: char| {
        match letter {
            _ if std::mem::take(&mut escaped) => {}
            '\\' => escaped = true,
            _ if quote.is_some() => _ = quote.take_if(|quote| *quote == letter),
            '\'' | '`' => quote = Some(letter),
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => return depth == 0 && letter == separator,
        }
        false
    };
    text.split(separates).map(str::trim).filter(|part| !part.is_empty()).collect()
}
