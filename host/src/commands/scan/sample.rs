//! The SQL that a scan sends, and its results as text.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_cast::display::array_value_to_string;
use sqlmoat_contract::types::{Column, ColumnType, Dialect, Statement, TableName};
use sqlmoat_contract::{CappedRows, Connection, Result, ipc};

/// How many rows of each table are looked at.
pub const ROWS: u32 = 200;

/// How much of each value is.
const VALUE_CHARS: usize = 2000;

/// For each column, the values of the table's first rows that are neither NULL nor empty.
pub fn first_values(
    connection: &mut dyn Connection,
    table: &TableName,
    columns: &[Column],
) -> Result<Vec<Vec<String>>> {
    let dialect = connection.traits()?.dialect.facts();
    let names: Vec<_> =
        columns.iter().filter(|column| is_sampled(column)).map(|column| dialect.quoted(&column.name)).collect();
    let mut sampled = Vec::new();
    if !names.is_empty() {
        let path = [&table.scope.catalog, &table.scope.schema].into_iter().flatten().chain([&table.name]);
        let path: Vec<_> = path.map(|part| dialect.quoted(part)).collect();
        // An unknown dialect may have no LIMIT. The cap on the rows that are taken holds there too.
        let limit = if dialect.spelling.has_limit { format!(" LIMIT {ROWS}") } else { String::new() };
        sampled = read(connection, format!("SELECT {} FROM {}{limit}", names.join(", "), path.join(".")), Some(ROWS))?;
    }
    let mut sampled = sampled.into_iter();
    Ok(columns
        .iter()
        .map(|column| if is_sampled(column) { sampled.next() } else { None }.unwrap_or_default())
        .collect())
}

/// The schema and name of each table that is a partition of another, where the engine can say.
pub fn partitions(connection: &mut dyn Connection) -> Result<Vec<(String, String)>> {
    if connection.traits()?.dialect != Dialect::Postgresql {
        return Ok(Vec::new());
    }
    let sql = "SELECT n.nspname::text, c.relname::text FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.relispartition";
    let [schemas, names] = read(connection, sql.into(), None)?.try_into().unwrap_or_default();
    Ok(schemas.into_iter().zip(names).collect())
}

pub fn type_name(column: &Column) -> &str {
    let (ColumnType::Declared(name) | ColumnType::Arrow(name)) = &column.data_type;
    // An enum's labels say nothing of its type.
    name.split("('").next().unwrap_or(name)
}

/// Bytes can be large, and have no form that a scan knows. A column that SQLite gives no type is sampled.
fn is_sampled(column: &Column) -> bool {
    let type_name = type_name(column).to_ascii_lowercase();
    !["blob", "bytea", "binary"].iter().any(|bytes| type_name.contains(bytes))
}

/// The result, column by column.
fn read(connection: &mut dyn Connection, sql: String, limit: Option<u32>) -> Result<Vec<Vec<String>>> {
    let mut rows = CappedRows::new(connection.read(&Statement { sql, params: Vec::new() }, limit)?, limit);
    let mut columns: Vec<Vec<String>> = Vec::new();
    while let Some(encoded) = rows.next_encoded()? {
        let batch = ipc::decode(&encoded)?;
        columns.resize(batch.num_columns(), Vec::new());
        for (values, array) in columns.iter_mut().zip(batch.columns()) {
            for row in 0..batch.num_rows() {
                let value: String = text(array, row)?.trim().chars().take(VALUE_CHARS).collect();
                if !value.is_empty() {
                    values.push(value);
                }
            }
        }
    }
    Ok(columns)
}

/// NULL is empty.
fn text(array: &dyn Array, row: usize) -> Result<String> {
    match array.as_union_opt() {
        // A column of SQLite's whose cells differ in type.
        Some(union) => text(&union.value(row), 0),
        None => Ok(array_value_to_string(array, row)?),
    }
}
