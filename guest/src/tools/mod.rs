//! The tools: which are on offer, and the way from a call to one of them.

pub mod describe_table;
pub mod execute_statement;
pub mod explain_query;
pub mod export_query;
mod list_tables;
pub mod login_sso;
mod plot_query;
mod run_query;
mod server_info;
pub mod spec;
mod whole;

use self::spec::Spec;
use crate::arguments::Arguments;
use crate::problem::{Problem, Result};
use crate::profiles::{chdb, duckdb, gizmosql, sql_explorer, sqlpad};
use crate::render::{Caps, clip};
use crate::wit::mcp::{Failure, Tool, ToolResult};
use crate::wit::settings::{self, Profile};
use crate::wit::types::Statement;
use crate::{grants, params, published};

const NATIVE: &[Spec] = &[
    run_query::SPEC,
    list_tables::SPEC,
    describe_table::SPEC,
    explain_query::SPEC,
    plot_query::SPEC,
    server_info::SPEC,
    export_query::SPEC,
    execute_statement::SPEC,
    login_sso::SPEC,
];

/// The tools of the profile in force, and what its errors start with.
fn presented() -> (&'static [Spec], &'static str) {
    match settings::presented() {
        _ if !settings::builtin_tools() => (&[], ""),
        Profile::Duckdb => (duckdb::TOOLS, ""),
        Profile::Chdb => (chdb::TOOLS, ""),
        Profile::Sqlpad => (sqlpad::TOOLS, ""),
        Profile::Native => (NATIVE, ""),
        Profile::Gizmosql => (gizmosql::TOOLS, gizmosql::ERROR_PREFIX),
        Profile::SqlExplorer => (sql_explorer::TOOLS, ""),
    }
}

pub fn listed() -> Vec<Tool> {
    let grants = grants::all();
    let mut tools: Vec<_> =
        presented().0.iter().filter(|spec| (spec.usable)(grants)).map(|spec| spec.listing(grants)).collect();
    match settings::presented() {
        Profile::Gizmosql => tools.iter_mut().for_each(|tool| gizmosql::refine(tool, grants)),
        Profile::Chdb => tools.iter_mut().for_each(chdb::refine),
        Profile::Sqlpad => tools.iter_mut().for_each(|tool| sqlpad::refine(tool, grants[0].writable)),
        _ => {}
    }
    // The operator's own tool takes the place of one with the same name.
    let own = published::tools();
    tools.retain(|tool| own.iter().all(|own| own.name != tool.name));
    [tools, own].concat()
}

pub fn call(name: &str, arguments: &str) -> Result<ToolResult, Failure> {
    let (specs, error_prefix) = presented();
    let built_in = || {
        let spec = specs.iter().find(|spec| spec.name == name && (spec.usable)(grants::all()))?;
        Some(spec.read_arguments(arguments).and_then(|arguments| (spec.run)(&arguments)))
    };
    let Some(mut outcome) = published::call(name, arguments).or_else(built_in) else {
        let names: Vec<_> = listed().into_iter().map(|tool| tool.name).collect();
        let problem = Problem(format!("There is no tool {name}. The tools are: {}.", names.join(", ")));
        return Err(Failure::NotFound(problem.into_text()));
    };
    if let (Ok(result), Profile::Gizmosql) = (&mut outcome, settings::presented()) {
        gizmosql::announce_reset(result);
    }
    let failed = |Problem(reason)| vec![Problem(format!("{error_prefix}{reason}")).into_text()];
    Ok(outcome.unwrap_or_else(|problem| ToolResult {
        texts: failed(problem),
        structured: None,
        picture: None,
        is_error: true,
    }))
}

pub fn statement(arguments: &Arguments) -> Result<Statement> {
    Ok(Statement { sql: arguments.required_text("sql")?.into(), params: params::parse(arguments.list("params")?)? })
}

pub fn caps() -> Caps {
    let caps = settings::caps();
    Caps {
        rows: caps.max_rows as usize,
        cell_chars: caps.max_cell_chars as usize,
        bytes: caps.max_result_bytes as usize,
        whole_if_alone: false,
        can_save: false,
    }
}

/// The argument `name` only lowers the cap on rows.
pub fn asked_caps(arguments: &Arguments, name: &str) -> Result<Caps> {
    let caps = caps();
    Ok(Caps { rows: caps.rows.min(arguments.count_within(name, u32::MAX, u32::MAX)? as usize), ..caps })
}

pub fn text_result(text: String) -> ToolResult {
    ToolResult { texts: vec![clip(text, caps().bytes)], structured: None, picture: None, is_error: false }
}
