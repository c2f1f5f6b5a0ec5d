//! `Host` and `Origin`, each against a fixed list, so that no web page can reach the server through a name of its own.

use http::header::*;
use http::{HeaderMap, StatusCode};

use super::reply::{Refusal, Reply};

const REQUEST_HEADERS: &str =
    "authorization, content-type, last-event-id, mcp-method, mcp-name, mcp-protocol-version, mcp-session-id";

/// The lists, in lower case.
pub struct Gate {
    /// One with no port matches any.
    pub hosts: Vec<String>,
    /// One may be `*`, or end in `:*`.
    pub origins: Vec<String>,
}

impl Gate {
    /// Gives the request's origin, if it has one.
    pub fn check(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, Refusal> {
        let shown = |name| {
            headers
                .get_all(name)
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let host = shown(HOST);
        let origin = shown(ORIGIN);
        if !self.hosts.iter().any(|listed| *listed == host || listed == without_port(&host)) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "host",
                format!("the host {host:.100} is not in --allowed-hosts"),
            ));
        }
        let admits = |listed: &String| {
            listed == "*" || *listed == origin || listed.strip_suffix(":*") == Some(without_port(&origin))
        };
        match headers.get(ORIGIN) {
            Some(_) if !self.origins.iter().any(admits) => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "origin",
                format!("the origin {origin:.100} is not in --allowed-origins"),
            )),
            origin => Ok(origin.cloned()),
        }
    }
}

fn without_port(text: &str) -> &str {
    text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(text, |(rest, _)| rest)
}

/// Adds the headers that every reply has. `origin` is what [`Gate::check`] gave.
pub fn finish(reply: &mut Reply, origin: Option<HeaderValue>) {
    let private = [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    reply.headers_mut().extend(private.map(|(name, value)| (name, HeaderValue::from_static(value))));
    if let Some(origin) = origin {
        share(reply, origin);
    }
}

/// Lets a page of a listed origin read the reply.
fn share(reply: &mut Reply, origin: HeaderValue) {
    let fixed = [
        (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
        (ACCESS_CONTROL_ALLOW_HEADERS, REQUEST_HEADERS),
        (ACCESS_CONTROL_EXPOSE_HEADERS, "mcp-session-id, retry-after, www-authenticate"),
        (VARY, "origin"),
    ];
    reply.headers_mut().extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
}
