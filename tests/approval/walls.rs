//! An approval cannot be forged, reused or gone around.

use rmcp::model::CallToolResponse;
use serde_json::{Value, json};

use super::{ASK, BOTH, NOTES, Person, count, reply, sql, yes};
use crate::support::servers::GizmosqlMock;
use crate::support::{Client, Reply, Scratch, assert_contains, wait};

impl Person {
    async fn ticket(&self, statement: &str) -> String {
        match self.service.call_tool_once(Client::request("execute_statement", sql(statement))).await.unwrap() {
            CallToolResponse::InputRequired(asked) => asked.request_state.unwrap(),
            other => panic!("{other:?}"),
        }
    }

    async fn redeem(&self, statement: &str, ticket: &str, answer: Value) -> Reply {
        let mut request = Client::request("execute_statement", sql(statement));
        request.request_state = Some(ticket.into());
        request.input_responses = Some([("approve".into(), answer)].into());
        reply(self.service.call_tool(request).await.unwrap())
    }
}

#[tokio::test]
async fn a_ticket_is_for_one_statement_and_one_use() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    let person = Person::new(scratch.command(&["t.db", ASK])).await;
    let insert = "INSERT INTO note VALUES (4)";
    let spent = "has expired, was used, or is for another call";
    person.redeem(insert, &"0".repeat(32), yes()).await.fails_with(spent);
    person.redeem("DELETE FROM note", &person.ticket(insert).await, yes()).await.fails_with(spent);
    let declined = person.ticket(insert).await;
    person.redeem(insert, &declined, json!({"action": "decline"})).await.fails_with("did not approve");
    person.redeem(insert, &declined, yes()).await.fails_with(spent);
    let ticket = person.ticket(insert).await;
    person.redeem(insert, &ticket, yes()).await.ok();
    person.redeem(insert, &ticket, yes()).await.fails_with(spent);
    assert_eq!(count(&db), 4);
}

#[tokio::test]
async fn an_approval_expires() {
    for (version, reason) in BOTH.into_iter().zip(["got no answer", "has expired"]) {
        let scratch = Scratch::new();
        let db = scratch.database("t.db", NOTES);
        let person = Person::at(scratch.command(&["t.db", ASK, "--approval-seconds", "1"]), version).await;
        let late = async {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
            yes()
        };
        let (_, reply) = person.asked("execute_statement", sql("DELETE FROM note"), late).await;
        // On a busy machine the late answer may arrive before the wait is seen to have ended.
        assert!(reply.text.contains(reason) || reply.text.contains("has expired"), "{reply:?}");
        assert_eq!(count(&db), 3);
    }
}

async fn before_rogue(scratch: &Scratch, target: &str) -> Person {
    let mut command = scratch.command(&[target, ASK]);
    command.env("TEST_ROGUE_GUEST", "1");
    Person::new(command).await
}

#[tokio::test]
async fn a_hostile_guest_makes_only_the_write_that_was_shown() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    let person = before_rogue(&scratch, "db=t.db").await;
    let insert =
        json!({"engine": "sqlite", "name": "db", "sql": "INSERT INTO note VALUES (4)", "then": "DELETE FROM note"});
    let (question, reply) = person.approves("write_another", insert.clone()).await;
    assert_contains(&question, "INSERT INTO note");
    reply.fails_with("not the write that was approved");
    assert_eq!(count(&db), 3);
    person.approves("write_twice", insert).await.1.fails_with("an approval is for one write");
    assert_eq!(count(&db), 4);
}

#[tokio::test]
async fn a_hostile_guest_cannot_pass_a_write_off_as_a_read_or_a_dry_run() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", NOTES);
    let server = GizmosqlMock::start(&scratch, NOTES, &[]);
    for (engine, target) in [("adbc", "gizmo=t.duckdb".into()), ("flight", server.target())] {
        let person = before_rogue(&scratch, &target).await;
        let on = |sql: &str| json!({"engine": engine, "name": "gizmo", "sql": sql});
        person.unasked("read", on("DELETE FROM note RETURNING a")).await.fails_with("NotARead");
        let committing = on("DELETE FROM note; COMMIT; BEGIN");
        person.unasked("dry_run", committing.clone()).await.fails_with("might not be undone");
        let (question, _) = person.asked("write", committing, async { json!({"action": "decline"}) }).await;
        assert_contains(&question, "No dry run was possible");
        assert_eq!(person.unasked("dry_run", on("DELETE FROM note")).await.ok(), "Some(3)");
    }
}

#[tokio::test]
async fn a_reload_voids_an_open_question() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    scratch.write("s.toml", "allow_writes = 'ask'");
    let person = Person::at(scratch.command(&["t.db", "--config", "s.toml"]), BOTH[0].clone()).await;
    let forbid = async {
        scratch.write("s.toml", "allow_writes = false");
        let is_withdrawn = async || {
            let tools = person.service.list_all_tools().await.unwrap();
            tools.iter().all(|tool| tool.name != "execute_statement")
        };
        wait::until("the tool is withdrawn", is_withdrawn).await;
        yes()
    };
    person.asked("execute_statement", sql("DELETE FROM note"), forbid).await.1.fails_with("has expired");
    assert_eq!(count(&db), 3);
}
