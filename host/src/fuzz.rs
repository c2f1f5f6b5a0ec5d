//! Nothing that the operator writes may panic the parsing that is ours.

#[path = "../../tests/support/mutate.rs"]
mod mutate;

use sqlmoat_config::published::{Template, slots};
use sqlmoat_contract::types::Dialect;

use self::mutate::fuzz;
use crate::config::Target;
use crate::init::Introspection;

#[test]
fn targets_and_their_secrets() {
    let seeds = [
        "grpc+tls://agent:hunter2@example.com:31337",
        "grpc://[::1]:1",
        "postgresql://agent:hunter2@a:1,b:2/db?sslmode=require&host=/run&port=3",
        "sqlpad+https://example.com:8/pad/?connection=shop",
    ];
    fuzz(&seeds, 3000, |text| {
        // Any other would be a path to look at.
        if text.contains("://") && !text.starts_with("chdb") {
            let _ = Target::parse(text.as_ref(), "".as_ref()).map(|target| (target.to_string(), target.default_name()));
        }
    });
}

#[test]
fn scripts_and_published_sql() {
    let seeds = [
        "PRAGMA mcp_publish_tool('a', 'b', 'SELECT $x, $claims.y', '{\"x\": {\"type\": \"string\"}}', '[]');\n.print a\n.mode csv",
        "SELECT mcp_publish_table(name, concat('a', [1, 2]), {a: 1}) AS x FROM t; -- é\r\nSELECT $$;$$",
        "SELECT *, mcp_server_status(), mcp_list_prompt_templates() FROM mcp_tools(), mcp_server_config() /* {slot} */",
    ];
    let script = tempfile::NamedTempFile::new().unwrap();
    fuzz(&seeds, 3000, |text| {
        std::fs::write(script.path(), text).unwrap();
        crate::init::parse_only(script.path());
        let _ = (
            Template::all(text, &[], Dialect::Duckdb).is_ok(),
            slots(text),
            Introspection::default().describe(&[]).expand(text),
        );
    });
}
