//! JSON: an array of records, one record a line, or an object that wraps an array of them.

mod document;
mod split;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use sqlmoat_contract::Result;

use super::input::{Input, Text};
use super::remark::Remark;
use super::scan::{Block, Blocks, Guide, Part};
use super::types::{self, Leaf, Rules, Shape};
use crate::options::FileOptions;

/// An object with more keys than this is a map, not a record. Nested, it is kept as JSON text.
const MAX_KEYS: usize = 2000;

/// Anything deeper is kept as JSON text.
const MAX_DEPTH: usize = 16;

pub(super) fn blocks(mut input: Input, options: &FileOptions, extension: &str) -> Result<Blocks> {
    let mut remarks = Vec::new();
    let mut place = document::enter(&mut input, options, matches!(extension, "jsonl" | "ndjson"), &mut remarks)?;
    let mut is_done = false;
    Ok(Box::new(move || {
        while !is_done {
            let (length, records) = split::whole_records(&input, &mut place)?;
            is_done = input.ended;
            let text = input.take(length);
            input.read_more()?;
            if !records.is_empty() {
                return Ok(Some(Box::new(JsonBlock { text, records, remarks: std::mem::take(&mut remarks) })));
            }
        }
        Ok(None)
    }))
}

struct JsonBlock {
    text: Text,
    records: Vec<Range<usize>>,
    remarks: Vec<Remark>,
}

/// A value's JSON text, or none for null.
type Cell<'a> = Option<&'a str>;

impl Block for JsonBlock {
    fn parse(&self, guide: &Guide<'_>) -> Result<Part> {
        let text = self.text.as_str()?;
        let records: Vec<_> = self.records.iter().map(|record| cell(&text[record.clone()])).collect();
        let too_wide =
            || self.text.fault(self.records[0].start, format!("the records have more than {MAX_KEYS} different keys"));
        let mut part = Part { rows: records.len(), remarks: self.remarks.clone(), ..Part::default() };
        for (name, cells) in by_key(&records).ok_or_else(too_wide)? {
            let Some(mut shape) = guide.shape(&name) else { continue };
            let place = |row: usize| self.text.place(self.records[row].start);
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
    for json in cells.iter().flatten() {
        seen[usize::from(json.as_bytes()[0])] = true;
    }
    for first in 0..=u8::MAX {
        if seen[usize::from(first)] {
            leaf.saw_json(first);
        }
    }
    let texts: Vec<_> = cells.iter().map(|json| json.map(unquoted)).collect();
    leaf.read(&texts.iter().map(Option::as_deref).collect::<Vec<_>>(), rules, place)
}

fn unquoted(json: &str) -> Cow<'_, str> {
    if json.starts_with('"')
        && let Ok(JsonString(text)) = serde_json::from_str(json)
    {
        return text;
    }
    json.into()
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, with their values unparsed.
struct Object<'a>(Vec<(JsonString<'a>, &'a RawValue)>);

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
