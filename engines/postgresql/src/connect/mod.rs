//! Opens a connection as libpq does: each host in turn, with or without TLS, until one fits.

mod binding;
mod cancel;
mod passfile;
mod sign_in;
mod target;
mod url;

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_dial::{Place, SignInFault, Stream, Tls};

pub use self::target::{Host, Target};
use self::target::{SslMode, Wanted};
use crate::protocol::{Fault, Outbox, Step, Wire, tag, unexpected};

/// No line of `pg_hba.conf` lets this connection in, or its method refused it.
const NOT_AUTHORIZED: &str = "28000";

/// A connection that has signed in.
pub(crate) struct Link {
    pub(crate) wire: Wire,
    /// A request to cancel must go the same way.
    host: Host,
    tls: Option<Tls>,
    /// The backend's number and its secret, which that request must show.
    key: [i32; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Encryption {
    Off,
    IfOffered,
    Required,
}

pub(crate) fn open(target: &Target, call: &Call) -> Result<Link> {
    target.password.sign_in(call, |password| {
        let mut hosts: Vec<_> = target.hosts.iter().enumerate().collect();
        if target.shuffles {
            let random = RandomState::new();
            hosts.sort_by_key(|(index, _)| random.hash_one(index));
        }
        let mut second_best = None;
        let mut reasons = Vec::new();
        for (_, host) in hosts {
            match within_timeout(target, call, |call| judged(target, host, password, call)) {
                Ok((link, true)) => return Ok(link),
                Ok((link, false)) if target.wanted == Wanted::PreferStandby => second_best = second_best.or(Some(link)),
                Ok(_) => reasons.push("the server is not what target_session_attrs asks for".to_owned()),
                // Class 28 is a refusal of the credentials. PgBouncer gives its own the code 08P01.
                Err(Fault::Server(failure)) if failure.code.starts_with("28") || failure.code == "08P01" => {
                    return Err(SignInFault::Rejected(unopened(Error::from(*failure).reason(), password)));
                }
                Err(fault) => reasons.push(Error::from(fault).reason().to_owned()),
            }
            call.check()?;
        }
        reasons.dedup();
        second_best.ok_or_else(|| unopened(&reasons.join("; "), password).into())
    })
}

fn unopened(reason: &str, password: Option<&str>) -> Error {
    let password = password.filter(|password| !password.is_empty());
    let reason = password.map_or(reason.to_owned(), |password| reason.replace(password, "***"));
    Error::Unavailable(format!("the database cannot be opened ({reason})"))
}

/// Gives one host no longer than `connect_timeout`, so that the next gets its turn.
fn within_timeout<T>(target: &Target, call: &Call, attempt: impl FnOnce(&Call) -> Step<T>) -> Step<T> {
    let left = call.deadline().saturating_duration_since(Instant::now());
    let Some(timeout) = target.connect_timeout.filter(|timeout| *timeout < left) else { return attempt(call) };
    let shorter = Call::new(timeout);
    let follower = shorter.clone();
    let _hook = call.on_stop(move || follower.stop());
    call.check()?;
    attempt(&shorter).map_err(|fault| match fault {
        Fault::Other(Error::Timeout) => Error::Unavailable("no answer came within connect_timeout".into()).into(),
        other => other,
    })
}

/// A connection, and whether its server is the kind that is wanted.
fn judged(target: &Target, host: &Host, password: Option<&str>, call: &Call) -> Step<(Link, bool)> {
    let mut link = negotiated(target, host, password, call)?;
    let question = match target.wanted {
        Wanted::Any => return Ok((link, true)),
        Wanted::ReadWrite => "SELECT NOT pg_catalog.current_setting('transaction_read_only')::boolean",
        Wanted::ReadOnly => "SELECT pg_catalog.current_setting('transaction_read_only')::boolean",
        Wanted::Primary => "SELECT NOT pg_catalog.pg_is_in_recovery()",
        Wanted::Standby | Wanted::PreferStandby => "SELECT pg_catalog.pg_is_in_recovery()",
    };
    let mut outbox = Outbox::default();
    outbox.script(question);
    link.wire.send(&outbox, call)?;
    let fits = link.wire.rows(call)? == [["t"]];
    link.wire.expect(tag::READY, call)?;
    Ok((link, fits))
}

/// With `allow` and `prefer`, a server that refuses one way is tried the other.
fn negotiated(target: &Target, host: &Host, password: Option<&str>, call: &Call) -> Step<Link> {
    let (first, second) = match target.ssl_mode {
        _ if matches!(host.route.place, Place::Socket(_)) => (Encryption::Off, None),
        SslMode::Disable => (Encryption::Off, None),
        SslMode::Allow => (Encryption::Off, Some(Encryption::Required)),
        SslMode::Prefer => (Encryption::IfOffered, Some(Encryption::Off)),
        SslMode::Require => (Encryption::Required, None),
    };
    let mut stream = host.route.open_with(target.keepalive, call)?;
    let offers_tls = first != Encryption::Off && asks_for_tls(&mut stream, call)?;
    let second = if first == Encryption::Off || offers_tls { second } else { None };
    let fault = match finish(stream, first, offers_tls, target, host, password, call) {
        Ok(link) => return Ok(link),
        Err(fault) => fault,
    };
    let may_help = match &fault {
        Fault::Server(failure) => failure.code == NOT_AUTHORIZED,
        Fault::Other(_) => offers_tls && call.check().is_ok(),
    };
    let second = match second {
        Some(second) if may_help => second,
        _ => return Err(fault),
    };
    let mut stream = host.route.open_with(target.keepalive, call)?;
    let offers_tls = second != Encryption::Off && asks_for_tls(&mut stream, call)?;
    finish(stream, second, offers_tls, target, host, password, call).map_err(|later| match later {
        Fault::Server(failure) if failure.code != NOT_AUTHORIZED => Fault::Server(failure),
        _ => fault,
    })
}

fn finish(
    mut stream: Stream,
    encryption: Encryption,
    offers_tls: bool,
    target: &Target,
    host: &Host,
    password: Option<&str>,
    call: &Call,
) -> Step<Link> {
    if offers_tls {
        stream.start_tls(&target.tls, &host.name, call)?;
    } else if encryption == Encryption::Required {
        return Err(Error::Unavailable("the server does not offer TLS, which sslmode requires".into()).into());
    }
    let mut wire = Wire::new(stream);
    let key = sign_in::sign_in(&mut wire, target, host, password, call)?;
    Ok(Link { wire, host: host.clone(), tls: offers_tls.then(|| target.tls.clone()), key })
}

/// Reads one byte and no more, so that nothing which was sent in the clear can pass for encrypted.
fn asks_for_tls(stream: &mut Stream, call: &Call) -> Result<bool> {
    let mut request = BytesMut::new();
    let mut answer = [0];
    frontend::ssl_request(&mut request);
    stream.send(&request, call)?;
    stream.receive(&mut answer, call)?;
    match &answer {
        b"S" => Ok(true),
        b"N" => Ok(false),
        _ => Err(unexpected()),
    }
}
