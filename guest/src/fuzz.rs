//! Nothing that the agent writes may panic the parsing that is ours.

#[path = "../../tests/support/mutate.rs"]
mod mutate;

use self::mutate::fuzz;
use crate::{params, search};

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
