//! The queries that read an engine's catalog, and the tables that their rows describe.

use std::collections::HashMap;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::*;
use sqlmoat_sql::Dialect;

use crate::grid::{Grid, Row};
use crate::names::parts;

/// The queries whose results [`assemble`] takes.
pub fn describing(dialect: &Dialect, entries: &[&TableEntry], depth: Depth) -> Result<Vec<String>> {
    let names = entries.iter().map(|entry| dialect.string(&entry.name.name)).collect::<Result<Vec<_>, _>>()?.join(", ");
    Ok(if entries.is_empty() { Vec::new() } else { describing_where(dialect, &names, depth) })
}

/// As [`describing`], for the tables whose name is in `names`, a list in SQL.
pub fn describing_where(dialect: &Dialect, names: &str, depth: Depth) -> Vec<String> {
    let Some(queries) = &dialect.catalog else { return Vec::new() };
    let count = match depth {
        Depth::Outline => 2,
        Depth::Commented => 3,
        Depth::Full => 4,
    };
    let all = [queries.columns, queries.constraints, queries.details, queries.indexes];
    all[..count].iter().map(|sql| sql.replace("{names}", names)).collect()
}

/// A table for each entry.
pub fn assemble(entries: &[&TableEntry], grids: &[Grid]) -> Vec<Result<Table>> {
    let key = |name: &TableName| parts(name).map(str::to_owned).collect::<Vec<_>>();
    let mut tables: HashMap<_, _> =
        entries.iter().map(|entry| (key(&entry.name), Table::new((*entry).clone(), Vec::new()))).collect();
    for (grid, add) in grids.iter().zip([add_column, add_constraint, add_details, add_index]) {
        for row in grid.rows() {
            tables.entry(key(&row.table_name(0))).and_modify(|table| add(table, row));
        }
    }
    entries.iter().map(|entry| Ok(tables[&key(&entry.name)].clone())).collect()
}

fn add_column(table: &mut Table, row: Row<'_>) {
    table.columns.push(Column {
        name: row.name(3),
        data_type: ColumnType::Declared(row.name(4)),
        nullable: row.is_true(5),
        default: row.text(6),
        generated: row.is_true(8),
        protection: None,
        comment: row.text(7),
    });
}

fn add_constraint(table: &mut Table, row: Row<'_>) {
    let kind = row.name(3);
    let columns = row.names(4);
    match kind.as_str() {
        "NOT NULL" => return,
        "PRIMARY KEY" => table.primary_key = columns.clone(),
        "FOREIGN KEY" => {
            let scope = Scope { catalog: row.text(0), schema: row.text(8) };
            let target = TableName { scope, name: row.name(6) };
            table.foreign_keys.push(ForeignKey { columns: columns.clone(), target, target_columns: row.names(7) });
        }
        _ => {}
    }
    table.constraints.push(Constraint { kind, columns, sql: row.name(5) });
}

fn add_details(table: &mut Table, row: Row<'_>) {
    table.comment = row.text(3);
    table.ddl = row.text(5);
    // Engines report 0 for a table that they have not counted.
    table.row_estimate = row.name(4).parse().ok().filter(|rows| *rows > 0);
}

fn add_index(table: &mut Table, row: Row<'_>) {
    let known = |part: &String| {
        table.columns.iter().map(|column| &column.name).find(|name| *name == part.trim_matches(['\'', '"'])).cloned()
    };
    let columns = row.names(5).iter().map(known).collect();
    table.indexes.push(Index { name: row.name(3), columns, unique: row.is_true(4), partial: row.is_true(7) });
    if let (Some(ddl), Some(sql)) = (&mut table.ddl, row.text(6)) {
        *ddl += &format!("\n{sql}");
    }
}
