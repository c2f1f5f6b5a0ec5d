//! The entry point of `sqlmoat-tools.wasm`: each tool as a typed function, which `wit/tools.wit` describes.

#![cfg(target_family = "wasm")]

#[allow(missing_docs, clippy::too_many_arguments)]
mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "root" });
}

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use sqlmoat_contract::mcp::{Failure, ToolResult};
use sqlmoat_front::BAD_SETTINGS;
use sqlmoat_front::control::{self, Form};

use crate::bindings::{Format, Guest, Parameter, Plot, PlotKind, PublishedTool};

struct Tools;

bindings::export!(Tools with_types_in bindings);

/// The error is text for the agent.
type Answer<T> = Result<T, String>;

impl Guest for Tools {
    fn list_tables(search: Option<String>, offset: Option<u32>, connection: Option<String>) -> Answer<String> {
        call_for_text("list_tables", json!({"search": search, "offset": offset, "connection": connection}))
    }

    fn describe_table(table: String, stats: Option<bool>, connection: Option<String>) -> Answer<String> {
        call_for_text("describe_table", json!({"table": table, "stats": stats, "connection": connection}))
    }

    fn run_query(
        sql: String,
        params: Vec<Parameter>,
        max_rows: Option<u32>,
        format: Option<Format>,
        connection: Option<String>,
    ) -> Answer<String> {
        let params = typed_values(params);
        let format = format.map(format_name);
        let arguments =
            json!({"sql": sql, "params": params, "max_rows": max_rows, "format": format, "connection": connection});
        call_for_text("run_query", arguments)
    }

    fn explain_query(sql: String, params: Vec<Parameter>, connection: Option<String>) -> Answer<String> {
        call_for_text("explain_query", json!({"sql": sql, "params": typed_values(params), "connection": connection}))
    }

    fn plot_query(
        sql: String,
        params: Vec<Parameter>,
        kind: Option<PlotKind>,
        title: Option<String>,
        log: Option<bool>,
        connection: Option<String>,
    ) -> Answer<Plot> {
        let params = typed_values(params);
        let kind = kind.map(kind_name);
        let arguments =
            json!({"sql": sql, "params": params, "kind": kind, "title": title, "log": log, "connection": connection});
        let result = call("plot_query", &arguments.to_string())?;
        Ok(Plot { text: text_of(&result), png_base64: result.picture.map(|png| BASE64_STANDARD.encode(png)) })
    }

    fn server_info() -> Answer<String> {
        call_for_text("server_info", json!({}))
    }

    fn list_published_tools() -> Answer<Vec<PublishedTool>> {
        configure()?;
        let names = control::published_tools();
        let published = sqlmoat_front::offer().tools.into_iter().filter(|tool| names.contains(&tool.name));
        Ok(published
            .map(|tool| PublishedTool {
                name: tool.name,
                description: tool.description,
                input_schema: tool.input_schema,
            })
            .collect())
    }

    fn call_published_tool(name: String, arguments: String) -> Answer<String> {
        configure()?;
        if !control::published_tools().contains(&name) {
            return Err(format!("There is no published tool {name}. list-published-tools gives those that there are."));
        }
        call(&name, &arguments).map(|result| text_of(&result))
    }
}

fn configure() -> Answer<()> {
    control::configure(Form::Tools).map_err(|_| format!("Unavailable: {BAD_SETTINGS}."))
}

fn call(tool: &str, arguments: &str) -> Answer<ToolResult> {
    configure()?;
    match sqlmoat_front::call_tool(tool, arguments) {
        Ok(result) if result.is_error => Err(text_of(&result)),
        Ok(result) => Ok(result),
        // Only a built-in tool can be missing here, and the guest would name tools that are no functions.
        Err(Failure::NotFound(_)) => {
            Err("The operator has hidden the built-in tools. Use list-published-tools and call-published-tool.".into())
        }
        Err(Failure::Invalid(reason) | Failure::Failed(reason)) => Err(reason),
    }
}

/// The guest takes an argument that is null as one that is left out.
fn call_for_text(tool: &str, arguments: Value) -> Answer<String> {
    call(tool, &arguments.to_string()).map(|result| text_of(&result))
}

/// The answer, and then its notes, with an empty line before each.
fn text_of(result: &ToolResult) -> String {
    result.texts.iter().map(|text| text.trim_end_matches('\n')).collect::<Vec<_>>().join("\n\n")
}

/// Numbers cross as text, since JSON cannot hold all of them exactly.
fn typed_values(params: Vec<Parameter>) -> Vec<Value> {
    let typed = |parameter| match parameter {
        Parameter::Null => Value::Null,
        Parameter::Boolean(truth) => truth.into(),
        Parameter::Integer(number) => json!({"type": "bigint", "value": number.to_string()}),
        Parameter::Real(number) => json!({"type": "number", "value": format!("{number:?}")}),
        Parameter::Text(text) => text.into(),
        Parameter::Base64(text) => json!({"type": "binary", "value": text}),
    };
    params.into_iter().map(typed).collect()
}

fn format_name(format: Format) -> &'static str {
    match format {
        Format::Markdown => "markdown",
        Format::Csv => "csv",
        Format::Json => "json",
        Format::Jsonl => "jsonl",
    }
}

fn kind_name(kind: PlotKind) -> &'static str {
    match kind {
        PlotKind::Bar => "bar",
        PlotKind::Line => "line",
        PlotKind::Scatter => "scatter",
        PlotKind::Histogram => "histogram",
        PlotKind::Stacked => "stacked",
    }
}
