//! `Host` and `Origin`, each against a fixed list, so that no web page can reach the server through a name of its own.

use hyper::header::*;
use hyper::{HeaderMap, StatusCode};

use super::reply::{Refusal, Reply};
use crate::config::Http;

const REQUEST_HEADERS: &str =
    "authorization, content-type, last-event-id, mcp-method, mcp-name, mcp-protocol-version, mcp-session-id";

pub struct Gate {
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Gate {
    pub fn new(http: &Http, port: u16) -> Self {
        Self {
            hosts: http.hosts.clone(),
            origins: http.origins.iter().cloned().chain(http.own_origins(port)).collect(),
        }
    }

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

/// Lets a page of a listed origin read the reply.
pub fn share(reply: &mut Reply, origin: HeaderValue) {
    let fixed = [
        (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
        (ACCESS_CONTROL_ALLOW_HEADERS, REQUEST_HEADERS),
        (ACCESS_CONTROL_EXPOSE_HEADERS, "mcp-session-id, retry-after, www-authenticate"),
        (VARY, "origin"),
    ];
    reply.headers_mut().extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
}
