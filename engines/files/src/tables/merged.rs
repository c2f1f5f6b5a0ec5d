//! One schema for files that have their own: columns matched by name in any letter case, then the Hive partitions.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use indexmap::IndexMap;
use sqlmoat_contract::Result;

use super::Note;
use crate::catalog::Location;
use crate::error::in_file;
use crate::text;

pub(crate) struct Merged {
    pub(crate) columns: SchemaRef,
    /// Each partition column, with its value for each file.
    partitions: Vec<(FieldRef, ArrayRef)>,
    /// What the table's reader should be told: files that were left out, and values that may be rounded.
    pub(crate) notes: Vec<Note>,
}

impl Merged {
    pub(crate) fn of(location: &Location, schemas: &[SchemaRef]) -> Result<Self> {
        let names = |schema: &Schema| schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>();
        let first = names(&schemas[0]);
        let mut fields: IndexMap<String, Field> = IndexMap::new();
        let mut notes = location.notes();
        for (path, schema) in location.paths.iter().zip(schemas) {
            location.confirm_alike((&location.paths[0], &first), (path, &names(schema)))?;
            let mut distinct = names(schema);
            text::make_distinct(&mut distinct);
            for (index, (field, name)) in schema.fields().iter().zip(distinct).enumerate() {
                if schema.index_of(field.name())? != index || (name != *field.name() && schemas.len() > 1) {
                    return Err(in_file(path, format!("two columns are named {}", field.name())));
                }
                let merged = fields.entry(name.to_ascii_lowercase()).or_insert_with(|| field.as_ref().clone());
                merged.set_nullable(field.is_nullable() || schemas.len() > 1);
                let ours = merged.data_type().clone();
                let theirs = field.data_type();
                let conflict =
                    || in_file(path, format!("the column {name} is {theirs} here and {ours} in other files"));
                merged.set_data_type(wider(&ours, theirs).ok_or_else(conflict)?);
                if merged.data_type().is_floating() && (may_round(&ours) || may_round(theirs)) {
                    notes.push(rounding_note(location, merged.name()));
                }
            }
        }
        notes.dedup();

        let mut values: IndexMap<String, Vec<String>> = IndexMap::new();
        for (index, path) in location.paths.iter().enumerate() {
            for (key, value) in location.partitions(path) {
                if !fields.contains_key(&key.to_ascii_lowercase()) {
                    values.entry(key).or_insert_with(|| vec![String::new(); schemas.len()])[index] = value;
                }
            }
        }
        let typed = |(key, values): (String, Vec<String>)| {
            let array = text::typed_array(&values);
            (Arc::new(Field::new(key, array.data_type().clone(), true)), array)
        };
        let columns = Arc::new(Schema::new(fields.into_values().collect::<Vec<_>>()));
        Ok(Self { columns, partitions: values.into_iter().map(typed).collect(), notes })
    }

    pub(crate) fn partition_fields(&self) -> Vec<FieldRef> {
        self.partitions.iter().map(|(field, _)| field.clone()).collect()
    }

    /// One file's value for each partition column, as an array of one.
    pub(crate) fn partitions_of(&self, file: usize) -> Vec<ArrayRef> {
        self.partitions.iter().map(|(_, values)| values.slice(file, 1)).collect()
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.fields().iter().cloned().chain(self.partition_fields()).collect::<Vec<_>>()))
    }

    /// Gives one file's batch the table's columns that `wanted` names.
    pub(crate) fn adapt(&self, batch: &RecordBatch, wanted: &SchemaRef, file: usize) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let column = |field: &FieldRef| -> Result<ArrayRef> {
            let name = field.name().to_ascii_lowercase();
            let in_any_case =
                || batch.schema_ref().fields().iter().position(|own| own.name().to_ascii_lowercase() == name);
            if let Some(own) = batch.column_by_name(field.name()).or_else(|| Some(batch.column(in_any_case()?))) {
                let strictly = CastOptions { safe: false, ..CastOptions::default() };
                return Ok(cast_with_options(own, field.data_type(), &strictly)?);
            }
            match self.partitions.iter().position(|(key, _)| key.name() == field.name()) {
                Some(key) => Ok(arrow_select::take::take(
                    &self.partitions_of(file)[key],
                    &UInt32Array::from_value(0, rows),
                    None,
                )?),
                None => Ok(new_null_array(field.data_type(), rows)),
            }
        };
        let columns = wanted.fields().iter().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(wanted.clone(), columns, &options)?)
    }
}

/// A type that takes the values of both, if there is one.
fn wider(ours: &DataType, theirs: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (ours, theirs) {
        _ if ours == theirs => ours.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => wider(values, other)?,
        _ if ours.is_numeric() && theirs.is_numeric() => wider_number(ours, theirs)?,
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => Utf8,
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => Binary,
        (Date32 | Date64, Date32 | Date64) => Date32,
        (Date32 | Date64, moment @ Timestamp(..)) | (moment @ Timestamp(..), Date32 | Date64) => moment.clone(),
        (Timestamp(ours, zone), Timestamp(theirs, other_zone)) if zone.is_some() == other_zone.is_some() => {
            Timestamp(TimeUnit::max(*ours, *theirs), zone.clone())
        }
        (List(ours) | LargeList(ours), List(theirs) | LargeList(theirs)) => {
            DataType::new_list(wider(ours.data_type(), theirs.data_type())?, true)
        }
        (Struct(ours), Struct(theirs)) if ours.len() == theirs.len() => {
            let member = |field: &FieldRef| {
                let other = theirs.find(field.name())?.1;
                Some(Field::new(field.name(), wider(field.data_type(), other.data_type())?, true))
            };
            Struct(ours.iter().map(member).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn wider_number(ours: &DataType, theirs: &DataType) -> Option<DataType> {
    let (Some((our_whole, our_scale)), Some((their_whole, their_scale))) = (digits(ours), digits(theirs)) else {
        return Some(DataType::Float64);
    };
    if ours.is_integer() && theirs.is_integer() && ![ours, theirs].contains(&&DataType::UInt64) {
        return Some(DataType::Int64);
    }
    let scale = our_scale.max(their_scale);
    let precision = u8::try_from(our_whole.max(their_whole) + scale).ok()?;
    (precision <= DECIMAL128_MAX_PRECISION).then_some(DataType::Decimal128(precision, scale as i8))
}

/// The digits before and after the point of a type that holds numbers exactly.
fn digits(data_type: &DataType) -> Option<(i16, i16)> {
    use DataType::*;
    match data_type {
        Int8 | UInt8 | Int16 | UInt16 | Int32 | UInt32 => Some((10, 0)),
        Int64 | UInt64 => Some((20, 0)),
        Decimal32(all, scale) | Decimal64(all, scale) | Decimal128(all, scale) | Decimal256(all, scale) => {
            Some((i16::from(*all) - i16::from(*scale), i16::from(*scale)))
        }
        _ => None,
    }
}

/// Whether it can hold more digits than a double does.
fn may_round(data_type: &DataType) -> bool {
    digits(data_type).is_some_and(|(whole, scale)| whole + scale > f64::DIGITS as i16)
}

fn rounding_note(location: &Location, column: &str) -> Note {
    let text = format!(
        "{}: the column {column} is a DOUBLE in some files, so the numbers of the others are rounded beyond 15 digits. \
         For all their digits, query those files by themselves.",
        location.label
    );
    Note { column: Some(column.into()), text }
}
