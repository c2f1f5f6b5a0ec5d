//! Opens a connection: the greeting, TLS and the sign-in.

use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;
use mysql_common::scramble::{scramble_native, scramble_sha256};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_dial::{Place, SignInFault};

use crate::fault::{ACCESS_DENIED, Fault, garbled};
use crate::wire::Wire;
use crate::{Encryption, Settings};

/// Several statements in one, and local files, are left out on purpose.
const WANTED: Can = Can::CLIENT_LONG_PASSWORD
    .union(Can::CLIENT_FOUND_ROWS)
    .union(Can::CLIENT_LONG_FLAG)
    .union(Can::CLIENT_PROTOCOL_41)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_MULTI_RESULTS)
    .union(Can::CLIENT_PS_MULTI_RESULTS)
    .union(Can::CLIENT_PLUGIN_AUTH)
    .union(Can::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA)
    .union(Can::CLIENT_SESSION_TRACK);

const MAX_PACKET_BYTES: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const NONCE_BYTES: usize = 20;

/// A connection that has signed in.
pub(crate) struct Greeted {
    pub(crate) wire: Wire,
    /// What `KILL` calls it.
    pub(crate) id: u32,
    pub(crate) is_mariadb: bool,
}

pub(crate) fn open(settings: &Settings, call: &Call) -> Result<Greeted> {
    settings.password.sign_in(call, |password| attempt(settings, password.unwrap_or_default(), call))
}

fn attempt(settings: &Settings, password: &str, call: &Call) -> Result<Greeted, SignInFault> {
    let mut wire = Wire::new(settings.route.open(call)?);
    let packet = wire.packet(call)?.to_vec();
    if let Some(fault) = Fault::parse(&packet) {
        return Err(Error::Unavailable(fault.words()).into());
    }
    let greeting: HandshakePacket<'_> = ParseBuf(&packet).parse(()).map_err(|_| garbled())?;
    let mut can = WANTED & greeting.capabilities();
    if encrypt(&mut wire, settings, greeting.capabilities(), call)? {
        can |= Can::CLIENT_SSL;
    }

    let is_private = wire.stream.is_encrypted() || matches!(settings.route.place, Place::Socket(_));
    let plugin = greeting.auth_plugin().filter(|plugin| *plugin == AuthPlugin::CachingSha2Password);
    let plugin = plugin.unwrap_or(AuthPlugin::MysqlNativePassword).into_owned();
    let proof = Proof { plugin, nonce: greeting.nonce(), password, is_private };
    wire.answer(&serialized(&HandshakeResponse::new(
        Some(proof.first()?),
        // Any version that has utf8mb4.
        (5, 7, 0),
        settings.user.as_deref().map(str::as_bytes),
        None::<&[u8]>,
        Some(proof.plugin.clone()),
        can,
        None,
        MAX_PACKET_BYTES,
    )));
    proof.complete(&mut wire, call)?;
    Ok(Greeted { wire, id: greeting.connection_id(), is_mariadb: greeting.server_version_str().contains("MariaDB") })
}

/// Says whether it did.
fn encrypt(wire: &mut Wire, settings: &Settings, offered: Can, call: &Call) -> Result<bool> {
    let tls = match (&settings.encryption, offered.contains(Can::CLIENT_SSL)) {
        (Encryption::Disabled, _) | (Encryption::Preferred(_), false) => return Ok(false),
        (Encryption::Preferred(tls) | Encryption::Required(tls), true) => tls,
        (Encryption::Required(_), false) => {
            return Err(Error::Unavailable("the server does not offer TLS, which ssl-mode requires".into()));
        }
    };
    // Bytes that came early would later pass for encrypted ones.
    if wire.has_unread() {
        return Err(garbled());
    }
    wire.answer(&serialized(&SslRequest::new((WANTED & offered) | Can::CLIENT_SSL, MAX_PACKET_BYTES, UTF8MB4)));
    wire.flush(call)?;
    let host = match &settings.route.place {
        Place::Tcp { host, .. } => host,
        Place::Socket(_) => "localhost",
    };
    wire.stream.start_tls(tls, host, call)?;
    Ok(true)
}

fn serialized(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

/// Proves to the server that the client has the password.
struct Proof<'a> {
    plugin: AuthPlugin<'static>,
    nonce: Vec<u8>,
    password: &'a str,
    /// Whether the password itself may be sent.
    is_private: bool,
}

impl Proof<'_> {
    fn first(&self) -> Result<Vec<u8>> {
        let nonce = self.nonce()?;
        let password = self.password.as_bytes();
        match &self.plugin {
            AuthPlugin::MysqlNativePassword => Ok(scramble_native(nonce, password).map(Vec::from).unwrap_or_default()),
            AuthPlugin::CachingSha2Password => Ok(scramble_sha256(nonce, password).map(Vec::from).unwrap_or_default()),
            plugin => match (plugin.as_bytes(), self.is_private) {
                (b"mysql_clear_password" | b"sha256_password", true) => Ok(self.terminated()),
                (name, _) => Err(Error::Unavailable(format!(
                    "the account signs in with {}, which cannot be used here; use caching_sha2_password or \
                     mysql_native_password, or over TLS mysql_clear_password or sha256_password",
                    String::from_utf8_lossy(name)
                ))),
            },
        }
    }

    fn complete(mut self, wire: &mut Wire, call: &Call) -> Result<(), SignInFault> {
        loop {
            call.check()?;
            let packet = wire.packet(call)?.to_vec();
            if let Some(fault) = Fault::parse(&packet) {
                let error = Error::Unavailable(fault.words());
                return Err(if fault.number == ACCESS_DENIED { SignInFault::Rejected(error) } else { error.into() });
            }
            match packet.as_slice() {
                [0, ..] => return Ok(()),
                [0xfe, ..] => {
                    let switch: AuthSwitchRequest<'_> = ParseBuf(&packet).parse(()).map_err(|_| garbled())?;
                    self.plugin = switch.auth_plugin().into_owned();
                    if switch.plugin_data().len() >= NONCE_BYTES {
                        self.nonce = switch.plugin_data().to_vec();
                    }
                    wire.answer(&self.first()?);
                }
                // caching_sha2_password knew the proof, and the verdict follows.
                [1, 3] => {}
                // It needs the password itself, which without TLS goes under the server's public key.
                [1, 4] if self.is_private => wire.answer(&self.terminated()),
                [1, 4] => wire.answer(&[2]),
                [1, key @ ..] => wire.answer(&self.encrypted(key)?),
                _ => return Err(garbled().into()),
            }
        }
    }

    fn nonce(&self) -> Result<&[u8]> {
        self.nonce.get(..NONCE_BYTES).ok_or_else(garbled)
    }

    fn terminated(&self) -> Vec<u8> {
        [self.password.as_bytes(), &[0]].concat()
    }

    fn encrypted(&self, key: &[u8]) -> Result<Vec<u8>> {
        let mixed: Vec<u8> = self.terminated().iter().zip(self.nonce()?.iter().cycle()).map(|(a, b)| a ^ b).collect();
        // It panics on a key that it cannot read, or a password too long for the key.
        std::panic::catch_unwind(|| mysql_common::crypto::encrypt(&mixed, key)).map_err(|_| {
            Error::Unavailable("the password cannot be sent under the server's public key; connect with TLS".into())
        })
    }
}
