//! A connection's tables, from SQLPad's own account of its schema, where the database's catalog is not known.
//! That has no keys, and calls a view a table.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::Value;
use sqlmoat_contract::types::{Column, ColumnType, Scope, Table, TableEntry, TableName};
use sqlmoat_contract::{Result, locked};

use crate::api::{Api, Route, segment};
use crate::{items, text};

/// SQLPad keeps a schema until it is asked to reload it, which on a warehouse is slow.
const RELOAD_EVERY: Duration = Duration::from_secs(60);

/// When each connection's schema was last reloaded.
pub(crate) type Reloads = Mutex<HashMap<String, Instant>>;

pub(crate) fn reloads(api: &Api) -> MutexGuard<'_, HashMap<String, Instant>> {
    locked(&api.server.reloads)
}

pub(crate) fn read(api: &Api, connection: &str) -> Result<Vec<Table>> {
    let is_fresh = reloads(api).get(connection).is_some_and(|reloaded| reloaded.elapsed() < RELOAD_EVERY);
    let answer =
        api.get(Route::Connection, &format!("connections/{}/schema?reload={}", segment(connection)?, !is_fresh));
    // Even after a failure, so that a reload which outlasts a call does not fail every call.
    if !is_fresh {
        reloads(api).insert(connection.into(), Instant::now());
    }
    let answer = answer?;
    // A driver without schemas has its tables at the top.
    let schemas = items(&answer["schemas"]).iter().chain([&answer]);
    Ok(schemas.flat_map(|schema| items(&schema["tables"]).iter().map(|found| table(schema, found))).collect())
}

fn table(schema: &Value, found: &Value) -> Table {
    let optional = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let column = |column: &Value| Column {
        name: text(&column["name"]).into(),
        data_type: ColumnType::Declared(text(&column["dataType"]).into()),
        nullable: true,
        default: None,
        generated: false,
        protection: None,
        comment: optional(&column["description"]),
    };
    let name = TableName {
        scope: Scope { catalog: None, schema: optional(&schema["name"]) },
        name: text(&found["name"]).into(),
    };
    let table = Table::new(TableEntry { name, view: false }, items(&found["columns"]).iter().map(column).collect());
    Table { comment: optional(&found["description"]), ..table }
}
