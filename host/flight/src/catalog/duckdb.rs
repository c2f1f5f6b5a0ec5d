//! DuckDB's catalog functions, which know more than Flight SQL's calls can say.

use std::collections::HashMap;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Column, ColumnType, Constraint, Depth, ForeignKey, Index, Table, TableEntry, TableName};

use super::{name_at, parts};
use crate::fault::Outcome;
use crate::results::{Grid, Row};
use crate::session::Session;

pub(super) const SCHEMAS: &str = "SELECT database_name, schema_name FROM duckdb_schemas()";

pub(super) const TABLES: &str = "SELECT database_name, schema_name, table_name, 'TABLE' FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_name, 'VIEW' FROM duckdb_views()";

const COLUMNS: &str = "column_name, data_type, is_nullable, column_default, comment FROM duckdb_columns()";
const CONSTRAINTS: &str = "constraint_type, constraint_column_names, constraint_text, referenced_table, referenced_column_names FROM duckdb_constraints()";
const INDEXES: &str = "index_name, is_unique, expressions, sql FROM duckdb_indexes()";
const DETAILS: &str = "comment, estimated_size, sql FROM (
    SELECT database_name, schema_name, table_name, comment, estimated_size, sql FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_name, comment, NULL, sql FROM duckdb_views())";

type AddRow = fn(&mut Table, Row<'_>);

pub(super) async fn describe(session: &Session, entries: &[&TableEntry], depth: Depth) -> Outcome<Vec<Result<Table>>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let key = |name: &TableName| parts(name).map(str::to_owned).collect::<Vec<_>>();
    let mut tables: HashMap<_, _> =
        entries.iter().map(|entry| (key(&entry.name), Table::new((*entry).clone(), Vec::new()))).collect();
    // These names come from the server, and in DuckDB doubling is all the escaping that a string has.
    let names: Vec<_> = entries.iter().map(|entry| format!("'{}'", entry.name.name.replace('\'', "''"))).collect();
    let sources: [(&str, &str, AddRow); 4] = [
        (COLUMNS, "column_index", add_column),
        (CONSTRAINTS, "constraint_index", add_constraint),
        (DETAILS, "1", add_details),
        (INDEXES, "index_name", add_index),
    ];
    for (source, order, add) in sources.into_iter().take(if depth == Depth::Full { 4 } else { 2 }) {
        let sql = format!(
            "SELECT database_name, schema_name, table_name, {source} WHERE table_name IN ({}) ORDER BY {order}",
            names.join(", ")
        );
        for row in Grid::of_sql(&session.link, &sql).await?.rows() {
            tables.entry(key(&name_at(row, 0))).and_modify(|table| add(table, row));
        }
    }
    Ok(entries.iter().map(|entry| Ok(tables[&key(&entry.name)].clone())).collect())
}

fn add_column(table: &mut Table, row: Row<'_>) {
    table.columns.push(Column {
        name: row.name(3),
        data_type: ColumnType::Declared(row.name(4)),
        nullable: row.is_true(5),
        default: row.text(6),
        generated: false,
        protection: None,
        comment: row.text(7),
    });
}

fn add_constraint(table: &mut Table, row: Row<'_>) {
    let (kind, columns) = (row.name(3), row.names(4));
    match kind.as_str() {
        "NOT NULL" => return,
        "PRIMARY KEY" => table.primary_key = columns.clone(),
        "FOREIGN KEY" => {
            // A key cannot leave its schema.
            let target = TableName { scope: table.entry.name.scope.clone(), name: row.name(6) };
            table.foreign_keys.push(ForeignKey { columns: columns.clone(), target, target_columns: row.names(7) });
        }
        _ => {}
    }
    table.constraints.push(Constraint { kind, columns, sql: row.name(5) });
}

fn add_details(table: &mut Table, row: Row<'_>) {
    (table.comment, table.ddl) = (row.text(3), row.text(5));
    // Tables of attached databases report 0 whatever they hold.
    table.row_estimate = row.name(4).parse().ok().filter(|rows| *rows > 0);
}

fn add_index(table: &mut Table, row: Row<'_>) {
    let known = |part: &str| {
        table.columns.iter().map(|column| &column.name).find(|name| *name == part.trim_matches(['\'', '"'])).cloned()
    };
    let columns = row.name(5).trim_matches(['[', ']']).split(", ").map(known).collect();
    table.indexes.push(Index { name: row.name(3), columns, unique: row.is_true(4), partial: false });
    table.ddl = table.ddl.take().map(|ddl| format!("{ddl}\n{}", row.name(6)));
}
