use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder};
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, OffsetBuffer, i256};
use arrow_schema::{DataType, Field, Schema, UnionFields};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::*;

const ROOMY: Caps = Caps { rows: 1000, cell_chars: 100_000, bytes: 10_000_000, whole_if_alone: false, can_save: true };

fn field(name: &str, array: &ArrayRef) -> Arc<Field> {
    Arc::new(Field::new(name, array.data_type().clone(), true))
}

fn batch_of(field: Arc<Field>, array: ArrayRef) -> RecordBatch {
    RecordBatch::try_new(Arc::new(Schema::new([field])), vec![array]).unwrap()
}

fn rendered(format: Format, caps: Caps, batch: &RecordBatch) -> Vec<String> {
    let mut batch = Some(batch.clone());
    Page::fill(format, caps, || Ok(batch.take())).unwrap().finish(Vec::new()).unwrap().texts
}

fn json_cells(batch: &RecordBatch) -> Vec<Value> {
    let reply: Value = serde_json::from_str(&rendered(Format::Json, ROOMY, batch)[0]).unwrap();
    reply["rows"].as_array().unwrap().iter().map(|row| row[0].clone()).collect()
}

fn list_of(items: ArrayRef, lengths: Vec<usize>) -> ArrayRef {
    Arc::new(ListArray::new(field("item", &items), OffsetBuffer::from_lengths(lengths), items, None))
}

#[test]
fn every_arrow_type_is_exact() {
    fn case(array: impl Array + 'static, expected: Value) -> (ArrayRef, Value) {
        (Arc::new(array), expected)
    }
    let cents = || Decimal128Array::from(vec![150, -5]).with_precision_and_scale(20, 2).unwrap();
    let pairs = || [Some([Some(1), None]), None];
    let micros = |ticks: Vec<i64>| TimestampMicrosecondArray::from(ticks);
    let mut map = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
    map.keys().append_value(1);
    map.values().append_null();
    map.append(true).unwrap();
    let days: ArrayRef = Arc::new(Date32Array::from(vec![0, 1]));
    let members: Vec<ArrayRef> = vec![days.clone(), Arc::new(BooleanArray::from(vec![true, false]))];
    let union_fields = UnionFields::try_new([3, 7], [field("d", &members[0]), field("b", &members[1])]).unwrap();

    let cases = [
        case(NullArray::new(1), json!([null])),
        case(Int8Array::from(vec![Some(-128), None]), json!([-128, null])),
        case(Int64Array::from(vec![(1 << 53) - 1, -(1 << 53)]), json!([9007199254740991_i64, "-9007199254740992"])),
        case(UInt64Array::from(vec![u64::MAX, 1]), json!(["18446744073709551615", 1])),
        case(Float16Array::from(vec![<Float16Type as ArrowPrimitiveType>::Native::from_f32(1.5)]), json!([1.5])),
        case(Float32Array::from(vec![0.1, f32::NAN]), json!([0.1, "NaN"])),
        case(Float64Array::from(vec![f64::INFINITY, f64::NEG_INFINITY, 2.0]), json!(["Infinity", "-Infinity", 2.0])),
        case(cents(), json!(["1.50", "-0.05"])),
        case(Decimal32Array::from(vec![12, 0]).with_precision_and_scale(4, -2).unwrap(), json!(["1200", "0"])),
        case(Decimal64Array::from(vec![1]).with_precision_and_scale(18, 18).unwrap(), json!(["0.000000000000000001"])),
        case(
            Decimal128Array::from(vec![i128::MAX]).with_precision_and_scale(38, 0).unwrap(),
            json!([i128::MAX.to_string()]),
        ),
        case(Decimal256Array::from(vec![i256::MINUS_ONE]).with_precision_and_scale(76, 1).unwrap(), json!(["-0.1"])),
        case(LargeStringArray::from(vec!["a"]), json!(["a"])),
        case(StringViewArray::from(vec!["longer than twelve bytes"]), json!(["longer than twelve bytes"])),
        case(LargeBinaryArray::from_vec(vec![b"\0\xff"]), json!([{"base64": "AP8="}])),
        case(BinaryViewArray::from_iter_values([b"\0\xff"]), json!([{"base64": "AP8="}])),
        case(FixedSizeBinaryArray::try_from_iter([b"\0\xff"].iter()).unwrap(), json!([{"base64": "AP8="}])),
        case(
            Date32Array::from(vec![19792, -719_528, -719_529, 2_932_897, i32::MAX - 1, i32::MAX]),
            json!(["2024-03-10", "0000-01-01", "-0001-12-31", "+10000-01-01", "+5881580-07-10", "infinity"]),
        ),
        case(Date64Array::from(vec![-86_400_000, 1]), json!(["1969-12-31", "1970-01-01 00:00:00.001"])),
        case(Time32SecondArray::from(vec![86_400]), json!(["24:00:00"])),
        case(Time32MillisecondArray::from(vec![61_500]), json!(["00:01:01.5"])),
        case(Time64MicrosecondArray::from(vec![7]), json!(["00:00:00.000007"])),
        case(Time64NanosecondArray::from(vec![1]), json!(["00:00:00.000000001"])),
        case(
            micros(vec![1_710_037_800_000_007, -1, -i64::MAX]),
            json!(["2024-03-10 02:30:00.000007", "1969-12-31 23:59:59.999999", "-infinity"]),
        ),
        case(micros(vec![0]).with_timezone("UTC"), json!(["1970-01-01 00:00:00Z"])),
        case(micros(vec![0]).with_timezone("-03:30"), json!(["1969-12-31 20:30:00-03:30"])),
        case(micros(vec![0]).with_timezone("Africa/Monrovia"), json!(["1969-12-31 23:15:30-00:44:30"])),
        case(micros(vec![0]).with_timezone("Nowhere"), json!(["1970-01-01 00:00:00Z"])),
        case(TimestampSecondArray::from(vec![i64::MAX - 1]), json!(["+292277026596-12-04 15:30:06"])),
        case(TimestampNanosecondArray::from(vec![1]), json!(["1970-01-01 00:00:00.000000001"])),
        case(DurationMillisecondArray::from(vec![-500, 0]), json!(["-0.5 seconds", "0 seconds"])),
        case(IntervalYearMonthArray::from(vec![14]), json!(["14 months"])),
        case(IntervalDayTimeArray::from(vec![IntervalDayTime::new(-1, 1000)]), json!(["-1 days 1 seconds"])),
        case(
            IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(1, 2, 3_500_000_000)]),
            json!(["1 months 2 days 3.5 seconds"]),
        ),
        (list_of(Arc::new(cents()), vec![2, 0]), json!([["1.50", "-0.05"], []])),
        case(LargeListArray::from_iter_primitive::<Int32Type, _, _>(pairs()), json!([[1, null], null])),
        case(ListViewArray::from_iter_primitive::<Int32Type, _, _>(pairs()), json!([[1, null], null])),
        case(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(pairs(), 2), json!([[1, null], null])),
        case(
            StructArray::from(vec![(field("a\"", &days), days)]),
            json!([{"a\"": "1970-01-01"}, {"a\"": "1970-01-02"}]),
        ),
        case(map.finish(), json!([{"1": null}])),
        case(UnionArray::try_new(union_fields, vec![7, 3].into(), None, members).unwrap(), json!([true, "1970-01-02"])),
        case([Some("a"), None, Some("a")].into_iter().collect::<DictionaryArray<Int8Type>>(), json!(["a", null, "a"])),
        case([None::<&str>].into_iter().collect::<DictionaryArray<Int8Type>>(), json!([null])),
        case([Some("a"), Some("a"), None].into_iter().collect::<RunArray<Int32Type>>(), json!(["a", "a", null])),
    ];
    for (array, expected) in cases {
        let batch = batch_of(field("c", &array), array.clone());
        assert_eq!(Value::from(json_cells(&batch)), expected, "{}", array.data_type());
        assert_eq!(json_cells(&batch.slice(1, array.len() - 1)), expected.as_array().unwrap()[1..], "a slice");
    }
}

#[test]
fn a_uuid_has_its_usual_text() {
    let array =
        FixedSizeBinaryArray::try_from_iter([std::array::from_fn::<u8, 16, _>(|index| index as u8)].iter()).unwrap();
    let label = HashMap::from([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())]);
    let field = Field::new("id", DataType::FixedSizeBinary(16), false).with_metadata(label);
    assert_eq!(json_cells(&batch_of(field.into(), Arc::new(array))), ["00010203-0405-0607-0809-0a0b0c0d0e0f"]);
}

fn random_text(random: &mut StdRng) -> String {
    const PIECES: &[&str] =
        &["a", "NULL", " ", "\"", "\\", "|", ",", "\n", "\r", "\0", "é", "😀", "\u{2028}", "x'", "<b", "]("];
    (0..random.random_range(0..6)).map(|_| *PIECES.choose(random).unwrap()).collect()
}

fn random_array(random: &mut StdRng, rows: usize, depth: u32) -> ArrayRef {
    let present: Vec<bool> = (0..rows).map(|_| random.random_bool(0.9)).collect();
    let present = present.into_iter();
    match random.random_range(0..if depth == 0 { 5 } else { 7 }) {
        0 => Arc::new(Int64Array::from_iter(
            present.map(|is| is.then(|| random.random::<i64>() >> random.random_range(0..64))),
        )),
        1 => Arc::new(Float64Array::from_iter(present.map(|is| {
            is.then(|| *[f64::from_bits(random.random()), random.random(), -0.0, f64::INFINITY].choose(random).unwrap())
        }))),
        2 => Arc::new(StringArray::from_iter(present.map(|is| is.then(|| random_text(random))))),
        3 => Arc::new(BinaryArray::from_iter(present.map(|is| is.then(|| random.random::<[u8; 4]>())))),
        4 => {
            let units = Decimal128Array::from_iter(
                present.map(|is| is.then(|| random.random::<i128>() >> random.random_range(2..128))),
            );
            Arc::new(units.with_precision_and_scale(38, random.random_range(0..30)).unwrap())
        }
        5 => {
            let lengths: Vec<_> = (0..rows).map(|_| random.random_range(0..3)).collect();
            list_of(random_array(random, lengths.iter().sum(), depth - 1), lengths)
        }
        _ => {
            let member = random_array(random, rows, depth - 1);
            Arc::new(StructArray::from(vec![(field(&random_text(random), &member), member)]))
        }
    }
}

/// Reads JSON back as a client would, with every number a double, and compares it with the cell.
fn reads_back(json: &Value, array: &dyn Array, row: usize) -> bool {
    use arrow_array::cast::AsArray;
    match array.data_type() {
        _ if array.is_null(row) => json.is_null(),
        DataType::Int64 => {
            let read = json.as_f64().map(|number| number as i64).or_else(|| json.as_str()?.parse().ok());
            read == Some(array.as_primitive::<Int64Type>().value(row))
        }
        DataType::Float64 => {
            let read = json.as_f64().or_else(|| json.as_str()?.parse().ok()).unwrap();
            let cell = array.as_primitive::<Float64Type>().value(row);
            read.to_bits() == cell.to_bits() || (read.is_nan() && cell.is_nan())
        }
        DataType::Utf8 => json == array.as_string::<i32>().value(row),
        DataType::Binary => {
            BASE64_STANDARD.decode(json["base64"].as_str().unwrap()).unwrap() == array.as_binary::<i32>().value(row)
        }
        DataType::Decimal128(_, scale) => {
            let (whole, fraction) = json.as_str().unwrap().split_once('.').unwrap_or((json.as_str().unwrap(), ""));
            fraction.len() == *scale as usize
                && format!("{whole}{fraction}").parse() == Ok(array.as_primitive::<Decimal128Type>().value(row))
        }
        DataType::List(_) => {
            let read = json.as_array().unwrap();
            let items = array.as_list::<i32>().value(row);
            read.len() == items.len() && read.iter().enumerate().all(|(index, item)| reads_back(item, &items, index))
        }
        DataType::Struct(fields) => reads_back(&json[fields[0].name()], array.as_struct().column(0), row),
        other => unreachable!("{other} is not generated"),
    }
}

#[test]
fn rendered_json_round_trips() {
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..1000 {
        let array = random_array(&mut random, 8, 3);
        let batch = batch_of(field("c", &array), array.clone());
        let lines = &rendered(Format::JsonLines, ROOMY, &batch)[0];
        let from_lines: Vec<_> =
            lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["c"].take()).collect();
        let cells = json_cells(&batch);
        assert_eq!((cells.len(), &cells), (8, &from_lines));
        assert!(cells.iter().enumerate().all(|(row, cell)| reads_back(cell, &array, row)), "{array:?}\n{cells:?}");
    }
}

#[test]
fn different_text_stays_different_and_in_its_cell_in_markdown() {
    let mut random = StdRng::seed_from_u64(8);
    let values: std::collections::HashSet<_> = (0..900).map(|_| Some(random_text(&mut random))).chain([None]).collect();
    let array: ArrayRef = Arc::new(StringArray::from_iter(&values));
    let text = &rendered(Format::Markdown, ROOMY, &batch_of(field("c", &array), array))[0];
    let lines: Vec<_> = text.split(['\n', '\r', '\u{2028}']).skip(2).take_while(|line| !line.is_empty()).collect();
    assert_eq!(lines.len(), values.len());
    assert!(lines.iter().all(|line| line.replace("\\\\", "").replace("\\|", "").matches('|').count() == 2));
    assert_eq!(
        lines.iter().map(|line| line.trim_matches('|').trim()).collect::<std::collections::HashSet<_>>().len(),
        values.len()
    );
}

#[test]
fn a_reply_never_passes_its_byte_budget_nor_hides_a_cut() {
    let mut random = StdRng::seed_from_u64(9);
    for _ in 0..300 {
        let array = random_array(&mut random, 40, 2);
        let batch = batch_of(field("c", &array), array);
        let caps = Caps {
            rows: random.random_range(30..50),
            cell_chars: random.random_range(1..300),
            bytes: random.random_range(1000..3000),
            ..ROOMY
        };
        for format in [Format::Markdown, Format::Csv, Format::Json, Format::JsonLines] {
            let reply = rendered(format, caps, &batch).concat();
            let whole = rendered(format, Caps { cell_chars: caps.cell_chars, ..ROOMY }, &batch).concat();
            assert!(reply.len() <= caps.bytes);
            assert_eq!(reply != whole, reply.contains("there are more rows"), "{reply}");
            assert_eq!(reply.contains("…["), reply.contains(" cut at "), "{reply}");
            assert!(format != Format::Json || serde_json::from_str::<Value>(&reply).is_ok());
        }
    }
}
