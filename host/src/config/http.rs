//! The settings of the HTTP transport.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use sqlmoat_config::access::{LOOPBACK_NAMES, allowed_hosts, allowed_origins, shared_token, web_address};
use sqlmoat_config::caller::Caller;
use sqlmoat_config::callers::Callers;
use sqlmoat_config::given::Values;
use sqlmoat_config::http_setting::*;
use sqlmoat_config::setting::{Setting, TRANSPORT};
use sqlmoat_mcp::web::gate::Gate;
use tracing::level_filters::LevelFilter;
use url::Url;

#[derive(Clone)]
pub struct Http {
    pub address: SocketAddr,
    pub metrics: Option<SocketAddr>,
    /// The certificate chain, and its key.
    pub tls: Option<[PathBuf; 2]>,
    pub sign_in: SignIn,
    /// In lower case. One with no port matches any.
    pub hosts: Vec<String>,
    /// In lower case. One may be `*`, or end in `:*`.
    pub origins: Vec<String>,
    pub session_idle: Duration,
    pub max_sessions: usize,
    pub requests_per_second: f64,
    pub request_time: Duration,
    pub log_level: LevelFilter,
}

#[derive(Clone)]
pub enum SignIn {
    Nobody,
    Token(String),
    /// Each with its token.
    Callers(Vec<(Caller, String)>),
    Oauth(Box<Oauth>),
}

#[derive(Clone, PartialEq)]
pub struct Oauth {
    pub issuer: String,
    pub public_url: Url,
    pub audiences: Vec<String>,
    pub scopes: Vec<String>,
    pub emails: Vec<String>,
    pub user_claims: Vec<String>,
    pub jwks_uri: Option<String>,
    pub token_proxy: bool,
    pub allow_insecure: bool,
}

impl SignIn {
    /// Whether a caller who signed in under `earlier` is still one, with the same claims.
    pub fn still_knows(&self, earlier: &Self, caller: &Caller) -> bool {
        match (self, earlier) {
            (Self::Nobody, Self::Nobody) | (Self::Token(_), Self::Token(_)) => true,
            (Self::Callers(listed), Self::Callers(_)) => listed.iter().any(|(known, _)| known == caller),
            (Self::Oauth(now), Self::Oauth(earlier)) => now.issuer == earlier.issuer,
            _ => false,
        }
    }
}

impl Http {
    /// None on stdio.
    pub fn read(values: &mut Values<'_>, callers: &Callers) -> Option<Self> {
        let is_http = values.get(&TRANSPORT, |name| match name {
            "stdio" | "http" => Ok(name == "http"),
            _ => Err(format!("must be stdio or http, not \"{name}\"")),
        });
        is_http.filter(|is_http| *is_http)?;
        let host = values.get(&HOST, resolve);
        let port = values.number(&PORT, 0..=u16::MAX);
        let metrics_host = values.get(&METRICS_HOST, resolve);
        let metrics =
            values.get(&METRICS_PORT, |port| port.parse().map_err(|_| format!("must be a port, not \"{port}\"")));
        let tls = match [&TLS_CERT, &TLS_KEY].map(|setting| values.path(setting, false)) {
            [Some(chain), Some(key)] => Some([chain, key]),
            _ if values.is_given(&TLS_CERT) != values.is_given(&TLS_KEY) => {
                values.faults.check("--tls-cert", Err("and --tls-key go together"))
            }
            _ => None,
        };
        let public_url = values.get(&PUBLIC_URL, web_address);
        let sign_in = sign_in(values, callers, public_url.as_ref(), host.is_none_or(|host| host.is_loopback()));

        let named = values.text(&HOST).filter(|_| host.is_some_and(|host| !host.is_unspecified()));
        let named =
            named.map(|name| if name.contains(':') && !name.starts_with('[') { format!("[{name}]") } else { name });
        let mut hosts = allowed_hosts(values, public_url.as_ref());
        hosts.extend(named.map(|name| name.to_lowercase()));
        let origins = allowed_origins(values, public_url.as_ref());
        if matches!(sign_in, Some(SignIn::Nobody)) && origins.contains(&"*".into()) {
            values.faults.add("--allowed-origins", "with no sign-in, * would let any web page query the data");
        }
        Some(Self {
            metrics: metrics_host.zip(metrics).map(Into::into),
            tls,
            hosts,
            origins,
            session_idle: Duration::from_secs(values.number(&SESSION_IDLE_SECONDS, 1..=30 * 86_400)),
            max_sessions: values.number(&MAX_SESSIONS, 1..=1_000_000),
            requests_per_second: values.number(&REQUESTS_PER_SECOND, 0.01..=1e6),
            request_time: Duration::from_secs_f64(values.number(&REQUEST_SECONDS, 0.1..=3600.0)),
            log_level: values
                .get(&LOG_LEVEL, |level| level.parse().map_err(|_| "must be off, error, warn, info or debug".into()))?,
            address: (host?, port).into(),
            sign_in: sign_in?,
        })
    }

    /// Whether callers are told apart.
    pub fn has_users(&self) -> bool {
        matches!(self.sign_in, SignIn::Callers(_) | SignIn::Oauth(_))
    }

    /// Admits the listed hosts and origins, and the pages that this very server could have sent from `port`.
    pub fn gate(&self, port: u16) -> Gate {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let own = LOOPBACK_NAMES.map(|host| format!("{scheme}://{host}:{port}"));
        Gate { hosts: self.hosts.clone(), origins: [&self.origins[..], &own].concat() }
    }
}

fn resolve(host: &str) -> Result<IpAddr, String> {
    let found = (host.trim_matches(['[', ']']), 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip());
    found.min().ok_or_else(|| format!("\"{host}\" is not an address"))
}

fn sign_in(values: &mut Values<'_>, callers: &Callers, public_url: Option<&Url>, is_loopback: bool) -> Option<SignIn> {
    let token = shared_token(values);
    let has_issuer = values.is_given(&OAUTH_ISSUER);
    let needs_issuer = [&OAUTH_AUDIENCE, &OAUTH_SCOPES, &OAUTH_AUTHORIZED_EMAILS, &OAUTH_JWKS_URI, &OAUTH_USER_CLAIM];
    for given in
        needs_issuer.into_iter().flat_map(|setting| values.all(setting)).filter(|_| !has_issuer).collect::<Vec<_>>()
    {
        values.faults.add(&given.origin, "needs an OAuth issuer");
    }
    let fault = match (token, !callers.listed.is_empty(), has_issuer, values.switch(&NO_AUTH)) {
        (Some(Ok(token)), false, false, false) => return Some(SignIn::Token(token)),
        (Some(Err(fault)), false, false, false) => fault,
        (None, true, false, false) => {
            values.faults.extend(&callers.token_faults);
            return Some(SignIn::Callers(callers.listed.clone()));
        }
        (None, false, true, false) => return oauth(values, public_url).map(|oauth| SignIn::Oauth(oauth.into())),
        (None, false, false, true) if is_loopback => return Some(SignIn::Nobody),
        (None, false, false, true) => "--no-auth is for a loopback address alone",
        (None, false, false, false) => {
            "needs a sign-in: SQLMOAT_BEARER_TOKEN, [callers.NAME] or --oauth-issuer, or on loopback --no-auth"
        }
        _ => "takes only one of a bearer token, [callers.NAME], an OAuth issuer and --no-auth",
    };
    values.faults.check("--transport http", Err(fault))
}

fn oauth(values: &mut Values<'_>, public_url: Option<&Url>) -> Option<Oauth> {
    let allow_insecure = values.switch(&OAUTH_ALLOW_INSECURE);
    let mut secure = |setting: &Setting| {
        values.get(setting, |text| match web_address(text)?.scheme() {
            "http" if !allow_insecure => {
                Err("must be an https:// address, unless --oauth-allow-insecure is set".into())
            }
            _ => Ok(text.to_owned()),
        })
    };
    let issuer = secure(&OAUTH_ISSUER);
    let jwks_uri = secure(&OAUTH_JWKS_URI);
    let resource = secure(&PUBLIC_URL);
    if !values.is_given(&PUBLIC_URL) {
        values.faults.add("--public-url", "is needed with an OAuth issuer");
    }
    let [audiences, scopes, emails, user_claims] =
        [&OAUTH_AUDIENCE, &OAUTH_SCOPES, &OAUTH_AUTHORIZED_EMAILS, &OAUTH_USER_CLAIM]
            .map(|setting| values.list(setting));
    if scopes.iter().any(|scope| scope.contains(['"', '\\']) || !scope.is_ascii()) {
        values.faults.add("--oauth-scopes", "a scope is ASCII, with no quote or backslash");
    } else if emails.is_empty() && values.is_given(&OAUTH_AUTHORIZED_EMAILS) {
        values.faults.add("--oauth-authorized-emails", "lists nobody");
    }
    Some(Oauth {
        issuer: issuer?,
        public_url: public_url?.clone(),
        audiences: if audiences.is_empty() { vec![resource?] } else { audiences },
        scopes,
        emails,
        user_claims,
        jwks_uri,
        token_proxy: values.switch(&OAUTH_TOKEN_PROXY),
        allow_insecure,
    })
}
