//! The catalog by SQL, for servers that lack the metadata calls.

use arrow_schema::Schema;
use sqlmoat_catalog::{Grid, parts};
use sqlmoat_contract::types::{Dialect, Scope, TableEntry, TableName};
use sqlmoat_sql::dialect::SPARK;

use crate::fault::{Outcome, optional};
use crate::results::sql_grid;
use crate::session::Session;

pub(super) async fn schemas(session: &Session) -> Outcome<Vec<Scope>> {
    let link = &session.link;
    if session.server.traits.dialect != Dialect::Spark {
        return Ok(sql_grid(link, "SELECT catalog_name, schema_name FROM information_schema.schemata").await?.scopes());
    }
    let mut schemas = Vec::new();
    for catalog in sql_grid(link, "SHOW CATALOGS").await?.rows().map(|row| row.name(0)) {
        // A catalog that is down does not hide the others.
        let found = optional(sql_grid(link, &format!("SHOW DATABASES IN {}", SPARK.quoted(&catalog))).await)?;
        schemas.extend(
            found.iter().flat_map(Grid::rows).map(|row| Scope { catalog: Some(catalog.clone()), schema: row.text(0) }),
        );
    }
    Ok(schemas)
}

pub(super) async fn tables(session: &Session) -> Outcome<Vec<TableEntry>> {
    if session.server.traits.dialect != Dialect::Spark {
        let sql = "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables";
        return Ok(sql_grid(&session.link, sql).await?.entries());
    }
    let mut tables = Vec::new();
    for scope in schemas(session).await? {
        let name: Vec<_> = scope.catalog.iter().chain(&scope.schema).map(|part| SPARK.quoted(part)).collect();
        let found = optional(sql_grid(&session.link, &format!("SHOW TABLES IN {}", name.join("."))).await)?;
        for row in found.iter().flat_map(Grid::rows) {
            // A temporary view is in no schema, and is listed with each.
            let view = row.name(0).is_empty();
            let table = TableEntry {
                name: TableName { scope: if view { Scope::DEFAULT } else { scope.clone() }, name: row.name(1) },
                view,
            };
            if !view || !tables.contains(&table) {
                tables.push(table);
            }
        }
    }
    Ok(tables)
}

/// Unlike `DESCRIBE`, this works for a table whose columns were inferred.
pub(super) async fn columns(session: &Session, table: &TableName) -> Outcome<Schema> {
    let name: Vec<_> = parts(table).map(|part| session.server.traits.dialect.facts().quoted(part)).collect();
    let batches = sql_grid(&session.link, &format!("SELECT * FROM {} LIMIT 0", name.join("."))).await?;
    Ok(batches.first().map_or_else(Schema::empty, |batch| batch.schema_ref().as_ref().clone()))
}
