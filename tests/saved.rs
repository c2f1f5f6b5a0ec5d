//! `run_query(save_as)` and the connection `saved`.

use serde_json::{Value, json};

use crate::support::{Client, Reply, Scratch, assert_contains};

async fn save(client: &Client, connection: &str, sql: &str) -> String {
    let reply = client
        .call("run_query", json!({"sql": sql, "connection": connection, "save_as": "My result", "max_rows": 1}))
        .await
        .ok();
    reply.split_whitespace().find(|word| word.starts_with("my_result_")).unwrap().to_owned()
}

async fn ask(client: &Client, sql: String) -> Reply {
    client.call("run_query", json!({"sql": sql, "connection": "saved", "format": "json"})).await
}

async fn rows(client: &Client, sql: String) -> Value {
    ask(client, sql).await.json()["rows"].take()
}

#[tokio::test]
async fn a_saved_result_is_paged_joined_read_whole_and_exported() {
    let scratch = Scratch::new();
    let script = "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
        SELECT 3001 - i AS Id, printf('%01000d', i) AS text, iif(i < 3000, NULL, 2.5) AS late FROM n";
    let db = scratch.database("db.db", script);
    let client = scratch.write("d/u.csv", "id,city\n1,Oslo\n").serve(&["db.db", "d", "--export-dir", "d"]).await;
    let t = save(&client, "db", "SELECT * FROM t").await;
    let u = save(&client, "d", "SELECT *, id FROM u").await;
    assert!(t != u && t.len() == "my_result_".len() + 20);
    db.execute_batch("DROP TABLE t").unwrap();

    assert_eq!(
        rows(&client, format!("SELECT id FROM {t} WHERE id > 0 LIMIT 2 OFFSET 2500")).await,
        json!([[500], [499]])
    );
    assert_eq!(
        rows(&client, format!("SELECT city, late, id_2 FROM {t} JOIN {u} USING (id)")).await,
        json!([["Oslo", 2.5, 1]])
    );
    assert_eq!(rows(&client, format!("SELECT text FROM {t} WHERE id = 1")).await, json!([[format!("{:01000}", 3000)]]));
    assert_contains(&ask(&client, format!("SELECT id, text FROM {t} LIMIT 1")).await.ok(), "1 cell cut");
    assert_contains(
        &client.call("describe_table", json!({"table": t, "connection": "saved"})).await.ok(),
        "|late|DOUBLE|",
    );

    let again = save(&client, "saved", &format!("SELECT id FROM {t} WHERE id <= 2")).await;
    client
        .call("export_query", json!({"sql": format!("FROM {again}"), "connection": "saved", "path": "out.csv"}))
        .await
        .ok();
    assert_eq!(std::fs::read_to_string(scratch.path("d/out.csv")).unwrap(), "Id\n2\n1\n");
}

#[tokio::test]
async fn saved_tables_are_never_listed_and_belong_to_their_caller() {
    let scratch = Scratch::new();
    let client = scratch.serve(&[]).await;
    let other = scratch.serve(&[]).await;
    let name = save(&client, "shop", "SELECT 1 AS a WHERE 0").await;
    assert_eq!(rows(&client, format!("SELECT a FROM {name}")).await, json!([]));
    for (tool, arguments) in [("list_tables", json!({"connection": "saved"})), ("server_info", json!({}))] {
        assert!(!client.call(tool, arguments).await.ok().contains("my_result"));
    }
    for sql in
        ["FROM my_result", "FROM '*'", "FROM 'my_result_*.arrow'", "FROM information_schema.tables", "SHOW TABLES"]
    {
        let reply = ask(&client, sql.into()).await;
        assert!(reply.is_error && !reply.text.contains(&name), "{sql}");
    }
    ask(&client, "FROM duckdb_tables()".into()).await.fails_with("SQL cannot list files");
    ask(&other, format!("FROM {name}")).await.fails_with("Use the exact name");
    ask(&other, format!("DROP TABLE {name}")).await.fails_with("there is no saved result");
    assert_eq!(rows(&client, format!("SELECT a FROM {name}")).await, json!([]));
}

#[tokio::test]
async fn saved_tables_have_a_quota_that_expiry_frees() {
    let client = Scratch::new().serve(&["--max-saved-mib", "1", "--saved-seconds", "2"]).await;
    let large = "SELECT zeroblob(3500) FROM orders";
    let name = save(&client, "shop", large).await;
    client.call("run_query", json!({"sql": large, "save_as": "b"})).await.fails_with("saved results may take 1 MiB");
    tokio::time::sleep(std::time::Duration::from_millis(2100)).await;
    ask(&client, format!("FROM {name}")).await.fails_with("expired");
    save(&client, "shop", large).await;
}

#[tokio::test]
async fn a_saved_result_can_be_dropped_which_frees_its_disk() {
    let client = Scratch::new().serve(&["--max-saved-mib", "1"]).await;
    let large = "SELECT zeroblob(3500) FROM orders";
    let name = save(&client, "shop", large).await;
    ask(&client, format!("DROP VIEW {name}")).await.fails_with("write DROP TABLE and");
    assert_eq!(ask(&client, format!("drop table \"{name}\";")).await.ok(), "Dropped.");
    ask(&client, format!("FROM {name}")).await.fails_with("Use the exact name");
    ask(&client, format!("DROP TABLE IF EXISTS {name}")).await.ok();
    save(&client, "shop", large).await;
}

#[tokio::test]
async fn the_error_for_a_table_of_another_connection_teaches_the_join() {
    let scratch = Scratch::new();
    scratch.write("d/sheet.csv", "id\n1\n").database("db.db", "CREATE TABLE people(id)");
    let client = scratch.serve(&["db.db", "d"]).await;
    for (connection, advice) in [("db", "sheet is on the connection d."), ("d", "people is on the connection db.")] {
        let join = json!({"connection": connection, "sql": "SELECT * FROM people JOIN sheet USING (id)"});
        let reply = client.call("run_query", join).await;
        assert_contains(&reply.text, advice);
        reply.fails_with("save_as");
    }
}

#[tokio::test]
async fn a_query_on_files_reads_a_saved_result() {
    let scratch = Scratch::new();
    scratch.write("d/sheet.csv", "id,city\n1,Oslo\n").database("db.db", "CREATE TABLE t AS SELECT 1 AS id, 7 AS n");
    let client = scratch.serve(&["db.db", "d", "one=d/sheet.csv"]).await;
    let name = save(&client, "db", "SELECT * FROM t").await;
    for connection in ["d", "one"] {
        let sql = format!("SELECT city, n FROM sheet JOIN {name} USING (id)");
        let reply = client.call("run_query", json!({"connection": connection, "sql": sql, "format": "csv"})).await;
        assert_eq!(reply.ok(), "city,n\nOslo,7");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn saved_tables_outlive_a_killed_worker_and_leave_no_file() {
    use crate::support::process;

    let scratch = Scratch::new();
    let mut command = scratch.command(&[]);
    command.env("TMPDIR", scratch.path(""));
    let client = Client::start(command).await;
    let count = format!("SELECT count(*) FROM {}", save(&client, "shop", "SELECT * FROM orders").await);
    assert_eq!(rows(&client, count.clone()).await, json!([[200]]));
    process::signal(process::children(client.pid)[0], libc::SIGKILL);
    assert_eq!(rows(&client, count).await, json!([[200]]));

    process::signal(client.pid, libc::SIGKILL);
    process::wait_until_gone(client.pid).await;
    // The worker's directory stays until the next server removes it.
    assert!(scratch.list("").iter().all(|directory| scratch.list(directory).is_empty()));
}
