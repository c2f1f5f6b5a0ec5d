//! Flight SQL's metadata calls.

use arrow_flight::IpcMessage;
use arrow_flight::sql::{
    CommandGetCatalogs, CommandGetDbSchemas, CommandGetImportedKeys, CommandGetPrimaryKeys, CommandGetTables,
};
use arrow_schema::Schema;
use sqlmoat_catalog::{Grid, Row};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Column, Depth, ForeignKey, Scope, Table, TableEntry};

use super::sql;
use crate::fault::{Fault, Outcome, optional};
use crate::results::grid;
use crate::session::Session;

/// With no catalog some servers answer for the current one alone, so each is asked by name.
pub(super) async fn schemas(session: &Session) -> Outcome<Vec<Scope>> {
    let catalogs = optional(grid(&session.link, &CommandGetCatalogs {}).await)?;
    let catalogs: Vec<_> = catalogs.iter().flat_map(Grid::rows).map(|row| row.text(0)).collect();
    let mut schemas = Vec::new();
    for catalog in if catalogs.is_empty() { vec![None] } else { catalogs } {
        let found =
            grid(&session.link, &CommandGetDbSchemas { catalog, db_schema_filter_pattern: None }).await?.scopes();
        schemas.extend(found.into_iter().filter(|scope| !schemas.contains(scope)).collect::<Vec<_>>());
    }
    Ok(schemas)
}

pub(super) async fn tables(session: &Session) -> Outcome<Vec<TableEntry>> {
    Ok(grid(&session.link, &CommandGetTables::default()).await?.entries())
}

pub(super) async fn describe(session: &Session, entries: &[&TableEntry], depth: Depth) -> Outcome<Vec<Result<Table>>> {
    let table_name_filter_pattern = if let [only] = entries { Some(only.name.name.clone()) } else { None };
    let request = CommandGetTables { include_schema: true, table_name_filter_pattern, ..Default::default() };
    let listed = optional(grid(&session.link, &request).await)?;
    let mut tables = Vec::new();
    for &entry in entries {
        let row = listed
            .iter()
            .flat_map(Grid::rows)
            .find(|row| row.name(2) == entry.name.name && row.table_name(0) == entry.name);
        let schema = match row.and_then(|row| Schema::try_from(IpcMessage(row.bytes(4)?.to_vec().into())).ok()) {
            Some(schema) => Ok(schema),
            None => match sql::columns(session, &entry.name).await {
                Err(Fault::Final(error)) => Err(error),
                schema => Ok(schema?),
            },
        };
        let mut table = schema.map(|schema| {
            Table::new(entry.clone(), schema.fields().iter().map(|field| Column::of_arrow(field)).collect())
        });
        if let (Ok(table), Depth::Full) = (&mut table, depth) {
            add_keys(session, table).await?;
        }
        tables.push(table);
    }
    Ok(tables)
}

async fn add_keys(session: &Session, table: &mut Table) -> Outcome<()> {
    let Scope { catalog, schema: db_schema } = table.entry.name.scope.clone();
    let name = table.entry.name.name.clone();
    let request = CommandGetPrimaryKeys { catalog: catalog.clone(), db_schema: db_schema.clone(), table: name.clone() };
    let primary = optional(grid(&session.link, &request).await)?;
    table.primary_key = in_key_order(&primary, 5).iter().map(|row| row.name(3)).collect();

    let imported = optional(grid(&session.link, &CommandGetImportedKeys { catalog, db_schema, table: name }).await)?;
    // The columns of several keys to one table come mixed. A key is known by its name, if the server gives one.
    let mut keys: Vec<(Option<String>, Vec<String>, ForeignKey)> = Vec::new();
    for row in in_key_order(&imported, 8) {
        let name = row.text(9);
        let place = row.name(8);
        let target = row.table_name(0);
        let known =
            keys.iter().position(|(own, places, key)| *own == name && key.target == target && !places.contains(&place));
        let index = known.unwrap_or_else(|| {
            keys.push((name, Vec::new(), ForeignKey { columns: Vec::new(), target, target_columns: Vec::new() }));
            keys.len() - 1
        });
        let (_, places, key) = &mut keys[index];
        places.push(place);
        key.columns.push(row.name(7));
        key.target_columns.push(row.name(3));
    }
    table.foreign_keys = keys.into_iter().map(|(.., key)| key).collect();
    Ok(())
}

/// By each column's place in its key.
fn in_key_order(grid: &Option<Grid>, place: usize) -> Vec<Row<'_>> {
    let mut rows: Vec<_> = grid.iter().flat_map(Grid::rows).collect();
    rows.sort_by_key(|row| row.name(place).parse::<u32>().ok());
    rows
}
