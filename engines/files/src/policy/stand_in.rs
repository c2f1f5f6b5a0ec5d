//! A protected table's permitted columns and rows, as Arrow. The agent's DuckDB is given nothing else of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeStringArray, NullArray, RecordBatch, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{can_cast_types, cast};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use sqlmoat_contract::Result;
use sqlmoat_contract::policy::{self, Mask, TableRules, Treatment};
use sqlmoat_contract::types::Error;
use sqlmoat_duckdb::{Batches, Comparison, Table};

use super::filter::Filter;
use super::{conceal, unreadable};
use crate::cache::{Key, Weigh};
use crate::catalog::Location;
use crate::tables::{Kept, Loaded, Note};
use crate::tree::Version;
use crate::{Context, text};

/// The permitted rows of a text file, with the types that they alone suggest.
struct Retyped {
    schema: SchemaRef,
    /// None if they would not fit the cache.
    kept: Option<Arc<Kept>>,
    notes: Vec<Note>,
}

/// What has a say in the types of a text file's permitted rows.
#[derive(Clone, Copy)]
struct Typing {
    has_semicolons: bool,
    /// Whether another table's filter reads them, and not the agent.
    is_for_filter: bool,
}

impl Weigh for Retyped {
    fn bytes(&self) -> usize {
        self.schema.fields().size() + self.kept.as_deref().map_or(0, Kept::bytes)
    }
}

/// `depth` counts the row filters that are waiting for its rows.
pub(super) fn of(
    context: &Context,
    name: &str,
    location: &Location,
    real: Loaded,
    rules: &TableRules,
    depth: usize,
) -> Result<Loaded> {
    let is_shown =
        |field: &&FieldRef| field.name() != text::MALFORMED && rules.treatment(field.name()) != Some(Treatment::Block);
    let columns = Schema::new(real.table.schema.fields().iter().filter(is_shown).cloned().collect::<Vec<_>>());
    if columns.fields().is_empty() {
        return Err(policy::blocked(name));
    }
    // Even with no filter the rows are copied, since where a text file's own batches end depends on the lengths of
    // its protected values.
    let filter = Filter { table: name, condition: rules.rows.as_deref(), depth };
    let is_filtered_text = rules.rows.is_some() && location.format.is_text();
    let Loaded { table: mut permitted, versions, watched, .. } = if is_filtered_text {
        let judged =
            text::Judged::of(context, location, &real.table.schema).map_err(|error| conceal(location, error))?;
        let typed = Loaded { table: judged.with_types(real.table.clone()), ..real.clone() };
        let permitted = filter.apply(context, &typed, &judged.as_written(&columns))?;
        Loaded { table: judged.with_own_names(permitted.table), ..permitted }
    } else {
        filter.apply(context, &real, &columns)?
    };
    permitted.rows = if rules.rows.is_none() { real.rows } else { None };
    let permitted = concealed(name, masked(permitted, rules, &context.shared.settings.policy.hash_key));
    if is_filtered_text {
        let key = permitted_key(context, location, depth, versions.clone());
        let typing = Typing { has_semicolons: real.has_semicolons, is_for_filter: depth > 0 };
        return Ok(Loaded { versions, watched, ..retyped(context, location, &key, permitted, typing)? });
    }
    Ok(Loaded { versions, watched, ..Loaded::of_arrow(permitted, real.notes) })
}

fn masked(table: Table, rules: &TableRules, hash_key: &[u8]) -> Table {
    let rules = rules.clone();
    let hash_key = hash_key.to_vec();
    let mask_of = move |field: &Field| match rules.treatment(field.name()) {
        Some(Treatment::Mask(mask)) => Some(mask),
        _ => None,
    };
    let shown = |field: &FieldRef| {
        Field::new(
            field.name(),
            if mask_of(field).is_some() { DataType::Utf8 } else { field.data_type().clone() },
            true,
        )
    };
    let schema = Arc::new(Schema::new(table.schema.fields().iter().map(shown).collect::<Vec<_>>()));
    let rows = table.rows;
    let scan = move |wanted: SchemaRef, comparisons: &[Comparison]| -> Batches {
        // On a masked column they are about the mask, and must not be tried on the real values.
        let is_plain = |name: &str| table.schema.fields().find(name).is_some_and(|(_, field)| mask_of(field).is_none());
        let comparisons: Vec<_> = comparisons.iter().filter(|asked| is_plain(&asked.column)).cloned().collect();
        let real = wanted.fields().iter().filter_map(|field| Some(table.schema.fields().find(field.name())?.1.clone()));
        let batches = (table.scan)(Arc::new(Schema::new(real.collect::<Vec<_>>())), &comparisons);
        let masks = wanted.fields().iter().map(|field| mask_of(field)).collect::<Vec<_>>();
        let hash_key = hash_key.clone();
        Box::new(batches.map(move |batch| {
            let mut columns = batch?.columns().to_vec();
            for (column, mask) in columns.iter_mut().zip(&masks) {
                if let Some(mask) = mask {
                    *column = apply_mask(column, *mask, &hash_key)?;
                }
            }
            Ok(RecordBatch::try_new(wanted.clone(), columns)?)
        }))
    };
    Table { schema, rows, scan: Arc::new(scan) }
}

fn apply_mask(values: &ArrayRef, mask: Mask, hash_key: &[u8]) -> Result<ArrayRef> {
    let masker = mask.masker(hash_key);
    if matches!(mask, Mask::Null | Mask::Redact) {
        return Ok(Arc::new(std::iter::repeat_n(masker(None), values.len()).collect::<StringArray>()));
    }
    let values = if values.data_type().is_binary() { values.clone() } else { as_text(values)? };
    Ok(Arc::new(cast(&values, &DataType::LargeBinary)?.as_binary::<i64>().iter().map(masker).collect::<StringArray>()))
}

/// Arrow has no cast to text for some nested types, such as a struct.
fn as_text(values: &ArrayRef) -> Result<ArrayRef> {
    if can_cast_types(values.data_type(), &DataType::LargeUtf8) {
        return Ok(cast(values, &DataType::LargeUtf8)?);
    }
    let formatter = ArrayFormatter::try_new(values, &FormatOptions::default())?;
    let text = |row: usize| values.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    Ok(Arc::new((0..values.len()).map(text).collect::<Result<LargeStringArray, _>>()?))
}

/// An error, or a panic's message, may quote a protected value.
fn concealed(name: &str, table: Table) -> Table {
    let name = name.to_owned();
    let real = table.scan;
    let scan = move |wanted: SchemaRef, comparisons: &[Comparison]| -> Batches {
        let name = name.clone();
        let real = real.clone();
        let comparisons = comparisons.to_vec();
        let mut batches = None;
        Box::new(std::iter::from_fn(move || {
            let next = || batches.get_or_insert_with(|| real(wanted.clone(), &comparisons)).next().transpose();
            match catch_unwind(AssertUnwindSafe(next)) {
                Ok(Ok(batch)) => batch.map(Ok),
                Ok(Err(error)) if matches!(error, Error::Timeout | Error::Cancelled) || text::types_changed(&error) => {
                    Some(Err(error))
                }
                _ => Some(Err(unreadable(&name))),
            }
        }))
    };
    Table { scan: Arc::new(scan), ..table }
}

/// A filter's subquery has other columns of the same rows than the agent has.
fn permitted_key(context: &Context, location: &Location, depth: usize, versions: Vec<Version>) -> Key {
    let claims: Vec<_> =
        context.shared.settings.policy.claims.iter().map(|name| context.call.claims().get(name).ok()).collect();
    Key::new(format!("permitted {:?}", (&location.paths, &location.sheet, claims, depth > 0)), versions)
}

fn retyped(context: &Context, location: &Location, key: &Key, texts: Table, typing: Typing) -> Result<Loaded> {
    let cache = &context.shared.cache;
    let retyped =
        cache.get_or_load(key, &context.call, || retype(context, location, &texts, typing, cache.capacity() / 2))?;
    let Some(kept) = retyped.kept.clone() else { return Ok(Loaded::of_arrow(texts, retyped.notes.clone())) };
    let schema = retyped.schema.clone();
    let rows = Some(kept.rows());
    let table = Table { schema, rows, scan: Arc::new(move |wanted, _| kept.scan(&wanted)) };
    Ok(Loaded::of_arrow(table, retyped.notes.clone()))
}

fn retype(context: &Context, location: &Location, texts: &Table, typing: Typing, room: usize) -> Result<Retyped> {
    let mut batches = Vec::new();
    let mut bytes = 0;
    for batch in (texts.scan)(texts.schema.clone(), &[]) {
        let batch = batch?;
        bytes += batch.get_array_memory_size();
        if bytes > room {
            let note = |field: &FieldRef| {
                let text = format!(
                    "{}: the column {} is text, since too many rows are permitted for types to be worked out. \
                     CAST it to compare or add, or have its type configured.",
                    location.label,
                    field.name()
                );
                field.data_type().is_string().then(|| Note { column: Some(field.name().clone()), text })
            };
            let notes = texts.schema.fields().iter().filter_map(note).collect();
            return Ok(Retyped { schema: texts.schema.clone(), kept: None, notes });
        }
        batches.push(batch);
    }
    let (mut schema, mut batches, notes) =
        text::retype(context, location, &texts.schema, &batches, typing.has_semicolons)?;
    if typing.is_for_filter {
        (schema, batches) = with_empty_columns_untyped(&schema, &batches)?;
    }
    Ok(Retyped { schema, kept: Some(Kept::new(batches)), notes })
}

/// A caller may have no permitted rows. Their columns would be text, which another table's filter could not compare
/// with its numbers.
fn with_empty_columns_untyped(schema: &Schema, batches: &[RecordBatch]) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let mut fields = schema.fields().to_vec();
    let mut columns: Vec<_> = batches.iter().map(|batch| batch.columns().to_vec()).collect();
    for (index, field) in fields.iter_mut().enumerate() {
        if field.data_type().is_string() && columns.iter().all(|own| own[index].null_count() == own[index].len()) {
            *field = Arc::new(Field::new(field.name(), DataType::Null, true));
            for own in &mut columns {
                own[index] = Arc::new(NullArray::new(own[index].len()));
            }
        }
    }
    let schema = Arc::new(Schema::new(fields));
    let batches = columns.into_iter().map(|own| RecordBatch::try_new(schema.clone(), own)).collect::<Result<_, _>>()?;
    Ok((schema, batches))
}
