//! What people install, run from outside the checkout. `make test-packages` builds it and runs these.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Client, Postgresql, Scratch, installed};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

fn packaged(ending: &str) -> PathBuf {
    let mut paths = root().join("dist").read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.to_string_lossy().ends_with(ending)).unwrap()
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Something for each engine that needs no further step.
struct Data {
    scratch: Scratch,
    postgresql: Postgresql,
    mysql: Mysql,
}

impl Data {
    fn new() -> Self {
        let (scratch, table) = (Scratch::new(), "CREATE TABLE t AS SELECT 7 AS a");
        scratch.write("data/sales.csv", "amount\n2\n3\n").duckdb("lake.duckdb", table).database("shop.db", table);
        Self { scratch, postgresql: Postgresql::start(table), mysql: Mysql::start(Flavour::Mysql, table) }
    }

    fn servers(&self) -> [String; 2] {
        [format!("pg={}", self.postgresql.url("agent")), format!("my={}", self.mysql.url("agent"))]
    }

    /// `command` starts sqlmoat with no targets.
    async fn is_served_by(&self, mut command: Command) {
        command.args(["shop.db", "lake.duckdb", "data"]).args(self.servers());
        self.answers(command).await;
    }

    async fn answers(&self, mut command: Command) {
        // With an empty cache, DuckDB can come only from the package.
        command.current_dir(self.scratch.path("")).env("XDG_CACHE_HOME", self.scratch.path("cache"));
        let client = Client::start(command).await;
        for (connection, sql, row) in [
            ("shop", "SELECT a, sqrt(9), median(a) FROM t", json!([7, 3.0, 7.0])),
            ("data", "SELECT max(amount) FROM sales", json!([3])),
            ("lake", "SELECT a FROM t", json!([7])),
            ("pg", "SELECT a FROM t", json!([7])),
            ("my", "SELECT a FROM t", json!([7])),
        ] {
            let reply = client.call("run_query", json!({"connection": connection, "sql": sql, "format": "json"})).await;
            assert_eq!(reply.json()["rows"], json!([row]), "{connection}");
        }
    }
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_archive_works() {
    let data = Data::new();
    let scratch = &data.scratch;
    succeed(Command::new("sha256sum").arg("--check").arg(packaged(".tar.gz.sha256")).current_dir(root().join("dist")));
    succeed(
        Command::new("tar")
            .args(["--strip-components=1", "-xf"])
            .arg(packaged(".tar.gz"))
            .current_dir(scratch.path("")),
    );
    assert!(
        ["LICENSE", "THIRD-PARTY-LICENSES", "completions/sqlmoat.bash"].iter().all(|name| scratch.path(name).exists())
    );
    data.is_served_by(Command::new(scratch.path("sqlmoat"))).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_components_are_there_and_answer() {
    for name in ["guest", "wit-0.2.0", "standalone", "http", "tools"] {
        let checksum = packaged(&format!("sqlmoat-{name}.wasm.sha256"));
        succeed(Command::new("sha256sum").arg("--check").arg(checksum).current_dir(root().join("dist")));
    }
    let scratch = Scratch::new();
    scratch.database("shop.db", "CREATE TABLE t AS SELECT 7 AS a");
    let mut standalone = scratch.python_command("run_component.py");
    standalone.arg(packaged("sqlmoat-standalone.wasm")).arg("shop.db");
    assert_eq!(Client::start(standalone).await.rows("SELECT a FROM t").await, json!([[7]]));

    scratch.write("call", r#"["run-query", {"sql": "SELECT a FROM t", "format": "csv"}]"#);
    let mut tools = scratch.python_command("tool_host.py");
    tools.arg(packaged("sqlmoat-tools.wasm")).arg("SQLMOAT_SERVER_1=shop.db");
    let printed = succeed(tools.stdin(std::fs::File::open(scratch.path("call")).unwrap()));
    assert_eq!(String::from_utf8(printed).unwrap().lines().last(), Some(r#"{"ok": "a\n7"}"#));

    let http = packaged("sqlmoat-http.wasm").display().to_string();
    assert!(scratch.python("run_component.py", &[&http, "--imports"]).to_string().contains("wasi:http/types"));
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_wheel_works_through_uvx() {
    let mut command = Command::new(installed("bin/uvx"));
    command.args(["--no-cache", "--no-index", "--find-links"]).arg(root().join("dist")).arg("sqlmoat");
    Data::new().is_served_by(command).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_npm_packages_work_through_npx() {
    let data = Data::new();
    let files = root().join("dist").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let packages = files.filter(|path| path.extension().is_some_and(|ending| ending == "tgz"));
    data.scratch.write("package.json", "{}");
    succeed(
        Command::new("npm")
            .args(["install", "--offline", "--no-audit"])
            .args(packages)
            .current_dir(data.scratch.path("")),
    );
    let mut command = Command::new("npx");
    command.args(["--offline", "sqlmoat"]);
    data.is_served_by(command).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_bundle_works_as_claude_desktop_would_start_it() {
    let data = Data::new();
    let scratch = &data.scratch;
    let [first, second] = data.servers();
    let settings = json!({"files": ["shop.db", "lake.duckdb"], "folders": ["data"], "server_1": first, "server_2": second, "allow_writes": "ask"});
    let printed = succeed(scratch.node("bundle.ts").arg(packaged(".mcpb")).arg(settings.to_string()));
    let start: serde_json::Value =
        serde_json::from_slice(printed.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap()).unwrap();
    let mut command = Command::new(start["command"].as_str().unwrap());
    command.args(start["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
    command.envs(start["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    data.answers(command).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn cargo_installs_it_from_git() {
    let (data, mut command) = (Data::new(), Command::new("cargo"));
    let scratch = &data.scratch;
    command.args(["install", "--locked", "--root", ".", "--git", &format!("file://{}", root().display()), "sqlmoat"]);
    // With the checkout's build at hand, cargo would take that and compile nothing.
    succeed(command.current_dir(scratch.path("")).env_remove("CARGO_TARGET_DIR").env_remove("LIBSQLITE3_FLAGS"));
    data.is_served_by(Command::new(scratch.path("bin/sqlmoat"))).await;
}
