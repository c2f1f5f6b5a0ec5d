//! The tools: which are on offer, and the way from a call to one of them.

mod describe_table;
mod execute_statement;
mod explain_query;
mod export_query;
mod list_tables;
mod run_query;
mod server_info;
mod spec;
mod whole;

use self::spec::Spec;
use crate::arguments::Arguments;
use crate::params;
use crate::problem::{Problem, Result};
use crate::render::{Caps, clip};
use crate::wit::mcp::{Failure, Tool, ToolResult};
use crate::wit::settings;
use crate::wit::types::Statement;

const ALL: [&Spec; 7] = [
    &run_query::SPEC,
    &list_tables::SPEC,
    &describe_table::SPEC,
    &explain_query::SPEC,
    &server_info::SPEC,
    &export_query::SPEC,
    &execute_statement::SPEC,
];

pub fn listed() -> Vec<Tool> {
    let grants = settings::grants();
    ALL.iter().filter(|spec| (spec.usable)(&grants)).map(|spec| spec.listing(&grants)).collect()
}

pub fn call(name: &str, arguments: &str) -> Result<ToolResult, Failure> {
    let Some(spec) = ALL.iter().find(|spec| spec.name == name && (spec.usable)(&settings::grants())) else {
        let names: Vec<_> = listed().into_iter().map(|tool| tool.name).collect();
        let problem = Problem(format!("There is no tool {name}. The tools are: {}.", names.join(", ")));
        return Err(Failure::NotFound(problem.into_text()));
    };
    let known: Vec<_> = spec.arguments.iter().map(|argument| argument.name).collect();
    let outcome = Arguments::parse(arguments, &known).and_then(|arguments| (spec.run)(&arguments));
    Ok(outcome.unwrap_or_else(|problem| ToolResult {
        texts: vec![problem.into_text()],
        structured: None,
        is_error: true,
    }))
}

fn statement(arguments: &Arguments) -> Result<Statement> {
    Ok(Statement { sql: arguments.required_text("sql")?.into(), params: params::parse(arguments.list("params")?)? })
}

fn caps() -> Caps {
    let caps = settings::caps();
    Caps {
        rows: caps.max_rows as usize,
        cell_chars: caps.max_cell_chars as usize,
        bytes: caps.max_result_bytes as usize,
        whole_if_alone: false,
    }
}

fn text_result(text: String) -> ToolResult {
    ToolResult { texts: vec![clip(text, caps().bytes)], structured: None, is_error: false }
}
