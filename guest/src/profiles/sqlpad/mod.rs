//! sqlpad-mcp's tools. Each gives one JSON object, as text and as `structuredContent`.

mod batches;
mod lists;
mod reply;
mod saved;
mod schema;

use serde_json::{Map, Value, json};

use crate::grants;
use crate::problem::{Problem, Result};
use crate::source;
use crate::tools::spec::{Argument, Kind, Run, SQL, Spec, Usable};
use crate::wit::mcp::{Effect, Tool};
use crate::wit::sqlpad_requests;
use crate::wit::sqlpad_types::Request;
use crate::wit::types::Error;

const fn text(name: &'static str) -> Argument {
    Argument::new(name, Kind::Text)
}

const fn number(name: &'static str) -> Argument {
    Argument::new(name, Kind::Integer)
}

const CONNECTION: Argument = text("connectionId").required();
const BATCH: Argument = text("batchId").required();
const ID: Argument = text("id").required();
const LIMIT: Argument = number("limit");
const OFFSET: Argument = number("offset");
const TAGS: Argument = Argument::new("tags", Kind::List);
const NAME: Argument = text("name").required();
const QUERY_TEXT: Argument = text("queryText").required();
const CHART: Argument = Argument::new("chart", Kind::Object);
const ACL: Argument =
    Argument::new("acl", Kind::List).described("Each {userId or groupId, write}; everyone is the group __EVERYONE__");
const WRITES: Usable = |grants| sqlpad_requests::rights_on(&grants[0].name).saved_queries;
const ADMIN: Usable = |grants| sqlpad_requests::rights_on(&grants[0].name).admin;

const fn saving(
    effect: Effect,
    name: &'static str,
    description: &'static str,
    arguments: &'static [Argument],
    run: Run,
) -> Spec {
    Spec { effect, usable: WRITES, ..Spec::reading(name, description, arguments, run) }
}

const fn admin(name: &'static str, description: &'static str, arguments: &'static [Argument], run: Run) -> Spec {
    Spec { usable: ADMIN, ..Spec::reading(name, description, arguments, run) }
}

pub const TOOLS: &[Spec] = &[
    Spec::reading(
        "run_sql",
        "Run SQL on a connection; write tables as schema.table. If timedOut is true it is still running: go on with get_batch.",
        &[CONNECTION, SQL, text("name"), text("queryId"), number("maxRows")],
        batches::run_sql,
    ),
    Spec::reading("get_batch", "Show the state of a batch and its statements.", &[BATCH], batches::get_batch),
    Spec::reading(
        "get_statement_results",
        "Page through a finished statement's rows.",
        &[text("statementId").required(), OFFSET, LIMIT],
        batches::get_statement_results,
    ),
    Spec {
        effect: Effect::Adds,
        ..Spec::reading("cancel_batch", "Stop a batch, if its driver can.", &[BATCH, CONNECTION], batches::cancel_batch)
    },
    Spec::reading("list_connections", "List the database connections.", &[LIMIT], lists::connections),
    Spec::reading(
        "get_connection_schema",
        "List a connection's tables, with their columns if mode is full. A filter is part of a name.",
        &[
            CONNECTION,
            text("schemaFilter"),
            text("tableFilter"),
            Argument::new("mode", Kind::OneOf(&["summary", "full"])),
            number("maxTables"),
        ],
        schema::get_connection_schema,
    ),
    Spec::reading("list_drivers", "List the kinds of database that SQLPad knows.", &[LIMIT], lists::drivers),
    Spec::reading(
        "list_queries",
        "List saved queries.",
        &[
            text("connectionId"),
            text("search").described("Part of the name or the SQL"),
            TAGS.described("All must match"),
            Argument::new("sortBy", Kind::OneOf(saved::ORDERS)),
            Argument::new("ownedByUser", Kind::Flag),
            text("createdBy"),
            LIMIT,
            OFFSET,
        ],
        saved::list,
    ),
    Spec::reading("get_query", "Show a saved query.", &[ID], saved::get),
    Spec::reading("list_tags", "List the tags of saved queries.", &[LIMIT, OFFSET], lists::tags),
    Spec::reading("list_query_history", "List your own batches, newest first.", &[LIMIT, OFFSET], lists::history),
    Spec::reading("format_sql", "Format SQL.", &[text("query").required()], saved::format),
    saving(
        Effect::Adds,
        "create_query",
        "Save a query.",
        &[NAME, CONNECTION, QUERY_TEXT, TAGS, CHART, ACL],
        saved::create,
    ),
    saving(
        Effect::Destroys,
        "update_query",
        "Change a saved query. Its tags, chart and acl stay unless given.",
        &[ID, NAME, CONNECTION, QUERY_TEXT, TAGS, CHART, ACL],
        saved::update,
    ),
    saving(Effect::Destroys, "delete_query", "Delete a saved query.", &[ID], saved::delete),
    admin("get_connection", "Show a connection, without its secrets.", &[CONNECTION], lists::connection),
    admin(
        "test_connection",
        "Have SQLPad try a connection's settings, without saving them.",
        &[Argument::new("connection", Kind::Object).required().described("With driver, host and port")],
        lists::test_connection,
    ),
    admin("list_users", "List SQLPad's users.", &[LIMIT], lists::users),
];

/// Adds what a [`Spec`] cannot say.
pub fn refine(tool: &mut Tool, writable: bool) {
    let fields = match tool.name.as_str() {
        "run_sql" => "batchId:string status:string timedOut:boolean statements:array",
        "get_batch" | "cancel_batch" => "batch:object",
        "get_statement_results" => {
            "columns:array rows:array rowCount:integer returnedRowCount:integer truncated:boolean"
        }
        "get_connection_schema" => "schemas:array tableCount:integer truncated:boolean",
        "get_query" | "create_query" | "update_query" => "query:object",
        "format_sql" => "query:string",
        "delete_query" => "id:string deleted:boolean",
        "get_connection" => "connection:object",
        "test_connection" => "result:object",
        list => &format!("{}:array returnedCount:integer truncated:boolean", list.rsplit('_').next().unwrap_or(list)),
    };
    let schema = |kind| if kind == "array" { json!({"type": kind, "items": {}}) } else { json!({"type": kind}) };
    let properties: Map<_, _> = fields
        .split(' ')
        .filter_map(|field| field.split_once(':'))
        .map(|(name, kind)| (name.into(), schema(kind)))
        .collect();
    let required: Vec<_> = properties.keys().collect();
    tool.output_schema = Some(json!({"type": "object", "properties": properties, "required": required}).to_string());
    if tool.name == "run_sql" && writable {
        tool.effect = Effect::Destroys;
    }
}

fn ask(request: &Request) -> Result<Value> {
    let grant = grants::find(None)?;
    let answer = sqlpad_requests::ask(&grant.name, request).map_err(|error| match error {
        Error::NotFound(reason) => Problem::new(format!("Not found: {reason}.")),
        other => source::redacted(&grant, other),
    })?;
    serde_json::from_str(&answer).map_err(|error| Problem::new(format!("SQLPad's answer cannot be read: {error}")))
}

/// Empty for anything but an array.
fn items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}
