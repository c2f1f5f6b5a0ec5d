//! Each table's DDL as a resource.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::catalog::tables_in_full;
use crate::resources::{MIME_TYPE, table_ddl, unknown};
use crate::source;
use crate::wit::mcp::{Failure, ResourceEntry, ResourceText};
use crate::wit::settings;
use crate::wit::types::{Scope, TableName};

const MAX_LISTED: usize = 500;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn entry(uri: String, name: String) -> ResourceEntry {
    ResourceEntry { uri, name, description: "The SQL that creates a table".into(), mime_type: MIME_TYPE.into() }
}

pub fn templates() -> Vec<ResourceEntry> {
    vec![entry("gizmosql://{connection}/schema/{catalog}/{schema}/{table}".into(), "table_schema".into())]
}

/// A connection that is down lists nothing.
pub fn listed() -> Vec<ResourceEntry> {
    let reachable = source::survey().into_iter().filter(|(_, facts)| facts.is_ok());
    let tables = reachable.flat_map(|(grant, _)| {
        tables_in_full(grant.clone(), None).into_iter().flatten().map(move |table| (grant, table.name))
    });
    let describe = |(grant, TableName { scope, name }): (&settings::Grant, TableName)| {
        let parts = [grant.name.clone(), scope.catalog.unwrap_or_default(), scope.schema.unwrap_or_default(), name];
        let [connection, catalog, schema, table] = parts.each_ref().map(|part| utf8_percent_encode(part, RESERVED));
        entry(format!("gizmosql://{connection}/schema/{catalog}/{schema}/{table}"), parts[1..].join("."))
    };
    tables.take(MAX_LISTED).map(describe).collect()
}

pub fn read(uri: &str) -> Result<ResourceText, Failure> {
    let parts = uri.strip_prefix("gizmosql://").unwrap_or_default().split('/');
    let parts: Vec<_> = parts.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    match parts.as_slice() {
        [connection, kind, catalog, schema, table] if kind == "schema" => {
            let [catalog, schema] =
                [catalog, schema].map(|part| Some(part.to_string()).filter(|part| !part.is_empty()));
            table_ddl(uri, connection, &Scope { catalog, schema }, table)
        }
        _ => Err(unknown(uri)),
    }
}
