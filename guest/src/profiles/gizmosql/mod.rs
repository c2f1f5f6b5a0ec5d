//! gizmosql-mcp's tools. Each gives Markdown, and the same in `structuredContent`.

mod catalog;
mod query;
pub mod resources;
mod session;
mod values;

use serde_json::{Map, Value};

pub use self::session::announce_reset;
use crate::caps::caps;
use crate::problem::{Result, bail};
use crate::render::{clip, markdown_row};
use crate::tools::spec::{ALWAYS, Argument, CONNECTION, Kind, PARAMS, SQL, Spec, Usable};
use crate::tools::{self, login_sso};
use crate::wit::mcp::{Effect, Tool, ToolResult};
use crate::wit::settings::Grant;

pub const ERROR_PREFIX: &str = "Error: ";

/// Room in a reply for what surrounds its list or its rows.
const ENVELOPE_BYTES: usize = 300;

const ANY_CONNECTION: Argument = CONNECTION.only_if(ALWAYS);
const CATALOG: Argument = Argument::new("catalog", Kind::Text);
const SCHEMA: Argument = Argument::new("schema", Kind::Text);
const WRITES: Usable = |grants| grants.iter().any(|grant| grant.writable);

pub const TOOLS: &[Spec] = &[
    Spec::reading(
        "list_connections",
        "List the configured connections, and which is current.",
        &[],
        session::list_connections,
    ),
    Spec::reading(
        "use_connection",
        "Make a connection the current one.",
        &[Argument::new("name", Kind::Text).required()],
        session::use_connection,
    ),
    Spec::reading("list_catalogs", "List the catalogs.", &[ANY_CONNECTION], catalog::list_catalogs),
    Spec::reading(
        "list_schemas",
        "List the schemas.",
        &[CATALOG, Argument::new("include_system", Kind::Flag), ANY_CONNECTION],
        catalog::list_schemas,
    ),
    Spec::reading(
        "list_tables",
        "List tables and views. schema and like are LIKE patterns.",
        &[CATALOG, SCHEMA, Argument::new("like", Kind::Text), ANY_CONNECTION],
        catalog::list_tables,
    ),
    Spec::reading(
        "describe_table",
        "Show a table's columns, constraints and size.",
        &[Argument::new("table", Kind::Text).required(), SCHEMA, CATALOG, ANY_CONNECTION],
        catalog::describe_table,
    ),
    Spec::reading(
        "use_schema",
        "Set where unqualified names are looked up.",
        &[CATALOG, SCHEMA, ANY_CONNECTION],
        session::use_schema,
    ),
    Spec::reading(
        "run_query",
        "Run one SQL statement.",
        &[SQL, PARAMS, Argument::new("max_rows", Kind::Integer), ANY_CONNECTION],
        query::run_query,
    ),
    Spec::reading(
        "explain_query",
        "Show a query's plan without running it.",
        &[SQL, PARAMS, ANY_CONNECTION],
        query::explain_query,
    ),
    Spec {
        effect: Effect::Destroys,
        usable: WRITES,
        ..Spec::reading(
            "execute_statement",
            "Run one statement that changes data or schema.",
            &[SQL, PARAMS, ANY_CONNECTION],
            query::execute_statement,
        )
    },
    Spec::reading("server_info", "Show versions, the session and the limits.", &[ANY_CONNECTION], session::server_info),
    Spec { arguments: &[login_sso::WAIT_SECONDS, ANY_CONNECTION], run: session::login_sso, ..login_sso::SPEC },
    Spec {
        arguments: &[SQL, tools::export_query::PATH, PARAMS, ANY_CONNECTION],
        run: query::export_query,
        ..tools::export_query::SPEC
    },
];

/// Adds what a [`Spec`] cannot say.
pub fn refine(tool: &mut Tool, grants: &[Grant]) {
    if tool.name == "run_query" {
        tool.output_schema = Some(query::OUTPUT_SCHEMA.into());
        if WRITES(grants) {
            tool.effect = Effect::Destroys;
        }
    }
}

fn reply(text: String, mut fields: Value) -> Result<ToolResult> {
    fields["mcp_server_version"] = env!("CARGO_PKG_VERSION").into();
    let structured = fields.to_string();
    let max_bytes = caps().bytes;
    if structured.len() > max_bytes {
        bail!("Too large: the answer passes {max_bytes} bytes. Ask for less.");
    }
    Ok(ToolResult { texts: vec![clip(text, max_bytes)], structured: Some(structured), picture: None, is_error: false })
}

/// A reply whose text is its fields, a line each.
fn reply_of_fields(fields: Value) -> Result<ToolResult> {
    let lines = fields.as_object().into_iter().flatten().map(|(name, value)| format!("- {name}: {value}\n"));
    reply(lines.collect(), fields)
}

/// A reply whose text is a table of the list under `key`. The list is cut to fit, and says so.
fn reply_of_list(key: &str, mut fields: Value) -> Result<ToolResult> {
    let Value::Array(mut items) = fields[key].take() else { return reply_of_fields(fields) };
    let total = items.len();
    let mut room = caps().bytes.saturating_sub(fields.to_string().len() + ENVELOPE_BYTES);
    items.truncate(
        items
            .iter()
            .take_while(|item| room.checked_sub(item.to_string().len() + 1).map(|left| room = left).is_some())
            .count(),
    );

    let as_row =
        |item: &Value| item.as_object().cloned().unwrap_or_else(|| Map::from_iter([(key.to_owned(), item.clone())]));
    let rows: Vec<_> = items.iter().map(as_row).collect();
    let mut text = String::new();
    if let Some(first) = rows.first() {
        text = markdown_row(first.keys().map(String::as_str)) + &markdown_row(first.keys().map(|_| "-"));
    }
    for row in &rows {
        let cells: Vec<_> =
            row.values().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect();
        text += &markdown_row(cells.iter().map(String::as_str));
    }
    text += &format!("\n{total} {key}");
    if items.len() < total {
        let note = format!("truncated at {} of {total} {key}. Narrow the request.", items.len());
        text += &format!("\nNote: {note}");
        (fields["truncated"], fields["notes"]) = (true.into(), vec![note].into());
    }
    fields[key] = items.into();
    reply(text, fields)
}
