use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{rogue, unguarded};
use crate::support::process::{children, signal, wait_until_busy, wait_until_gone};
use crate::support::{Client, Postgresql, Reply, Scratch, assert_contains, wait};

fn files() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("data/a.csv", "a\nshown").write("data/.env", "a\nsecret").write("data2/b.csv", "a\nsecret");
    std::os::unix::fs::symlink("../data2/b.csv", scratch.path("data/link.csv")).unwrap();
    scratch
}

async fn profile(scratch: &Scratch, variables: &[(&str, &str)]) -> Client {
    let mut command = scratch.command(&[]);
    command.envs(variables.iter().copied());
    Client::start(command).await
}

async fn text(client: &Client, tool: &str, arguments: Value) -> String {
    let reply = client.call(tool, arguments).await;
    let whole =
        reply.structured.as_ref().map(|structured| structured["result"].as_str().unwrap().trim_end().to_owned());
    let text = reply.ok();
    assert_eq!(whole.as_ref(), Some(&text));
    text
}

#[tokio::test]
async fn with_no_guard_nothing_is_written_or_reached() {
    let scratch = files();
    let (port, requests) = web_server();
    let client = rogue(&scratch, &["db=chdb://", "--allow-dir", "data"]).await;
    let [outside, made] = ["data2/b.csv", "data/made.csv"].map(|name| scratch.path(name).display().to_string());
    assert_contains(&unguarded(&client, "read", "SELECT * FROM file('a.csv')").await.ok(), "shown");
    for sql in [
        format!("SELECT * FROM '{outside}'"),
        format!("SELECT file('{outside}')"),
        "SELECT * FROM file('{..,x}/data2/b.csv')".into(),
        "SELECT * FROM file('l*.csv')".into(),
        "SELECT * FROM file('.env', CSV)".into(),
        "SELECT file('/proc/self/environ')".into(),
        format!("SELECT 1 INTO OUTFILE '{made}'"),
        format!("INSERT INTO FUNCTION file('{made}') SELECT 1"),
        "CREATE TABLE t (a Int8) ENGINE = Log".into(),
        "SELECT 1; CREATE TABLE t (a Int8) ENGINE = Log".into(),
        "SET max_execution_time = 0".into(),
        format!("SELECT * FROM url('http://127.0.0.1:{port}/', CSV)"),
    ] {
        let reply = unguarded(&client, "read", &sql).await;
        assert!(reply.is_error && !reply.text.contains("secret"), "{sql}: {}", reply.text);
    }
    assert_eq!((scratch.list("data").len(), requests.load(Ordering::SeqCst)), (3, 0));
}

#[tokio::test]
async fn the_profile_has_none_of_the_faults_of_chdb_mcp() {
    let scratch = files();
    let [data, outside] = ["data", "data2/b.csv"].map(|name| scratch.path(name).display().to_string());
    let client =
        profile(&scratch, &[("CHDB_MCP_FILE_ALLOWLIST", &format!("{data}:")), ("CHDB_MCP_QUERY_TIMEOUT_SEC", "0")])
            .await;
    assert_eq!(client.list_all_tools().await.unwrap().len(), 7);
    let read = |path: String| json!({"path": path, "sql": "SELECT * FROM {file}", "format": "CSVWithNames"});
    let rows = |text: String| serde_json::from_str::<Value>(&text).unwrap()["data"].take();
    assert_eq!(rows(text(&client, "query_file", read(format!("{data}/a.csv"))).await), json!([["shown"]]));
    for path in
        [outside.clone(), format!("{data}/{{..,x}}/data2/b.csv"), format!("{data}/l*.csv"), format!("{data}/link.csv")]
    {
        client.call("query_file", read(path)).await.fails_with("Refused");
    }
    for sql in [
        format!("SELECT * FROM '{outside}'"),
        format!("SELECT 1 INTO OUTFILE '{data}/o'"),
        "SET max_execution_time = 0".into(),
    ] {
        client.call("query", json!({"sql": sql})).await.fails_with("Refused");
    }
    for sql in [
        "SELECT number FROM numbers(1000000)",
        "SELECT number % 2 FROM numbers(1000000)",
        "SELECT toInt256(number % 2) FROM numbers(400000)",
        "SELECT 1 FROM system.numbers",
    ] {
        assert_contains(
            text(&client, "query", json!({"sql": sql, "format": "CSV"})).await.lines().last().unwrap(),
            "[Truncated",
        );
    }
    let whole = text(&client, "query", json!({"sql": "SELECT number % 2 FROM numbers(200000)", "format": "CSV"})).await;
    assert_eq!(whole.lines().count(), 200_000);

    // Neither was there when the worker was confined.
    scratch.write("data/new.csv", "a\nlater").write("data/.new.csv", "a\nsecret");
    assert_eq!(rows(text(&client, "query_file", read(format!("{data}/n*.csv"))).await), json!([["later"]]));
    client.call("query_file", read(format!("{data}/?new.csv"))).await.fails_with("Refused");
}

#[tokio::test]
async fn databases_persist_and_a_query_stops() {
    let scratch = Scratch::new();
    let create = r#"{"sql": "CREATE TABLE t ENGINE = MergeTree ORDER BY a AS SELECT number AS a FROM numbers(20)"}"#;
    assert_eq!(scratch.run(&["call", "execute_statement", create, "chdb://kept", "--allow-writes"]).code, Some(0));
    let client = profile(&scratch, &[("CHDB_MCP_SESSION_PATH", "kept")]).await;
    let sample = text(&client, "get_sample_data", json!({"database": "default", "table": "t", "limit": -5})).await;
    assert_eq!(serde_json::from_str::<Value>(&sample).unwrap()["data"], json!([[0]]));

    let client = scratch.serve(&["chdb://"]).await;
    client.rows("SELECT 1").await;
    let worker = children(client.pid)[0];
    let query = client.start_query("SELECT sum(number) FROM system.numbers").await;
    wait_until_busy(worker, true).await;
    query.cancel(None).await.unwrap();
    wait_until_busy(worker, false).await;
    client.query("SELECT length(groupArray(number)) FROM numbers(1000000000)").await.fails_with("Too large");
    assert_eq!((client.rows("SELECT 2").await, children(client.pid)), (json!([[2]]), vec![worker]));
}

async fn write(client: &Client, sql: &str) -> Reply {
    client.call("execute_statement", json!({"sql": sql})).await
}

/// ClickHouse looks for more rows on its standard input, where it must not find the host's next request.
#[tokio::test]
async fn inserts_at_once_lose_no_row_nor_does_the_end_of_the_worker() {
    let client = Scratch::new().serve(&["chdb://", "--allow-writes"]).await;
    write(&client, "CREATE DATABASE d ENGINE = Memory").await.ok();
    write(&client, "CREATE TABLE d.t (engine String DEFAULT 'Memory', a Int8) ENGINE = Memory()").await.ok();
    let worker = children(client.pid)[0];
    assert_eq!(std::fs::read_link(format!("/proc/{worker}/fd/0")).unwrap().to_str(), Some("/dev/null"));
    let inserts = || async {
        for _ in 0..25 {
            assert_eq!(write(&client, "INSERT INTO d.t (a) VALUES (1)").await.ok(), "1 row affected.");
        }
    };
    tokio::join!(inserts(), inserts(), inserts(), inserts());
    signal(worker, libc::SIGKILL);
    assert_eq!(client.rows("SELECT count(), any(engine) FROM d.t").await, json!([[100, "Memory"]]));
}

#[tokio::test]
async fn a_write_that_fails_says_what_may_remain_and_holds_up_no_other() {
    let scratch = Scratch::new();
    let client = scratch.serve(&["chdb://kept", "--allow-writes", "--timeout", "5"]).await;
    write(&client, "CREATE TABLE t ENGINE = MergeTree ORDER BY a AS SELECT number AS a, 0 AS b FROM numbers(10)")
        .await
        .ok();
    let endless = "SELECT number FROM numbers(1000000000000) WHERE sipHash64(number) = 1";
    write(&client, "ALTER TABLE t UPDATE b = throwIf(a = 3) WHERE 1").await.fails_with("may stay changed");
    write(&client, &format!("ALTER TABLE t UPDATE b = 9 WHERE a NOT IN ({endless})")).await.fails_with("imed out");
    wait_until_busy(children(client.pid).first().copied().unwrap_or(client.pid), false).await;

    client.rows("SELECT 1").await;
    let worker = children(client.pid)[0];
    let sql = format!("ALTER TABLE t UPDATE b = 8 WHERE a NOT IN ({endless})");
    let kill = async {
        wait::until("the mutation begins", async || has_mutation(&scratch.path("kept"))).await;
        signal(worker, libc::SIGKILL);
    };
    tokio::join!(write(&client, &sql), kill).0.fails_with("the worker stopped during the write");
    write(&client, "ALTER TABLE t UPDATE b = b + 1 WHERE 1").await.ok();
    assert_eq!(client.rows("SELECT sum(b) FROM t").await, json!([[10]]));
    write(&client, "INSERT INTO t SELECT throwIf(number = 3000000), 0 FROM numbers(4000000)")
        .await
        .fails_with("no transaction, so rows that it inserted before it failed may remain");
}

/// Whether ClickHouse has recorded the one that sets `b = 8`.
fn has_mutation(path: &Path) -> bool {
    match path.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| has_mutation(&entry.path())),
        Err(_) => {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("mutation_"))
                && std::fs::read_to_string(path).is_ok_and(|text| text.contains("b = 8"))
        }
    }
}

#[tokio::test]
async fn listed_servers_are_reached() {
    let server = Postgresql::start("CREATE TABLE t AS SELECT 5 AS a");
    let (port, requests) = web_server();
    let [web, database] = [port, server.port].map(|port| format!("127.0.0.1:{port}"));
    let client = Scratch::new().serve(&["chdb://", "--allow-host", &web, "--allow-host", &database]).await;
    assert_eq!(client.rows(&format!("SELECT * FROM url('http://{web}/a', CSV, 'a Int8')")).await, json!([[7]]));
    assert_eq!(
        client.rows(&format!("SELECT * FROM s3('http://{web}/bucket/a.csv', NOSIGN, CSV, 'a Int8')")).await,
        json!([[7]])
    );
    assert_eq!(
        client.rows(&format!("SELECT * FROM postgresql('{database}', 'postgres', 't', 'agent', 'hunter2')")).await,
        json!([[5]])
    );
    let before = requests.load(Ordering::SeqCst);
    client.query(&format!("SELECT * FROM url('http://localhost:{port}/a', CSV)")).await.fails_with("--allow-host");
    assert_eq!(requests.load(Ordering::SeqCst), before);
}

#[tokio::test]
async fn where_nothing_confines_it_the_operator_must_consent() {
    for (consent, expected) in [("false", "With --allow-unconfined"), ("true", "no Landlock")] {
        let mut command = Scratch::new().command(&["chdb://"]);
        command.current_dir("/").env("SQLMOAT_ALLOW_UNCONFINED", consent);
        // SAFETY: it makes system calls alone.
        unsafe { command.pre_exec(hide_landlock) };
        assert_contains(&Client::start(command).await.call("server_info", json!({})).await.ok(), expected);
    }
}

/// Makes this process's kernel look like one that has no Landlock.
fn hide_landlock() -> std::io::Result<()> {
    use libc::*;
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, SYS_landlock_create_ruleset as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ];
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the program outlives the calls.
    let failed = unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0
    };
    if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

/// Answers every request with one row, and counts them.
fn web_server() -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let requests = Arc::new(AtomicUsize::new(0));
    let port = listener.local_addr().unwrap().port();
    let counted = requests.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            counted.fetch_add(1, Ordering::SeqCst);
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let body = if head.first().is_some_and(|line| line.starts_with("HEAD")) { "" } else { "7\n" };
            let _ = write!(client, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{body}");
        }
    });
    (port, requests)
}

#[tokio::test]
async fn under_a_policy_no_format_counts_hidden_rows() {
    let mut replies = Vec::new();
    for hidden in ["('carol@example.com', 2)", "('mallory@example.org', 2), ('bo@example.org', 2)"] {
        let scratch = Scratch::new();
        scratch.write("store/.keep", "");
        let owner = scratch.serve(&["chdb://store", "--allow-writes"]).await;
        for sql in [
            "CREATE TABLE users (email String, org Int32) ENGINE = MergeTree ORDER BY email".into(),
            format!("INSERT INTO users VALUES ('ann@example.com', 1), {hidden}"),
        ] {
            owner.call("execute_statement", json!({"sql": sql})).await.ok();
        }
        let worker = children(owner.pid)[0];
        drop(owner);
        wait_until_gone(worker).await;
        scratch.write("c.toml", "[connections.c]\nurl = 'chdb://store'\nrows = { users = 'org = 1' }");
        let client = scratch.serve(&["--config", "c.toml", "--profile", "chdb"]).await;

        let mut shown = vec![text(&client, "get_sample_data", json!({"database": "default", "table": "users"})).await];
        for format in ["JSON", "jsoncompact", "JSONStrings", "JSONColumnsWithMetadata", "CSVWithNames", "Pretty"] {
            for sql in ["SELECT * FROM users LIMIT 5", "SELECT * FROM users WHERE email >= 'd'"] {
                shown.push(text(&client, "query", json!({"sql": sql, "format": format})).await);
            }
        }
        for format in ["XML", "JSONEachRowWithProgress", "JSONCompactEachRowWithProgress", "Native"] {
            let query = async |arguments| client.call("query", arguments).await;
            query(json!({"sql": "SELECT * FROM users", "format": format})).await.fails_with("may count hidden rows");
            query(json!({"sql": format!("SELECT * FROM users FORMAT `{format}`;")}))
                .await
                .fails_with("leave out the FORMAT");
        }
        let (json, _note) = shown[0].split_once("\n[Note").unwrap();
        let sample: Value = serde_json::from_str(json).unwrap();
        assert_eq!((&sample["data"], &sample["rows"]), (&json!([["ann@example.com", 1]]), &json!(1)));
        replies.push(shown);
    }
    assert_eq!(replies[0], replies[1]);
}
