//! The `gizmosql` profile, configured as gizmosql-mcp is.

use rmcp::model::ReadResourceRequestParams;
use serde_json::{Value, json};

use super::THREE_SCHEMAS;
use crate::support::servers::{GizmosqlMock, free_port};
use crate::support::{Client, Finished, Scratch, assert_contains};

fn command(scratch: &Scratch, port: &Value, variables: &[(&str, &str)]) -> std::process::Command {
    let port = port.to_string();
    let usual =
        [("HOST", "127.0.0.1"), ("PORT", &port), ("USERNAME", "agent"), ("PASSWORD", "hunter2"), ("PLAINTEXT", "yes")];
    let mut command = scratch.command(&[]);
    command.envs(usual.iter().chain(variables).map(|(name, value)| (format!("GIZMOSQL_{name}"), value)));
    command
}

async fn start(init: &str, variables: &[(&str, &str)]) -> (GizmosqlMock, Client, Scratch) {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, init, &[]);
    let client = Client::start(command(&scratch, &server.ports["port"], variables)).await;
    (server, client, scratch)
}

/// The structured result, without what changes from run to run.
async fn fields(client: &Client, tool: &str, arguments: Value) -> Value {
    let mut reply = client.call(tool, arguments).await;
    let mut fields = reply.structured.take().unwrap_or_else(|| panic!("{tool}: {}", reply.text));
    assert!(!reply.ok().is_empty() && fields.as_object_mut().unwrap().shift_remove("mcp_server_version").is_some());
    fields.as_object_mut().unwrap().shift_remove("elapsed_ms");
    fields
}

#[tokio::test]
async fn all_twelve_tools_are_listed_when_they_can_be_used() {
    let scratch = Scratch::new();
    let list = async |variables| {
        Client::start(command(&scratch, &free_port().into(), variables)).await.list_all_tools().await.unwrap()
    };
    assert_eq!(list(&[("ALLOW_WRITES", "${user_config.writes}"), ("DRIVER_LIB", "x.so")]).await.len(), 10);
    let tools = list(&[("ALLOW_WRITES", "1"), ("ENABLE_SSO", "on")]).await;
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_ref()).collect();
    let expected = "list_connections use_connection list_catalogs list_schemas list_tables describe_table use_schema run_query \
        explain_query execute_statement server_info login_sso";
    assert_eq!(names.join(" "), expected);
    assert!(tools[7].output_schema.is_some() && tools[7].annotations.as_ref().unwrap().read_only_hint == Some(false));
}

#[test]
fn wrong_variables_stop_the_start() {
    let variables = [("PASSWORD", ""), ("MAX_ROWS", "0"), ("PLAINTEXT", "maybe"), ("CONNECTIONS", "dev-eu")];
    let refused = Finished::from(command(&Scratch::new(), &json!(0), &variables).output().unwrap());
    assert_eq!(refused.code, Some(2));
    for name in ["USERNAME", "MAX_ROWS", "PLAINTEXT", "PORT", "DEV_EU_HOST"] {
        assert_contains(&refused.stderr, &format!("GIZMOSQL_{name}: "));
    }
}

#[tokio::test]
async fn the_catalog_tools_reach_attached_catalogs_in_any_case() {
    let init = format!(
        "{THREE_SCHEMAS}; CREATE TABLE other.s2.\"a/b\"(id INT PRIMARY KEY, n TEXT DEFAULT 'x'); COMMENT ON COLUMN other.s2.\"a/b\".n IS 'note'"
    );
    let (_server, client, _scratch) = start(&init, &[]).await;
    assert_eq!(
        fields(&client, "list_catalogs", json!({})).await,
        json!({"catalogs": ["memory", "other", "system", "temp"]})
    );
    assert_eq!(
        fields(&client, "list_schemas", json!({"catalog": "system"})).await,
        json!({"schemas": [{"catalog": "system", "schema": "main"}], "hidden_system_schemas": 2, "hidden_temp_schemas": 0})
    );
    let table =
        |catalog, schema| json!({"catalog": catalog, "schema": schema, "tableName": "t", "tableType": "BASE TABLE"});
    let listed = fields(&client, "list_tables", json!({"like": "_", "connection": "DEFAULT"})).await;
    assert_eq!(listed["tables"], json!([table("memory", "main"), table("memory", "s1"), table("other", "s2")]));
    assert_eq!(
        fields(&client, "list_tables", json!({"catalog": "other", "schema": "s%", "like": "t"})).await["tables"],
        json!([table("other", "s2")])
    );

    let described = fields(&client, "describe_table", json!({"table": "A/B"})).await;
    assert_eq!(
        (&described["catalog"], &described["schema"], &described["kind"]),
        (&json!("other"), &json!("s2"), &json!("BASE TABLE"))
    );
    assert_eq!(
        described["columns"][1],
        json!({"name": "n", "type": "VARCHAR", "nullable": true, "default": "'x'", "comment": "note"})
    );
    assert_eq!(
        described["constraints"],
        json!([{"type": "PRIMARY KEY", "columns": ["id"], "text": "PRIMARY KEY(id)"}])
    );

    let uri = "gizmosql://default/schema/other/s2/a%2Fb";
    assert!(client.list_all_resources().await.unwrap().iter().any(|resource| resource.uri == uri));
    assert_eq!(client.list_all_resource_templates().await.unwrap()[0].name, "table_schema");
    assert_contains(
        &json!(client.read_resource(ReadResourceRequestParams::new(uri)).await.unwrap()).to_string(),
        "id INTEGER PRIMARY KEY",
    );
}

#[tokio::test]
async fn run_query_has_none_of_the_replaced_servers_faults() {
    let (_server, client, _scratch) = start("CREATE SEQUENCE s", &[("MAX_CELL_CHARS", "30")]).await;
    let sql = "SELECT [1.50] AS id, [DATE '2024-03-10'] AS id, ?::TIMESTAMP AS t, 'NaN'::DOUBLE AS n, 'infinity'::TIMESTAMP AS i, '\\xFF'::BLOB AS b";
    let result = fields(&client, "run_query", json!({"sql": sql, "params": ["2024-03-10T02:30:00.000007"]})).await;
    assert_eq!(
        result["rows"],
        json!([[["1.50"], ["2024-03-10"], "2024-03-10T02:30:00.000007", "NaN", "infinity", "/w=="]])
    );
    assert_eq!(result["columns"][0], json!({"name": "id", "type": "List<Decimal[3e+2]>"}));
    assert_eq!(result["columns"][1], json!({"name": "id", "type": "List<Date32<DAY>>"}));

    let cut = client.call("run_query", json!({"sql": "SELECT repeat('x', 99999) FROM range(9)", "max_rows": 2})).await;
    let structured = cut.structured.unwrap();
    assert!(
        structured.to_string().len() < 1000 && structured["truncated"] == true && structured["elapsed_ms"].is_u64()
    );
    assert_contains(&cut.text, "2 rows\nNote: truncated");
    let wide = fields(
        &client,
        "run_query",
        json!({"sql": format!("SELECT {} FROM range(500)", ["repeat('x', 30)"; 9].join(", "))}),
    )
    .await;
    assert!(wide["truncated"] == true && wide["row_count"].as_u64() > Some(100));

    client
        .call("run_query", json!({"sql": "SELECT ?::DATE", "params": ["2024-02-30"]}))
        .await
        .fails_with("Error: Parameter 1 must be a real");
    client.query("SELECT nextval('s')").await.fails_with("Error: Refused");
    let plan = fields(&client, "explain_query", json!({"sql": "SELECT ?::INT", "params": [1]})).await;
    assert!(plan["sections"][0]["key"] == "physical_plan" && plan["physical_plan"] == plan["sections"][0]["plan"]);
}

#[tokio::test]
async fn the_current_connection_and_schema_last_until_they_are_changed() {
    let second =
        [("CONNECTIONS", "dev-eu"), ("DEV_EU_HOST", "127.0.0.1"), ("DEV_EU_USERNAME", "u"), ("DEV_EU_PASSWORD", "p")];
    let closed = free_port().to_string();
    let variables =
        [&second[..], &[("DEV_EU_PORT", &closed), ("DEFAULT_SCHEMA", "none"), ("ALLOW_WRITES", "true")]].concat();
    let (mut server, client, _scratch) = start(THREE_SCHEMAS, &variables).await;
    let seen = async || fields(&client, "run_query", json!({"sql": "FROM t"})).await["rows"][0][0].take();
    assert_eq!(seen().await, "main");
    assert_eq!(fields(&client, "use_schema", json!({"schema": "S1"})).await["catalog"], "memory");
    assert_eq!(seen().await, "s1");
    client.query("USE other.s2").await.ok();
    server.tell("restart");
    assert_eq!(seen().await, "s2");
    client.call("use_schema", json!({"schema": "none"})).await.fails_with("Error: ");

    client.query("INSERT INTO t VALUES ('new')").await.ok();
    assert_eq!(
        fields(&client, "execute_statement", json!({"sql": "DELETE FROM t"})).await,
        json!({"affected_rows": 2, "connection": "default"})
    );
    let info = fields(&client, "server_info", json!({})).await;
    assert_eq!(
        info["connection_uri"],
        format!("gizmosql://agent:***@127.0.0.1:{}?transport=tcp", server.ports["port"])
    );
    assert_eq!(
        (&info["gizmosql_version"], &info["current_schema"], &info["query_timeout_seconds"]),
        (&json!("v1.36.0"), &json!("s2"), &json!(60))
    );
    assert_contains(&info["session_warnings"].to_string(), "default catalog or schema was not applied");

    assert_eq!(fields(&client, "use_connection", json!({"name": "DEV-EU"})).await["current"], "dev-eu");
    client.call("server_info", json!({})).await.fails_with("Error: Unavailable");
    let listed = fields(&client, "list_connections", json!({})).await;
    let states: Vec<_> = listed["connections"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| json!([each["tls"], each["current"], each["connected"]]))
        .collect();
    assert_eq!(json!(states), json!([[false, false, true], [true, true, false]]));
}

#[tokio::test]
async fn login_sso_reports_its_status() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &[]);
    let oauth = server.ports["oauth"].to_string();
    let variables = [("ENABLE_SSO", "1"), ("OAUTH_PORT", &oauth), ("USERNAME", ""), ("PASSWORD", "")];
    let client = Client::start(command(&scratch, &server.ports["port"], &variables)).await;
    let pending = fields(&client, "login_sso", json!({})).await;
    assert_eq!(
        (&pending["status"], &pending["auth_url"]),
        (&json!("pending"), &json!("https://localhost/authorize?state=1"))
    );
    server.tell("approve");
    assert_eq!(fields(&client, "login_sso", json!({})).await["status"], "complete");
    assert_eq!(fields(&client, "run_query", json!({"sql": "SELECT 1"})).await["rows"], json!([[1]]));
    drop(server);
    assert_eq!(fields(&client, "login_sso", json!({})).await["status"], "unavailable");
}
