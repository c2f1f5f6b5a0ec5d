//! `export_query`.

use serde_json::json;

use crate::support::{Client, Raw, Reply, Scratch, assert_contains};

const MIXED: &str =
    "SELECT column1 AS id, column2 AS n, column3 AS \"=text\", column4 AS any_, column1 AS id FROM (VALUES
    (9007199254740993, 1, '=1+1', 1), (2, 2.5, '-5', 'x'), (3, NULL, '@a,\"b\"', 2.5), (4, 4, '', NULL))";

fn counting(rows: u32) -> String {
    format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) SELECT i, printf('%01000d', i) AS text FROM n"
    )
}

async fn serve(scratch: &Scratch, arguments: &[&str]) -> Client {
    std::fs::create_dir_all(scratch.path("out")).unwrap();
    scratch.serve(&[&["--export-dir", "out", "--timeout", "120"], arguments].concat()).await
}

async fn export(client: &Client, sql: &str, path: &str) -> Reply {
    client.call("export_query", json!({"sql": sql, "path": path})).await
}

#[tokio::test]
async fn each_format_is_exact_and_no_text_becomes_a_formula() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--max-rows", "1", "--max-cell-chars", "1"]).await;
    let text = |name: &str| std::fs::read_to_string(scratch.path("out").join(name)).unwrap();

    let reply = export(&client, MIXED, "a.csv").await.ok();
    assert_contains(&reply, "Wrote 4 rows to a.csv");
    assert_contains(&reply, "3 cells that a spreadsheet would run as a formula");
    let csv = "id,n,'=text,any_,id\n9007199254740993,1,'=1+1,1,9007199254740993\n2,2.5,-5,x,2\n3,,\"'@a,\"\"b\"\"\",2.5,3\n4,4,\"\",,4\n";
    assert_eq!(text("a.csv"), csv);

    export(&client, MIXED, "2024/a.json").await.ok();
    export(&client, MIXED, "a.jsonl").await.ok();
    let lines: Vec<serde_json::Value> =
        text("a.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        lines[0],
        json!({"id": "9007199254740993", "n": 1, "=text": "=1+1", "any_": 1, "id_2": "9007199254740993"})
    );
    assert_eq!(serde_json::from_str::<Vec<serde_json::Value>>(&text("2024/a.json")).unwrap(), lines);

    assert_contains(
        &export(&client, MIXED, "a.parquet").await.ok(),
        "any_ mixes types, so each cell is stored as text",
    );
    let rows = scratch.python("read_export.py", &["out/a.parquet"]);
    assert_eq!(rows[0], json!(["id int64", "n double", "=text string", "any_ string", "id_2 int64"]));
    assert_eq!(
        (&rows[1], &rows[3]),
        (
            &json!([9007199254740993_u64, 1.0, "=1+1", "1", 9007199254740993_u64]),
            &json!([3, null, "@a,\"b\"", "2.5", 3])
        )
    );

    assert_contains(&export(&client, MIXED, "a.xlsx").await.ok(), "2 numbers of more than 15 digits");
    let rows = scratch.python("read_export.py", &["out/a.xlsx"]);
    assert_eq!(rows[0][2], "s =text");
    assert_eq!(rows[1], json!(["s 9007199254740993", "n 1", "s =1+1", "n 1", "s 9007199254740993"]));

    for (name, empty) in [("e.csv", "a\n"), ("e.json", "[\n]\n"), ("e.jsonl", "")] {
        export(&client, "SELECT 1 AS a WHERE 0", name).await.ok();
        assert_eq!(text(name), empty);
    }
}

#[tokio::test]
async fn an_export_from_files_keeps_its_types_and_can_be_queried() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["out"]).await;
    let sql = "SELECT DATE '2024-03-10' AS d, TIMESTAMP '2024-03-10 02:30:00' AS t, TIMESTAMP '2024-03-10 02:30:00.000007' AS fine,
        DATE '1899-01-01' AS old, 1.50 AS price, [1, 2] AS list, true AS yes";
    export(&client, sql, "a.parquet").await.ok();
    assert_eq!(client.rows("FROM a").await, client.rows(sql).await);
    export(&client, sql, "b.xlsx").await.ok();
    assert_eq!(
        scratch.python("read_export.py", &["out/b.xlsx"])[1],
        json!([
            "d 2024-03-10 00:00:00",
            "d 2024-03-10 02:30:00",
            "s 2024-03-10 02:30:00.000007",
            "s 1899-01-01",
            "n 1.5",
            "s [1,2]",
            "b True"
        ])
    );
}

#[tokio::test]
async fn an_export_stays_in_its_directory_and_replaces_nothing() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &[]).await;
    scratch.write("out/old.csv", "kept").write("elsewhere/.keep", "");
    std::os::unix::fs::symlink("../elsewhere", scratch.path("out/link")).unwrap();
    std::os::unix::fs::symlink("../elsewhere/new.csv", scratch.path("out/dangling.csv")).unwrap();
    let absolute = scratch.path("elsewhere/a.csv").display().to_string();
    for path in
        ["../a.csv", "a/../../a.csv", &absolute, "link/a.csv", ".mcp.json", ".vscode/a.json", "a\n.csv", "a//b.csv"]
    {
        export(&client, "SELECT 1", path).await.fails_with("within the export directory");
    }
    export(&client, "SELECT 1", "old.csv").await.fails_with("never replaces");
    export(&client, "SELECT 1", "dangling.csv").await.fails_with("never replaces");
    export(&client, "SELECT 1", "run.sh").await.fails_with("must end in");
    export(&client, "DELETE FROM orders", "a.csv").await.fails_with("only reads");

    let rows = counting(5000);
    let (first, second) = tokio::join!(export(&client, &rows, "raced.csv"), export(&client, &rows, "raced.csv"));
    assert!(first.is_error != second.is_error);
    assert_eq!(scratch.list("out"), ["dangling.csv", "link", "old.csv", "raced.csv"]);
    assert_eq!(
        (scratch.list("elsewhere").len(), std::fs::read(scratch.path("out/old.csv")).unwrap()),
        (1, b"kept".to_vec())
    );
}

#[tokio::test]
async fn a_failed_export_leaves_nothing_and_the_quota_covers_all_files() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--max-export-mib", "3"]).await;
    for path in ["a.csv", "a.parquet", "sub/a.xlsx"] {
        export(&client, &counting(5000), path).await.fails_with("exports may take 3 MiB");
    }
    let failing = format!("SELECT text, json(iif(i < 2000, 1, '{{')) FROM ({})", counting(2000));
    export(&client, &failing, "a.csv").await.fails_with("malformed JSON");
    export(&client, "SELECT printf('%040000d', 1)", "a.xlsx").await.fails_with("32,767 characters");
    assert_eq!(scratch.list("out"), [""; 0]);

    export(&client, &counting(2000), "a.csv").await.ok();
    export(&client, &counting(2000), "b.csv").await.fails_with("exports may take 3 MiB");
    std::fs::remove_file(scratch.path("out/a.csv")).unwrap();
    export(&client, &counting(2000), "b.csv").await.ok();
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_export_reports_progress_in_flat_memory_and_shows_only_when_whole() {
    let scratch = Scratch::new();
    let mut server = Raw::start(scratch.write("out/.keep", "").command(&["--export-dir", "out", "--timeout", "120"]));
    let mut start = |id: u32, rows, path: &str| {
        let params = json!({"name": "export_query", "arguments": {"sql": counting(rows), "path": path}, "_meta": {"progressToken": id}});
        server.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
    };
    start(1, 300_000, "whole.csv");
    start(2, 4_000_000_000, "endless.parquet");
    let mut progress = Vec::new();
    let reply = loop {
        match server.receive() {
            report if report["params"]["progressToken"] == 1 => {
                progress.push(report["params"]["progress"].as_f64().unwrap())
            }
            reply if reply["id"] == 1 => break reply,
            _ => {}
        }
    };
    assert_contains(reply["result"]["content"][0]["text"].as_str().unwrap(), "Wrote 300000 rows");
    assert!(!progress.is_empty() && progress.is_sorted_by(|a, b| a < b), "{progress:?}");
    assert!(crate::support::process::peak_mib(server.child.id()) < 150, "the file has 288 MiB");
    drop(server);
    assert_eq!(scratch.list("out"), [".keep", "whole.csv"]);
}

#[tokio::test]
async fn a_sorted_result_keeps_its_order_over_many_batches() {
    let scratch = Scratch::new();
    scratch.write("d/t.csv", "a\n1\n").write("out/.keep", "");
    let client = scratch.serve(&["d", "--export-dir", "out", "--timeout", "120"]).await;
    const ROWS: usize = 100_000;
    let shuffled = format!("(SELECT range * 7919 % {ROWS} AS n FROM range({ROWS}))");
    let expected: String = (0..ROWS).map(|n| format!("{n}\n")).collect();
    for (index, sql) in [
        format!("SELECT CAST(n AS TEXT) AS text FROM {shuffled} ORDER BY n"),
        format!("SELECT concat(n, '') AS text FROM (FROM {shuffled} ORDER BY n LIMIT {ROWS})"),
        format!("SELECT unnest([n]) AS text FROM (FROM {shuffled} ORDER BY n LIMIT {ROWS})"),
    ]
    .iter()
    .enumerate()
    {
        export(&client, sql, &format!("{index}.csv")).await.ok();
        let written = std::fs::read_to_string(scratch.path(format!("out/{index}.csv"))).unwrap();
        assert!(written.strip_prefix("text\n") == Some(&expected), "{sql}");
    }
}
