//! The resources: each connection's whole schema, and one table's DDL.

use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::catalog::{Catalog, DEFAULT_SCOPE};
use crate::grants;
use crate::names::{self, Writer};
use crate::outline;
use crate::problem::Problem;
use crate::render::clip;
use crate::source::Source;
use crate::wit::mcp::{Failure, ResourceEntry, ResourceText};
use crate::wit::settings;
use crate::wit::types::{Error, Scope, Table};

pub const MIME_TYPE: &str = "text/plain";

/// Room for the line that announces a cut.
const NOTE_BYTES: usize = 120;

pub fn listed() -> Vec<ResourceEntry> {
    let entry = |grant: &settings::Grant| ResourceEntry {
        uri: schema_uri(&grant.name),
        name: format!("{} schema", grant.name),
        description: "Every table with its columns and keys".into(),
        mime_type: MIME_TYPE.into(),
    };
    grants::browsable(grants::all()).map(entry).collect()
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
    let (name, path) =
        uri.strip_prefix("sqlmoat://").and_then(|rest| rest.split_once('/')).ok_or_else(|| unknown(uri))?;
    let name = percent_decode_str(name).decode_utf8_lossy();
    match path.strip_prefix("tables/") {
        Some(table) => table_ddl(uri, &name, &DEFAULT_SCOPE, &percent_decode_str(table).decode_utf8_lossy()),
        None if path == "schema" => {
            let max_bytes = settings::caps().max_result_bytes as usize;
            schema(&open(uri, &name, &DEFAULT_SCOPE)?, max_bytes).map(plain).map_err(failed)
        }
        None => Err(unknown(uri)),
    }
}

pub fn table_ddl(uri: &str, connection: &str, scope: &Scope, table: &str) -> Result<ResourceText, Failure> {
    let catalog = open(uri, connection, scope)?;
    match names::look_up(&catalog, table).and_then(|table| Ok(ddl(table, Writer::of(&catalog)?))) {
        Ok(ddl) => Ok(plain(clip(ddl, settings::caps().max_result_bytes as usize))),
        Err(Error::NotFound(_)) => Err(unknown(uri)),
        Err(error) => Err(failed(error.into())),
    }
}

pub fn unknown(uri: &str) -> Failure {
    Failure::NotFound(Problem::new(format!("There is no resource {uri}")).into_text())
}

pub fn failed(problem: Problem) -> Failure {
    problem.report();
    Failure::Failed(problem.into_text())
}

pub fn plain(text: String) -> ResourceText {
    ResourceText { text, mime_type: MIME_TYPE.into() }
}

fn open(uri: &str, name: &str, scope: &Scope) -> Result<Catalog, Failure> {
    Ok(Source::open(grants::find(Some(name)).map_err(|_| unknown(uri))?, scope).map_err(failed)?.catalog)
}

fn schema(catalog: &Catalog, max_bytes: usize) -> Result<String, Problem> {
    let entries = catalog.tables()?;
    let mut lines = outline::lines(catalog, &entries, max_bytes - NOTE_BYTES, None)?;
    let shown = lines.len();
    let total = entries.len();
    if shown < total {
        lines.push(format!("\nNote: cut at {shown} of {total} tables. list_tables pages and searches them all."));
    }
    Ok(lines.join("\n"))
}

fn ddl(table: Table, writer: Writer) -> String {
    table.ddl.unwrap_or_else(|| {
        let columns = table.columns.iter().map(|column| {
            let constraint = if column.nullable { "" } else { " NOT NULL" };
            format!("  {} {}{constraint}", writer.quoted(&column.name), outline::column_type(column))
        });
        format!("CREATE TABLE {} (\n{}\n);", writer.table(&table.entry.name), columns.collect::<Vec<_>>().join(",\n"))
    })
}
