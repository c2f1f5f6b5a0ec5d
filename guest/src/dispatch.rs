//! Which tools are on offer, and the way from a call to one of them.

use crate::problem::{Problem, Result};
use crate::profiles::{chdb, duckdb, gizmosql, sql_explorer, sqlpad};
use crate::tools::NATIVE;
use crate::tools::spec::Spec;
use crate::wit::mcp::{Failure, Tool, ToolResult};
use crate::wit::settings::{self, Profile};
use crate::{grants, published};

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
        Profile::Gizmosql => {
            for tool in &mut tools {
                gizmosql::refine(tool, grants);
            }
        }
        Profile::Chdb => {
            for tool in &mut tools {
                chdb::refine(tool);
            }
        }
        Profile::Sqlpad => {
            for tool in &mut tools {
                sqlpad::refine(tool, grants[0].writable);
            }
        }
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
        let problem = Problem::new(format!("There is no tool {name}. The tools are: {}.", names.join(", ")));
        return Err(Failure::NotFound(problem.into_text()));
    };
    if let (Ok(result), Profile::Gizmosql) = (&mut outcome, settings::presented()) {
        gizmosql::announce_reset(result);
    }
    let failed = |problem: Problem| vec![problem.reworded(|reason| format!("{error_prefix}{reason}")).into_text()];
    Ok(outcome.inspect_err(Problem::report).unwrap_or_else(|problem| ToolResult {
        texts: failed(problem),
        structured: None,
        picture: None,
        is_error: true,
    }))
}
