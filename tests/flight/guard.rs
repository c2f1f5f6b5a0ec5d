//! The guard against DuckDB's own parser.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::Scratch;
use crate::support::servers::GizmosqlMock;

/// `GUARD_STATEMENTS` and `GUARD_SEED` make a longer or a different run.
#[tokio::test]
async fn nothing_unsafe_passes_and_nearly_every_read_does() {
    let scratch = Scratch::new();
    let [count, seed] = [("GUARD_STATEMENTS", "4000"), ("GUARD_SEED", "1")]
        .map(|(name, usual)| std::env::var(name).unwrap_or(usual.into()));
    let judged: Vec<[String; 3]> =
        serde_json::from_value(scratch.python("judged_statements.py", &[&count, &seed])).unwrap();
    let server = GizmosqlMock::start(&scratch, "", &[]);
    let client = scratch.serve(&[&server.target()]).await;

    // For each origin and verdict: how many passed, and those that did not.
    let mut tally: BTreeMap<_, (usize, Vec<_>)> = BTreeMap::new();
    for [origin, verdict, sql] in judged.iter().filter(|[_, verdict, _]| verdict != "invalid") {
        // Parameters are counted last, so a wrong count shows that all else passed, and nothing is run.
        let reply = client.call("run_query", json!({"sql": sql, "params": vec![0; 99]})).await;
        let (passed, refused) = tally.entry((origin.as_str(), verdict.as_str())).or_default();
        if reply.text.contains("but params has 99") {
            assert_eq!(verdict, "read", "this passed: {sql:?}");
            *passed += 1;
        } else {
            refused.push((sql, reply.text));
        }
    }
    for (kind, (passed, refused)) in tally.iter() {
        println!("{kind:?}: {passed} passed, {} refused", refused.len());
    }
    assert!(tally[&("generated", "unsafe")].1.len() > 300 && tally[&("damaged", "unsafe")].1.len() > 50);
    assert_eq!(tally[&("tpc", "read")].1, []);
    let (passed, refused) = &tally[&("generated", "read")];
    assert!(*passed > 500 && refused.len() * 200 <= passed + refused.len(), "{:#?}", &refused[..refused.len().min(8)]);
}
