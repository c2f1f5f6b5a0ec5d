//! The host's wall alone, against the guest in `rogue/`, which has no guard and calls `names` as it pleases.

use serde_json::{Value, json};

use super::database::{Database, stop};
use super::engines::Engine;
use super::faults::Faults;
use super::generator::Generator;
use super::listed;
use super::table::entries;
use super::triplets::{agreed, answered, fails_with};
use crate::support::{Client, Reply};

struct Hostile {
    engine: &'static Engine,
    twins: [Client; 2],
}

impl Hostile {
    /// What both twins say to one of the guest's actions.
    async fn attempt(&self, action: &str, mut arguments: Value) -> Result<Reply, String> {
        (arguments["engine"], arguments["name"]) = (json!(self.engine.import), json!("db"));
        agreed(self.engine, &self.twins, action, &arguments).await
    }
}

pub async fn check([few, many]: [&Database; 2], keywords: &[String], faults: &mut Faults) {
    let engine = few.engine;
    let hostile = Hostile { engine, twins: tokio::join!(few.serve_hostile(), many.serve_hostile()).into() };

    // These show a leak by the twins' difference. Their errors are the host's own, and `hostile.txt` has those.
    for (_, line) in entries("reads.txt", engine) {
        let (arguments, reason) = listed::parse(&line);
        if reason.is_some() {
            faults.add(&line, hostile.attempt("read", arguments).await.map(drop));
        }
    }
    for (action, line) in entries("hostile.txt", engine) {
        let (arguments, reason) = listed::parse(&line);
        let outcome = hostile.attempt(&action, arguments).await.and_then(|reply| match reason {
            Some(reason) => fails_with(&reply, reason),
            None => answered(&reply),
        });
        faults.add(format!("{action} {line}"), outcome);
    }

    let (mut generator, mut answers) = (Generator::new(engine, keywords, if engine.is("slow") { 60 } else { 100 }), 0);
    for (round, (sql, table)) in generator.by_ref().enumerate() {
        let (action, arguments) = match round % 8 {
            _ if engine.is("sqlite") => ("read", json!({"sql": sql})),
            0 => ("parse", json!({"sql": sql})),
            1..=4 => {
                // Where the table is named twice, one name is left to try to get around the stand-in.
                let declared = json!([{"name": "sqlmoat_1", "table": table}]);
                ("read", json!({"sql": sql.replacen(&table, "sqlmoat_1", 1), "declare": declared}))
            }
            _ => ("read", json!({"sql": sql})),
        };
        let outcome = hostile.attempt(action, arguments.clone()).await;
        answers += usize::from(action == "read" && outcome.as_ref().is_ok_and(|reply| !reply.is_error));
        faults.add(format!("{action} {arguments}"), outcome.map(drop));
    }
    // With no guest to rewrite them, qualified names are refused, and on DuckDB and ClickHouse all that are not declared.
    let summary = format!("seed {}, {} statements, {answers} answered", generator.seed, generator.made);
    faults.note(&summary);
    faults.require(answers * 12 > generator.made, summary, "too few are answered");

    let [one, other] = hostile.twins;
    tokio::join!(stop(one), stop(other));
}
