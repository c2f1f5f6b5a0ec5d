//! Who may call over HTTP: the names that a request may come by, and the tokens that sign a caller in.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::Url;

use crate::caller::Caller;
use crate::callers::is_token;
use crate::given::Values;
use crate::http_setting::{ALLOWED_HOSTS, ALLOWED_ORIGINS, BEARER_TOKEN, BEARER_TOKEN_FILE};

/// The `Host` headers that are always accepted.
pub const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Reads an `http://` or `https://` address that has no password.
pub fn web_address(text: &str) -> Result<Url, String> {
    let is_plain =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && url.password().is_none() && url.fragment().is_none();
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| "must be an https:// address".into())
}

/// The `Host` headers to accept, in lower case. One with no port matches any.
pub fn allowed_hosts(values: &Values<'_>, public_url: Option<&Url>) -> Vec<String> {
    let mut hosts = Vec::from(LOOPBACK_NAMES.map(String::from));
    hosts.extend(public_url.and_then(Url::host_str).map(String::from));
    hosts.extend(values.list(&ALLOWED_HOSTS));
    hosts.iter().map(|host| host.to_lowercase()).collect()
}

/// The `Origin` headers to accept, in lower case. One may be `*`, or end in `:*`.
pub fn allowed_origins(values: &mut Values<'_>, public_url: Option<&Url>) -> Vec<String> {
    let mut origins: Vec<_> =
        values.list(&ALLOWED_ORIGINS).iter().map(|origin| origin.trim_end_matches('/').to_lowercase()).collect();
    if let Some(wrong) = origins.iter().find(|origin| *origin != "*" && origin.split('/').count() != 3) {
        values.faults.add("--allowed-origins", format!("{wrong} is not a scheme, a host and perhaps a port"));
    }
    origins.extend(public_url.map(|url| url.origin().ascii_serialization()));
    origins
}

/// The token that all callers share, from its variable or its file. The error says why it cannot be used.
pub fn shared_token(values: &mut Values<'_>) -> Option<Result<String, &'static str>> {
    let from_file = values
        .path(&BEARER_TOKEN_FILE, false)
        .and_then(|path| values.faults.check("--bearer-token-file", std::fs::read_to_string(path)))
        .map(|text| text.trim_start_matches('\u{feff}').trim().into());
    let token = values.text(&BEARER_TOKEN).or(from_file)?;
    Some(if is_token(&token) { Ok(token) } else { Err("the bearer token must be printable ASCII, with no space") })
}

/// The callers who sign in with a fixed token. Digests are compared, so that not even a token's length shows.
pub struct TokenHolders(Vec<([u8; 32], Caller)>);

impl TokenHolders {
    /// Takes each caller with its token.
    pub fn new(callers: &[(Caller, String)]) -> Self {
        Self(callers.iter().map(|(caller, token)| (Sha256::digest(token).into(), caller.clone())).collect())
    }

    /// The caller whose token this is.
    pub fn find(&self, token: &str) -> Option<&Caller> {
        let given = Sha256::digest(token);
        self.0.iter().find(|(digest, _)| given.ct_eq(digest).into()).map(|(_, caller)| caller)
    }
}
