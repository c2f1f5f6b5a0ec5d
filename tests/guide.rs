//! Runs the commands of the guide and the README as a reader would, and compares what they print with the page.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::http::Http;
use crate::support::servers::free_port;
use crate::support::{Client, Postgresql, Scratch, assert_contains, installed};

/// In place of Claude Code. It writes down its arguments, so that the test can connect as the real client would.
const MOCK_CLAUDE: &str = "#!/bin/sh\nprintf '%s\\n' \"$@\" > claude-arguments\n";

/// Commands from a page.
struct Step {
    script: String,
    /// What the page says they print, where a line of `...` stands for any lines. None if the page does not say.
    shown: Option<Vec<String>>,
}

fn page(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

/// An `sh` block is one step. A `console` block has one for each `$`.
fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => steps.push(Step { script: script.into(), shown: None }),
            ("console", session) => steps.extend(format!("\n{session}").split("\n$ ").skip(1).map(exchange)),
            (language, _) => panic!("a block of {language:?} would go untested"),
        }
    }
    steps
}

fn exchange(text: &str) -> Step {
    let lines: Vec<_> = text.trim_end().lines().map(String::from).collect();
    let last_of_command = lines.iter().position(|line| !line.ends_with('\\')).unwrap();
    let (command, shown) = lines.split_at(last_of_command + 1);
    Step { script: command.join("\n"), shown: Some(shown.to_vec()) }
}

fn is_as_shown(printed: &[&str], shown: &[String]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [first, rest @ ..] if first == "..." => (0..=printed.len()).any(|skip| is_as_shown(&printed[skip..], rest)),
        [first, rest @ ..] => printed.first() == Some(&first.as_str()) && is_as_shown(&printed[1..], rest),
    }
}

/// An empty directory, with `sqlmoat`, `psql` and `claude` on the path.
struct Shell(Scratch);

impl Shell {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("bin/claude", MOCK_CLAUDE);
        std::fs::set_permissions(scratch.path("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
        symlink(env!("CARGO_BIN_EXE_sqlmoat"), scratch.path("bin/sqlmoat")).unwrap();
        symlink(installed("postgresql/psql"), scratch.path("bin/psql")).unwrap();
        Self(scratch)
    }

    fn enter(&self, command: &mut Command) {
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        command.env_clear().env("PATH", path).current_dir(self.0.path(""));
    }

    /// Runs a step on a terminal, and answers yes if it asks.
    fn run(&self, step: &Step) {
        let script = format!("(set -e\n{}\n); printf '\\n%s' $?", step.script);
        let mut command = self.0.python_command("on_terminal.py");
        self.enter(command.args(["y", "/bin/sh", "-c", &script]));
        let screen: String = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
        let (printed, exit_code) = screen.rsplit_once('\n').unwrap();
        let report = format!("{}\nprinted:\n{printed}", step.script);

        let should_fail = step.shown.iter().flatten().any(|line| line.contains("blocked by policy"));
        assert_eq!(exit_code, if should_fail { "1" } else { "0" }, "{report}");
        if let Some(shown) = &step.shown {
            let lines: Vec<_> = printed.trim_end().lines().map(str::trim_end).collect();
            assert!(is_as_shown(&lines, shown), "{report}\nbut the page shows:\n{}", shown.join("\n"));
        }
    }

    fn serve(&self, step: &Step) -> Http {
        let mut command = Command::new("/bin/sh");
        self.enter(command.args(["-c", &format!("exec {}", step.script)]));
        Http::start(command)
    }

    /// The arguments of the last call of `claude`, if there was one since this was last asked.
    fn take_claude_arguments(&self) -> Option<Vec<String>> {
        let text = std::fs::read_to_string(self.0.path("claude-arguments")).ok()?;
        std::fs::remove_file(self.0.path("claude-arguments")).unwrap();
        Some(text.lines().map(String::from).collect())
    }
}

/// Starts what was added to the client, from another directory as a client may. Says whether it offers writes.
async fn use_over_stdio(program: &str, arguments: &[String]) -> bool {
    let elsewhere = Scratch::new();
    let mut command = Command::new(program);
    command.args(arguments).env_clear().current_dir(elsewhere.path(""));
    let client = Client::start(command).await;
    assert_eq!(client.rows("SELECT email FROM customers WHERE id = 1").await, json!([["***@example.com"]]));
    client.query("SELECT password_hash FROM customers").await.fails_with("blocked by policy");
    client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "execute_statement")
}

fn use_over_http(server: &Http, arguments: &[String]) {
    assert!(arguments.contains(&server.url()), "{arguments:?}");
    let token = arguments.iter().find_map(|argument| argument.strip_prefix("Authorization: Bearer ")).unwrap();
    let sql = "SELECT DISTINCT region FROM orders";
    assert_eq!(
        server.call(token, "run_query", json!({"sql": sql, "format": "json"})).json()["rows"],
        json!([["EMEA"]])
    );
    assert_eq!(server.try_query("nobody's token", sql).status, 401);
}

#[tokio::test]
async fn the_guide_works_from_start_to_end() {
    let database = Postgresql::start("");
    let access = "host all shop_agent 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust";
    database.write("pg_hba.conf", access);
    database.sql("SELECT pg_reload_conf()");
    let guide = page("docs/guide.md")
        .replace("127.0.0.1:5432", &format!("127.0.0.1:{}", database.port))
        .replace("--port 3000", "--port {port}")
        .replace("127.0.0.1:3000/", "127.0.0.1:{port}/")
        .replace("{port}", &free_port().to_string());

    let shell = Shell::new();
    let mut server = None;
    let mut clients = Vec::new();
    for step in steps(&guide) {
        if step.script.starts_with("sqlmoat") && step.script.contains("--transport http") {
            server = Some(shell.serve(&step));
            continue;
        }
        shell.run(&step);
        let Some(arguments) = shell.take_claude_arguments() else { continue };
        if let Some(dashes) = arguments.iter().position(|argument| argument == "--") {
            let offers_writes = use_over_stdio(&arguments[dashes + 1], &arguments[dashes + 2..]).await;
            clients.push(if offers_writes { "stdio with writes" } else { "stdio" });
        } else {
            use_over_http(server.as_ref().unwrap(), &arguments);
            clients.push("http");
        }
    }

    assert_eq!(clients, ["stdio", "stdio with writes", "http"]);
    assert_contains(&std::fs::read_to_string(shell.0.path("audit.jsonl")).unwrap(), r#""caller":"ana""#);
}

#[test]
fn the_readme_opens_with_a_real_exchange() {
    let readme = page("README.md");
    let (first_screen, _) = readme.split_once("\n## ").unwrap();
    // The other commands there build sqlmoat and run these tests.
    let exchanges: Vec<_> = steps(first_screen).into_iter().filter(|step| step.shown.is_some()).collect();
    assert!(!exchanges.is_empty());
    let shell = Shell::new();
    for step in &exchanges {
        shell.run(step);
    }
}
