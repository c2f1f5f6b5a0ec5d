use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;

use super::spec::{ALWAYS, CONNECTION, PARAMS, SQL, Spec};
use super::{caps, statement, text_result};
use crate::arguments::Arguments;
use crate::problem::{Problem, Result};
use crate::render::{self, one_line};
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::types::Dialect;
use crate::{guard, source};

pub const SPEC: Spec = Spec {
    name: "explain_query",
    description: "Show a query's plan without running it.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[SQL, PARAMS, CONNECTION],
    run,
};

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let mut statement = statement(arguments)?;
    let connection = source::from_arguments(arguments)?;
    let dialect = connection.dialect()?;
    let prefix = match dialect {
        Dialect::Sqlite => "EXPLAIN QUERY PLAN\n",
        Dialect::Datafusion => "EXPLAIN\n",
    };
    statement.sql.insert_str(0, prefix);
    guard::check_read(&statement.sql, dialect)?;

    let max_steps = caps().rows;
    let rows = connection.read(&statement, Some(max_steps as u32 + 1))?;
    let (mut steps, mut depths) = (Vec::new(), HashMap::new());
    while let Some(batch) = rows.next()? {
        let batch = render::decode(batch)?;
        for row in 0..batch.num_rows() {
            let step = match dialect {
                Dialect::Sqlite => tree_step(&batch, row, &mut depths),
                Dialect::Datafusion => titled_section(&batch, row),
            };
            steps.push(step.ok_or_else(|| Problem("The engine's plan has a form that is not known.".into()))?);
        }
    }
    if steps.len() > max_steps {
        steps[max_steps] = format!("\nNote: truncated at {max_steps} steps. Explain the query in parts.");
    }
    Ok(text_result(if steps.is_empty() { "The plan has no steps.".into() } else { steps.join("\n") }))
}

/// SQLite gives each step's id, its parent's id, an unused column and a description.
fn tree_step(batch: &RecordBatch, row: usize, depths: &mut HashMap<i64, usize>) -> Option<String> {
    let [id, parent, _, detail] = batch.columns() else { return None };
    let depth = depths.get(&parent.as_primitive_opt::<Int64Type>()?.value(row)).map_or(0, |depth| depth + 1);
    depths.insert(id.as_primitive_opt::<Int64Type>()?.value(row), depth);
    Some("  ".repeat(depth) + &one_line(detail.as_string_opt::<i32>()?.value(row)))
}

/// Other engines give a plan of many lines, after its title if it has one.
fn titled_section(batch: &RecordBatch, row: usize) -> Option<String> {
    let parts = batch.columns().iter().map(|column| Some(column.as_string_opt::<i32>()?.value(row).trim_end()));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":\n"))
}
