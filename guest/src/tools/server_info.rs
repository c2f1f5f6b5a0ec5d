use super::spec::{ALWAYS, Spec};
use super::text_result;
use crate::arguments::Arguments;
use crate::grants;
use crate::problem::Result;
use crate::render::one_line;
use crate::source;
use crate::wit::export_directory;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::settings::{self, Engine, Grant};
use crate::wit::types::Fact;

pub const SPEC: Spec = Spec {
    name: "server_info",
    description: "Show connections, grants, limits and versions.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[],
    run,
};

fn run(_: &Arguments) -> Result<ToolResult> {
    let caps = settings::caps();
    let mut lines = vec![
        format!("sqlmoat {}", env!("CARGO_PKG_VERSION")),
        format!(
            "Limits: {} rows, {} characters a cell, {} bytes a result, {} s a call",
            caps.max_rows,
            caps.max_cell_chars,
            caps.max_result_bytes,
            f64::from(caps.timeout_ms) / 1000.0
        ),
        format!("Export: {}", if export_directory::granted() { "new files in one directory" } else { "not granted" }),
        "Connections (the first is the default):".into(),
    ];
    lines.extend(source::survey().into_iter().map(|(grant, facts)| connection(grant, facts)));
    let saved = grants::all().iter().filter(|grant| grant.engine == Engine::Saved);
    lines.extend(saved.map(|grant| format!("- {}: results kept with save_as", grants::label(grant))));
    Ok(text_result(lines.join("\n")))
}

fn connection(grant: &Grant, facts: Result<Vec<Fact>>) -> String {
    let state = match facts {
        Ok(facts) => facts
            .iter()
            .fold("ready".into(), |state, fact| format!("{state}; {}: {}", fact.name, one_line(&fact.value))),
        Err(problem) => problem.into_text(),
    };
    format!("- {}: {}; {state}", grants::label(grant), if grant.writable { "read-write" } else { "read-only" })
}
