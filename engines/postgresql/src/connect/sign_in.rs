//! Starts a session, and proves who we are by the method that the server asks for.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_dial::Place;

use super::target::{Binding, Host, Target};
use super::{binding, passfile};
use crate::protocol::{Body, Outbox, Step, Wire, tag, unexpected};

/// The kinds of `Authentication` message.
const OK: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

/// Gives the key with which to cancel this session's statements.
pub(super) fn sign_in(
    wire: &mut Wire,
    target: &Target,
    host: &Host,
    password: Option<&str>,
    call: &Call,
) -> Step<[i32; 2]> {
    let user = target.user_name()?;
    let database = target.database.as_deref().unwrap_or(&user);
    // A pooler refuses most other settings here, so they are made in each transaction.
    let mut parameters = vec![("user", user.as_str()), ("database", database), ("client_encoding", "UTF8")];
    parameters.push(("application_name", &target.application_name));
    parameters.extend(target.options.as_deref().map(|options| ("options", options)));
    send(wire, call, |out| frontend::startup_message(parameters, out))?;

    let password = || match (password, &target.passfile) {
        (Some(password), _) => Ok(password.to_owned()),
        (None, Some(path)) => {
            let name = if matches!(host.route.place, Place::Socket(_)) { "localhost" } else { &host.name };
            passfile::password(path, [name, &host.port.to_string(), database, &user])?
                .ok_or_else(|| refusal("the server asks for a password, and no line of the passfile fits"))
        }
        (None, None) => Err(refusal("the server asks for a password; give it by password_env or in the URL")),
    };
    let (kind, challenge) = challenge(wire, call)?;
    permit(target, kind)?;
    match kind {
        OK => {}
        CLEARTEXT => {
            let password = password()?;
            send(wire, call, |out| frontend::password_message(password.as_bytes(), out))?;
        }
        MD5 => {
            let hash = md5_hash(user.as_bytes(), password()?.as_bytes(), Body(&challenge).array()?);
            send(wire, call, |out| frontend::password_message(hash.as_bytes(), out))?;
        }
        _ => scram(wire, target.binding, &challenge, &password()?, call)?,
    }
    if kind != OK {
        expect(wire, OK, call)?;
    }

    let mut key = [0; 2];
    loop {
        match wire.next(call)? {
            (tag::BACKEND_KEY, mut body) => key = [body.number()? as i32, body.number()? as i32],
            (tag::READY, _) => return Ok(key),
            _ => return Err(unexpected().into()),
        }
    }
}

/// Refuses a method before any password is sent by it.
fn permit(target: &Target, kind: u32) -> Result<()> {
    let method = match kind {
        OK => "none",
        CLEARTEXT => "password",
        MD5 => "md5",
        SASL => "scram-sha-256",
        _ => return Err(unsupported()),
    };
    if !target.methods.contains(&method) {
        return Err(refusal(&format!("the server's sign-in method is {method}, which require_auth rules out")));
    }
    if target.binding == Binding::Require && kind != SASL {
        return Err(refusal(&format!(
            "the server's sign-in method is {method}, and channel_binding=require needs SCRAM"
        )));
    }
    Ok(())
}

fn scram(wire: &mut Wire, wanted: Binding, mechanisms: &[u8], password: &str, call: &Call) -> Step<()> {
    let offers = |name: &str| mechanisms.split(|byte| *byte == 0).any(|offered| offered == name.as_bytes());
    let end_point =
        if wanted == Binding::Disable { None } else { wire.stream.server_certificate().and_then(binding::end_point) };
    let (mechanism, binding) = match end_point {
        Some(hash) if offers(SCRAM_SHA_256_PLUS) => (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash)),
        _ if wanted == Binding::Require => {
            let reason = "channel_binding=require needs TLS, a server that offers binding, and a certificate that is \
                          signed with RSA or ECDSA";
            return Err(refusal(reason).into());
        }
        _ if !offers(SCRAM_SHA_256) => return Err(unsupported().into()),
        // This tells the server that we could have bound, so it notices if its offer was removed on the way.
        Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
    };
    let unproven = |error| refusal(&format!("the server did not prove that it knows the password: {error}"));
    let mut exchange = ScramSha256::new(password.as_bytes(), binding);
    send(wire, call, |out| frontend::sasl_initial_response(mechanism, exchange.message(), out))?;
    exchange.update(&expect(wire, SASL_CONTINUE, call)?).map_err(unproven)?;
    send(wire, call, |out| frontend::sasl_response(exchange.message(), out))?;
    Ok(exchange.finish(&expect(wire, SASL_FINAL, call)?).map_err(unproven)?)
}

fn challenge(wire: &mut Wire, call: &Call) -> Step<(u32, Vec<u8>)> {
    let mut body = wire.expect(tag::AUTHENTICATION, call)?;
    Ok((body.number()?, body.0.to_vec()))
}

fn expect(wire: &mut Wire, wanted: u32, call: &Call) -> Step<Vec<u8>> {
    match challenge(wire, call)? {
        (kind, data) if kind == wanted => Ok(data),
        _ => Err(unexpected().into()),
    }
}

fn send(wire: &mut Wire, call: &Call, write: impl FnOnce(&mut bytes::BytesMut) -> std::io::Result<()>) -> Result<()> {
    let mut outbox = Outbox::default();
    write(&mut outbox.bytes).map_err(|_| refusal("a name or a password holds a NUL character"))?;
    wire.send(&outbox, call)
}

fn unsupported() -> Error {
    refusal("the server asks for GSSAPI, SSPI or OAuth, which are not supported; use a password or a certificate")
}

fn refusal(reason: &str) -> Error {
    Error::Unavailable(reason.into())
}
