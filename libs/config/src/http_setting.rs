//! The options of the HTTP transport.

use crate::setting::{Setting, defaulted, limit, list, option};

pub static HOST: Setting = defaulted("host", "ADDRESS", "127.0.0.1", "Where to listen");
pub static PORT: Setting = defaulted("port", "N", "3000", "With 0, any free one");
pub static PUBLIC_URL: Setting = option("public-url", Some("URL"), "The address of /mcp as clients know it");
pub static ALLOWED_HOSTS: Setting =
    list("allowed-hosts", "HOSTS", "Host headers to accept, beside loopback and the public URL's");
pub static ALLOWED_ORIGINS: Setting =
    list("allowed-origins", "ORIGINS", "Web pages that may call, such as https://app.example.com");
pub static TLS_CERT: Setting = option("tls-cert", Some("FILE"), "A PEM certificate chain, to serve HTTPS");
pub static TLS_KEY: Setting = option("tls-key", Some("FILE"), "Its PEM key");
pub static BEARER_TOKEN: Setting = Setting { secret: true, ..option("bearer-token", Some("TOKEN"), "") };
pub static BEARER_TOKEN_FILE: Setting =
    option("bearer-token-file", Some("FILE"), "The token that all callers share. Or set SQLMOAT_BEARER_TOKEN");
pub static NO_AUTH: Setting = option("no-auth", None, "Serve anybody, on loopback only");
pub static OAUTH_ISSUER: Setting = option("oauth-issuer", Some("URL"), "Accept this provider's tokens");
pub static OAUTH_AUDIENCE: Setting = list("oauth-audience", "NAMES", "Their audience, if not the public URL");
pub static OAUTH_SCOPES: Setting = list("oauth-scopes", "SCOPES", "What clients are told to ask for");
pub static OAUTH_AUTHORIZED_EMAILS: Setting =
    list("oauth-authorized-emails", "GLOBS", "Who may call, such as *@example.com");
pub static OAUTH_USER_CLAIM: Setting = Setting {
    default: Some("email,preferred_username,upn,name,sub"),
    ..list("oauth-user-claim", "CLAIMS", "Where to find a caller's name")
};
pub static OAUTH_JWKS_URI: Setting =
    option("oauth-jwks-uri", Some("URL"), "The provider's keys, if they are not to be discovered");
pub static OAUTH_TOKEN_PROXY: Setting = option("oauth-token-proxy", None, "Pass token requests on, as Entra ID needs");
pub static OAUTH_ALLOW_INSECURE: Setting =
    option("oauth-allow-insecure", None, "Accept http:// addresses for these, in a test");
pub static METRICS_PORT: Setting = option("metrics-port", Some("N"), "Serve Prometheus metrics on a port of their own");
pub static METRICS_HOST: Setting = defaulted("metrics-host", "ADDRESS", "127.0.0.1", "Where to serve them");
pub static LOG_LEVEL: Setting = defaulted("log-level", "LEVEL", "info", "How much JSON to write to standard error");
pub static SESSION_IDLE_SECONDS: Setting =
    limit("session-idle-seconds", "SECONDS", "1800", "How long an idle caller's session is kept");
pub static MAX_SESSIONS: Setting = limit("max-sessions", "N", "200", "Sessions at once");
pub static REQUESTS_PER_SECOND: Setting =
    limit("requests-per-second", "N", "50", "For one caller, who may burst to twice that");
pub static REQUEST_SECONDS: Setting =
    limit("request-seconds", "SECONDS", "30", "How long a request's head, or its body, may take to arrive");

pub static HTTP_SETTINGS: &[&Setting] = &[
    &HOST,
    &PORT,
    &PUBLIC_URL,
    &ALLOWED_HOSTS,
    &ALLOWED_ORIGINS,
    &TLS_CERT,
    &TLS_KEY,
    &BEARER_TOKEN,
    &BEARER_TOKEN_FILE,
    &NO_AUTH,
    &OAUTH_ISSUER,
    &OAUTH_AUDIENCE,
    &OAUTH_SCOPES,
    &OAUTH_AUTHORIZED_EMAILS,
    &OAUTH_USER_CLAIM,
    &OAUTH_JWKS_URI,
    &OAUTH_TOKEN_PROXY,
    &OAUTH_ALLOW_INSECURE,
    &METRICS_PORT,
    &METRICS_HOST,
    &LOG_LEVEL,
    &SESSION_IDLE_SECONDS,
    &MAX_SESSIONS,
    &REQUESTS_PER_SECOND,
    &REQUEST_SECONDS,
];
