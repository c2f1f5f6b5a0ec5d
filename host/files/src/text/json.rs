//! JSON: an array of records, one record a line, or an object that wraps one array of them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use sqlmoat_contract::Result;

use super::input::{Input, Text};
use super::scan::{Block, Blocks, Guide, Part};
use super::types::{self, Leaf, Rules, Shape};
use crate::error::at_line;
use crate::format::FileName;

/// An object with more keys than this is a map, not a record. Nested, it is kept as JSON text.
const MAX_KEYS: usize = 2000;

/// Anything deeper is kept as JSON text.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    InArray,
    BetweenRecords,
}

pub(super) fn blocks(mut input: Input) -> Blocks {
    let (mut place, mut is_first) = (Place::Start, true);
    Box::new(move || {
        loop {
            if !input.ended {
                input.read_more()?;
            }
            let (length, mut records) = whole_records(&input, &mut place)?;
            let (text, mut notes) = (input.take(length), Vec::new());
            let is_document =
                FileName::parse(&text.path).is_some_and(|name| name.extension.eq_ignore_ascii_case("json"));
            if let ([only], true) =
                (records.as_slice(), is_document && is_first && input.ended && place == Place::BetweenRecords)
                && let Some((key, wrapped)) = wrapped_records(text.as_str()?, only.clone())
            {
                notes.push(format!("{}: the rows are those of its array {key}.", text.path));
                records = wrapped;
            }
            if !records.is_empty() {
                is_first = false;
                return Ok(Some(Box::new(JsonBlock { text, records, notes })));
            } else if input.ended {
                return Ok(None);
            }
        }
    })
}

/// What stands where the parser gave up, such as `NaN` or a comment.
fn quote_at(record: &str, error: &serde_json::Error) -> String {
    let line = record.lines().nth(error.line() - 1).unwrap_or_default();
    format!(", at `{:.20}`", &line[line.floor_char_boundary(error.column().saturating_sub(1))..])
}

/// The records that lie whole ahead, and how far they reach.
fn whole_records(input: &Input, place: &mut Place) -> Result<(usize, Vec<Range<usize>>)> {
    let (text, mut at, mut records) = (&input.ahead, 0, Vec::new());
    while let Some(byte) = text.bytes.get(at) {
        match (byte, *place) {
            (b' ' | b'\t' | b'\n' | b'\r', _) | (b',', Place::InArray) => {}
            (b'[', Place::Start) => *place = Place::InArray,
            (b']', Place::InArray) => *place = Place::Start,
            _ => {
                let mut values = serde_json::Deserializer::from_slice(&text.bytes[at..]).into_iter::<IgnoredAny>();
                let outcome = values.next().transpose();
                let end = at + values.byte_offset();
                match outcome {
                    // A number at the very end may go on.
                    Ok(_) if end == text.bytes.len() && !input.ended => break,
                    Err(error) if error.is_eof() && !input.ended => break,
                    Err(error) => {
                        let record = &text.as_str()?[at..];
                        let reason = error.to_string();
                        let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
                        let line = text.line_at(at) + if error.is_eof() { 0 } else { error.line() - 1 };
                        let found = if error.is_eof() { String::new() } else { quote_at(record, &error) };
                        return Err(at_line(&text.path, line, format!("this is not JSON: {reason}{found}")));
                    }
                    Ok(_) => records.push(at..end),
                }
                if *place == Place::Start {
                    *place = Place::BetweenRecords;
                }
                at = end - 1;
            }
        }
        at += 1;
    }
    if input.ended && *place == Place::InArray {
        return Err(text.fault(at, "the file ends before its array does"));
    }
    Ok((at, records))
}

fn wrapped_records(text: &str, record: Range<usize>) -> Option<(String, Vec<Range<usize>>)> {
    let Object(members) = serde_json::from_str(&text[record]).ok()?;
    let mut arrays = members.into_iter().filter_map(|(key, value)| Some((key, items(value.get())?)));
    let (key, records) = arrays.next().filter(|(_, items)| items.first().is_some_and(|item| item.starts_with('{')))?;
    let range = |record: &str| {
        let start = record.as_ptr().addr() - text.as_ptr().addr();
        start..start + record.len()
    };
    arrays.next().is_none().then(|| (key.0.into(), records.into_iter().map(range).collect()))
}

struct JsonBlock {
    text: Text,
    records: Vec<Range<usize>>,
    notes: Vec<String>,
}

/// A value's JSON text, or none for null.
type Cell<'a> = Option<&'a str>;

impl Block for JsonBlock {
    fn parse(&self, guide: &Guide<'_>) -> Result<Part> {
        let text = self.text.as_str()?;
        let records: Vec<_> = self.records.iter().map(|record| cell(&text[record.clone()])).collect();
        let too_wide =
            || self.text.fault(self.records[0].start, format!("the records have more than {MAX_KEYS} different keys"));
        let mut part = Part { rows: records.len(), notes: self.notes.clone(), ..Part::default() };
        for (name, cells) in by_key(&records).ok_or_else(too_wide)? {
            let Some(mut shape) = guide.shape(&name) else { continue };
            let place = |row: usize| format!("{}, line {}", self.text.path, self.text.line_at(self.records[row].start));
            let array = read(&cells, &mut shape, guide.rules, 0, &place).map_err(|row| {
                self.text.fault(self.records[row].start, format!("{name} is not of the type configured for it"))
            })?;
            part.columns.insert(name.into(), (shape, array));
        }
        Ok(part)
    }
}

fn cell(json: &str) -> Cell<'_> {
    Some(json).filter(|json| *json != "null")
}

fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

/// Turns objects into a column for each key. What is not an object goes under `value`.
fn by_key<'a>(objects: &[Cell<'a>]) -> Option<IndexMap<Cow<'a, str>, Vec<Cell<'a>>>> {
    let mut columns: IndexMap<Cow<'a, str>, Vec<Cell<'a>>> = IndexMap::new();
    for (row, json) in objects.iter().enumerate().filter_map(|(row, json)| Some((row, (*json)?))) {
        let members = match serde_json::from_str(json) {
            Ok(Object(members)) => members.into_iter().map(|(key, value)| (key.0, value.get())).collect(),
            Err(_) => vec![("value".into(), json)],
        };
        for (position, (key, value)) in members.into_iter().enumerate() {
            match columns.get_index_mut(position) {
                // Records mostly have their keys in the same order.
                Some((known, cells)) if *known == key => cells[row] = cell(value),
                _ => columns.entry(key).or_insert_with(|| vec![None; objects.len()])[row] = cell(value),
            }
            if columns.len() > MAX_KEYS {
                return None;
            }
        }
    }
    Some(columns)
}

/// Widens `shape` until the cells fit. Values of different structure become JSON text.
fn read(
    cells: &[Cell<'_>],
    shape: &mut Shape,
    rules: &Rules,
    depth: usize,
    place: &dyn Fn(usize) -> String,
) -> Result<ArrayRef, usize> {
    let all_start_with = |opening| depth < MAX_DEPTH && cells.iter().flatten().all(|json| json.starts_with(opening));
    if shape.is_blank() && cells.iter().any(Option::is_some) {
        if all_start_with('[') {
            *shape = Shape::List(Box::new(shape.clone()));
        } else if all_start_with('{') {
            *shape = Shape::Struct(IndexMap::new());
        }
    }
    let nulls = || Some(cells.iter().map(Option::is_some).collect::<NullBuffer>());
    let inside = |_| place(0);
    match shape {
        Shape::List(item) if all_start_with('[') => {
            let lists: Vec<_> = cells.iter().map(|json| json.and_then(items).unwrap_or_default()).collect();
            let values = read(
                &lists.iter().flatten().map(|json| cell(json)).collect::<Vec<_>>(),
                item,
                rules,
                depth + 1,
                &inside,
            )?;
            let field = Field::new_list_field(values.data_type().clone(), true);
            return Ok(Arc::new(ListArray::new(
                field.into(),
                OffsetBuffer::from_lengths(lists.iter().map(Vec::len)),
                values,
                nulls(),
            )));
        }
        Shape::Struct(members) if all_start_with('{') => {
            if let Some(columns) = by_key(cells).filter(|columns| columns.len() + members.len() <= 2 * MAX_KEYS) {
                for key in columns.keys() {
                    members.entry(key.to_string()).or_insert_with(|| Shape::Leaf(rules.any_leaf()));
                }
                let absent = vec![None; cells.len()];
                let member = |(key, shape): (&String, &mut Shape)| {
                    read(columns.get(key.as_str()).unwrap_or(&absent), shape, rules, depth + 1, &inside)
                };
                let arrays = members.iter_mut().map(member).collect::<Result<_, _>>()?;
                let fields = types::schema(members).fields().clone();
                return Ok(Arc::new(
                    StructArray::try_new_with_length(fields, arrays, nulls(), cells.len())
                        .expect("each array has its shape's type"),
                ));
            }
        }
        _ => {}
    }
    read_scalars(cells, shape.leaf(), rules, place)
}

fn read_scalars(
    cells: &[Cell<'_>],
    leaf: &mut Leaf,
    rules: &Rules,
    place: &dyn Fn(usize) -> String,
) -> Result<ArrayRef, usize> {
    let mut seen = [false; 256];
    cells.iter().flatten().for_each(|json| seen[usize::from(json.as_bytes()[0])] = true);
    (0..=u8::MAX).filter(|first| seen[usize::from(*first)]).for_each(|first| leaf.saw_json(first));
    let texts: Vec<_> = cells.iter().map(|json| json.map(unquoted)).collect();
    leaf.read(&texts.iter().map(Option::as_deref).collect::<Vec<_>>(), rules, place)
}

fn unquoted(json: &str) -> Cow<'_, str> {
    let string = json.starts_with('"').then(|| serde_json::from_str(json).ok());
    string.flatten().map_or(json.into(), |Key(text)| text)
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, with their values unparsed.
struct Object<'a>(Vec<(Key<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Object(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
