//! Runs the statements of `reads.txt` and `writes.txt`.
//!
//! The twins must always agree. A statement followed by `=> reason` must fail with that. Any other must be answered,
//! and as the third database answers it, unless its heading says `twins only`. More arguments for the tool can
//! stand before a statement, as a JSON object.

use serde_json::{Value, json};

use super::faults::{Faults, contrast};
use super::table::entries;
use super::triplets::{Triplets, answered, fails_with, same_rows};

pub async fn check(triplets: &Triplets, tool: &str, file: &str, faults: &mut Faults) {
    for (remark, line) in entries(file, triplets.engine) {
        faults.add(&line, check_one(triplets, tool, &remark, &line).await);
    }
}

/// The tool's arguments, and the error that is expected.
pub fn parse(line: &str) -> (Value, Option<&str>) {
    let (call, reason) = line.rsplit_once(" => ").map_or((line, None), |(call, reason)| (call, Some(reason)));
    let (more, sql) = call.split_at(if call.starts_with('{') { call.find("} ").unwrap() + 1 } else { 0 });
    let mut arguments = if more.is_empty() { json!({}) } else { serde_json::from_str(more).unwrap() };
    arguments["sql"] = json!(sql.trim_start());
    (arguments, reason)
}

async fn check_one(triplets: &Triplets, tool: &str, remark: &str, line: &str) -> Result<(), String> {
    let (mut arguments, reason) = parse(line);
    if tool == "run_query" {
        arguments["format"] = json!("json");
    }
    if let Some(reason) = reason {
        return fails_with(&triplets.agreed(tool, &arguments).await?, reason);
    }
    if remark == "twins only" {
        return answered(&triplets.agreed(tool, &arguments).await?);
    }
    let (reply, right) = triplets.both(tool, &arguments).await?;
    if tool == "run_query" {
        return same_rows(&reply, &right);
    }
    answered(&reply)?;
    // The first line counts the rows, and notes may follow.
    match reply.text.lines().next() == right.text.lines().next() {
        true => Ok(()),
        false => Err(format!("not the permitted data's answer:{}", contrast(&reply.text, &right.text))),
    }
}
