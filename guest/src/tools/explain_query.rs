use std::collections::HashMap;

use super::spec::{ALWAYS, CATALOG, CONNECTION, PARAMS, SCHEMA, SQL, Spec};
use super::{statement, text_result};
use crate::arguments::Arguments;
use crate::caps::caps;
use crate::problem::{Result, bail};
use crate::render::{cell_text, one_line};
use crate::source::Source;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::types::Statement;

pub const SPEC: Spec = Spec {
    name: "explain_query",
    description: "Show a query's plan without running it.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[SQL, PARAMS, CONNECTION, CATALOG, SCHEMA],
    run,
};

/// A title, which may be empty, and a plan.
pub type Section = (String, String);

fn run(arguments: &Arguments) -> Result<ToolResult> {
    Ok(text_result(text(&sections(&Source::from_arguments(arguments)?, statement(arguments)?)?)))
}

pub fn text(sections: &[Section]) -> String {
    let titled = |(title, plan): &Section| if title.is_empty() { plan.clone() } else { format!("{title}:\n{plan}") };
    if sections.is_empty() {
        "The plan has no steps.".into()
    } else {
        sections.iter().map(titled).collect::<Vec<_>>().join("\n")
    }
}

pub fn sections(source: &Source, mut statement: Statement) -> Result<Vec<Section>> {
    let spelling = &source.catalog.dialect()?.spelling;
    statement.sql = format!("{}\n{}", spelling.explain, statement.sql);
    let max_steps = caps().rows;
    let rows = source.read(statement, Some(max_steps + 1))?;
    let mut sections = Vec::new();
    let mut depths = HashMap::new();
    while let Some(batch) = rows.next_batch()? {
        for row in 0..batch.num_rows() {
            let cells: Vec<_> = (0..batch.num_columns()).map(|column| cell_text(&batch, column, row)).collect();
            sections.push(match cells.as_slice() {
                [id, parent, _, step] if spelling.plan_is_tree => {
                    let depth = depths.get(parent).map_or(0, |depth| depth + 1);
                    depths.insert(id.clone(), depth);
                    (String::new(), "  ".repeat(depth) + &one_line(step))
                }
                [titles @ .., plan] => (titles.join(" "), plan.trim_end().into()),
                [] => bail!("The engine's plan has no columns."),
            });
        }
    }
    if let Some(extra) = sections.get_mut(max_steps) {
        *extra = (String::new(), format!("\nNote: truncated at {max_steps} steps. Explain the query in parts."));
    }
    Ok(sections)
}
