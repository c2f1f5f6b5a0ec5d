//! Reads the cells of any Arrow array without losing anything.

use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrowPrimitiveType, GenericListViewArray, OffsetSizeTrait};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};

use super::temporal::{self, Zone};

pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    /// The usual text of a value that JSON has no type for. It never needs escaping.
    Spelled(String),
    Text(&'a str),
    Binary(&'a [u8]),
    InvalidText(&'a [u8]),
    /// Nested values are read lazily, since most of a huge one will be cut.
    List(Reader<'a>, Range<usize>),
    Map(Rc<[Reader<'a>; 2]>, Range<usize>),
    Struct(Rc<[(&'a str, Reader<'a>)]>, usize),
}

/// Gives the cell in a row. The type is looked at once, not for each cell.
pub type Reader<'a> = Rc<dyn Fn(usize) -> Cell<'a> + 'a>;

pub fn reader<'a>(field: &'a Field, array: &'a dyn Array) -> Reader<'a> {
    match (array.data_type(), field.extension_type_name()) {
        (DataType::FixedSizeBinary(16), Some("arrow.uuid")) => each(array.as_fixed_size_binary(), uuid),
        (DataType::Int8, Some("arrow.bool8")) => primitive::<Int8Type>(array, |byte| Cell::Boolean(byte != 0)),
        (DataType::Binary, _) if field.name() == "invalid-text" => each(array.as_binary::<i32>(), Cell::InvalidText),
        _ => by_type(field, array),
    }
}

fn by_type<'a>(field: &'a Field, array: &'a dyn Array) -> Reader<'a> {
    use DataType::*;
    use TimeUnit::*;
    match array.data_type() {
        Null => Rc::new(|_| Cell::Null),
        Boolean => each(array.as_boolean(), Cell::Boolean),
        Int8 => integer::<Int8Type>(array),
        Int16 => integer::<Int16Type>(array),
        Int32 => integer::<Int32Type>(array),
        Int64 => integer::<Int64Type>(array),
        UInt8 => integer::<UInt8Type>(array),
        UInt16 => integer::<UInt16Type>(array),
        UInt32 => integer::<UInt32Type>(array),
        UInt64 => primitive::<UInt64Type>(array, |number| {
            i64::try_from(number).map_or_else(|_| Cell::Spelled(number.to_string()), Cell::Integer)
        }),
        Float16 => primitive::<Float16Type>(array, |number| Cell::Float(number.to_f32())),
        Float32 => primitive::<Float32Type>(array, Cell::Float),
        Float64 => primitive::<Float64Type>(array, Cell::Double),
        &Decimal32(_, scale) => spelled::<Decimal32Type>(array, move |units| decimal(units.into(), scale)),
        &Decimal64(_, scale) => spelled::<Decimal64Type>(array, move |units| decimal(units.into(), scale)),
        &Decimal128(_, scale) => spelled::<Decimal128Type>(array, move |units| decimal(units, scale)),
        &Decimal256(_, scale) => spelled::<Decimal256Type>(array, move |units| scaled(&units.to_string(), scale)),
        Utf8 => each(array.as_string::<i32>(), Cell::Text),
        LargeUtf8 => each(array.as_string::<i64>(), Cell::Text),
        Utf8View => each(array.as_string_view(), Cell::Text),
        Binary => each(array.as_binary::<i32>(), Cell::Binary),
        LargeBinary => each(array.as_binary::<i64>(), Cell::Binary),
        BinaryView => each(array.as_binary_view(), Cell::Binary),
        FixedSizeBinary(_) => each(array.as_fixed_size_binary(), Cell::Binary),
        Date32 => spelled::<Date32Type>(array, temporal::date),
        Date64 => spelled::<Date64Type>(array, temporal::date_in_milliseconds),
        Time32(Second) => spelled::<Time32SecondType>(array, |ticks| temporal::time(ticks.into(), Second)),
        Time32(_) => spelled::<Time32MillisecondType>(array, |ticks| temporal::time(ticks.into(), Millisecond)),
        Time64(Microsecond) => spelled::<Time64MicrosecondType>(array, |ticks| temporal::time(ticks, Microsecond)),
        Time64(_) => spelled::<Time64NanosecondType>(array, |ticks| temporal::time(ticks, Nanosecond)),
        Timestamp(Second, zone) => timestamp::<TimestampSecondType>(array, zone.as_deref()),
        Timestamp(Millisecond, zone) => timestamp::<TimestampMillisecondType>(array, zone.as_deref()),
        Timestamp(Microsecond, zone) => timestamp::<TimestampMicrosecondType>(array, zone.as_deref()),
        Timestamp(Nanosecond, zone) => timestamp::<TimestampNanosecondType>(array, zone.as_deref()),
        Duration(Second) => duration::<DurationSecondType>(array, Second),
        Duration(Millisecond) => duration::<DurationMillisecondType>(array, Millisecond),
        Duration(Microsecond) => duration::<DurationMicrosecondType>(array, Microsecond),
        Duration(Nanosecond) => duration::<DurationNanosecondType>(array, Nanosecond),
        Interval(IntervalUnit::YearMonth) => {
            spelled::<IntervalYearMonthType>(array, |months| temporal::interval(months, 0, 0, Second))
        }
        Interval(IntervalUnit::DayTime) => spelled::<IntervalDayTimeType>(array, |span| {
            temporal::interval(0, span.days, span.milliseconds.into(), Millisecond)
        }),
        Interval(IntervalUnit::MonthDayNano) => spelled::<IntervalMonthDayNanoType>(array, |span| {
            temporal::interval(span.months, span.days, span.nanoseconds, Nanosecond)
        }),
        List(item) => list::<i32>(item, array),
        LargeList(item) => list::<i64>(item, array),
        ListView(item) => list_view(item, array.as_list_view::<i32>()),
        LargeListView(item) => list_view(item, array.as_list_view::<i64>()),
        FixedSizeList(item, size) => {
            let items = reader(item, array.as_fixed_size_list().values());
            let size = *size as usize;
            nullable(array, move |row| Cell::List(items.clone(), row * size..(row + 1) * size))
        }
        Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let members: Rc<[_]> =
                columns.map(|(field, column)| (field.name().as_str(), reader(field, column))).collect();
            nullable(array, move |row| Cell::Struct(members.clone(), row))
        }
        Map(..) => {
            let map = array.as_map();
            let (keys, values) = map.entries_fields();
            let entries = Rc::new([reader(keys, map.keys()), reader(values, map.values())]);
            nullable(array, move |row| Cell::Map(entries.clone(), span(map.value_offsets(), row)))
        }
        Union(fields, _) => {
            let union = array.as_union();
            let members: Vec<_> = fields.iter().map(|(id, field)| (id, reader(field, union.child(id)))).collect();
            Rc::new(move |row| {
                let member = members.iter().find(|(id, _)| *id == union.type_id(row));
                member.map_or(Cell::Null, |(_, cells)| cells(union.value_offset(row)))
            })
        }
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            if dictionary.values().is_empty() {
                return Rc::new(|_| Cell::Null);
            }
            let keys = dictionary.normalized_keys();
            let values = reader(field, dictionary.values());
            nullable(array, move |row| values(keys[row]))
        }
        RunEndEncoded(ends, values) => match ends.data_type() {
            Int16 => runs::<Int16Type>(values, array),
            Int32 => runs::<Int32Type>(values, array),
            _ => runs::<Int64Type>(values, array),
        },
    }
}

fn nullable<'a>(array: &'a dyn Array, cell: impl Fn(usize) -> Cell<'a> + 'a) -> Reader<'a> {
    let nulls = array.nulls();
    Rc::new(move |row| if nulls.is_some_and(|nulls| nulls.is_null(row)) { Cell::Null } else { cell(row) })
}

fn each<'a, A: Array>(array: &'a A, cell: impl Fn(<&'a A as ArrayAccessor>::Item) -> Cell<'a> + 'a) -> Reader<'a>
where
    &'a A: ArrayAccessor,
{
    nullable(array, move |row| cell(ArrayAccessor::value(&array, row)))
}

fn primitive<'a, T: ArrowPrimitiveType>(array: &'a dyn Array, cell: impl Fn(T::Native) -> Cell<'a> + 'a) -> Reader<'a> {
    each(array.as_primitive::<T>(), cell)
}

fn integer<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Reader<'_> {
    primitive::<T>(array, |number| Cell::Integer(number.into()))
}

fn spelled<'a, T: ArrowPrimitiveType>(array: &'a dyn Array, spell: impl Fn(T::Native) -> String + 'a) -> Reader<'a> {
    primitive::<T>(array, move |value| Cell::Spelled(spell(value)))
}

fn timestamp<'a, T: ArrowTimestampType>(array: &'a dyn Array, zone: Option<&str>) -> Reader<'a> {
    let zone = Zone::named(zone);
    spelled::<T>(array, move |ticks| temporal::timestamp(ticks, T::UNIT, &zone))
}

fn duration<T: ArrowPrimitiveType<Native = i64>>(array: &dyn Array, unit: TimeUnit) -> Reader<'_> {
    spelled::<T>(array, move |ticks| temporal::interval(0, 0, ticks, unit))
}

fn list<'a, O: OffsetSizeTrait>(item: &'a Field, array: &'a dyn Array) -> Reader<'a> {
    let list = array.as_list::<O>();
    let items = reader(item, list.values());
    nullable(array, move |row| Cell::List(items.clone(), span(list.value_offsets(), row)))
}

fn list_view<'a, O: OffsetSizeTrait>(item: &'a Field, list: &'a GenericListViewArray<O>) -> Reader<'a> {
    let items = reader(item, list.values());
    nullable(list, move |row| {
        let start = list.value_offset(row).as_usize();
        Cell::List(items.clone(), start..start + list.value_size(row).as_usize())
    })
}

fn runs<'a, R: RunEndIndexType>(field: &'a Field, array: &'a dyn Array) -> Reader<'a> {
    let runs = array.as_run::<R>();
    let values = reader(field, runs.values());
    Rc::new(move |row| values(runs.get_physical_index(row)))
}

fn span(offsets: &[impl ArrowNativeType], row: usize) -> Range<usize> {
    offsets[row].as_usize()..offsets[row + 1].as_usize()
}

/// Ignores the declared precision, which DuckDB's 39-digit integers exceed.
fn decimal(units: i128, scale: i8) -> String {
    let mut digits = itoa::Buffer::new();
    // 128-bit division is slow in wasm.
    scaled(if let Ok(small) = i64::try_from(units) { digits.format(small) } else { digits.format(units) }, scale)
}

fn scaled(units: &str, scale: i8) -> String {
    let (sign, digits) = units.split_at(units.starts_with('-').into());
    let places = usize::from(scale.unsigned_abs());
    let mut text = String::with_capacity(24);
    let zeros = |count| std::iter::repeat_n('0', count);
    if scale > 0 {
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        text.extend([sign, if whole.is_empty() { "0" } else { whole }]);
        text.push('.');
        text.extend(zeros(places - fraction.len()).chain(fraction.chars()));
    } else {
        text.extend(units.chars().chain(zeros(if digits == "0" { 0 } else { places })));
    }
    text
}

fn uuid(bytes: &[u8]) -> Cell<'_> {
    let mut text = String::new();
    for (index, byte) in bytes.iter().enumerate() {
        let _ = write!(text, "{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" });
    }
    Cell::Spelled(text)
}
