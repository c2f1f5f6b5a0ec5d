//! Turns an engine's own text for each value into Arrow, for types that its driver would garble.
//!
//! A column whose values do not all fit the Arrow type stays text, so nothing is ever changed.

mod order;
mod scrub;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, UnionFields};
use serde::de::{Deserializer, Visitor};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

pub use crate::order::{Order, interval_micros, money_units};
pub use crate::scrub::{scrubbed, scrubbed_rows};

/// What a column's text stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A type to which Arrow can cast the text.
    Plain(DataType),
    /// A decimal with no fixed scale.
    Numeric,
    /// A type that Arrow lacks, by the engine's name for it.
    Named(String),
    /// A list of items.
    List(Box<Shape>),
    /// Fields by name, in order.
    Struct(Vec<(String, Shape)>),
    /// Keys, and their values.
    Map(Box<[Shape; 2]>),
}

/// A column's description and its values.
pub type Column = (Field, ArrayRef);

/// Joins columns. `rows` is given since there may be none.
pub fn batch(columns: Vec<Column>, rows: usize) -> Result<RecordBatch> {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options)?)
}

/// A column that may hold NULL.
pub fn column(name: &str, array: ArrayRef) -> Column {
    (Field::new(name, array.data_type().clone(), true), array)
}

/// A column of text that bears the engine's name for its type.
pub fn named(name: &str, texts: ArrayRef, type_name: &str) -> Column {
    let (field, texts) = column(name, texts);
    (field.with_metadata(HashMap::from([("sqlmoat:type".to_owned(), type_name.to_owned())])), texts)
}

/// As [`named`], for text that does not sort as its values do.
pub fn ordered(name: &str, texts: ArrayRef, type_name: &str, order: &Order) -> Column {
    let (field, texts) = named(name, texts, type_name);
    let mut metadata = field.metadata().clone();
    metadata.insert(Order::METADATA.to_owned(), serde_json::to_string(order).expect("it is plain data"));
    (field.with_metadata(metadata), texts)
}

/// Converts the texts if all of them fit the shape. Lists, structs and maps need [`from_json`].
pub fn from_text(name: &str, texts: StringArray, shape: &Shape) -> Column {
    let target = match shape {
        Shape::Plain(target) => Some(target.clone()),
        Shape::Numeric => decimal_for(&texts),
        Shape::Named(type_name) => return named(name, Arc::new(texts), type_name),
        _ => None,
    };
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    match target.and_then(|target| cast_with_options(&texts, &target, &exactly).ok()) {
        Some(array) => column(name, array),
        None => column(name, Arc::new(texts)),
    }
}

fn decimal_for(texts: &StringArray) -> Option<DataType> {
    let parts = texts.iter().flatten().map(|text| text.trim_start_matches('-').split_once('.').unwrap_or((text, "")));
    let (whole, scale) =
        parts.fold((0, 0), |(whole, scale), (left, right)| (left.len().max(whole), right.len().max(scale)));
    match whole + scale {
        ..=38 => Some(DataType::Decimal128(38, scale as i8)),
        39..=76 => Some(DataType::Decimal256(76, scale as i8)),
        _ => None,
    }
}

/// Each cell is JSON, whose strings need not be UTF-8. A struct is an array.
pub fn from_json(name: &str, cells: &[&[u8]], shape: &Shape) -> Result<Column> {
    let nulls = || Some(cells.iter().map(|cell| *cell != NULL).collect::<NullBuffer>());
    let members = || cells.iter().map(|cell| items(cell)).collect::<Vec<_>>();
    let array: ArrayRef = match shape {
        Shape::List(item) => {
            let lists = members();
            let (field, values) = from_json("item", &lists.concat(), item)?;
            Arc::new(ListArray::try_new(
                field.into(),
                OffsetBuffer::from_lengths(lists.iter().map(Vec::len)),
                values,
                nulls(),
            )?)
        }
        Shape::Struct(fields) => {
            let (fields, arrays): (Vec<_>, Vec<_>) = transpose(&members(), fields)?.into_iter().unzip();
            Arc::new(StructArray::try_new_with_length(fields.into(), arrays, nulls(), cells.len())?)
        }
        Shape::Map(sides) => {
            let maps = members();
            let pairs: Vec<_> = maps.iter().flat_map(|map| map.chunks(2)).map(<[_]>::to_vec).collect();
            let sides = [("key".into(), sides[0].clone()), ("value".into(), sides[1].clone())];
            let (mut fields, arrays): (Vec<_>, Vec<_>) = transpose(&pairs, &sides)?.into_iter().unzip();
            fields[0].set_nullable(false);
            let entries = StructArray::try_new(fields.into(), arrays, None)?;
            let offsets = OffsetBuffer::from_lengths(maps.iter().map(|map| map.len() / 2));
            let field = Field::new("entries", entries.data_type().clone(), false);
            Arc::new(MapArray::try_new(field.into(), offsets, entries, nulls(), false)?)
        }
        Shape::Plain(DataType::Null) => Arc::new(NullArray::new(cells.len())),
        _ => {
            let bytes = unquoted(cells)?;
            match StringArray::try_from_binary(bytes.clone()) {
                Ok(texts) => return Ok(from_text(name, texts, shape)),
                Err(_) => with_invalid_text(&bytes)?,
            }
        }
    };
    Ok(column(name, array))
}

/// Rows of cells, as a column for each of `fields`.
pub fn transpose(rows: &[Vec<&[u8]>], fields: &[(String, Shape)]) -> Result<Vec<Column>> {
    let column = |(index, (name, shape)): (usize, &(String, Shape))| {
        from_json(name, &rows.iter().map(|row| row.get(index).copied().unwrap_or(NULL)).collect::<Vec<_>>(), shape)
    };
    fields.iter().enumerate().map(column).collect()
}

const NULL: &[u8] = b"null";

/// The items of a JSON array, or an object's keys and values in turn.
pub fn items(json: &[u8]) -> Vec<&[u8]> {
    let [b'[' | b'{', inner @ .., _] = json else { return Vec::new() };
    let mut depth = 0;
    let mut in_string = false;
    let mut escaped = false;
    let separates = |byte: &u8| {
        match byte {
            _ if std::mem::take(&mut escaped) => {}
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => return depth == 0 && matches!(byte, b',' | b':'),
        }
        false
    };
    inner.split(separates).map(<[u8]>::trim_ascii).filter(|item| !item.is_empty()).collect()
}

fn unquoted(cells: &[&[u8]]) -> Result<BinaryArray> {
    struct Append<'b>(&'b mut BinaryBuilder);
    impl Visitor<'_> for Append<'_> {
        type Value = ();
        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
            self.0.append_value(bytes);
            Ok(())
        }
    }
    let mut texts = BinaryBuilder::with_capacity(cells.len(), cells.iter().map(|cell| cell.len()).sum());
    for &cell in cells {
        match cell {
            NULL => texts.append_null(),
            [b'"', ..] => serde_json::Deserializer::from_slice(cell)
                .deserialize_bytes(Append(&mut texts))
                .map_err(|error| Error::Invalid(format!("the engine's result cannot be read: {error}")))?,
            _ => texts.append_value(cell),
        }
    }
    Ok(texts.finish())
}

/// The union that `wit/types.wit` describes.
fn with_invalid_text(bytes: &BinaryArray) -> Result<ArrayRef> {
    let texts = arrow_cast::cast(bytes, &DataType::Utf8)?;
    let kinds = (0..bytes.len()).map(|row| i8::from(bytes.is_valid(row) && texts.as_string::<i32>().is_null(row)));
    let fields = [Field::new("text", DataType::Utf8, true), Field::new("invalid-text", DataType::Binary, true)];
    let members = vec![texts.clone(), Arc::new(bytes.clone())];
    Ok(Arc::new(UnionArray::try_new(UnionFields::try_new([0, 1], fields)?, kinds.collect(), None, members)?))
}
