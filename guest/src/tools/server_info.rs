use super::spec::{ALWAYS, Spec};
use super::text_result;
use crate::arguments::Arguments;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::problem::Result;
use crate::render::one_line;
use crate::source::Source;
use crate::wit::export_directory;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::settings::{self, Engine, Grant};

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
    lines.extend(grants::all().iter().map(connection));
    Ok(text_result(lines.join("\n")))
}

fn connection(grant: &Grant) -> String {
    if grant.engine == Engine::Saved {
        // Asking it would start a worker that may never be needed.
        return format!("- {}: results kept with save_as", grants::label(grant));
    }
    let state = match Source::open(grant.clone(), &DEFAULT_SCOPE).and_then(|source| Ok(source.catalog.about()?)) {
        Ok(facts) => facts
            .iter()
            .fold("ready".into(), |state, fact| format!("{state}; {}: {}", fact.name, one_line(&fact.value))),
        Err(problem) => problem.into_text(),
    };
    format!("- {}: {}; {state}", grants::label(grant), if grant.writable { "read-write" } else { "read-only" })
}
