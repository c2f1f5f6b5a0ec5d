//! The guest by itself: what it imports, and the hosts that others can write for it.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{component, jco, with_target, write_shop};
use crate::cases;
use crate::support::{Finished, Scratch, assert_contains};

fn python_host(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = scratch.python_command("../../examples/python_host.py");
    command.arg(component("guest"));
    with_target(scratch, command, arguments)
}

#[tokio::test]
#[ignore = "make test-components"]
async fn the_python_host_passes_the_native_cases() {
    for name in ["sqlite/values", "sqlite/portable"] {
        cases::run(name, python_host, false).await;
    }
}

#[test]
#[ignore = "make test-components"]
fn the_rust_host_answers_as_the_binary_does() {
    let scratch = Scratch::new();
    write_shop(&scratch);
    let host = Path::new(env!("CARGO_BIN_EXE_sqlmoat")).with_file_name("rust_host");
    // Each run compiles the guest, so there are few. The second reads the catalog to find the column that was meant.
    for (sql, part) in [("SELECT count(*) AS n FROM orders", "|200|"), ("SELECT amout FROM orders", "amount")] {
        let arguments = json!({"sql": sql}).to_string();
        let mut command = Command::new(&host);
        command.current_dir(scratch.path("")).args([&component("guest"), "shop.db", "run_query", &arguments]);
        let (own, native) =
            (Finished::from(command.output().unwrap()), scratch.run(&["call", "run_query", &arguments]));
        assert_eq!((own.code, &own.stdout), (native.code, &(native.stdout + &native.stderr)), "{}", own.stderr);
        assert_contains(&own.stdout, part);
    }
}

#[test]
#[ignore = "make test-components"]
fn it_loads_under_jco_with_synchronous_instantiation() {
    let scratch = Scratch::new();
    let mut transpile = jco(&scratch);
    transpile.args([
        "transpile",
        &component("guest"),
        "--instantiation",
        "sync",
        "--name",
        "guest",
        "--out-dir",
        "out",
    ]);
    let transpiled = Finished::from(transpile.output().unwrap());
    assert_eq!(transpiled.code, Some(0), "{}", transpiled.stderr);
    let run = Finished::from(scratch.node("jco_guest.ts").output().unwrap());
    let tools = "run_query list_tables describe_table explain_query plot_query server_info\n";
    assert_eq!(run.stdout, tools, "{}", run.stderr);
}

#[test]
#[ignore = "make test-components"]
fn each_component_imports_only_this() {
    let imports = |name| -> Vec<String> {
        serde_json::from_value(Scratch::new().python("run_component.py", &[&component(name), "--imports"])).unwrap()
    };
    let sorted = |lists: &[&str]| {
        let mut names: Vec<_> = lists.iter().flat_map(|list| list.split_whitespace()).map(String::from).collect();
        names.sort();
        names
    };
    let standard_library = "wasi:cli/environment wasi:cli/exit wasi:cli/stderr wasi:cli/stdin wasi:cli/stdout
        wasi:cli/terminal-input wasi:cli/terminal-output wasi:cli/terminal-stderr wasi:cli/terminal-stdin
        wasi:cli/terminal-stdout wasi:io/error wasi:io/poll wasi:io/streams wasi:random/insecure-seed";
    let own = "adbc caller-state database diagnostics export-directory files flight-sql mcp name-types names profiles
        progress published published-types saved servers settings sink-types sinks sqlite sqlpad sqlpad-requests
        sqlpad-types types view";
    let own: String = own.split_whitespace().map(|name| format!("sqlmoat:core/{name} ")).collect();
    assert_eq!(imports("guest"), sorted(&[standard_library, &own]));

    let provider = "wasi:clocks/monotonic-clock wasi:clocks/wall-clock wasi:filesystem/preopens wasi:filesystem/types
        wasi:random/random";
    assert_eq!(imports("standalone"), sorted(&[standard_library, provider]));
    assert_eq!(imports("http"), sorted(&[standard_library, provider, "wasi:http/types"]));
    assert_eq!(imports("tools"), sorted(&[standard_library, provider]));
}

/// The list at the top of `wit/world.wit` is what an audit starts from.
#[test]
fn the_wit_names_each_function_that_gives_rows() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../wit");
    let summary = std::fs::read_to_string(directory.join("world.wit")).unwrap();
    let mut found = Vec::new();
    for file in directory.read_dir().unwrap() {
        let mut owner = String::new();
        for line in std::fs::read_to_string(file.unwrap().path()).unwrap().lines().map(str::trim) {
            if let Some(rest) = line.strip_prefix("interface ").or(line.strip_prefix("resource ")) {
                owner = rest.trim_end_matches(" {").into();
            } else if let Some((name, signature)) = line.split_once(": func(") {
                let result = signature.split_once("->").map_or("", |(_, result)| result);
                if ["rows", "batch", "written", "rendered"].iter().any(|kind| result.contains(kind)) {
                    found.push(format!("`{owner}.{name}`"));
                }
            }
        }
    }
    assert_eq!(found.len(), 6, "{found:?}");
    found.iter().for_each(|name| assert_contains(&summary, name));
}
