//! Parquet, which DuckDB reads itself, from files that we have opened.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;
use sqlmoat_duckdb::{Comparison, Table, exact, literal, quoted};

use super::Loaded;
use super::merged::Merged;
use crate::Context;
use crate::cache::{Key, Weigh};
use crate::catalog::Location;
use crate::engine::{Inner, Selection, TableSource};
use crate::error::in_file;
use crate::held::Held;

/// Without `can_have_nan`, a row group's statistics would hide its NaN from a filter.
const READ_OPTIONS: &str = "hive_partitioning = false, can_have_nan = true";

/// The column in which DuckDB says which file a row is from.
const FILE_COLUMN: &str = "sqlmoat:file";

pub(crate) struct Parquet {
    /// Gives the whole table, as long as `files` are open.
    pub(crate) sql: String,
    pub(crate) files: Vec<Held>,
    label: String,
}

struct Footer {
    schema: SchemaRef,
    rows: u64,
}

impl Weigh for Footer {
    fn bytes(&self) -> usize {
        self.schema.fields().size()
    }
}

pub(super) fn load(context: &Context, location: &Location) -> Result<Loaded> {
    let mut files = Vec::new();
    let mut schemas = Vec::new();
    let mut rows = 0;
    for path in &location.paths {
        context.call.check()?;
        let file = Held::open(context, path)?;
        let key = Key::new(format!("footer {path}"), vec![file.opened.version]);
        let footer = context.shared.cache.get_or_load(&key, &context.call, || read_footer(context, &file))?;
        schemas.push(footer.schema.clone());
        rows += footer.rows;
        files.push(file);
    }
    let merged = Merged::of(location, &schemas)?;
    let numbers: Vec<_> = (0..files.len()).collect();
    let runs = numbers.chunk_by(|one, next| schemas[*one] == schemas[*next]);
    let runs: Vec<_> = runs.map(|run| select(run, &files, &schemas[run[0]], &merged)).collect::<Result<_>>()?;
    let parquet = Arc::new(Parquet { sql: runs.join(" UNION ALL "), files, label: location.label.clone() });

    let context = context.clone();
    let schema = merged.schema();
    let selection = Selection { source: TableSource::Parquet(parquet.clone()), others: None };
    let scan = move |wanted, comparisons: &[Comparison]| {
        selection.select(&context, wanted, &selection.rows(&schema, comparisons), &[])
    };
    let table = Table { schema: merged.schema(), rows: Some(rows), scan: Arc::new(scan) };
    Ok(Loaded {
        watched: vec![parquet.clone()],
        parquet: Some(parquet),
        ..Loaded::of_arrow(table, merged.notes.clone())
    })
}

impl Parquet {
    /// DuckDB does not notice that a file was written while it read. The error names no file of a folder.
    pub(crate) fn confirm_unchanged(&self) -> Result<()> {
        self.files
            .iter()
            .try_for_each(|file| file.opened.confirm_unchanged())
            .map_err(|error| in_file(&self.label, error))
    }

    /// Names the file in an error that DuckDB's reader gave, and leaves any other as it is.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let Error::Invalid(reason) = &error else { return error };
        if let Err(changed) = self.confirm_unchanged() {
            return changed;
        }
        // The longest first, since the path of descriptor 1 starts that of descriptor 12.
        let named = self.files.iter().filter(|file| reason.contains(&file.path)).max_by_key(|file| file.path.len());
        let is_of_reader = ["Invalid Error", "IO Error"].iter().any(|kind| reason.starts_with(kind))
            || reason.lines().next().is_some_and(|cause| cause.contains("Parquet"));
        match named {
            Some(file) => fault_in(file, &error),
            None if is_of_reader => in_file(&self.label, reason),
            None => error,
        }
    }
}

fn fault_in(file: &Held, error: &Error) -> Error {
    match error {
        // The other lines quote SQL of ours.
        Error::Invalid(reason) => {
            in_file(&file.name, reason.lines().next().unwrap_or_default().replace(&file.path, &file.name))
        }
        other => other.clone(),
    }
}

fn read_footer(context: &Context, file: &Held) -> Result<Footer> {
    let mut inner = Inner::open(context, None)?;
    let path = literal(&file.path);
    let mut ask = |sql: String| inner.run(&sql, &[]).map_err(|error| fault_in(file, &error));
    let count = |batch: RecordBatch| batch.column(0).as_primitive::<Int64Type>().value(0).max(0) as u64;
    let empty = ask(format!("FROM read_parquet({path}, {READ_OPTIONS}) LIMIT 0"))?;
    let mut fields = Vec::new();
    for (index, field) in empty.schema_ref().fields().iter().enumerate() {
        // DuckDB numbers a name that repeats in any letter case, and a rule for that name would then miss it.
        if let Some((first, _)) = field.name().rsplit_once('_')
            && fields.iter().any(|earlier: &Field| earlier.name().eq_ignore_ascii_case(first))
            && count(ask(format!(
                "SELECT count(*) FROM parquet_schema({path}) WHERE name = {}",
                literal(field.name())
            ))?) == 0
        {
            return Err(in_file(&file.name, format!("two columns are named {first}")));
        }
        let shown = exact(empty.project(&[index])?).map(|batch| batch.schema_ref().field(0).clone());
        fields.push(shown.unwrap_or_else(|_| Field::new(field.name(), DataType::Utf8, true)));
    }
    let rows = count(ask(format!("SELECT num_rows FROM parquet_file_metadata({path})"))?);
    Ok(Footer { schema: Arc::new(Schema::new(fields)), rows })
}

/// The query for a run of files that all have the columns `own`.
fn select(run: &[usize], files: &[Held], own: &Schema, merged: &Merged) -> Result<String> {
    let paths: Vec<_> = run.iter().map(|file| literal(&files[*file].path)).collect();
    let mut columns = Vec::new();
    for field in merged.columns.fields() {
        let value = match own.fields().iter().find(|own| own.name().to_lowercase() == field.name().to_lowercase()) {
            Some(own) if own.data_type() == field.data_type() => quoted(own.name()),
            Some(own) => cast(quoted(own.name()), field.data_type()),
            None => "NULL".into(),
        };
        columns.push(format!("{value} AS {}", quoted(field.name())));
    }
    let values: Vec<_> = run.iter().map(|file| merged.partitions_of(*file)).collect();
    for (index, field) in merged.partition_fields().iter().enumerate() {
        let values: Vec<_> = values.iter().map(|values| constant(&values[index])).collect::<Result<_>>()?;
        // DuckDB skips the files whose name fails a condition, and so those of other partitions.
        let value = format!("[{}][list_position([{}], {})]", values.join(", "), paths.join(", "), quoted(FILE_COLUMN));
        columns.push(format!("{} AS {}", cast(value, field.data_type()), quoted(field.name())));
    }
    let naming =
        if merged.partition_fields().is_empty() { String::new() } else { format!(", filename = '{FILE_COLUMN}'") };
    Ok(format!("SELECT {} FROM read_parquet([{}], {READ_OPTIONS}{naming})", columns.join(", "), paths.join(", ")))
}

fn constant(value: &ArrayRef) -> Result<String> {
    Ok(if value.logical_null_count() > 0 { "NULL".into() } else { literal(&array_value_to_string(value, 0)?) })
}

/// Nested values are left to the `UNION`, which widens their members itself.
fn cast(value: String, to: &DataType) -> String {
    let name = match to {
        DataType::Boolean => "BOOLEAN".into(),
        DataType::Int64 => "BIGINT".into(),
        DataType::Float64 => "DOUBLE".into(),
        DataType::Decimal128(precision, scale) => format!("DECIMAL({precision}, {scale})"),
        DataType::Date32 => "DATE".into(),
        DataType::Timestamp(_, Some(_)) => "TIMESTAMPTZ".into(),
        DataType::Timestamp(TimeUnit::Nanosecond, None) => "TIMESTAMP_NS".into(),
        DataType::Timestamp(_, None) => "TIMESTAMP".into(),
        DataType::Utf8 => "VARCHAR".into(),
        _ => return value,
    };
    format!("CAST({value} AS {name})")
}
