//! Types for rows that were read as text, so that the rows which a filter hid have no say in them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use sqlmoat_contract::Result;

use super::scan::Part;
use super::types::{Members, Rules};
use crate::Context;
use crate::catalog::Location;
use crate::error::in_file;
use crate::format::Format;
use crate::options::DecimalMark;
use crate::tables::Note;

/// Works out the types of the text columns of `batches` as if they were all that the file held.
///
/// Other columns, and those that `location.as_text` names, stay as they are.
pub(crate) fn retype(
    context: &Context,
    location: &Location,
    schema: &SchemaRef,
    batches: &[RecordBatch],
    has_semicolons: bool,
) -> Result<(SchemaRef, Vec<RecordBatch>, Vec<Note>)> {
    let mut unfiltered = Location { filter: None, ..location.clone() };
    // By now a sheet's numbers cannot be told from its text, and they have points.
    if location.format == Format::Xlsx {
        unfiltered.options.decimal = Some(DecimalMark::Point);
    }
    let rules = Rules::new(context, &unfiltered);
    let texts = schema.fields().iter().filter(|field| *field.data_type() == DataType::Utf8);
    let mut members: Members = texts.map(|field| (field.name().clone(), rules.first_shape(field.name()))).collect();
    let parts = loop {
        let mut parts = Vec::new();
        for batch in batches {
            context.call.check()?;
            let mut part = Part { rows: batch.num_rows(), ..Part::default() };
            for (name, shape) in &mut members {
                let cells: Vec<_> = batch.column(schema.index_of(name)?).as_string::<i32>().iter().collect();
                shape.leaf().habits.semicolons |= has_semicolons;
                // A line's number would count the hidden rows.
                let array = shape.leaf().read(&cells, &rules, |_| location.label.clone());
                let array = array.map_err(|_| in_file(&location.label, format!("{name} is not of its given type")))?;
                shape.leaf().look_for_versions(&cells);
                part.columns.insert(name.clone(), (shape.clone(), array));
            }
            parts.push(part);
        }
        rules.settle(&mut members);
        if parts.iter().all(|part| part.fits(&members)) {
            break parts;
        }
    };

    let typed = super::types::schema(&members);
    let field = |field: &Arc<Field>| typed.fields().find(field.name()).map_or(field, |(_, typed)| typed).clone();
    let schema = Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()));
    let mut retyped = Vec::new();
    for (part, batch) in parts.iter().zip(batches) {
        let new = part.to_batch(&members, &typed, &rules)?;
        let columns = schema.fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, old)| new.column_by_name(field.name()).unwrap_or(old).clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(part.rows));
        retyped.push(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?);
    }
    Ok((schema, retyped, rules.notes(&members)))
}
