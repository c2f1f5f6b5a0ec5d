//! TLS, sockets, a bastion, passwords and roles.

use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::ssh::Sshd;
use crate::support::{Client, Scratch, assert_contains, process};

on_both!(tls_and_a_bastion_check_who_answers, a_password_rotates_and_a_role_is_taken);

const CIPHER: &str = "SHOW SESSION STATUS LIKE 'Ssl_cipher'";

async fn tls_and_a_bastion_check_who_answers(flavour: Flavour) {
    let scratch = Scratch::new();
    let stranger = Scratch::new();
    scratch.python("write_certificate.py", &[]);
    stranger.python("write_certificate.py", &[]);
    let options =
        ["ca", "cert", "key"].map(|part| format!("--ssl-{part}={}", scratch.path(format!("{part}.pem")).display()));
    let holder = "CREATE USER holder IDENTIFIED BY 'hunter2' REQUIRE X509; GRANT SELECT ON app.* TO holder";
    let server = Mysql::start_with(flavour, &options, holder);
    let url = server.url("agent");
    let by_name = server.url("agent").replace("127.0.0.1", "localhost");
    for (url, outcome) in [
        // First, so that caching_sha2_password has to take the password under its public key.
        (format!("{url}?ssl-mode=DISABLED"), Ok(false)),
        (url.clone(), Ok(true)),
        (server.socket_url("root"), Ok(false)),
        (format!("{url}?sslmode=verify-full&sslrootcert=ca.pem"), Ok(true)),
        (format!("{by_name}?ssl-mode=VERIFY_CA&ssl-ca=ca.pem"), Ok(true)),
        (format!("{by_name}?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem"), Err("not valid for name")),
        (format!("{url}?ssl-ca={}", stranger.path("ca.pem").display()), Err("invalid peer certificate")),
        (format!("{url}?sslrootcert=system"), Err("UnknownIssuer")),
        (server.url("holder"), Err("Access denied")),
        (format!("{}?ssl-cert=cert.pem&ssl-key=key.pem", server.url("holder")), Ok(true)),
    ] {
        let mut command = scratch.command(&[&format!("db={url}")]);
        command.env("TEST_ROGUE_GUEST", "1");
        let reply = super::unguarded(&Client::start(command).await, "read", CIPHER).await;
        match outcome {
            Ok(is_encrypted) => assert_eq!(reply.ok().contains("TLS_"), is_encrypted, "{url}"),
            Err(reason) => reply.fails_with(reason),
        }
    }

    let sshd = Sshd::start();
    let through_bastion = async |url: &str| {
        scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\nssh = '{}'", sshd.bastion()));
        let mut command = scratch.command(&["--config", "s.toml"]);
        sshd.equip(&mut command);
        Client::start(command).await
    };
    let client = through_bastion(&format!("{url}?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem")).await;
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    let tunnels = process::children(client.pid);
    assert_eq!(tunnels.len(), 1);
    let sleeping =
        |count| format!("SELECT COUNT(*) = {count} FROM information_schema.processlist WHERE state = 'User sleep'");
    server.sql("CREATE VIEW slow AS SELECT SLEEP(600) AS s");
    let query = client.start_query("SELECT s FROM slow").await;
    server.wait_until(&sleeping(1)).await;
    query.cancel(None).await.unwrap();
    server.wait_until(&sleeping(0)).await;
    process::wait_until_gone(tunnels[0]).await;

    let closed = format!("mysql://agent@127.0.0.1:{}", crate::support::servers::free_port());
    through_bastion(&closed).await.query("SELECT 1").await.fails_with("Connection refused");
    for distrust in [Sshd::forget_host_key, Sshd::expect_another_host_key] {
        distrust(&sshd);
        through_bastion(&url).await.query("SELECT 1").await.fails_with("Host key verification failed");
    }
}

async fn a_password_rotates_and_a_role_is_taken(flavour: Flavour) {
    let server = Mysql::start(
        flavour,
        "CREATE TABLE t AS SELECT 1 AS a; CREATE ROLE analyst; GRANT SELECT ON app.* TO analyst;
        CREATE USER visitor IDENTIFIED BY 'hunter2'; GRANT analyst TO visitor",
    );
    let scratch = Scratch::new();
    let serve = async |keys: &str| {
        let url = format!("mariadb://127.0.0.1:{}/app", server.port);
        scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\nusername = 'visitor'\n{keys}"));
        scratch.serve(&["--config", "s.toml", "--timeout=3", "--claim=team=analyst"]).await
    };
    let command = "password_command = ['/bin/sh', '-c', 'echo >> runs; /bin/cat secret']";
    scratch.write("secret", "expired");
    let client = serve(&format!("{command}\nrole = 'analyst'")).await;
    client.query("SELECT a FROM t").await.fails_with("Access denied");
    scratch.write("secret", "hunter2\n");
    // The rejected password is replaced, and the new one then serves for another connection too.
    for _ in 0..2 {
        assert_eq!(client.rows("SELECT a FROM t").await, json!([[1]]));
        assert_eq!(std::fs::read_to_string(scratch.path("runs")).unwrap().lines().count(), 2);
        let id = server.sql("SELECT id FROM information_schema.processlist WHERE user = 'visitor'");
        server.sql(&format!("KILL {id}"));
    }
    let claimed = serve(&format!("{command}\nrole = '$claims.team'")).await;
    assert_eq!(claimed.rows("SELECT a FROM t").await, json!([[1]]));
    serve("password_command = ['/bin/sleep', '60']").await.query("SELECT 1").await.fails_with("Timed out");
    serve(command).await.query("SELECT a FROM t").await.fails_with("error 1044");
    serve(&format!("{command}\nrole = 'nobody'")).await.query("SELECT a FROM t").await.fails_with("nobody");
    let failing = "password_command = ['/bin/sh', '-c', 'echo hunter2; echo hunter2 >&2; exit 3']";
    let reply = serve(failing).await.query("SELECT 1").await;
    assert!(!reply.text.contains("hunter2"));
    reply.fails_with("password_command failed (exit status: 3)");
}

#[test]
fn a_fault_in_the_settings_shows_no_password() {
    let scratch = Scratch::new();
    for (url, keys, reason) in [
        ("mysql://a:hunter2/x@127.0.0.1:1/db", "", "percent-encoded"),
        ("mysql://a:1?hunter2@127.0.0.1:1/db", "", "percent-encoded"),
        ("mysql://127.0.0.1:1/db?password=hunter2", "", "unknown option"),
        ("mysql://127.0.0.1:1/db?ssl-mode=VERIFY_CA", "", "needs a file as ssl-ca"),
        ("mysql://127.0.0.1:1/db", "settings = { tenant = 'a' }", "a query can change any variable"),
        ("mysql://127.0.0.1:1/db", "ssh = '-oProxyCommand=x'", "must be [USER@]HOST"),
        ("mysql://127.0.0.1:1/db", "password_command = 'echo hunter2'", "must list a program"),
    ] {
        scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\n{keys}"));
        let checked = format!("{:?}", scratch.run(&["check", "--config", "s.toml"]));
        assert_contains(&checked, reason);
        assert!(!checked.contains("hunter2"), "{checked}");
    }
}

#[test]
fn a_settings_screen_can_give_the_password_apart_from_the_url() {
    let server =
        Mysql::start(Flavour::Mariadb, "CREATE USER screen IDENTIFIED BY 'p@ss word'; GRANT SELECT ON app.* TO screen");
    let scratch = Scratch::new();
    let mut command = scratch.command(&["call", "run_query", r#"{"sql": "SELECT current_user()"}"#]);
    command.env("SQLMOAT_SERVER_1", format!("mysql://screen@127.0.0.1:{}/app", server.port));
    let output = command.env("SQLMOAT_SERVER_1_PASSWORD", "p@ss word").output().unwrap();
    assert_contains(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "|screen@%|");
}
