//! GizmoSQL's single sign-on. The token stays in this process's memory.

use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sqlmoat_contract::types::{Error, SignIn};
use sqlmoat_contract::{Call, Result, locked};
use sqlmoat_web::{Trust, ureq, whole};

use crate::{Auth, Settings};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 64 << 10;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

#[derive(Default)]
pub(crate) struct Sso(Mutex<State>);

#[derive(Default)]
struct State {
    token: Option<String>,
    pending: Option<Attempt>,
}

#[derive(Clone, Deserialize)]
struct Attempt {
    session_uuid: String,
    auth_url: String,
    #[serde(skip)]
    base: String,
}

#[derive(Deserialize)]
struct Poll {
    status: String,
    token: Option<String>,
    error: Option<String>,
}

impl Sso {
    /// What to sign in with now.
    pub(crate) fn credentials(&self, auth: &Auth) -> Result<Auth> {
        let Auth::Sso { meanwhile, .. } = auth else { return Ok(auth.clone()) };
        let token = self.state().token.clone().map(|token| ("token".to_owned(), token));
        let credentials =
            token.or_else(|| meanwhile.clone()).map(|(username, password)| Auth::Password { username, password });
        credentials.ok_or_else(|| Error::Unavailable("nobody has signed in yet; call login_sso".into()))
    }

    /// Starts an attempt, or goes on waiting for the one that is pending.
    pub(crate) fn sign_in(&self, settings: &Settings, call: &Call, wait: Duration) -> Result<SignIn> {
        let Auth::Sso { port, .. } = settings.auth else {
            return Err(Error::NotGranted("this connection does not use SSO".into()));
        };
        let agent = agent(settings);
        let pending = self.state().pending.take();
        let is_new = pending.is_none();
        let attempt = match pending {
            Some(attempt) => attempt,
            None => initiate(&agent, settings, port)?,
        };
        self.state().pending = Some(attempt.clone());
        // With no browser, waiting is useless until the user has been shown the address.
        let wait = if is_new && !open_in_browser(&attempt.auth_url) { Duration::ZERO } else { wait };
        let give_up =
            (Instant::now() + wait).min(call.deadline() - POLL_INTERVAL.min(call.deadline() - Instant::now()));

        let url = format!("{}/oauth/token/{}", attempt.base, utf8_percent_encode(&attempt.session_uuid, RESERVED));
        loop {
            let poll: Poll = get(&agent, &url)?;
            if poll.status != "pending" {
                let mut state = self.state();
                state.pending = None;
                let reason = poll.error.unwrap_or_else(|| "the attempt expired".into());
                state.token = Some(poll.token.ok_or_else(|| {
                    Error::Refused(format!("the sign-in failed ({reason}); call login_sso to start again"))
                })?);
                return Ok(SignIn::Complete);
            }
            let next_poll = Instant::now() + POLL_INTERVAL;
            if next_poll > give_up {
                return Ok(SignIn::Pending(attempt.auth_url));
            }
            while Instant::now() < next_poll {
                call.check()?;
                std::thread::sleep(Call::POLL_INTERVAL);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }
}

fn initiate(agent: &ureq::Agent, settings: &Settings, port: u16) -> Result<Attempt> {
    let over = |scheme| {
        let base = format!("{scheme}://{}:{port}", settings.address.host);
        get(agent, &format!("{base}/oauth/initiate")).map(|attempt| Attempt { base, ..attempt })
    };
    // The token is sent in the clear only if the queries are too.
    let attempt = over("https").or_else(|error| if settings.address.tls { Err(error) } else { over("http") })?;
    if !attempt.auth_url.starts_with("https://") && !attempt.auth_url.starts_with("http://") {
        return Err(Error::Unavailable("the server's sign-in address is not a web address".into()));
    }
    Ok(attempt)
}

fn agent(settings: &Settings) -> ureq::Agent {
    let trust = match &settings.tls.roots {
        _ if settings.tls.skip_verify => Trust::Anybody,
        Some(pem) => Trust::Roots(pem),
        None => Trust::System,
    };
    sqlmoat_web::agent(trust, REQUEST_TIMEOUT, false)
}

fn get<T: DeserializeOwned>(agent: &ureq::Agent, url: &str) -> Result<T> {
    let failed =
        |reason: String| Error::Unavailable(format!("the server's sign-in service does not answer ({reason})"));
    let reply = whole(agent.get(url).call(), MAX_REPLY_BYTES).map_err(|error| failed(error.to_string()))?;
    serde_json::from_slice(reply.body()).map_err(|_| failed(format!("HTTP {}", reply.status())))
}

/// The address is one argument, and no shell sees it.
fn open_in_browser(url: &str) -> bool {
    let has_screen =
        cfg!(target_os = "macos") || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let mut opener = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    opener.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    has_screen && opener.spawn().map(|mut child| std::thread::spawn(move || child.wait())).is_ok()
}
