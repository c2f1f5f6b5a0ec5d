//! TLS, signing in, and which addresses are dialled.

use serde_json::json;

use crate::support::servers::{GizmosqlMock, free_port};
use crate::support::{Client, Scratch, assert_contains, wait};

const PASSWORD: &str = "username = 'agent'\npassword_file = 'password.txt'";

async fn connect(scratch: &Scratch, url: &str, keys: &str) -> Client {
    scratch.write("password.txt", "hunter2\r\n").write("s.toml", format!("[connections.w]\nurl = '{url}'\n{keys}"));
    let mut command = scratch.command(&["--config", "s.toml"]);
    command.env("TOKEN", "static-secret").env("WRONG", "p@ss word");
    Client::start(command).await
}

async fn works(client: Client) {
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
}

#[tokio::test]
async fn tls_is_verified_unless_the_operator_says_otherwise() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, "", &["--tls", "server"]);
    let url = format!("grpc+tls://127.0.0.1:{}", server.ports["port"]);
    connect(&scratch, &url, PASSWORD)
        .await
        .query("SELECT 1")
        .await
        .fails_with("UnknownIssuer). If this is the right server, the operator can set ca_file");
    connect(&scratch, &url.replace("+tls", ""), PASSWORD).await.query("SELECT 1").await.fails_with("use grpc+tls://");
    works(connect(&scratch, &url, &format!("{PASSWORD}\nca_file = 'ca.pem'")).await).await;
    works(connect(&scratch, &url, &format!("{PASSWORD}\nskip_verify = true")).await).await;
    let other_name =
        connect(&scratch, &url.replace("127.0.0.1", "localhost"), &format!("{PASSWORD}\nca_file = 'ca.pem'")).await;
    other_name.query("SELECT 1").await.fails_with("not valid for name");

    let mut command = scratch.command(&[&url.replace("://", "://agent:hunter2@")]);
    command.env("SSL_CERT_FILE", "ca.pem");
    works(Client::start(command).await).await;
}

#[tokio::test]
async fn a_client_certificate_is_presented() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, "", &["--tls", "mutual"]);
    let url = format!("grpc+tls://127.0.0.1:{}", server.ports["port"]);
    let keys = format!("{PASSWORD}\nca_file = 'ca.pem'");
    connect(&scratch, &url, &keys).await.query("SELECT 1").await.fails_with("Unavailable");
    works(connect(&scratch, &url, &format!("{keys}\ncert_file = 'client.pem'\nkey_file = 'client.key'")).await).await;
}

#[tokio::test]
async fn sign_in_errors_hold_no_secret_and_rows_are_never_scrubbed() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &[]);
    let url = format!("grpc://127.0.0.1:{}", server.ports["port"]);
    let wrong = connect(&scratch, &url, "username = 'agent'\npassword_env = 'WRONG'").await;
    wrong.query("SELECT 1").await.fails_with("did not let us in (Invalid credentials: *** in ***)");
    connect(&scratch, &url, "token_env = 'WRONG'")
        .await
        .query("SELECT 1")
        .await
        .fails_with("***). GizmoSQL takes no bearer token");
    connect(&scratch, &url, "").await.query("SELECT 1").await.fails_with("No credentials are set");
    connect(&scratch, &url.replace("grpc", "grpc+tls"), PASSWORD)
        .await
        .query("SELECT 1")
        .await
        .fails_with("use grpc://");

    let client = connect(&scratch, &url, &format!("{PASSWORD}\nheaders = {{ x-team = 'data' }}")).await;
    assert_eq!(client.rows("SELECT 'hunter2'").await, json!([["hunter2"]]));
    assert_contains(&server.log(), "header data");
    let info = client.call("server_info", json!({})).await.ok();
    assert_contains(&info, "TLS: off; sign-in: password");
    assert!(!info.contains("hunter2") && !scratch.run(&["check", &server.target()]).stdout.contains("hunter2"));
    let other = GizmosqlMock::start(&scratch, "", &["--other"]);
    works(connect(&scratch, &format!("grpc://127.0.0.1:{}", other.ports["port"]), "token_env = 'TOKEN'").await).await;
}

#[test]
fn settings_that_contradict_each_other_are_all_reported() {
    let file = "[connections.a]\nurl = 'grpc://h'\nusername = 'u'\npassword = 'hunter2'\nskip_verify = true\ndialect = 'cobol'\n\
        [connections.b]\nurl = 'grpc+tls://h:1'\ntoken_env = 'UNSET'\ncert_file = 's.toml'\nlocations = ['h:2']\n\
        [connections.c]\nurl = 'grpc://u:hunter2@h:port'";
    let refused = Scratch::new().write("s.toml", file).run(&["--config", "s.toml"]);
    for fault in [
        "a.password: a secret is not written here",
        "a.url: sign in one way",
        "a.url: is plaintext, but TLS settings are given",
        "a.dialect: must be duckdb",
        "b.token_env: the variable UNSET is not set",
        "b.cert_file: is not a PEM file",
        "b.locations: an address is",
        "c.url: an address is",
    ] {
        assert_contains(&refused.stderr, fault);
    }
    assert!(refused.code == Some(2) && !refused.stderr.contains("hunter2"));
}

#[tokio::test]
async fn another_location_is_followed_only_if_it_is_listed() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &[]);
    let [url, other] = ["port", "other"].map(|name| format!("grpc://127.0.0.1:{}", server.ports[name]));
    let unlisted = connect(&scratch, &url, PASSWORD).await;
    let listed = connect(&scratch, &url, &format!("{PASSWORD}\nlocations = ['{other}']")).await;
    assert_eq!((unlisted.rows("SELECT 1").await, listed.rows("SELECT 1").await), (json!([[1]]), json!([[1]])));

    server.tell(&format!("split {}", other.replace("grpc", "grpc+tcp")));
    unlisted.query("SELECT 1").await.fails_with("which the operator has not listed under locations");
    assert_eq!(listed.rows("VALUES (1), (2)").await, json!([[1], [2], [1], [2]]));
    server.tell("split arrow-flight-reuse-connection://?");
    assert_eq!(unlisted.rows("SELECT 1").await, json!([[1], [1]]));
}

#[tokio::test]
async fn a_source_that_is_down_holds_up_no_other_and_is_tried_again_on_use() {
    let scratch = Scratch::new();
    let port = free_port().to_string();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let client = scratch.serve(&[&format!("w=grpc://agent:hunter2@127.0.0.1:{port}"), "t.db"]).await;
    client.query("SELECT 1").await.fails_with("Connection refused");
    client.call("list_tables", json!({"connection": "t"})).await.ok();
    assert_contains(&client.call("server_info", json!({})).await.ok(), "- w (Flight SQL): read-only; Unavailable");
    let _server = GizmosqlMock::start(&scratch, "", &["--port", &port]);
    works(client).await;
}

#[tokio::test]
async fn a_server_that_accepts_and_stays_silent_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = Scratch::new().serve(&[&format!("grpc://{}", silent.local_addr().unwrap()), "--timeout", "0.5"]).await;
    client.query("SELECT 1").await.fails_with("Timed out");
}

#[tokio::test]
async fn single_sign_on_keeps_its_token_in_the_host() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &["--tls", "server"]);
    let keys = format!("sso = true\nca_file = 'ca.pem'\noauth_port = {}", server.ports["oauth"]);
    let client = connect(&scratch, &format!("grpc+tls://127.0.0.1:{}", server.ports["port"]), &keys).await;
    client.query("SELECT 1").await.fails_with("call login_sso");
    assert_contains(&client.call("login_sso", json!({})).await.ok(), "https://localhost/authorize?state=1");

    let mut log = server.log();
    let polls_before = log.matches("/oauth/token").count();
    let approve = async {
        let is_waiting = async || {
            log += &server.log();
            log.matches("/oauth/token").count() > polls_before
        };
        wait::until("the second call waits for the approval", is_waiting).await;
        log += &server.tell("approve").to_string();
    };
    let (reply, ()) = tokio::join!(client.call("login_sso", json!({"wait_seconds": 20})), approve);
    assert_eq!((reply.ok().as_str(), log.matches("/oauth/initiate").count()), ("Signed in.", 1));
    assert!(!client.call("server_info", json!({})).await.ok().contains("sso-secret"));
    assert_contains(&server.log(), "handshake token");
    works(client).await;
}
