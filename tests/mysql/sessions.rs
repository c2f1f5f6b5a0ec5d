//! What a read cannot do, what it leaves behind, and how it is stopped.

use serde_json::json;

use super::{rogue, unguarded};
use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Scratch, assert_contains, process};

on_both!(with_no_guard_the_administrator_cannot_write, a_query_stops_and_a_lost_server_is_reached_again);

async fn with_no_guard_the_administrator_cannot_write(flavour: Flavour) {
    let modes = if flavour == Flavour::Mariadb { "ORACLE,MSSQL," } else { "" };
    let server = Mysql::start_with(
        flavour,
        &["--character-set-server=gbk".into()],
        &format!(
            "CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE m ENGINE=MyISAM AS SELECT 1 AS a;\n\
            DELIMITER //\nCREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM m; RETURN 1; END//
            SET GLOBAL sql_mode = '{modes}NO_BACKSLASH_ESCAPES,NO_ZERO_DATE'//"
        ),
    );
    let client = rogue(&server.url("root"), &[]).await;
    let file = server.files().join("out").display().to_string();
    unguarded(&client, "write", "DELETE FROM t").await.fails_with("NotGranted");
    let not_a_read = "a read starts with";
    let into = "cannot have INTO";
    for (sql, reason) in [
        ("DELETE FROM t", not_a_read),
        ("DROP TABLE t", not_a_read),
        ("SET GLOBAL max_connections = 9", not_a_read),
        ("SET STATEMENT tx_read_only = 0 FOR DELETE FROM t RETURNING a", not_a_read),
        ("LOCK TABLES t READ", not_a_read),
        ("OPTIMIZE TABLE t", not_a_read),
        ("/*!SET GLOBAL max_connections = */ (SELECT 9)", not_a_read),
        ("SELECT 1; DROP TABLE t", "error 1064"),
        (&format!("SELECT 1 INTO OUTFILE '{file}'"), into),
        (&format!("SELECT 1 UNION SELECT 2 /*!50000into dumpfile '{file}' */"), into),
        ("SELECT wipe()", "error 1792"),
        ("SELECT a FROM t FOR UPDATE", "error 1792"),
        ("EXPLAIN DELETE FROM t", "error 1792"),
        ("SELECT ?", "takes 1 parameter(s), but params has 0"),
    ] {
        unguarded(&client, "read", sql).await.fails_with(reason);
    }
    for explain in ["EXPLAIN", "EXPLAIN ANALYZE"] {
        unguarded(&client, "read", &format!("{explain} SELECT a FROM t INTO OUTFILE '{file}'")).await;
    }
    assert!(!std::fs::exists(&file).unwrap());
    assert_eq!(server.sql("SELECT COUNT(*) FROM t, m"), "1");
    assert_contains(&unguarded(&client, "read", "SELECT 'cut into two'").await.ok(), "cutintotwo");

    let session =
        "SELECT CONCAT_WS('|', '<', @v, LAST_INSERT_ID(), CONNECTION_ID(), @@character_set_client, @@sql_mode, '>')";
    let before = unguarded(&client, "read", session).await.ok();
    assert!(before.contains("|utf8mb4|") && before.contains("NO_ZERO_DATE"), "{before}");
    assert!(!["BACKSLASH", "ORACLE", "MSSQL"].iter().any(|mode| before.contains(mode)), "{before}");
    unguarded(&client, "read", "SELECT @v := 1, GET_LOCK('l', 0), LAST_INSERT_ID(7)").await.ok();
    server.wait_until("SELECT IS_FREE_LOCK('l')").await;
    assert_eq!(unguarded(&client, "read", session).await.ok(), before, "the same connection, with nothing left");
}

fn running(count: u32) -> String {
    format!(
        "SELECT COUNT(*) = {count} FROM information_schema.processlist WHERE user = 'agent' AND info LIKE '%marked%'"
    )
}

async fn a_query_stops_and_a_lost_server_is_reached_again(flavour: Flavour) {
    let digits = "CREATE TABLE d (n INT); INSERT INTO d VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9)";
    let mut server = Mysql::start_with(flavour, &["--max-allowed-packet=64M".into()], digits);
    let many = "FROM d a, d b, d c, d e, d f, d g, d h, d i, d j, d k, d l";
    let endless = format!("SELECT SUM(a.n + l.n) AS marked {many}");
    let client = Scratch::new().serve(&[&server.url("agent")]).await;

    let query = client.start_query(&endless).await;
    server.wait_until(&running(1)).await;
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    query.cancel(None).await.unwrap();
    server.wait_until(&running(0)).await;

    for limit in ["", "LIMIT 99999999999"] {
        client.query(&format!("SELECT a.n AS marked {many} {limit}")).await.ok();
        server.wait_until(&running(0)).await;
    }
    // The cap holds for the result alone, not for what it is made from.
    let thousand = "SELECT a.n + 10 * b.n + 100 * c.n AS v FROM d a, d b, d c";
    server.sql(&format!("CREATE VIEW thousand AS {thousand} GROUP BY v"));
    for whole in [
        "SELECT COUNT(*) FROM thousand".to_owned(),
        format!("WITH t AS ({thousand} UNION SELECT 1) SELECT COUNT(*) FROM t"),
        format!("SELECT COUNT(*) FROM ({thousand} ORDER BY v) t WHERE v IN ({thousand} GROUP BY v)"),
        format!("({thousand}) UNION ({thousand}) UNION SELECT 1000 ORDER BY 1 DESC"),
    ] {
        assert_eq!(client.rows(&whole).await[0], json!([1000]), "{whole}");
    }
    let hasty = Scratch::new().serve(&[&server.url("agent"), "--timeout=2"]).await;
    hasty.query(&endless).await.fails_with("Timed out");
    assert_eq!(server.sql(&running(0)), "1");

    let freeze = async {
        server.wait_until(&running(1)).await;
        process::signal(server.pid(), libc::SIGSTOP);
    };
    let unheard = tokio::join!(hasty.query(&endless), freeze).0;
    process::signal(server.pid(), libc::SIGCONT);
    unheard.fails_with("may still be running");
    server.wait_until(&running(0)).await;

    client.query("SELECT REPEAT('x', 40000000)").await.fails_with("larger than 32 MiB");
    assert_contains(&client.query("SELECT CONCAT('start', REPEAT('x', 17000000))").await.ok(), "startxx");

    server.halt();
    server.resume();
    assert_eq!(client.rows("SELECT COUNT(*) FROM d").await, json!([[10]]));
    let crash = async {
        server.wait_until(&running(1)).await;
        server.halt();
    };
    tokio::join!(client.query(&endless), crash).0.fails_with("Unavailable");
    client.query("SELECT 1").await.fails_with("Connection refused");
}
