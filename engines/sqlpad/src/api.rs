//! One HTTP exchange, bounded in size and time, and what each failure means.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_web::ureq::http::{Request, Response};
use sqlmoat_web::{Trust, ureq};

use crate::{Server, text};

const MAX_RESPONSE_BYTES: u64 = 32 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const INTERNAL_ERROR: &str = "SQLPad failed with an internal error (500)";

pub(crate) type Client = OnceLock<ureq::Agent>;

/// What a route guards, which is why it would answer 403.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    Open,
    Admin,
    Connection,
    Batch,
    Query,
}

/// One call's access to the server.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) server: Arc<Server>,
    pub(crate) call: Call,
    deadline: Instant,
}

impl Api {
    pub(crate) fn new(server: &Arc<Server>, call: &Call) -> Self {
        Self { server: server.clone(), call: call.clone(), deadline: call.deadline() }
    }

    /// For work that is not worth the rest of the call's time.
    pub(crate) fn within(&self, time: Duration) -> Self {
        Self { deadline: self.deadline.min(Instant::now() + time), ..self.clone() }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(crate) fn get(&self, route: Route, path: &str) -> Result<Value> {
        self.send("GET", route, path, &Value::Null)
    }

    pub(crate) fn send(&self, method: &str, route: Route, path: &str, body: &Value) -> Result<Value> {
        serde_json::from_slice(&self.bytes(method, route, path, body)?).map_err(unreadable)
    }

    /// Only a GET is tried again, since anything else may have taken effect.
    pub(crate) fn bytes(&self, method: &str, route: Route, path: &str, body: &Value) -> Result<Vec<u8>> {
        let mut answer = self.exchange(method, path, body)?;
        let may_pass = match &answer {
            Ok(response) => (502..=504).contains(&response.status().as_u16()),
            Err(error) => matches!(error, ureq::Error::Io(_)),
        };
        if may_pass && method == "GET" {
            answer = self.exchange(method, path, body)?;
        }
        let advice =
            if method == "GET" { "" } else { "; the request may have taken effect, so look before you repeat it" };
        match answer {
            Ok(response) if may_pass && response.status().is_server_error() => {
                Err(Error::Unavailable(format!("a gateway before SQLPad answered {}{advice}", response.status())))
            }
            Ok(response) => self.accept(route, response),
            Err(ureq::Error::BodyExceedsLimit(_)) => {
                Err(Error::TooLarge(format!("SQLPad's answer is larger than {} MiB", MAX_RESPONSE_BYTES >> 20)))
            }
            Err(ureq::Error::Timeout(_)) => Err(Error::Unavailable(format!("SQLPad did not answer in time{advice}"))),
            Err(error) => Err(Error::Unavailable(format!("SQLPad cannot be reached: {error}{advice}"))),
        }
    }

    fn exchange(&self, method: &str, path: &str, body: &Value) -> Result<Result<Response<Vec<u8>>, ureq::Error>> {
        self.call.check()?;
        let settings = &self.server.settings;
        let agent = self.server.client.get_or_init(|| {
            let trust = match &settings.roots {
                _ if settings.base_url.starts_with("http:") => Trust::Nobody,
                Some(roots) => Trust::Roots(roots),
                None => Trust::System,
            };
            // Each request has its own timeout.
            sqlmoat_web::agent(trust, Duration::ZERO, false)
        });
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/api/{path}", settings.base_url))
            .header("authorization", format!("Bearer {}", settings.token))
            .header("content-type", "application/json")
            .body(if body.is_null() { String::new() } else { body.to_string() })
            .map_err(|error| Error::Invalid(format!("no request can be made of this: {error}")))?;
        let request = agent.configure_request(request).timeout_global(Some(self.time_left())).build();
        Ok(sqlmoat_web::whole(agent.run(request), MAX_RESPONSE_BYTES))
    }

    fn accept(&self, route: Route, response: Response<Vec<u8>>) -> Result<Vec<u8>> {
        let status = response.status().as_u16();
        let is_json =
            response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if status == 200 && is_json {
            return Ok(response.into_body());
        }
        let said: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let title = text(&said["title"]);
        let detail = text(&said["detail"]);
        Err(match status {
            300..400 => Error::Unavailable(
                "SQLPad's address answers with a redirect, which is not followed; the operator must give the final one"
                    .into(),
            ),
            200 | 404 if !is_json => Error::Unavailable(
                "the answer is a web page, not SQLPad's API; the base URL may lack its subpath".into(),
            ),
            401 if detail.is_empty() => Error::Unavailable(
                "SQLPad ignored the token, as it does when it has no SQLPAD_SERVICE_TOKEN_SECRET".into(),
            ),
            401 => Error::Unavailable(format!(
                "SQLPad rejected the token: {}",
                detail.replace(&self.server.settings.token, "***")
            )),
            403 => Error::Refused(route.forbidden().into()),
            404 => Error::NotFound(format!("SQLPad has no such {}", route.noun())),
            400 => Error::Refused(format!("SQLPad says: {title} {detail}").trim_end().into()),
            500 => Error::Unavailable(INTERNAL_ERROR.into()),
            _ => Error::Unavailable(format!("SQLPad answered {}", response.status())),
        })
    }
}

impl Route {
    fn forbidden(self) -> &'static str {
        match self {
            Self::Open => "SQLPad, or a proxy before it, forbids this to the token",
            Self::Admin => "SQLPad allows this only to an admin's token",
            Self::Connection => "SQLPad gives the token no access to this connection",
            Self::Batch => "another SQLPad user ran this batch, and not even an admin may see it",
            Self::Query => "this saved query is not shared with the token for that",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Open | Self::Admin => "call; it may be too old",
            Self::Connection => "connection",
            Self::Batch => "batch or statement",
            Self::Query => "saved query",
        }
    }
}

pub(crate) fn is_internal(error: &Error) -> bool {
    error.reason() == INTERNAL_ERROR
}

pub(crate) fn unreadable(error: serde_json::Error) -> Error {
    Error::Unavailable(format!("SQLPad's answer cannot be read: {error}"))
}

pub(crate) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// An id as one part of a path. A proxy may decode it, so even escaped it cannot hold what would make it more.
pub(crate) fn segment(id: &str) -> Result<String> {
    if id.trim_matches(['.', ' ']).is_empty()
        || id.contains(|letter: char| letter.is_control() || "/\\%?#;".contains(letter))
    {
        return Err(Error::Refused("that is not an id of SQLPad's".into()));
    }
    Ok(escaped(id))
}
