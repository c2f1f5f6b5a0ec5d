use std::time::SystemTime;

use serde_json::json;

use super::Provider;
use crate::support::process::wait_until_busy;
use crate::support::{ENDLESS, Scratch, assert_contains, wait};

#[test]
fn each_kind_of_bad_token_is_refused_before_any_tool_runs() {
    let scratch = Scratch::new();
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["--audit-log", "audit", "--oauth-scopes", "sql offline_access"]);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let [good, other] = ["one", "two"].map(|subject| provider.token(json!({"sub": subject})));
    let part = |token: &String, index| token.split('.').nth(index).unwrap().to_owned();
    let bad = [
        (provider.token(json!({"exp": now - 120})), "has expired"),
        (provider.token(json!({"nbf": now + 600})), "not valid yet"),
        (provider.token(json!({"iss": "http://other.test"})), "another issuer"),
        (provider.token(json!({"aud": "http://other.test"})), "another audience"),
        (provider.token(json!({"aud": null})), "no valid aud"),
        (provider.token(json!({"exp": null})), "no valid exp"),
        (provider.token(json!({"iss": null})), "no valid iss"),
        (provider.token(json!({"sub": ""})), "no valid sub"),
        (provider.signed(json!({}), json!({"key": "foreign"})), "signature is wrong"),
        (provider.signed(json!({}), json!({"key": "foreign", "header": {"kid": "x"}})), "not one of the provider's"),
        (provider.signed(json!({}), json!({"key": "public", "header": {"alg": "HS256"}})), "not asymmetric"),
        (format!("{}.{}.{}", part(&good, 0), part(&other, 1), part(&good, 2)), "signature is wrong"),
        // {"alg":"none"}
        (format!("eyJhbGciOiJub25lIn0.{}.", part(&good, 1)), "not a signed JWT"),
        ("opaque".into(), "not a signed JWT"),
    ];
    for (token, reason) in &bad {
        let refused = server.try_query(token, "SELECT 1");
        assert_eq!(refused.status, 401, "{reason}");
        assert_contains(&refused.head, "scope=\"sql\", error=\"invalid_token\"");
        assert_contains(&refused.body, reason);
        assert!(!server.log_with(reason).contains(token));
    }
    assert_eq!(std::fs::read_to_string(scratch.path("audit")).unwrap(), "");

    let late = json!({"exp": now - 10, "aud": ["other", provider.audience], "name": "Agent 7"});
    for key in ["rsa", "ec", "ed"] {
        server.try_query(&provider.signed(late.clone(), json!({"key": key})), "SELECT 1").reply().ok();
    }
    assert_contains(&std::fs::read_to_string(scratch.path("audit")).unwrap(), r#""caller":"Agent 7""#);

    let challenge = server.request("POST /mcp", &[], "").head;
    let metadata = challenge.split("resource_metadata=\"").nth(1).unwrap().split('"').next().unwrap();
    let expected = json!({"resource": provider.audience, "authorization_servers": [provider.issuer], "bearer_methods_supported": ["header"], "scopes_supported": ["sql"]});
    for path in [metadata.split_once(&provider.port).unwrap().1, "/.well-known/oauth-protected-resource"] {
        assert_eq!(server.request(&format!("GET {path}"), &[], "").json(), expected);
    }
}

#[test]
fn only_a_verified_address_on_the_list_gets_in() {
    let scratch = Scratch::new();
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["--oauth-authorized-emails", "*@example.com, one@other.test"]);
    for (claims, status) in [
        (json!({"email": "A@Example.com", "email_verified": true}), 200),
        (json!({"preferred_username": "name", "upn": "one@other.test"}), 200),
        (json!({"email": "a@example.com", "email_verified": false}), 403),
        (json!({"email": "a@example.com", "email_verified": "false", "preferred_username": "a@example.com"}), 403),
        (json!({"email": "a@other.test", "upn": "a@example.com"}), 403),
        (json!({"email": "a@example.com.other.test"}), 403),
        (json!({"email": "a@other.test@example.com"}), 403),
        (json!({"email": "a@exampleXcom"}), 403),
        (json!({}), 403),
    ] {
        assert_eq!(server.try_query(&provider.token(claims.clone()), "SELECT 1").status, status, "{claims}");
    }
}

#[test]
fn keys_follow_the_provider() {
    let scratch = Scratch::new();
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &[]);
    let old = provider.token(json!({}));
    assert_eq!(server.try_query(&old, "SELECT 1").status, 200);
    provider.helper.tell("\"rotate\"");
    let new = provider.token(json!({}));
    // The keys are fetched at most every five seconds.
    wait::blocking_until("the new key is known", || server.try_query(&new, "SELECT 1").status == 200);
    assert_eq!(server.try_query(&old, "SELECT 1").status, 401);

    let restarted = provider.command(&scratch, &["--port", "0"]);
    drop(provider);
    assert_eq!(server.try_query(&new, "SELECT 1").status, 200);
    assert_eq!(crate::support::http::Http::start(restarted).try_query(&new, "SELECT 1").status, 503);
}

#[tokio::test]
async fn the_provider_is_reached_while_every_turn_is_taken() {
    let scratch = Scratch::new();
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["--oauth-token-proxy", "--max-running-calls", "1", "--timeout", "600"]);
    let _running = server.start_call(&provider.token(json!({})), "run_query", json!({"sql": ENDLESS}));
    wait_until_busy(server.pid(), true).await;
    server.request("POST /oauth/token", &[], "grant_type=refresh_token&scope=other");
    assert_eq!(provider.helper.tell("\"forms\"")[0]["scope"], "other");
}

#[test]
fn the_token_proxy_adds_the_api_s_scopes_to_a_bare_refresh() {
    let scratch = Scratch::new();
    let mut provider = Provider::nameless(&scratch);
    let server = provider.serve(&scratch, &["--oauth-token-proxy", "--oauth-scopes", "openid,api://sql/use"]);
    let own = format!("http://{}/oauth", server.address);
    assert_eq!(
        server.request("GET /.well-known/oauth-protected-resource/mcp", &[], "").json()["authorization_servers"],
        json!([own])
    );
    for path in ["/oauth/.well-known/openid-configuration", "/.well-known/oauth-authorization-server/oauth"] {
        let metadata = server.request(&format!("GET {path}"), &[], "").json();
        assert_eq!([&metadata["issuer"], &metadata["token_endpoint"]], [&json!(own), &json!(format!("{own}/token"))]);
        assert_eq!(metadata["jwks_uri"], format!("{}/jwks", provider.issuer));
    }
    for (form, scope) in [
        ("grant_type=refresh_token&scope=openid+offline_access", "openid api://sql/use offline_access"),
        ("grant_type=refresh_token", "api://sql/use offline_access"),
        ("grant_type=refresh_token&scope=other", "other"),
        ("grant_type=authorization_code&scope=openid", "openid"),
    ] {
        // agent:hunter2
        let answer = server.request("POST /oauth/token", &["Authorization: Basic YWdlbnQ6aHVudGVyMg=="], form);
        assert!(answer.status == 400 && answer.json()["error"] != "invalid_client", "{answer:?}");
        assert_eq!(provider.helper.tell("\"forms\"")[0]["scope"], scope);
    }
}
