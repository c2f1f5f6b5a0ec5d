//! `sqlmoat-tools.wasm` on a host that knows nothing of sqlmoat, and makes a new instance for each call.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{component, jco, policy, write_shop};
use crate::support::servers::Running;
use crate::support::{Finished, Reply, Scratch, assert_contains};

struct Host {
    pipes: RefCell<(Running, BufReader<ChildStdout>)>,
    /// Each exported function's description and parameters, by its name.
    functions: Value,
}

impl Host {
    fn start(scratch: &Scratch, variables: &[&str]) -> Self {
        let mut command = scratch.python_command("tool_host.py");
        command.arg(component("tools")).args(variables).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(File::create(scratch.path("stderr")).unwrap()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        let functions = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{}", log(scratch)));
        Self { pipes: (Running(child), output).into(), functions }
    }

    /// Gives `{"ok": ...}` or `{"err": ...}`.
    fn invoke(&self, function: &str, arguments: Value) -> Value {
        let (host, output) = &mut *self.pipes.borrow_mut();
        writeln!(host.0.stdin.as_mut().unwrap(), "{}", json!([function, arguments])).unwrap();
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the host answers")
    }

    /// Calls a tool by its name in MCP.
    fn call(&self, tool: &str, arguments: Value) -> Reply {
        let function = tool.replace('_', "-");
        let result = match self.functions.get(&function) {
            Some(_) => self.invoke(&function, arguments),
            None => self.invoke("call-published-tool", json!({"name": tool, "arguments": arguments.to_string()})),
        };
        let text = result["ok"].as_str().or(result["err"].as_str()).unwrap().into();
        Reply { text, structured: None, is_error: result.get("err").is_some() }
    }
}

fn log(scratch: &Scratch) -> String {
    std::fs::read_to_string(scratch.path("stderr")).unwrap()
}

#[tokio::test]
#[ignore = "make test-components"]
async fn each_tool_is_a_typed_and_documented_function() {
    let scratch = Scratch::new();
    write_shop(&scratch);
    let host = Host::start(&scratch, &["SQLMOAT_SERVER_1=shop.db", "SQLMOAT_SERVER_2=copy=shop.db"]);

    let native = scratch.serve(&["shop.db", "copy=shop.db"]).await;
    for tool in native.list_all_tools().await.unwrap() {
        let mut parameters = host.functions[tool.name.replace('_', "-")]["parameters"].as_array().unwrap().clone();
        let arguments = tool.input_schema["properties"].as_object().unwrap().keys().filter(|name| *name != "save_as");
        let mut expected: Vec<Value> = arguments.map(|name| name.replace('_', "-").into()).collect();
        [&mut parameters, &mut expected].into_iter().for_each(|names| names.sort_by_key(Value::to_string));
        assert_eq!(parameters, expected, "{}", tool.name);
    }
    for (name, function) in host.functions.as_object().unwrap() {
        assert!(function["description"].as_str().is_some_and(|text| text.len() > 30), "{name} has no description");
    }

    let params = json!([
        {"tag": "null"}, {"tag": "boolean", "val": true}, {"tag": "integer", "val": i64::MAX},
        {"tag": "real", "val": 2.0}, {"tag": "text", "val": "it's"}, {"tag": "base64", "val": "AP8="},
    ]);
    let sql = "SELECT quote(?) a, quote(?) b, quote(?) c, quote(?) d, ? e, hex(?) f";
    let bound = host.call("run_query", json!({"sql": sql, "params": params, "format": "csv", "connection": "copy"}));
    assert_eq!(bound.ok(), "a,b,c,d,e,f\nNULL,1,9223372036854775807,2.0,it's,00FF");
    let cut = host
        .call("run_query", json!({"sql": "SELECT id FROM orders ORDER BY id", "max-rows": 2, "format": "csv"}))
        .ok();
    assert_contains(&cut, "id\n1\n2\n\n2 rows\nNote: truncated");
    assert_contains(&host.call("explain_query", json!({"sql": "SELECT * FROM orders"})).ok(), "SCAN orders");
    assert_contains(&host.call("server_info", json!({})).ok(), "copy");
    host.call("run_query", json!({"sql": "SELECT 1", "connection": "none"})).fails_with("There is no connection none");
    host.call("execute_statement", json!({"sql": "DELETE FROM orders"})).fails_with("There is no published tool");

    let plot = host.invoke("plot-query", json!({"sql": "SELECT id, amount FROM orders", "kind": "line"}));
    assert!(BASE64_STANDARD.decode(plot["ok"]["png-base64"].as_str().unwrap()).unwrap().starts_with(b"\x89PNG"));
}

#[test]
#[ignore = "make test-components"]
fn the_usual_tools_can_read_its_interface_and_its_comments() {
    let scratch = Scratch::new();
    let printed = Finished::from(jco(&scratch).args(["wit", &component("tools")]).output().unwrap());
    assert_eq!(printed.code, Some(0), "{}", printed.stderr);
    assert_contains(
        &printed.stdout,
        "/// Show a query's plan without running it.\n  export explain-query: func(sql: string",
    );
}

#[tokio::test]
#[ignore = "make test-components"]
async fn it_holds_the_whole_policy() {
    let scratch = Scratch::new();
    policy::write(&scratch, "claim = 'tenant=acme'");
    let host = Host::start(&scratch, &["SQLMOAT_CONFIG=s.toml"]);
    policy::holds(&scratch, async |tool, arguments| host.call(tool, arguments)).await;

    // Each instance reads the file anew.
    scratch.write("s.toml", format!("claim = 'tenant=acme'\nbuiltin_tools = false\n{}", policy::CONFIG));
    host.call("run_query", json!({"sql": "SELECT 1"})).fails_with("The operator has hidden the built-in tools");
    assert_contains(&host.call("find_person", json!({"id": 1})).ok(), "Ana");
    let listed = host.invoke("list-published-tools", json!({}))["ok"].take();
    assert_eq!(json!([listed[0]["name"], listed[1]["name"], listed[2]]), json!(["find_person", "show_pins", null]));
    assert_contains(listed[0]["input-schema"].as_str().unwrap(), r#""id":{"type":"integer"}"#);

    let mut cases = policy::unsupported();
    cases.extend([
        policy::keyless_hash(),
        (format!("prompts.hi.text = 'Hi'\n{}", policy::CONFIG), "prompts.hi: sqlmoat-tools.wasm offers tools alone"),
        (format!("callers.ana.token_env = 'A'\n{}", policy::CONFIG), "[callers]: is for sqlmoat-http.wasm"),
    ]);
    for (file, fault) in cases {
        let logged_before = log(&scratch).len();
        scratch.write("s.toml", file);
        host.call("run_query", json!({"sql": "SELECT 1"})).fails_with("sqlmoat's settings are wrong");
        assert_contains(&log(&scratch)[logged_before..], fault);
    }
}
