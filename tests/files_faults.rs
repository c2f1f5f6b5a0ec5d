//! Files that change under a query, or are of an extreme shape.

use std::fs::File;
use std::io::Write;

use serde_json::json;

use crate::support::{Scratch, assert_contains};

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_parquet_file_that_is_overwritten_during_a_query_fails_it() {
    use crate::support::process::{children, wait_until_busy};
    let scratch = Scratch::new();
    let copy =
        |n| format!("COPY (SELECT {n} AS n, 0 AS secret FROM range(4)) TO '{n}.parquet' (COMPRESSION uncompressed);");
    scratch.duckdb("db.duckdb", &(copy(1) + &copy(2)));
    let [old, new] = ["1.parquet", "2.parquet"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    assert_eq!(old.len(), new.len());
    for arguments in [&["d"][..], &["d", "--block", "t.secret"], &["db.duckdb", "--allow-dir", "d"]] {
        let client = scratch.write("d/t.parquet", &old).serve(arguments).await;
        assert_eq!(client.rows("SELECT max(n) FROM t").await, json!([[1]]));
        let worker = *children(client.pid).last().unwrap();
        wait_until_busy(worker, false).await;
        // As `cp -p` would, to a file of the same size and time. It goes on until the query has ended.
        let overwrite = async {
            let modified = scratch.path("d/t.parquet").metadata().unwrap().modified().unwrap();
            loop {
                let mut file = File::options().write(true).open(scratch.path("d/t.parquet")).unwrap();
                file.write_all(&new).and_then(|()| file.set_modified(modified)).unwrap();
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            reply = client.query("SELECT max(n), count(sleep_ms(n * 200)) FROM t") => {
                reply.fails_with("the file changed while it was being read");
            }
            () = overwrite => {}
        }
        assert_eq!(client.rows("SELECT max(n) FROM t").await, json!([[2]]));
    }
}

#[tokio::test]
async fn thousands_of_columns_of_one_name_are_numbered() {
    let scratch = Scratch::new();
    scratch.write("d/t.csv", format!("{}\n{}\n", ["a"; 8000].join(","), ["1"; 8000].join(",")));
    let client = scratch.serve(&["d"]).await;
    assert_contains(&client.call("list_tables", json!({})).await.ok(), "t");
    assert_eq!(client.rows("SELECT a + a_2 + a_8000 FROM t").await, json!([[3]]));
}
