//! The queries that read an engine's catalog, and the tables that their rows describe.

use std::collections::HashMap;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::*;

use crate::grid::{Grid, Row};
use crate::names::parts;

/// One engine's SQL. A query about tables starts each row with the catalog, the schema and the table,
/// and has `{names}` where their names go.
pub struct Queries {
    /// The current catalog and schema.
    pub current: &'static str,
    /// Each catalog and schema.
    pub schemas: &'static str,
    /// Each table, then its kind.
    pub tables: &'static str,
    /// Name, type, nullable, default, comment, generated.
    pub(crate) columns: &'static str,
    /// Kind, columns, SQL, and for a foreign key the table, columns and schema that it refers to.
    pub(crate) constraints: &'static str,
    /// Comment, row estimate, DDL.
    pub(crate) details: &'static str,
    /// Name, unique, columns, SQL, partial.
    pub(crate) indexes: &'static str,
    pub(crate) backslash_escapes: bool,
}

impl Queries {
    /// The queries whose results [`assemble`] takes.
    pub fn describing(&self, entries: &[&TableEntry], depth: Depth) -> Vec<String> {
        let names: Vec<_> = entries.iter().map(|entry| self.literal(&entry.name.name)).collect();
        let count = match depth {
            _ if entries.is_empty() => 0,
            Depth::Outline => 2,
            Depth::Commented => 3,
            Depth::Full => 4,
        };
        let queries = [self.columns, self.constraints, self.details, self.indexes];
        queries[..count].iter().map(|sql| sql.replace("{names}", &names.join(", "))).collect()
    }

    /// Text as a string in this engine's SQL.
    pub fn literal(&self, text: &str) -> String {
        let text = if self.backslash_escapes { &text.replace('\\', r"\\") } else { text };
        format!("'{}'", text.replace('\'', "''"))
    }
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
    let (kind, columns) = (row.name(3), row.names(4));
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
    (table.comment, table.ddl) = (row.text(3), row.text(5));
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
