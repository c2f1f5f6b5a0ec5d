//! Nothing that the agent writes may panic the parsing that is ours.

#[path = "../../tests/support/mutate.rs"]
mod mutate;

use self::mutate::fuzz;
use crate::guard::{self, Guard, Intent, Names};
use crate::wit::types::{Dialect, Scope, Statement, Traits, Value};
use crate::{params, search};

#[test]
fn the_guard_and_its_rewriting() {
    use Dialect::*;
    let seeds: Vec<_> = include_str!("guard/remote/cases.txt").lines().filter(|line| !line.starts_with('#')).collect();
    fuzz(&seeds, 1000, |sql| {
        for dialect in [Sqlite, Datafusion, Duckdb, Spark, Postgresql, Clickhouse, Generic] {
            let mut guard = Guard::new(Traits { dialect, binds_as_text: sql.len() % 2 == 0 });
            guard.through_sqlpad = sql.len() % 3 == 0;
            guard.qualifier = Scope { catalog: None, schema: (sql.len() % 5 == 0).then(|| "s".into()) };
            let statement = Statement { sql: sql.into(), params: vec![Value::Null; sql.matches('?').count()] };
            // What passes must still pass as it is sent.
            if let Ok(sent) = guard.admit(statement.clone(), Intent::Read) {
                assert!(!guard::writes(&sent.sql, &guard).unwrap(), "{dialect:?}");
            }
            let _ = (
                guard.admit(statement.clone(), Intent::Write),
                Names::of(sql, &guard).is_ok(),
                guard::used_scope(sql, &guard),
            );
            let _ = guard::after_values(&[Value::Null], statement, &guard)
                .and_then(|moved| guard::without_spare_values(moved, &guard));
            for part in guard::split(sql, &guard).unwrap_or_default() {
                let _ = guard::unsplittable(part, &guard, false, true);
            }
        }
    });
}

#[test]
fn parameters_and_names() {
    let seeds = [
        "2024-02-29 10:00:00.000007+09:00",
        "-9223372036854775808",
        "-0.10",
        "AP8=",
        "+262142-12-31",
        "HTTPLog of_customers2",
    ];
    fuzz(&seeds, 3000, |text| {
        for kind in ["number", "bigint", "decimal", "boolean", "date", "timestamp", "binary"] {
            let value = text.parse().unwrap_or(serde_json::Value::from(text));
            let _ = params::parse(vec![serde_json::json!({"type": kind, "value": value})]);
        }
        search::nearest(text, seeds);
    });
}
