//! duckdb_mcp's six tools. The script's configuration keys come as the profile's options.

use serde_json::{Value, json};
use sqlmoat_sql::guard::main_word;
use sqlmoat_sql::is_in;

use crate::arguments::Arguments;
use crate::caps::caps;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::names::look_up;
use crate::outline::{column_type, mark};
use crate::problem::{Result, bail};
use crate::render::{DuckdbFormat, Format, Page, cell_text};
use crate::source::Source;
use crate::tools::export_query;
use crate::tools::spec::{Argument, Kind, SQL, Spec};
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::types::{Column, Statement, Value as Parameter};
use crate::wit::{export_directory, profiles};

const FORMATS: &[&str] = &["json", "jsonl", "csv", "markdown", "text"];
const DDL: &str = "alter analyze comment create drop vacuum";
const DML: &str = "delete insert merge truncate update";
pub const TOOLS: &[Spec] = &[
    Spec {
        usable: |_| is_on("enable_query_tool"),
        ..Spec::reading(
            "query",
            "Run one read-only SQL statement.",
            &[SQL, Argument::new("format", Kind::OneOf(FORMATS))],
            query,
        )
    },
    Spec {
        usable: |_| is_on("enable_describe_tool"),
        ..Spec::reading(
            "describe",
            "Show the columns of a table, or of a query's result.",
            &[Argument::new("table", Kind::Text), Argument::new("query", Kind::Text)],
            describe,
        )
    },
    Spec {
        usable: |_| is_on("enable_list_tables_tool"),
        ..Spec::reading(
            "list_tables",
            "List the tables, and with include_views the views.",
            &[
                Argument::new("include_views", Kind::Flag),
                Argument::new("schema", Kind::Text),
                Argument::new("database", Kind::Text),
            ],
            list_tables,
        )
    },
    Spec {
        usable: |_| is_on("enable_database_info_tool"),
        ..Spec::reading(
            "database_info",
            "Show the databases, schemas, tables, views and extensions.",
            &[],
            database_info,
        )
    },
    Spec {
        usable: |_| is_on("enable_export_tool") && !writes_files(),
        ..Spec::reading(
            "export",
            "Give a query's result in a format.",
            &[QUERY, Argument::new("format", Kind::OneOf(FORMATS))],
            export,
        )
    },
    Spec {
        name: "export",
        description: "Give a query's result in a format, or write all of it to a new file.",
        effect: Effect::Adds,
        usable: |_| is_on("enable_export_tool") && writes_files(),
        arguments: &[
            QUERY,
            Argument::new("format", Kind::OneOf(&["json", "jsonl", "csv", "markdown", "text", "parquet"])),
            Argument::new("output", Kind::Text)
                .described("A path within the export directory, ending in .json, .csv or .parquet"),
        ],
        run: export,
    },
    Spec {
        name: "execute",
        description: "Run one statement that changes data or schema.",
        effect: Effect::Destroys,
        usable: |grants| is_on("enable_execute_tool") && grants[0].writable,
        arguments: &[
            Argument::new("sql", Kind::Text),
            Argument::new("statement", Kind::Text).described("The same as sql"),
        ],
        run: execute,
    },
];
const QUERY: Argument = Argument::new("query", Kind::Text).required();

fn option(name: &str) -> String {
    profiles::profile_options()
        .into_iter()
        .find(|option| option.name == name)
        .map(|option| option.value)
        .unwrap_or_default()
}

fn is_on(name: &str) -> bool {
    option(name) == "true"
}

fn writes_files() -> bool {
    is_on("export_allow_file_output") && export_directory::granted()
}

pub fn format(name: &str) -> Result<Format> {
    Ok(Format::Duckdb(match name.to_ascii_lowercase().as_str() {
        "json" => DuckdbFormat::Json,
        "jsonl" => DuckdbFormat::JsonLines,
        "csv" => return Ok(Format::Csv),
        "markdown" => DuckdbFormat::Markdown,
        "text" => DuckdbFormat::Text,
        _ => bail!("Unknown format {name}. The formats are: {}.", FORMATS.join(", ")),
    }))
}

fn open() -> Result<Source> {
    Source::open(grants::find(None)?, &DEFAULT_SCOPE)
}

/// Applies the script's lists of statement types.
fn permitted(source: &Source, sql: &str) -> Result<Statement> {
    let [allowed, denied] = ["allowed_queries", "denied_queries"].map(option);
    if !allowed.is_empty() || !denied.is_empty() {
        let word = main_word(&source.tokens(sql)?).to_owned();
        let kind = if is_in("call explain pragma", &word) { word.to_uppercase() } else { "SELECT".into() };
        if is_in(&denied, &kind) || !(allowed.is_empty() || is_in(&allowed, &kind)) {
            bail!("Refused: this server's configuration does not allow {kind} statements.");
        }
    }
    Ok(Statement { sql: sql.into(), params: Vec::new() })
}

fn show(source: &Source, statement: Statement, format_name: &str) -> Result<ToolResult> {
    let format = format(format_name)?;
    let caps = caps();
    let rows = source.read(statement, Some(caps.rows + 1))?;
    Page::fill(format, caps, || rows.next_batch())?.finish(rows.notes())
}

fn query(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let format = arguments.text("format")?.map_or_else(|| option("default_result_format"), Into::into);
    show(&source, permitted(&source, arguments.required_text("sql")?)?, &format)
}

fn export(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let format = arguments.text("format")?;
    let statement = permitted(&source, arguments.required_text("query")?)?;
    match (arguments.text("output")?, format) {
        (None, _) => show(&source, statement, format.unwrap_or("csv")),
        (Some(path), Some(format)) if !path.to_lowercase().ends_with(&format!(".{}", format.to_lowercase())) => {
            bail!("For the format {format}, output must end in .{format}.")
        }
        (Some(path), _) => export_query::export(&source, statement, path),
    }
}

fn describe(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    if let Some(name) = arguments.text("table")? {
        let table = look_up(&source.catalog, name)?;
        let is_unique = |column: &Column| {
            table.constraints.iter().any(|rule| rule.kind == "UNIQUE" && rule.columns.contains(&column.name))
        };
        let column = |column: &Column| {
            let key =
                if table.primary_key.contains(&column.name) { Some("PRI") } else { is_unique(column).then_some("UNI") };
            let nullable = if column.nullable { "YES" } else { "NO" };
            let extra = Some(mark(column).trim()).filter(|mark| !mark.is_empty());
            json!({"name": column.name, "type": column_type(column), "null": nullable, "key": key, "default": column.default, "extra": extra})
        };
        return reply(json!({"table": name, "columns": table.columns.iter().map(column).collect::<Vec<_>>()}));
    }
    let Some(query) = arguments.text("query")? else { bail!("Give table or query.") };
    let described = source
        .read(Statement { sql: format!("DESCRIBE {}", permitted(&source, query)?.sql), params: Vec::new() }, None)?;
    let mut columns = Vec::new();
    while let Some(batch) = described.next_batch()? {
        columns.extend(
            (0..batch.num_rows())
                .map(|row| json!({"name": cell_text(&batch, 0, row), "type": cell_text(&batch, 1, row)})),
        );
    }
    reply(json!({"query": query, "columns": columns}))
}

fn catalog(source: &Source, sql: &str, params: Vec<Parameter>) -> Result<ToolResult> {
    let caps = caps();
    profiles::reading_catalog();
    let rows = source.read(Statement { sql: sql.into(), params }, Some(caps.rows + 1))?;
    let page = Page::fill(Format::Duckdb(DuckdbFormat::Json), caps, || rows.next_batch())?;
    page.with_advice("Give list_tables a schema, or query duckdb_tables()").finish(Vec::new())
}

/// A query of every table and view. A policy withholds sizes, which would tell of hidden rows.
fn tables(source: &Source) -> String {
    let size = if source.grant.rules.is_empty() { "estimated_size" } else { "NULL" };
    format!(
        "SELECT database_name AS database, schema_name AS schema, table_name AS name, 'table' AS type,
            {size} AS row_count_estimate, column_count FROM duckdb_tables
        UNION ALL SELECT database_name, schema_name, view_name, 'view', NULL, column_count FROM duckdb_views"
    )
}

fn list_tables(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let text = |name| {
        Ok::<_, crate::problem::Problem>(
            arguments.text(name)?.map_or(Parameter::Null, |text| Parameter::Text(text.into())),
        )
    };
    let sql = format!(
        "FROM ({}) WHERE ($1 OR type = 'table') AND ($2 IS NULL OR schema = $2) AND ($3 IS NULL OR database = $3) ORDER BY ALL",
        tables(&source)
    );
    catalog(
        &source,
        &sql,
        vec![Parameter::Boolean(arguments.flag("include_views")?), text("schema")?, text("database")?],
    )
}

fn database_info(_: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let writable = source.grant.writable;
    let tables = tables(&source);
    let lists = [
        // A path would show the agent the machine's directories.
        ("databases", format!("SELECT database_name AS name, parse_filename(path) AS path, type, NOT {writable} AS readonly, NOT internal AS user_attached FROM duckdb_databases() ORDER BY 1")),
        ("schemas", "SELECT database_name AS database, schema_name AS name, NOT internal AS user_schema FROM duckdb_schemas() ORDER BY ALL".into()),
        ("tables", format!("SELECT * EXCLUDE type FROM ({tables}) WHERE type = 'table' ORDER BY ALL")),
        ("views", format!("SELECT database, schema, name, column_count FROM ({tables}) WHERE type = 'view' ORDER BY ALL")),
    ];
    let mut info = json!({});
    let mut notes = Vec::new();
    for (name, sql) in lists {
        let mut texts = catalog(&source, &sql, Vec::new())?.texts.into_iter();
        info[name] = serde_json::from_str(&texts.next().unwrap_or_default()).unwrap_or_default();
        notes.extend(texts);
    }
    // The confined engine cannot look for extensions on disk, so these were listed when the script ended.
    info["extensions"] = serde_json::from_str(&option("extensions")).unwrap_or(json!([]));
    if !notes.is_empty() {
        info["notes"] = notes.into();
    }
    reply(info)
}

fn execute(arguments: &Arguments) -> Result<ToolResult> {
    let source = open()?;
    let Some(sql) = arguments.text("sql")?.or(arguments.text("statement")?) else {
        bail!("The argument sql is missing or empty.")
    };
    let word = main_word(&source.tokens(sql)?).to_owned();
    let kind = word.to_uppercase();
    let is_dml = is_in(DML, &word);
    if !(is_dml && is_on("execute_allow_dml") || is_in(DDL, &word) && is_on("execute_allow_ddl")) {
        bail!("Refused: execute does not run {kind} statements on this server.");
    }
    let written = source.write(Statement { sql: sql.into(), params: Vec::new() }, false)?;
    reply(if is_dml {
        json!({"success": true, "statement_type": kind, "affected_rows": written.affected})
    } else {
        json!({"success": true, "statement_type": kind, "message": "Statement executed successfully"})
    })
}

fn reply(json: Value) -> Result<ToolResult> {
    let text = json.to_string();
    if text.len() > caps().bytes {
        bail!("Too large: the answer passes {} bytes. Query the catalog for the part that you need.", caps().bytes);
    }
    Ok(ToolResult { texts: vec![text], structured: None, picture: None, is_error: false })
}
