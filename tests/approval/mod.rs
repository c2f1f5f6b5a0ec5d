//! `--allow-writes=ask`.

mod clients;
mod engines;
mod walls;

use std::process::Command;

use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::support::{Client, Reply, Scratch, assert_contains};

const ASK: &str = "--allow-writes=ask";
const NOTES: &str = "CREATE TABLE note(a INT); INSERT INTO note VALUES (1), (2), (3)";
const BOTH: [ProtocolVersion; 2] = [ProtocolVersion::V_2025_11_25, ProtocolVersion::V_2026_07_28];

type Asked = (String, oneshot::Sender<Value>);

/// Hands each question to the test.
struct Screen(ProtocolVersion, mpsc::UnboundedSender<Asked>);

impl ClientHandler for Screen {
    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({"elicitation": {"form": {}}})).unwrap();
        ClientConfig::new(capabilities, Implementation::new("screen", "1")).with_protocol_version(self.0.clone())
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (sender, answer) = oneshot::channel();
        self.1.send((json!(request)["message"].as_str().unwrap().into(), sender)).unwrap();
        Ok(serde_json::from_value(answer.await.unwrap_or(json!({"action": "cancel"}))).unwrap())
    }
}

/// rmcp's client, with somebody before it.
struct Person {
    service: RunningService<RoleClient, Screen>,
    questions: Mutex<mpsc::UnboundedReceiver<Asked>>,
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

fn sql(sql: &str) -> Value {
    json!({"sql": sql})
}

fn reply(result: CallToolResult) -> Reply {
    let text = result.content[0].as_text().unwrap().text.trim_end().into();
    Reply { text, structured: None, is_error: result.is_error == Some(true) }
}

impl Person {
    async fn at(command: Command, version: ProtocolVersion) -> Self {
        let transport = TokioChildProcess::new(tokio::process::Command::from(command)).unwrap();
        let lifecycle = if version == ProtocolVersion::V_2026_07_28 {
            ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] }
        } else {
            ClientLifecycleMode::Initialize
        };
        let (screen, questions) = mpsc::unbounded_channel();
        let service = Screen(version, screen).serve_with_lifecycle(transport, lifecycle).await.unwrap();
        Self { service, questions: questions.into() }
    }

    async fn new(command: Command) -> Self {
        Self::at(command, ProtocolVersion::V_2026_07_28).await
    }

    /// The question, which there must be, and the reply. `think` gives the answer.
    async fn asked(&self, tool: &str, arguments: Value, think: impl Future<Output = Value>) -> (String, Reply) {
        let mut call = std::pin::pin!(self.service.call_tool(Client::request(tool, arguments)));
        let (question, answer) = tokio::select! {
            asked = async { self.questions.lock().await.recv().await } => asked.unwrap(),
            result = &mut call => panic!("nobody was asked: {result:?}"),
        };
        let _ = answer.send(think.await);
        (question, reply(call.await.unwrap()))
    }

    async fn approves(&self, tool: &str, arguments: Value) -> (String, Reply) {
        self.asked(tool, arguments, async { yes() }).await
    }

    /// A call about which there must be no question.
    async fn unasked(&self, tool: &str, arguments: Value) -> Reply {
        tokio::select! {
            asked = async { self.questions.lock().await.recv().await } => panic!("{}", asked.unwrap().0),
            result = self.service.call_tool(Client::request(tool, arguments)) => reply(result.unwrap()),
        }
    }
}

fn count(db: &rusqlite::Connection) -> i64 {
    db.query_row("SELECT count(*) FROM note", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_write_runs_only_on_a_yes() {
    for version in BOTH {
        let scratch = Scratch::new();
        let db = scratch.database("t.db", NOTES);
        let person = Person::at(scratch.command(&["t.db", ASK]), version).await;
        let delete = json!({"sql": "DELETE FROM note\nWHERE a < ? OR a = ?", "params": [3, "it's"]});
        for (answer, reason) in [
            (json!({"action": "decline"}), "did not approve"),
            (json!({"action": "cancel"}), "got no answer"),
            (json!({"action": "accept"}), "did not approve"),
            (json!({"action": "accept", "content": {"approve": false}}), "did not approve"),
        ] {
            person.asked("execute_statement", delete.clone(), async { answer }).await.1.fails_with(reason);
        }
        let dry = json!({"sql": "DELETE FROM note", "dry_run": true});
        assert_contains(&person.unasked("execute_statement", dry).await.ok(), "3 rows would be affected");
        person.unasked("execute_statement", sql("DELETE FROM missing")).await.fails_with("no such table");
        let long = json!({"sql": "INSERT INTO note VALUES (?)", "params": ["x".repeat(20_000)]});
        person.unasked("execute_statement", long).await.fails_with("Send it in smaller parts");
        assert_eq!(count(&db), 3);

        let (question, reply) = person.approves("execute_statement", delete).await;
        assert_eq!(
            question,
            "Run this write on the connection t?\n\
             In a dry run it changed 2 rows, not counting triggers, cascades and replaced rows. If it changes more, it is rolled back.\n\n\
             Statement:\n\n    DELETE FROM note\n    WHERE a < ? OR a = ?\n\nParameters:\n\n    1: 3\n    2: 'it''s'"
        );
        assert_eq!((reply.ok().as_str(), count(&db)), ("2 rows affected.", 1));

        let (question, reply) =
            person.approves("execute_statement", sql("DROP TABLE note -- é\u{1b}[2J\r\u{202e}")).await;
        assert_contains(&question, "gave no count. It may change any number of rows");
        assert_contains(&question, r"    DROP TABLE note -- é\u{1b}[2J\r\u{202e}");
        assert_eq!(reply.ok(), "Done.");
    }
}

#[tokio::test]
async fn the_wait_holds_no_lock_and_no_place_and_is_not_timed() {
    for version in BOTH {
        let scratch = Scratch::new();
        let db = scratch.database("t.db", NOTES);
        let command = scratch.command(&["t.db", ASK, "--timeout", "2", "--max-running-calls", "1"]);
        let person = Person::at(command, version).await;
        let think = async {
            db.execute_batch("BEGIN EXCLUSIVE; DELETE FROM note WHERE a = 1; COMMIT").unwrap();
            // This takes a whole time limit.
            person.unasked("run_query", sql(crate::support::ENDLESS)).await.fails_with("Timed out");
            yes()
        };
        assert_eq!(person.asked("execute_statement", sql("DELETE FROM note"), think).await.1.ok(), "2 rows affected.");
    }
}

#[tokio::test]
async fn with_nobody_to_ask_a_write_is_refused() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    for version in BOTH {
        let client = Client::start_at(scratch.command(&["t.db", ASK]), version).await;
        client.call("execute_statement", sql("DELETE FROM note")).await.fails_with("nobody can be asked");
        assert_eq!(client.rows("SELECT count(*) FROM note").await, json!([[3]]));
    }
    let run =
        scratch.run(&["call", "execute_statement", r#"{"sql": "DELETE FROM note"}"#, "t.db", "--allow-writes", "ask"]);
    assert_contains(&run.stderr, "nobody can be asked");
    assert_contains(&scratch.run(&["t.db", "--allow-writes=aks"]).stderr, "must be true or false, or ask");
    assert_eq!((run.code, count(&db)), (Some(1), 3));
}

#[tokio::test]
async fn a_published_tool_is_asked_about_whole() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", &format!("{NOTES}; CREATE TABLE old(a INT)")).write(
        "s.toml",
        r#"allow_writes = "ask"
        builtin_tools = false
        connections.db.url = "t.duckdb"
        [tools.archive]
        description = "Archives"
        sql = "INSERT INTO old FROM note WHERE a <= $most; DELETE FROM note WHERE a <= $most; SELECT count(*) AS n FROM old"
        params.most.type = "integer"
        writes = true"#,
    );
    let person = Person::new(scratch.command(&["--config", "s.toml"])).await;
    let no = async { json!({"action": "decline"}) };
    person.asked("archive", json!({"most": 3}), no).await.1.fails_with("did not approve");
    let (question, reply) = person.approves("archive", json!({"most": 2})).await;
    for part in ["it changed 4 rows", "    INSERT INTO old", "DELETE FROM note WHERE a <= $1", "    1: 2"] {
        assert_contains(&question, part);
    }
    assert_contains(&reply.ok(), "|2|");
}

#[tokio::test]
async fn the_log_says_who_approved_what() {
    for version in BOTH {
        let scratch = Scratch::new();
        let db = scratch.database("t.db", NOTES);
        let mut command = scratch.command(&["t.db", ASK, "--audit-log", "log"]);
        command.env("USER", "ada");
        let person = Person::at(command, version).await;
        let delete = || sql("DELETE FROM note");
        person.asked("execute_statement", delete(), async { json!({"action": "decline"}) }).await;
        let grow = async { db.execute_batch("INSERT INTO note VALUES (4)").map(|()| yes()).unwrap() };
        person.asked("execute_statement", delete(), grow).await;
        person.approves("execute_statement", delete()).await;
        let fields =
            ["/reason", "/dry_run", "/rows", "/approval/state", "/approval/rows", "/approval/by", "/approval/through"];
        assert_eq!(
            crate::audit::logged(&scratch, &fields),
            json!([
                ["needs_approval", true, 0, "asked", 3, null, null],
                ["not_approved", null, 0, "declined", 3, "ada", "screen"],
                ["needs_approval", true, 0, "asked", 3, null, null],
                ["more_rows_than_approved", null, 0, "approved", 3, "ada", "screen"],
                ["needs_approval", true, 0, "asked", 4, null, null],
                [null, null, 4, "approved", 4, "ada", "screen"],
            ])
        );
        let ids = crate::audit::logged(&scratch, &["/approval/id"]);
        assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids}");
    }
}
