//! One configuration file, and what every form must answer under it.

use serde_json::{Value, json};

use crate::support::{Reply, Scratch, assert_contains};

const DATA: &str = "
    CREATE TABLE people(id INTEGER PRIMARY KEY, tenant, name, phone, ssn, pin, note);
    INSERT INTO people VALUES
        (1, 'acme', 'Ana', '555-0101', 'hidden-1', 'hidden-2', 'write to hidden@example.com about order X-77'),
        (2, 'other', 'Bo', '555-0102', 'hidden-3', 'hidden-4', NULL);
    CREATE TABLE vault AS SELECT 'hidden-5' AS code;";

pub const CONFIG: &str = r#"
[connections.crm]
url = "crm.db"
block = ["people.pin", "vault.*"]
mask = { "people.phone" = "last4", "people.ssn" = "hash" }
hash_key_file = "key.txt"
rows = { people = "tenant = $claims.tenant" }
redact = ["email"]
redact_patterns = ['X-\d+']
descriptions = { people = "Everybody we bill", "people.name" = "As on the invoice" }
models = ["model.yml"]

[tools.find_person]
description = "Find a person by id"
sql = "SELECT name, phone, $claims.tenant AS asked_by FROM people WHERE id = $id"
format = "csv"
params.id = { type = "integer", required = true }

[tools.show_pins]
description = "The policy holds for the operator's SQL too"
sql = "SELECT pin FROM people"
"#;

const MODEL: &str = "
semantic_model:
  - name: crm
    datasets:
      - name: people
        source: people
        fields:
          - name: note
            expression: {dialects: [{dialect: ANSI_SQL, expression: note}]}
            description: What the agent on the phone typed
";

/// Writes the database, and `s.toml` with `more` before [`CONFIG`].
pub fn write(scratch: &Scratch, more: &str) {
    scratch.database("crm.db", DATA);
    scratch.write("key.txt", "a key that is long enough").write("model.yml", MODEL);
    scratch.write("s.toml", format!("{more}\n{CONFIG}"));
}

/// `call` reaches a server that has read `s.toml`, as a caller whose tenant is acme.
pub async fn holds(scratch: &Scratch, call: impl AsyncFn(&str, Value) -> Reply) {
    scratch.write("native.toml", CONFIG);
    let native = scratch.serve(&["--config", "native.toml", "--claim", "tenant=acme"]).await;
    let query = |sql: &str| ("run_query", json!({"sql": sql, "format": "csv"}));
    let answered = [
        (query("SELECT name, phone FROM people"), "name,phone\nAna,***0101"),
        (query("SELECT count(*) AS n FROM people WHERE id = 2 OR phone LIKE '555%'"), "n\n0"),
        (query("SELECT length(ssn) AS n, ssn FROM people"), "n,ssn\n32,"),
        (query("SELECT note FROM people"), "write to [redacted"),
        (query("SELECT * FROM people"), "id,tenant,name,phone,ssn,note"),
        (("describe_table", json!({"table": "people"})), "Everybody we bill"),
        (("describe_table", json!({"table": "people"})), "What the agent on the phone typed"),
        (("describe_table", json!({"table": "people", "stats": true})), "***0101"),
        (("list_tables", json!({"search": "invoice"})), "pin [blocked]"),
        (("find_person", json!({"id": 1})), "name,phone,asked_by\nAna,***0101,acme"),
        (("find_person", json!({"id": 2})), "name,phone,asked_by"),
    ];
    let refused = [
        (query("SELECT pin FROM people"), "people.pin is blocked by policy"),
        (query("SELECT name FROM people WHERE pin LIKE 'h%'"), "people.pin is blocked by policy"),
        (query("SELECT * FROM vault"), "blocked by policy"),
        (query("DELETE FROM people"), "DELETE is not a read"),
        (query("ATTACH 'crm.db' AS raw"), "ATTACH"),
        (("find_person", json!({})), "The argument id is missing"),
        (("show_pins", json!({})), "people.pin is blocked by policy"),
    ];
    for (cases, is_error) in [(&answered[..], false), (&refused[..], true)] {
        for ((tool, arguments), part) in cases {
            let reply = call(tool, arguments.clone()).await;
            assert_contains(&reply.text, part);
            assert_eq!(reply.is_error, is_error, "{}", reply.text);
            for withheld in ["hidden", "Bo", "555-", "X-77"] {
                assert!(!reply.text.contains(withheld), "{withheld} is in:\n{}", reply.text);
            }
            // The tools component has one text for the answer and its notes.
            let expected = native.call(tool, arguments.clone()).await.text;
            assert_eq!(reply.text.replace("\n+\n", "\n\n"), expected.replace("\n+\n", "\n\n"));
        }
    }
}

/// Settings that no component can honour, each as a whole file, with the fault that it must give.
pub fn unsupported() -> Vec<(String, &'static str)> {
    let with = |top: &str, keys: &str| format!("{top}\n[connections.crm]\nurl = 'crm.db'\n{keys}");
    let at = |url: &str| format!("[connections.crm]\nurl = '{url}'");
    vec![
        (with("allow_writes = 'ask'", ""), "allow_writes: a component never writes"),
        (with("audit_log = 'log'", ""), "audit_log: a component cannot honour"),
        (with("export_dir = '.'", ""), "export_dir: a component cannot honour"),
        (with("oauth_issuer = 'https://example.com'", ""), "oauth_issuer: a component cannot honour"),
        (with("limits.max_running_calls = 2", ""), "limits.max_running_calls: a component cannot honour"),
        (with("limits.max_rows = 0", ""), "limits.max_rows: must be a number from 1 to 1000000"),
        (with("", "blok = ['people.pin']"), "crm.blok: is not a setting; did you mean block?"),
        (with("", "block = ['people.pim']"), "pim"),
        (with("", "descriptions = { nobody = 'x' }"), "there is no table or column nobody"),
        (with("", "driver = 'sqlite'"), "crm.driver: a component reads only SQLite files"),
        (
            with("", "[tools.wipe]\ndescription = 'x'\nsql = 'DELETE FROM people'\nwrites = true"),
            "tools.wipe: it writes, but the connection crm is read-only",
        ),
        (at("postgresql://me:hunter2@db.invalid/app"), "crm.url: postgresql:// is no file's path"),
        (at("key.txt"), "key.txt: is not a database of SQLite's"),
    ]
}

/// A hash with no key, which the forms that may get a new instance for each call must refuse.
pub fn keyless_hash() -> (String, &'static str) {
    (CONFIG.replace("hash_key_file = \"key.txt\"", ""), "crm: a hash needs hash_key_env or hash_key_file")
}
