//! Generated statements, of which the engine is the judge.

use serde_json::json;

use super::faults::{Faults, brief};
use super::generator::Generator;
use super::triplets::{Triplets, same_rows};

#[derive(Default)]
struct Counts {
    /// The third database does not answer it.
    invalid: usize,
    answered: usize,
    refusals: Vec<String>,
}

pub async fn check(triplets: &Triplets, keywords: &[String], faults: &mut Faults) {
    let rounds = if triplets.engine.is("slow") { 40 } else { 150 };
    let (mut generator, mut counts) = (Generator::new(triplets.engine, keywords, rounds), Counts::default());
    for (sql, _) in &mut generator {
        faults.add(format!("{sql:?}"), check_one(triplets, &sql, &mut counts).await);
    }
    let (Counts { invalid, answered, refusals }, seed) = (counts, generator.seed);
    let summary = format!("seed {seed}: {answered} answered, {} refused, {invalid} invalid", refusals.len());
    faults.note(&summary);
    faults.require(answered * 4 > generator.made, &summary, "too few are valid");
    let examples = refusals[..refusals.len().min(20)].join("\n      ");
    faults.require(answered >= refusals.len() * 4, &summary, format!("too many are refused:\n      {examples}"));
}

async fn check_one(triplets: &Triplets, sql: &str, counts: &mut Counts) -> Result<(), String> {
    let (reply, right) = triplets.both("run_query", &json!({"sql": sql, "format": "json"})).await?;
    if reply.text.contains("failed inside") {
        return Err(reply.text);
    }
    if right.is_error {
        counts.invalid += 1;
    } else if reply.is_error && reply.text.starts_with("Refused: ") {
        counts.refusals.push(format!("{sql:?}: {}", brief(&reply.text)));
    } else {
        same_rows(&reply, &right)?;
        counts.answered += 1;
    }
    Ok(())
}
