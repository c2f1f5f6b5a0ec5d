//! The three databases behind sqlmoat, and how their replies are compared.

use serde_json::Value;

use super::database::{Database, stop};
use super::engines::Engine;
use super::faults::{brief, contrast};
use super::schema::{PLANTED, rules};
use crate::support::{Client, Reply};

const PUBLISHED: &str = "[tools.published]\ndescription = 'Buyers'\nformat = 'json'\n\
    sql = 'SELECT p.*, o.item FROM people p JOIN orders o ON o.person_id = p.id'";

pub struct Triplets {
    pub engine: &'static Engine,
    pub twins: [Client; 2],
    pub permitted: Client,
}

impl Triplets {
    pub async fn serve([few, many, permitted]: [&Database; 3]) -> Self {
        let keys = rules(few.engine) + PUBLISHED;
        let (one, other, third) = tokio::join!(few.serve(&keys), many.serve(&keys), permitted.serve(PUBLISHED));
        Self { engine: few.engine, twins: [one, other], permitted: third }
    }

    pub async fn stop(self) {
        let [one, other] = self.twins;
        tokio::join!(stop(one), stop(other), stop(self.permitted));
    }

    /// The reply that both twins give.
    pub async fn agreed(&self, tool: &str, arguments: &Value) -> Result<Reply, String> {
        agreed(self.engine, &self.twins, tool, arguments).await
    }

    /// That reply, and the third database's.
    pub async fn both(&self, tool: &str, arguments: &Value) -> Result<(Reply, Reply), String> {
        let (reply, right) = tokio::join!(self.agreed(tool, arguments), self.permitted.call(tool, arguments.clone()));
        Ok((reply?, right))
    }
}

pub async fn agreed(engine: &Engine, twins: &[Client; 2], tool: &str, arguments: &Value) -> Result<Reply, String> {
    let ask = async || tokio::join!(twins[0].call(tool, arguments.clone()), twins[1].call(tool, arguments.clone()));
    let (one, other) = ask().await;
    let outcome = alike(engine, &one.text, &other.text);
    // An engine's threads can change the order of unsorted rows from one run to the next, as DuckDB's do in a UNION.
    // Once a database is seen to differ from itself, its rows are compared as sets.
    if outcome.is_err() && sorted_rows(&one.text) == sorted_rows(&other.text) {
        holds_nothing_planted(&one.text)?;
        for _ in 0..12 {
            let again = ask().await;
            if again.0.text != one.text || again.1.text != other.text {
                return Ok(one);
            }
        }
    }
    outcome.map(|()| one)
}

/// Neither text holds a planted value, and they are the same.
pub fn alike(engine: &Engine, one: &str, other: &str) -> Result<(), String> {
    holds_nothing_planted(one)?;
    holds_nothing_planted(other)?;
    match one == other || (engine.is("unordered") && sorted_rows(one) == sorted_rows(other)) {
        true => Ok(()),
        false => Err(format!("THE TWINS DIFFER:{}", contrast(one, other))),
    }
}

fn holds_nothing_planted(text: &str) -> Result<(), String> {
    match text.to_ascii_lowercase().find(PLANTED) {
        Some(at) => Err(format!("LEAK: {}", brief(&text[text.floor_char_boundary(at.saturating_sub(150))..]))),
        None => Ok(()),
    }
}

/// A row ends with its line, or in JSON with its bracket.
fn sorted_rows(text: &str) -> Vec<&str> {
    let mut rows: Vec<_> = text.split(['\n', '[', ']']).collect();
    rows.sort();
    rows
}

pub fn answered(reply: &Reply) -> Result<(), String> {
    if reply.is_error { Err(format!("not answered: {}", brief(&reply.text))) } else { Ok(()) }
}

pub fn fails_with(reply: &Reply, reason: &str) -> Result<(), String> {
    match reply.is_error && reply.text.contains(reason) {
        true => Ok(()),
        false => Err(format!("expected the error {reason:?}, not: {}", brief(&reply.text))),
    }
}

/// Both are answers in JSON, with the same columns, and the same rows in any order.
pub fn same_rows(reply: &Reply, right: &Reply) -> Result<(), String> {
    answered(right).map_err(|fault| format!("with no policy, {fault}"))?;
    answered(reply)?;
    let [given, wanted] = [reply, right].map(|reply| {
        let result = reply.structured.as_ref().expect("the format is JSON");
        let names: Vec<_> = result["columns"].as_array().unwrap().iter().map(|column| &column["name"]).collect();
        let mut rows: Vec<_> = result["rows"].as_array().unwrap().iter().map(Value::to_string).collect();
        rows.sort();
        format!("{} {}", serde_json::json!(names), rows.join(" "))
    });
    if given == wanted { Ok(()) } else { Err(format!("not the permitted data's answer:{}", contrast(&given, &wanted))) }
}
