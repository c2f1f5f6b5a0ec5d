//! The resources: each connection's whole schema, and one table's DDL.

use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::names::{self, qualified, quoted};
use crate::problem::Problem;
use crate::render::clip;
use crate::wit::database::Connection;
use crate::wit::mcp::{Failure, ResourceEntry, ResourceText};
use crate::wit::settings;
use crate::wit::types::{Error, Table};
use crate::{outline, source};

const MIME_TYPE: &str = "text/plain";

/// Room for the line that announces a cut.
const NOTE_BYTES: usize = 120;

pub fn listed() -> Vec<ResourceEntry> {
    let entry = |grant: &settings::Grant| ResourceEntry {
        uri: schema_uri(&grant.name),
        name: format!("{} schema", grant.name),
        description: "Every table with its columns and keys".into(),
        mime_type: MIME_TYPE.into(),
    };
    source::browsable(&settings::grants()).map(entry).collect()
}

pub fn templates() -> Vec<ResourceEntry> {
    vec![ResourceEntry {
        uri: "sqlmoat://{connection}/tables/{table}".into(),
        name: "table DDL".into(),
        description: "The SQL that creates one table".into(),
        mime_type: MIME_TYPE.into(),
    }]
}

fn schema_uri(connection: &str) -> String {
    // A name holds no punctuation that needs it, but may hold letters beyond ASCII.
    format!("sqlmoat://{}/schema", utf8_percent_encode(connection, CONTROLS))
}

pub fn read(uri: &str) -> Result<ResourceText, Failure> {
    let unknown = || Failure::NotFound(Problem(format!("There is no resource {uri}")).into_text());
    let failed = |problem: Problem| Failure::Failed(problem.into_text());
    let (name, path) = uri.strip_prefix("sqlmoat://").and_then(|rest| rest.split_once('/')).ok_or_else(unknown)?;
    let name = percent_decode_str(name).decode_utf8_lossy();
    let connection = source::open(&source::find(Some(&name)).map_err(|_| unknown())?).map_err(failed)?;
    let max_bytes = settings::caps().max_result_bytes as usize;
    let text = match path.strip_prefix("tables/") {
        Some(table) => match names::look_up(&connection, &percent_decode_str(table).decode_utf8_lossy()) {
            Ok(table) => clip(ddl(table), max_bytes),
            Err(Error::NotFound(_)) => return Err(unknown()),
            Err(error) => return Err(failed(error.into())),
        },
        None if path == "schema" => schema(&connection, max_bytes).map_err(failed)?,
        None => return Err(unknown()),
    };
    Ok(ResourceText { text, mime_type: MIME_TYPE.into() })
}

fn schema(connection: &Connection, max_bytes: usize) -> Result<String, Problem> {
    let entries = connection.tables()?;
    let mut lines = outline::lines(connection, &entries, max_bytes - NOTE_BYTES)?;
    let (shown, total) = (lines.len(), entries.len());
    if shown < total {
        lines.push(format!("\nNote: cut at {shown} of {total} tables. list_tables pages and searches them all."));
    }
    Ok(lines.join("\n"))
}

fn ddl(table: Table) -> String {
    table.ddl.unwrap_or_else(|| {
        let columns = table.columns.iter().map(|column| {
            let constraint = if column.nullable { "" } else { " NOT NULL" };
            format!("  {} {}{constraint}", quoted(&column.name), outline::column_type(column))
        });
        format!("CREATE TABLE {} (\n{}\n);", qualified(&table.entry.name), columns.collect::<Vec<_>>().join(",\n"))
    })
}
