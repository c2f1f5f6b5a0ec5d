//! What people install, run from outside the checkout. `make test-packages` builds it and runs these.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::{Client, Scratch, installed};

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

fn with_data() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("data/sales.csv", "amount\n2\n3\n").database("shop.db", "CREATE TABLE t AS SELECT 7 AS a");
    scratch
}

async fn serves(scratch: &Scratch, mut command: Command) {
    // With an empty cache, DuckDB can come only from the package.
    command.current_dir(scratch.path("")).env("XDG_CACHE_HOME", scratch.path("cache"));
    let client = Client::start(command).await;
    assert_eq!(client.rows("SELECT a, sqrt(9), median(a) FROM t").await, json!([[7, 3.0, 7.0]]));
    let sum = json!({"connection": "data", "sql": "SELECT sum(amount) FROM sales", "format": "json"});
    assert_eq!(client.call("run_query", sum).await.json()["rows"], json!([["5"]]));
}

fn on_data(binary: PathBuf) -> Command {
    let mut command = Command::new(binary);
    command.args(["shop.db", "data"]);
    command
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_archive_works() {
    let scratch = with_data();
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
    serves(&scratch, on_data(scratch.path("sqlmoat"))).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_wheel_works_through_uvx() {
    let (scratch, mut command) = (with_data(), Command::new(installed("bin/uvx")));
    command
        .args(["--no-cache", "--no-index", "--find-links"])
        .arg(root().join("dist"))
        .args(["sqlmoat", "shop.db", "data"]);
    serves(&scratch, command).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn the_bundle_works_as_claude_desktop_would_start_it() {
    let scratch = with_data();
    let settings = json!({"files": ["shop.db"], "folders": ["data"], "max_rows": 7});
    let printed = succeed(scratch.node("bundle.ts").arg(packaged(".mcpb")).arg(settings.to_string()));
    let start: serde_json::Value =
        serde_json::from_slice(printed.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap()).unwrap();
    let mut command = Command::new(start["command"].as_str().unwrap());
    command.args(start["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
    command.envs(start["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    serves(&scratch, command).await;
}

#[tokio::test]
#[ignore = "make test-packages"]
async fn cargo_installs_it_from_git() {
    let (scratch, mut command) = (with_data(), Command::new("cargo"));
    command.args(["install", "--locked", "--root", ".", "--git", &format!("file://{}", root().display()), "sqlmoat"]);
    // With the checkout's build at hand, cargo would take that and compile nothing.
    succeed(command.current_dir(scratch.path("")).env_remove("CARGO_TARGET_DIR").env_remove("LIBSQLITE3_FLAGS"));
    serves(&scratch, on_data(scratch.path("bin/sqlmoat"))).await;
}
