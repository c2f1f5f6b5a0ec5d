//! Each mask gives the same on every engine.

use serde_json::{Value, json};

use super::database::{Database, stop};
use super::engines::Engine;
use super::faults::{Faults, brief};
use super::schema::HASH_KEY;
use super::triplets::answered;
use crate::support::Scratch;

/// A text, its `last4` and its `email_domain`.
const SAMPLES: [(&str, &str, &str); 14] = [
    ("ada@example.com", "***.com", "***@example.com"),
    ("a@münchen.de", "***n.de", "***@münchen.de"),
    ("a@EXAMPLE.Org", "***.Org", "***@EXAMPLE.Org"),
    ("a@example.com\n", "***com\n", "***"),
    ("a@b\nc@d.org", "***.org", "***@d.org"),
    ("a@b@c.org", "***.org", "***@c.org"),
    ("a@b.org, pin 12", "***n 12", "***"),
    ("a@b.org ", "***org ", "***"),
    ("no sign", "***sign", "***"),
    ("abcd", "***", "***"),
    ("äöüß", "***", "***"),
    ("x日本𝔸é", "***日本𝔸é", "***"),
    (r"it's a\b", r"*** a\b", "***"),
    ("", "***", "***"),
];

pub fn statements(engine: &Engine) -> Vec<String> {
    let mut rows = vec!["(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL)".to_owned()];
    for (id, (text, ..)) in (1..).zip(SAMPLES) {
        let text = engine.string(text);
        rows.push(format!("({id}, {text}, {text}, {text}, {text}, -123456, {text}, -123456)"));
    }
    vec![
        "CREATE TABLE samples (id INT PRIMARY KEY, tail VARCHAR(80) NULL, mail VARCHAR(80) NULL, gone VARCHAR(80) NULL, \
         stars VARCHAR(80) NULL, figure INT NULL, hashed VARCHAR(80) NULL, hashed_figure INT NULL)"
            .into(),
        format!("INSERT INTO samples VALUES {}", rows.join(", ")),
    ]
}

const MASKS: &str = "mask.'samples.tail' = 'last4'\nmask.'samples.mail' = 'email_domain'\nmask.'samples.gone' = 'null'
    mask.'samples.stars' = 'redact'\nmask.'samples.figure' = 'last4'\n";
const HASHES: &str = "mask.'samples.hashed' = 'hash'\nmask.'samples.hashed_figure' = 'hash'\nhash_key_file = 'key'\n";
const HASHED: &str = "SELECT hashed, hashed_figure FROM samples ORDER BY id";

pub async fn check(database: &Database, faults: &mut Faults) {
    let has_hash = database.engine.is("hash");
    let client = database.serve(&[MASKS, if has_hash { HASHES } else { "" }].concat()).await;
    let mut wanted = vec![json!([null, null, null, "***", null])];
    wanted.extend(SAMPLES.map(|(_, tail, mail)| json!([tail, mail, null, "***", "***3456"])));
    let mut queries = vec![("SELECT tail, mail, gone, stars, figure FROM samples ORDER BY id", Value::from(wanted))];
    if has_hash {
        queries.push((HASHED, hashes_on_sqlite().await));
    }
    for (sql, wanted) in queries {
        let reply = client.call("run_query", json!({"sql": sql, "format": "json"})).await;
        faults.add(sql, answered(&reply));
        let Some(result) = reply.structured else { continue };
        for (id, wanted) in wanted.as_array().unwrap().iter().enumerate() {
            let given = &result["rows"][id];
            faults.require(given == wanted, format!("{sql}, row {id}"), format!("{given}, not {wanted}"));
        }
    }

    // Errors and plans are where an engine would quote the key.
    for sql in [
        "EXPLAIN SELECT hashed FROM samples",
        "EXPLAIN VERBOSE SELECT hashed FROM samples",
        "DESCRIBE SELECT hashed FROM samples",
        "SELECT CAST(hashed AS INT) FROM samples",
        "SELECT exp(1000 + length(hashed)) FROM samples",
        "SELECT ~0 + length(hashed) FROM samples",
        "SELECT hashed, missing FROM samples",
        "SELECT hashed, count(*) FROM samples",
        "SELECT hashed, $1, $2 FROM samples",
        "SELECT hashed, current_query() FROM samples",
    ] {
        let reply = client.query(sql).await;
        faults.require(!shows_key(&reply.text), sql, brief(&reply.text));
    }
    stop(client).await;
}

async fn hashes_on_sqlite() -> Value {
    let scratch = Scratch::new();
    scratch.database("db.db", &statements(Engine::named("builtin_sqlite")).join(";"));
    scratch.write("key", HASH_KEY).write("s.toml", format!("[connections.db]\nurl = 'db.db'\n{HASHES}"));
    let hashes = scratch.serve(&["--config", "s.toml"]).await.rows(HASHED).await;
    assert_eq!(hashes[1][0].as_str().unwrap().len(), 32);
    hashes
}

/// As it is or as either of HMAC's padded keys, in letters or in hexadecimal digits.
fn shows_key(text: &str) -> bool {
    [0, 0x36, 0x5c].into_iter().any(|pad| {
        let start: Vec<u8> = HASH_KEY.bytes().take(5).map(|byte| byte ^ pad).collect();
        let digits: String = start.iter().map(|byte| format!("{byte:02x}")).collect();
        text.contains(&*String::from_utf8_lossy(&start)) || text.to_lowercase().contains(&digits)
    })
}
