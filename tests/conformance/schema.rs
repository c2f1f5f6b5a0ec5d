//! The statements that fill a database, and the policy on it.

use serde_json::{Map, Value, json};

use super::engines::Engine;
use super::table::entries;
use super::{masks, quoting};

/// Every protected text holds this. It is in no query, so no reply may hold it.
pub const PLANTED: &str = "planted";
pub const HASH_KEY: &str = "a key that is planted too";

#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    FewHidden,
    ManyHidden,
    Permitted,
}

/// The whole numbers from 1 to 100,000, as `n`, in SQL that every engine takes.
const NUMBERS: &str = "(SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n \
    FROM digits a CROSS JOIN digits b CROSS JOIN digits c CROSS JOIN digits e CROSS JOIN digits f) AS numbers";
/// Those up to 100.
const FEW_NUMBERS: &str = "(SELECT 1 + a.d + 10 * b.d AS n FROM digits a CROSS JOIN digits b) AS numbers";

pub fn statements(engine: &Engine, contents: Contents) -> Vec<String> {
    let (planted, scale, hidden, numbers) = match contents {
        Contents::FewHidden => ("planted_a", "1", "3", FEW_NUMBERS),
        Contents::ManyHidden => ("zed_planted_and_longer", "-977", "20000", NUMBERS),
        // What the masks leave of a planted value.
        Contents::Permitted => ("***", "0", "0", FEW_NUMBERS),
    };
    let mut statements = Vec::new();
    for (_, line) in entries("schema.txt", engine) {
        // Every second piece stands between « and ».
        let pieces = line.split(['«', '»']).enumerate();
        let kept = pieces.filter(|(at, _)| at % 2 == 0 || contents != Contents::Permitted);
        let sql: String = kept.map(|(_, piece)| piece).collect();
        let sql = sql
            .replace("{planted}", planted)
            .replace("{scale}", scale)
            .replace("{hidden}", &format!("{numbers} WHERE n <= {hidden}"))
            .replace("{few}", &format!("{FEW_NUMBERS} WHERE n <= 3 AND {hidden} > 0"))
            .replace("{shown}", &format!("{FEW_NUMBERS} WHERE n <= 12"));
        statements.push(sql);
    }
    statements.retain(|sql| !sql.is_empty());
    // These need no twins, and are served under policies of their own.
    if contents == Contents::Permitted {
        statements.extend(masks::statements(engine));
        // ROAPI takes its tables' names from a command line that cannot spell odd ones.
        if !engine.is("roapi") {
            statements.extend(quoting::statements(engine));
        }
    }
    statements
}

/// The keys of the connection that hold the policy.
pub fn rules(engine: &Engine) -> String {
    let (mut block, mut safe, mut mask, mut rows) = (Vec::new(), Vec::new(), Map::new(), Map::new());
    for (kind, line) in entries("policy.txt", engine) {
        let (name, value) = line.split_once(": ").unwrap_or((&line, ""));
        match kind.as_str() {
            "block" => block.push(json!(name)),
            "safe" => safe.push(json!(name)),
            "mask" => _ = mask.insert(name.into(), json!(value)),
            "rows" => _ = rows.insert(name.into(), json!(value)),
            _ => panic!("a policy has no {kind}"),
        }
    }
    // JSON's strings and lists are also TOML's.
    let mut keys = format!("block = {}\nsafe = {}\n", Value::from(block), Value::from(safe));
    for (kind, rules) in [("mask", mask), ("rows", rows)] {
        rules.iter().for_each(|(name, value)| keys += &format!("{kind}.{} = {value}\n", json!(name)));
    }
    if engine.is("hash") {
        keys += "hash_key_file = 'key'\n";
    }
    keys
}
