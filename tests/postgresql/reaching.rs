//! The ways to a server, and to sign in.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{SLEEPING, servers};
use crate::support::servers::free_port;
use crate::support::ssh::Sshd;
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const ENCRYPTED: &str = "SELECT concat('tls:', ssl) FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// All that a query prints on a connection with these keys. Their file is not in the working directory.
fn answer(scratch: &Scratch, url: &str, keys: &str, sql: &str) -> String {
    scratch.write("conf/s.toml", format!("[connections.db]\nurl = '{url}'\n{keys}"));
    let mut command =
        scratch.command(&["call", "run_query", &json!({"sql": sql}).to_string(), "--config", "conf/s.toml"]);
    let output =
        command.env("SECRET", "wr&ng pass").env("SSL_CERT_FILE", scratch.path("conf/ca.pem")).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn restart(server: &mut Postgresql, access: &str) {
    server.write("pg_hba.conf", format!("{access}\nhost all postgres 127.0.0.1/32 trust"));
    server.halt();
    server.resume();
}

#[test]
fn it_signs_in_each_way_and_shows_no_password() {
    let users = "RESET ROLE; CREATE USER plain PASSWORD 'hunter2';
        SET password_encryption = md5; CREATE USER old PASSWORD 'hunter2'";
    for mut server in servers(users) {
        let scratch = Scratch::new();
        let methods = "host all agent 127.0.0.1/32 scram-sha-256\nhost all old 127.0.0.1/32 md5
            host all plain 127.0.0.1/32 password\nlocal all all trust";
        restart(&mut server, methods);
        scratch.write("conf/pass", format!("127.0.0.1:{}:postgres:agent:hunter2", server.port));
        std::fs::set_permissions(scratch.path("conf/pass"), PermissionsExt::from_mode(0o600)).unwrap();
        let bare = format!("postgres://127.0.0.1:{}/postgres", server.port);
        for (url, keys, said) in [
            (server.url("agent"), "", "|agent|"),
            (server.url("old"), "", "|old|"),
            (server.url("plain"), "", "|plain|"),
            (server.socket_url(), "", "|postgres|"),
            (format!("{bare}?passfile=pass"), "username = 'agent'", "|agent|"),
            (bare.clone(), "username = 'agent'", "the server asks for a password"),
            (bare.clone(), "username = 'agent'\npassword_env = 'SECRET'", "password authentication failed"),
            (server.url("plain") + "?require_auth=!password", "", "which require_auth rules out"),
            (server.url("agent") + "?channel_binding=require", "", "channel_binding=require needs TLS"),
            (server.url("agent") + "?sslmode=require", "", "does not offer TLS"),
            (server.url("agent") + "?service=a", "", "the option service is not supported"),
            (server.url("agent") + "?keepalives_idle=5&keepalives_count=2&tcp_user_timeout=9000", "", "|agent|"),
            (server.url("agent").replace("hunter2", "hunter2%zz"), "", "has a % that encodes no character"),
            (server.url("agent").replace("hunter2", "hunter2@x"), "", "has an @ out of place"),
            (server.url("agent").replace("hunter2", "hunter2/x"), "", "has an @ out of place"),
        ] {
            let reply = answer(&scratch, &url, keys, "SELECT current_user");
            assert_contains(&reply, said);
            assert!(!reply.contains("hunter2") && !reply.contains("wr&ng"), "{reply}");
        }
    }
}

#[test]
fn the_first_host_that_fits_is_used_with_its_options() {
    let [one, other] = ["SELECT"; 2].map(Postgresql::start);
    let scratch = Scratch::new();
    one.sql("ALTER ROLE agent SET default_transaction_read_only = on");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = [free_port(), one.port, other.port].map(|port| format!("127.0.0.1:{port}")).join(",");
    let url = format!("postgresql://agent:hunter2@{hosts}/postgres?application_name=mine&options=-c%20work_mem%3D5MB");
    let sql = "SELECT concat(inet_server_port(), current_setting('application_name'), current_setting('work_mem'))";
    for (url, said) in [
        (url.clone(), format!("{}mine5MB", one.port)),
        (url.clone() + "&target_session_attrs=read-write", format!("{}mine", other.port)),
        (url.clone() + "&target_session_attrs=prefer-standby", format!("{}mine", one.port)),
        (url.clone() + "&target_session_attrs=standby", "not what target_session_attrs asks for".into()),
        (url.replace('@', &format!("@{},", silent.local_addr().unwrap())) + "&connect_timeout=2", "mine5MB".into()),
    ] {
        assert_contains(&answer(&scratch, &url, "", sql), &said);
    }
}

/// Writes an authority with a certificate for 127.0.0.1 and one for the user `holder`, and another authority.
/// Then the user's key under a password, and the authority's revocation lists.
const CERTIFICATES: &str = "import trustme
authority = trustme.CA()
authority.cert_pem.write_to_path('conf/ca.pem')
trustme.CA().cert_pem.write_to_path('conf/other.pem')
for name, issued in [('server', authority.issue_cert('127.0.0.1')), ('client', authority.issue_cert('a.test', common_name='holder'))]:
    issued.cert_chain_pems[0].write_to_path(f'conf/{name}.crt')
    issued.private_key_pem.write_to_path(f'conf/{name}.key')

from datetime import datetime, timedelta, timezone
from pathlib import Path
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization as s
key = s.load_pem_private_key(Path('conf/client.key').read_bytes(), None)
Path('conf/locked.key').write_bytes(key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.BestAvailableEncryption(b'sesame')))
server = x509.load_pem_x509_certificate(Path('conf/server.crt').read_bytes())
start, signer = datetime.now(timezone.utc) - timedelta(2), s.load_pem_private_key(authority.private_key_pem.bytes(), None)
for name, serial, days in [('clean', 1, 9), ('revoked', server.serial_number, 9), ('stale', 1, 1)]:
    entry = x509.RevokedCertificateBuilder(serial, start).build()
    draft = x509.CertificateRevocationListBuilder().issuer_name(server.issuer).last_update(start).next_update(start + timedelta(days))
    signed = draft.add_extension(x509.CRLNumber(1), False).add_revoked_certificate(entry).sign(signer, hashes.SHA256())
    Path(f'conf/{name}.crl').write_bytes(signed.public_bytes(s.Encoding.PEM))";

#[tokio::test]
async fn tls_works_as_in_libpq() {
    for mut server in servers("RESET ROLE; CREATE USER holder; CREATE USER clear") {
        let scratch = Scratch::new();
        assert!(scratch.write("conf/.keep", "").tool("python").args(["-c", CERTIFICATES]).status().unwrap().success());
        for name in ["server.crt", "server.key", "ca.pem"] {
            server.write(name, std::fs::read(scratch.path("conf").join(name)).unwrap());
        }
        server.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'ca.pem'");
        let access = "hostssl all agent 127.0.0.1/32 scram-sha-256\nhostssl all holder 127.0.0.1/32 cert
            hostnossl all clear 127.0.0.1/32 trust";
        restart(&mut server, access);
        let misnamed = "host=db.test&hostaddr=127.0.0.1&sslrootcert=ca.pem";
        for (user, options, said) in [
            ("agent", "", "tls:t"),
            ("clear", "sslmode=prefer", "tls:f"),
            ("agent", "sslmode=allow", "tls:t"),
            ("agent", "sslmode=disable", "no pg_hba.conf entry"),
            ("clear", "sslmode=require", "no pg_hba.conf entry"),
            ("agent", "sslmode=require&channel_binding=require", "tls:t"),
            ("agent", "sslmode=require&channel_binding=disable", "tls:t"),
            ("agent", "sslmode=verify-full&sslrootcert=ca.pem", "tls:t"),
            ("agent", "sslrootcert=system", "tls:t"),
            ("agent", "sslmode=require&sslrootcert=other.pem", "UnknownIssuer"),
            ("agent", &format!("sslmode=verify-ca&{misnamed}"), "tls:t"),
            ("agent", &format!("sslmode=verify-full&{misnamed}"), "not valid for name"),
            ("holder", "sslmode=require&sslcert=client.crt&sslkey=client.key", "tls:t"),
            ("agent", &format!("sslmode=verify-ca&{misnamed}&sslcrl=clean.crl"), "tls:t"),
            ("agent", &format!("sslmode=verify-full&{misnamed}&sslcrl=clean.crl"), "not valid for name"),
            ("agent", &format!("sslmode=verify-ca&{misnamed}&sslcrl=revoked.crl"), "Revoked"),
            ("agent", "sslmode=verify-full&sslrootcert=ca.pem&sslcrl=stale.crl", "revocation list expired"),
            ("agent", "sslmode=verify-full&sslrootcert=ca.pem&sslcrl=ca.pem", "holds no PEM revocation list"),
            ("agent", "sslmode=require&sslcrl=clean.crl", "needs an authority's certificate"),
            ("holder", "sslcert=client.crt&sslkey=locked.key&sslpassword=sesame", "tls:t"),
            ("holder", "sslcert=client.crt&sslkey=client.key&sslpassword=sesame", "tls:t"),
            ("holder", "sslcert=client.crt&sslkey=locked.key&sslpassword=barley", "does not decrypt"),
            ("holder", "sslcert=client.crt&sslkey=locked.key", "not an unencrypted PEM private key"),
            ("holder", "sslmode=require", "requires a valid client certificate"),
        ] {
            assert_contains(&answer(&scratch, &format!("{}?{options}", server.url(user)), "", ENCRYPTED), said);
        }
        assert_cancels(&server, &scratch.serve(&[&server.url("agent")]).await).await;
    }
}

async fn assert_cancels(server: &Postgresql, client: &Client) {
    let query = client.start_query("SELECT pg_sleep(600)").await;
    server.wait_until(&format!("SELECT ({SLEEPING}) = 1")).await;
    query.cancel(None).await.unwrap();
    server.wait_until(&format!("SELECT ({SLEEPING}) = 0")).await;
}

#[tokio::test]
async fn a_bastion_is_used_only_if_its_key_is_known() {
    let server = Postgresql::start("SELECT");
    let sshd = Sshd::start();
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("[connections.db]\nurl = '{}'\nssh = '{}'", server.url("agent"), sshd.bastion()));
    let start = || {
        let mut command = scratch.command(&["--config", "s.toml"]);
        sshd.equip(&mut command);
        Client::start(command)
    };
    let client = start().await;
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    assert_cancels(&server, &client).await;
    for distrust in [Sshd::expect_another_host_key, Sshd::forget_host_key] {
        distrust(&sshd);
        start().await.query("SELECT 1").await.fails_with("Host key verification failed");
    }
}

#[tokio::test]
async fn a_password_that_rotates_is_fetched_again() {
    let server = Postgresql::start("SELECT");
    let scratch = Scratch::new();
    let url = server.url("agent").replace(":hunter2", "");
    scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\npassword_command = ['/bin/cat', 'secret']"));
    let client = scratch.write("secret", "hunter2\n").serve(&["--config", "s.toml"]).await;
    client.query("SELECT 1").await.ok();

    server.sql("ALTER ROLE agent PASSWORD 'newer'");
    server.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'agent'");
    client.query("SELECT 1").await.fails_with("password authentication failed");
    scratch.write("secret", "newer\n");
    client.query("SELECT 1").await.ok();
}
