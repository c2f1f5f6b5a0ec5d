//! No path leaves what was granted.

use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Scratch, assert_contains};

const PUBLIC: &str = "a\npublic\n";
const PRIVATE: &str = "a\nprivate\n";

#[tokio::test]
async fn no_path_glob_or_symlink_leaves_the_directory() {
    let scratch = Scratch::new();
    for name in ["secret.csv", "d2/secret.csv", "d/.env.csv", "d/.git/x.csv", "d/sub/.hidden/x.csv", "d/key.pem"] {
        scratch.write(name, PRIVATE);
    }
    scratch.write("d/sub/ok.csv", PUBLIC).write("d/settings.csv", "# private\n[connections.d]\nurl = '.'");
    let absolute = scratch.path("secret.csv").display().to_string();
    let links = [
        ("up.csv", "../secret.csv"),
        ("absolute.csv", &absolute),
        ("out", "../d2"),
        ("dot.csv", ".env.csv"),
        ("git", ".git"),
        ("pem.csv", "key.pem"),
        ("own.csv", "settings.csv"),
        ("sub/loop.csv", "loop.csv"),
        ("inside.csv", "sub/ok.csv"),
    ];
    for (name, target) in links.iter() {
        symlink(target, scratch.path("d").join(name)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("d/pipe.csv")).status().unwrap().success());

    let client = scratch.serve(&["--config", "d/settings.csv"]).await;
    let url = format!("file://{absolute}");
    let climbing = ["../secret.csv", "sub/../../secret.csv", "../d2/secret.csv", "../*.csv"];
    let hidden = [".env.csv", ".git/x.csv", ".*", "sub/.hidden/*.csv", "settings.csv", "~/secret.csv", "../absent.csv"];
    let linked = [
        "up.csv",
        "absolute.csv",
        "out/secret.csv",
        "out/absent.csv",
        "out/*.csv",
        "dot.csv",
        "git/x.csv",
        "pem.csv",
        "own.csv",
    ];
    for path in [&[absolute.as_str(), &url], &climbing[..], &hidden, &linked].concat() {
        client.query(&format!("SELECT * FROM '{path}'")).await.fails_with("outside the grant");
        for reader in ["read_csv", "read_parquet", "system.main.\"READ_JSON\""] {
            client.query(&format!("FROM {reader}('{path}')")).await.fails_with("outside the grant");
        }
        client.query(&format!("FROM read_csv(['inside.csv', '{path}'])")).await.fails_with("outside the grant");
        client.call("describe_table", json!({"table": path})).await.fails_with("outside the grant");
    }
    for sql in ["FROM up", "FROM out", "FROM settings", "FROM pipe", "FROM 'pipe.csv'", "FROM 'sub/loop.csv'"] {
        let reply = client.query(sql).await;
        assert!(reply.is_error && !reply.text.contains("private"), "{sql}: {}", reply.text);
    }
    assert_eq!(client.rows("SELECT * FROM '**/*.csv'").await, json!([["public"], ["public"]]));
    assert_eq!(client.call("list_tables", json!({})).await.ok(), "inside(a TEXT)\nok(a TEXT)\n\n2 tables");
}

#[tokio::test]
async fn a_symlink_swapped_in_after_the_check_is_not_followed() {
    let scratch = Scratch::new();
    scratch.write("secret.csv", PRIVATE).write("d/.env.csv", PRIVATE).write("d/t.csv", PUBLIC).write("plain", PUBLIC);
    let client = scratch.serve(&["d", "one=d/t.csv"]).await;
    let stop = Arc::new(AtomicBool::new(false));
    let [staged, swapped, plain] = ["d/staged", "d/t.csv", "plain"].map(|name| scratch.path(name));
    let stopped = stop.clone();
    let swapper = std::thread::spawn(move || {
        for target in ["../secret.csv", ".env.csv"].iter().cycle().take_while(|_| !stopped.load(Ordering::Relaxed)) {
            symlink(target, &staged).and_then(|()| std::fs::rename(&staged, &swapped)).unwrap();
            std::fs::hard_link(&plain, &staged).and_then(|()| std::fs::rename(&staged, &swapped)).unwrap();
        }
    });
    let mut outcomes = [0, 0];
    for connection in ["d", "one"].iter().cycle().take(600) {
        let reply = client.call("run_query", json!({"sql": "FROM 't.csv'", "connection": connection})).await;
        assert!(!reply.text.contains("private"), "{}", reply.text);
        outcomes[usize::from(reply.is_error)] += 1;
    }
    stop.store(true, Ordering::Relaxed);
    swapper.join().unwrap();
    assert!(outcomes.iter().all(|count| *count > 0), "the race was not run: {outcomes:?}");
}

#[tokio::test]
async fn granting_one_file_grants_that_file_alone() {
    let scratch = Scratch::new();
    let client = scratch.write("d/t.csv", PUBLIC).write("d/other.csv", PRIVATE).serve(&["d/t.csv"]).await;
    assert_eq!(client.call("list_tables", json!({})).await.ok(), "t(a TEXT)\n\n1 table");
    assert_eq!(client.rows("FROM '*.csv'").await, json!([["public"]]));
    client.query("FROM 'other.csv'").await.fails_with("there is no table or file");

    // Editors save by renaming a new file over the old.
    scratch.write("d/new", "a\nsaved\n");
    std::fs::rename(scratch.path("d/new"), scratch.path("d/t.csv")).unwrap();
    assert_eq!(client.rows("FROM t").await, json!([["saved"]]));
}

#[tokio::test]
async fn duckdbs_own_ways_to_a_file_are_refused() {
    let scratch = Scratch::new();
    let client = scratch.write("d/.env", PRIVATE).write("d/t.csv", PUBLIC).serve(&["d"]).await;
    let path = scratch.path("d/.env").display().to_string();
    for function in ["read_text", "read_blob", "\"Read_Text\" /* */ ", "main.sniff_csv", "glob", "query", "query_table"]
    {
        client.query(&format!("FROM {function}('{path}')")).await.fails_with("does not run on files");
        client.query(&format!("PIVOT {function}('{path}') ON a")).await.fails_with("does not run on files");
    }
    client.query(&format!("FROM read_text\u{a0}('{path}')")).await.fails_with("a space that is not ASCII");
    client.query("SELECT current_setting('temp_directory')").await.fails_with("does not run on files");
    // The settings hold the paths of the files that earlier calls read.
    client.query("FROM (SHOW allowed_paths)").await.fails_with("SQL cannot list files");
    client.query("FROM histogram('pg_catalog.pg_settings', value)").await.fails_with("does not run on files");
    assert_eq!(client.rows("FROM 'pg_settings'").await, json!([]));
    client.query("WITH c AS (COPY t TO 'x.csv') SELECT 1").await.fails_with("Use SELECT or WITH");
}

#[tokio::test]
async fn a_parquet_file_that_is_replaced_is_read_anew() {
    let scratch = Scratch::new();
    let replace = |value: u32| {
        scratch.write("d/.keep", "").duckdb(":memory:", &format!("COPY (SELECT {value} AS a) TO 'new.parquet'"));
        std::fs::rename(scratch.path("new.parquet"), scratch.path("d/t.parquet")).unwrap();
    };
    replace(0);
    let client = scratch.serve(&["d", "one=d/t.parquet"]).await;
    for value in 1..3 {
        replace(value);
        for connection in ["d", "one"] {
            let reply =
                client.call("run_query", json!({"sql": "FROM t", "connection": connection, "format": "csv"})).await;
            assert_eq!(reply.ok(), format!("a\n{value}"));
        }
    }
}

#[tokio::test]
async fn the_protections_in_force_are_reported() {
    let scratch = Scratch::new();
    let info = scratch
        .write("d/t.csv", PUBLIC)
        .serve(&["d", "--allow-writes"])
        .await
        .call("server_info", json!({}))
        .await
        .ok();
    assert_contains(&info, "- d (DuckDB): read-only; ready; engine: DuckDB v2");
    for report in [info, scratch.run(&["check", "d"]).stdout] {
        assert_contains(&report, "protections: own process, clean environment, ");
        assert_contains(&report, "Landlock");
    }
}
