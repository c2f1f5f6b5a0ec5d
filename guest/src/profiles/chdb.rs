//! chdb-mcp's tools, whose results are ClickHouse's own output.

use serde_json::json;
use sqlmoat_sql::dialect::CLICKHOUSE;

use crate::arguments::Arguments;
use crate::caps::caps;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::problem::{Result, bail};
use crate::render::one_line;
use crate::source::Source;
use crate::tools::spec::{Argument, Kind, SQL, Spec};
use crate::tools::statement;
use crate::wit::mcp::{Effect, Tool, ToolResult};
use crate::wit::types::{Statement, Value};

const DATABASE: Argument = Argument::new("database", Kind::Text).required();
const TABLE: Argument = Argument::new("table", Kind::Text).required();
const JSON: &str = "JSONCompact";
const TSV: &str = "TabSeparatedWithNames";

pub const TOOLS: &[Spec] = &[
    Spec::reading(
        "query",
        "Run one statement of ClickHouse SQL.",
        &[
            SQL,
            Argument::new("format", Kind::Text)
                .described("A ClickHouse output format, such as CSVWithNames or Pretty. The default is JSONCompact"),
        ],
        query,
    ),
    Spec::reading("list_databases", "List the databases.", &[], list_databases),
    Spec::reading("list_tables", "List a database's tables.", &[DATABASE], list_tables),
    Spec::reading("describe_table", "Show a table's columns and types.", &[DATABASE, TABLE], describe_table),
    Spec::reading(
        "query_file",
        "Query a local file, which the SQL names as {file}.",
        &[
            Argument::new("path", Kind::Text).required(),
            SQL,
            Argument::new("format", Kind::Text)
                .described("The file's format, such as CSVWithNames or JSONEachRow. The default is Parquet"),
        ],
        query_file,
    ),
    Spec::reading(
        "get_sample_data",
        "Show a table's first rows.",
        &[DATABASE, TABLE, Argument::new("limit", Kind::Integer).described("1 to 1000; the default is 10")],
        get_sample_data,
    ),
    Spec::reading(
        "list_functions",
        "List ClickHouse's functions.",
        &[Argument::new("pattern", Kind::Text).described("Part of a name")],
        list_functions,
    ),
];

pub fn refine(tool: &mut Tool) {
    tool.output_schema = Some(
        json!({"type": "object", "properties": {"result": {"type": "string"}}, "required": ["result"]}).to_string(),
    );
    if tool.name == "query" && grants::all()[0].writable {
        tool.effect = Effect::Destroys;
    }
}

fn open() -> Result<Source> {
    Source::open(grants::find(None)?, &DEFAULT_SCOPE)
}

fn name(arguments: &Arguments, argument: &str) -> Result<String> {
    Ok(CLICKHOUSE.quoted(arguments.required_text(argument)?))
}

fn query(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let statement = statement(arguments)?;
    if source.grant.writable && source.is_write(&statement.sql) {
        return source.write(statement, false).map(|_| reply(String::new(), false, &[]));
    }
    show(&source, statement, arguments.text("format")?.unwrap_or(JSON))
}

fn query_file(arguments: &Arguments) -> Result<ToolResult> {
    let sql = arguments.required_text("sql")?;
    if !sql.contains("{file}") {
        bail!("The SQL must have {{file}} where the file is to be read.");
    }
    let path = CLICKHOUSE.string(arguments.required_text("path")?)?;
    let format = CLICKHOUSE.string(arguments.text("format")?.unwrap_or("Parquet"))?;
    let sql = sql.replace("{file}", &format!("file({path}, {format})"));
    show(&open()?, Statement { sql, params: Vec::new() }, JSON)
}

fn get_sample_data(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let database = name(arguments, "database")?;
    let table = name(arguments, "table")?;
    let limit =
        arguments.read("limit", "a whole number", |limit| limit.as_i64().or_else(|| limit.as_str()?.parse().ok()))?;
    let sql = format!("SELECT * FROM {database}.{table} LIMIT {}", limit.unwrap_or(10).clamp(1, 1000));
    show(&source, Statement { sql, params: Vec::new() }, JSON)
}

fn list_databases(_: &Arguments) -> Result<ToolResult> {
    catalog("SHOW DATABASES".into(), Vec::new(), "TabSeparated")
}

fn list_tables(arguments: &Arguments) -> Result<ToolResult> {
    catalog(format!("SHOW TABLES FROM {}", name(arguments, "database")?), Vec::new(), "TabSeparated")
}

fn describe_table(arguments: &Arguments) -> Result<ToolResult> {
    let database = name(arguments, "database")?;
    let table = name(arguments, "table")?;
    // ClickHouse would take the name for a file's path.
    if table.contains(['/', '.']) {
        bail!("Not found: there is no table {table}. For a file, send query_file with DESCRIBE {{file}}.");
    }
    catalog(format!("DESCRIBE TABLE {database}.{table}"), Vec::new(), TSV)
}

fn list_functions(arguments: &Arguments) -> Result<ToolResult> {
    let sql = "SELECT name, is_aggregate, case_insensitive, alias_to FROM system.functions WHERE positionCaseInsensitive(name, $1) > 0 ORDER BY name";
    catalog(sql.into(), vec![Value::Text(arguments.text("pattern")?.unwrap_or_default().into())], TSV)
}

fn catalog(sql: String, params: Vec<Value>, format: &str) -> Result<ToolResult> {
    show(&open()?, Statement { sql, params }, format)
}

fn show(source: &Source, statement: Statement, format: &str) -> Result<ToolResult> {
    let (text, cut, notes) = source.render(statement, format)?;
    Ok(reply(text, cut, &notes))
}

/// Cuts between lines, until the text fits even as JSON.
fn reply(mut text: String, mut cut: bool, notes: &[String]) -> ToolResult {
    let cap = caps().bytes;
    let notes: String = notes.iter().map(|note| format!("\n[Note: {}]", one_line(note))).collect();
    let notice = format!(
        "\n[Truncated: there is more than fits {cap} bytes (CHDB_MCP_MAX_RESULT_BYTES). Aggregate, or add a LIMIT.]"
    );
    loop {
        if cut && !text.ends_with('\n') {
            text.truncate(text.rfind('\n').map_or(text.len(), |end| end + 1));
        }
        let whole = [text.as_str(), if cut { &notice } else { "" }, &notes].concat();
        let structured = format!(r#"{{"result":{}}}"#, serde_json::Value::from(whole.as_str()));
        if structured.len() <= cap || text.is_empty() {
            return ToolResult { texts: vec![whole], structured: Some(structured), picture: None, is_error: false };
        }
        let fitting = (text.len() as f64 * cap as f64 / structured.len() as f64) as usize;
        text.truncate(text.floor_char_boundary(fitting.saturating_sub(notice.len())));
        cut = true;
    }
}
