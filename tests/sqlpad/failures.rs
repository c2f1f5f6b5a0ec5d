use serde_json::json;

use super::on_shop;
use crate::support::{Client, Sqlpad, assert_contains, wait};

#[tokio::test]
async fn each_wrong_setting_is_named() {
    for (options, token, cause) in [
        (json!({}), "wrong", "rejected the token: jwt malformed"),
        (json!({"noSecret": true}), "admin", "SQLPAD_SERVICE_TOKEN_SECRET"),
        (json!({"subpath": "/elsewhere"}), "admin", "may lack its subpath"),
        (json!({"ungranted": true}), "editor", "access to no connection"),
    ] {
        Sqlpad::start(options).profile(token, &[]).await.call("run_sql", on_shop("SELECT 1")).await.fails_with(cause);
    }
}

#[tokio::test]
async fn only_a_read_is_retried_and_nothing_is_followed_or_waited_for() {
    let mut server = Sqlpad::start(json!({}));
    let client = server.profile("admin", &["--timeout", "2"]).await;
    server.tell(json!({"fail": "GET /pad/api/tags", "with": 503}));
    client.call("list_tags", json!({})).await.ok();
    assert_eq!(server.count("GET"), 2);
    for (how, cause) in [
        (json!(502), "may have taken effect"),
        (json!(302), "redirect, which is not followed"),
        (json!("silence"), "did not answer in time"),
        (json!("flood"), "larger than 32 MiB"),
    ] {
        server.tell(json!({"fail": "POST", "with": how}));
        client.call("run_sql", on_shop("SELECT 1")).await.fails_with(cause);
        let sent = server.tell(json!({}));
        assert!(
            sent.last().unwrap().starts_with("POST")
                && sent.iter().filter(|line| line.starts_with("POST")).count() == 1,
            "{sent:?}"
        );
    }
    server.tell(json!({"fail": "GET /pad/api/statements", "with": 500}));
    client.call("run_sql", on_shop("SELECT 1")).await.fails_with("was started, so do not send it again");
    client.call("run_sql", on_shop("SELECT 1")).await.ok();
}

#[tokio::test]
async fn a_timeout_cancels_where_it_can_and_says_where_it_cannot() {
    let mut server = Sqlpad::start(json!({}));
    let client = server.native("", "", &["--timeout", "0.5"]).await;
    let slow = |catalog| json!({"catalog": catalog, "sql": "SELECT pause(60000)"});
    client.call("run_query", slow("shop")).await.fails_with("it may still be running");
    client.call("run_query", slow("other")).await.fails_with("Timed out");
    wait::until("the batch is cancelled", async || server.count("PUT") > 0).await;
}

#[tokio::test]
async fn a_hostile_guest_gets_no_secret_no_other_route_and_no_right() {
    let mut server = Sqlpad::start(json!({}));
    for (arguments, refusals) in [(&[][..], 4), (&["--allow-admin", "--allow-writes"], 0)] {
        let mut command = server.command("admin", arguments);
        command.env("TEST_ROGUE_GUEST", "1");
        let client = Client::start(command).await;
        for id in ["other", "../service-tokens", "..", "%2e%2e/service-tokens", "x?y"] {
            let seen = client.call("sqlpad", json!({"name": "sqlpad", "id": id})).await.ok();
            assert_contains(&seen, "crate");
            assert!(!seen.contains("hunter2") && seen.matches("NotGranted").count() == refusals, "{seen}");
        }
        assert!(
            server.tell(json!({})).iter().all(|request| !request.contains("service-tokens") && !request.contains(".."))
        );
    }
}
