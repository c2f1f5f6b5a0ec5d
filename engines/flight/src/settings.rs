//! What the operator says about a server.

use std::fmt;

use sqlmoat_contract::types::{Dialect, Scope};
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue};
use tonic::transport::Uri;

/// GizmoSQL's.
const DEFAULT_PORT: u16 = 31337;

/// One connection's settings.
#[derive(Clone)]
pub struct Settings {
    /// Where it is.
    pub address: Address,
    /// Other servers from which it may tell us to fetch results. They get the same credentials.
    pub locations: Vec<Address>,
    /// How its certificate is checked, and ours given.
    pub tls: Tls,
    /// How to sign in.
    pub auth: Auth,
    pub(crate) headers: Vec<(AsciiMetadataKey, AsciiMetadataValue)>,
    /// Detected if not given.
    pub dialect: Option<Dialect>,
    /// Where unqualified names are looked up, unless a call says otherwise.
    pub default_scope: Scope,
    /// Whether a `default_scope` that does not exist is only a warning.
    pub lenient_scope: bool,
    /// How errors name these settings.
    pub remedies: Remedies,
}

/// What the operator is to do, in terms of where the connection was configured.
#[derive(Clone)]
pub struct Remedies {
    /// To turn TLS off.
    pub plaintext: String,
    /// To turn it on.
    pub tls: String,
    /// To accept the server's certificate.
    pub trust: String,
}

/// A host and port.
#[derive(Clone, PartialEq)]
pub struct Address {
    /// A name, or an address with IPv6's brackets.
    pub host: String,
    /// The port.
    pub port: u16,
    /// Whether the connection is encrypted.
    pub tls: bool,
}

/// With nothing set, the system's roots are trusted.
#[derive(Clone, Default)]
pub struct Tls {
    /// PEM certificates to trust instead.
    pub roots: Option<Vec<u8>>,
    /// A client certificate and its key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// Accepts any certificate.
    pub skip_verify: bool,
}

/// A way to sign in.
#[derive(Clone)]
pub enum Auth {
    /// None.
    None,
    /// A handshake, which may give a token.
    Password {
        /// The user's name.
        username: String,
        /// The password.
        password: String,
    },
    /// A token sent with each call.
    Bearer(String),
    /// GizmoSQL's single sign-on, served at this port of the same host.
    Sso {
        /// The port.
        port: u16,
        /// A user and password to use until someone has signed in.
        meanwhile: Option<(String, String)>,
    },
}

impl Settings {
    /// No sign-in, and the system's roots.
    pub fn new(address: Address) -> Self {
        Self {
            address,
            locations: Vec::new(),
            tls: Tls::default(),
            auth: Auth::None,
            headers: Vec::new(),
            dialect: None,
            default_scope: Scope::DEFAULT,
            lenient_scope: false,
            remedies: Remedies {
                plaintext: "use grpc://".into(),
                tls: "use grpc+tls://".into(),
                trust: "set ca_file, or else skip_verify".into(),
            },
        }
    }

    /// Sends a header with every call. The error does not show the value, which may be a secret.
    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let name = name.parse().map_err(|_| "is not a header's name")?;
        self.headers.push((name, value.parse().map_err(|_| "a header's value is one line of ASCII")?));
        Ok(())
    }
}

impl Address {
    /// Reads `grpc+tls://host[:port]`, or `grpc://` or `grpc+tcp://` for plaintext.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let wrong = "an address is grpc+tls://host:port, or grpc://host:port for plaintext";
        let uri: Uri = url.parse().map_err(|_| wrong)?;
        let tls = match uri.scheme_str() {
            Some("grpc+tls") => true,
            Some("grpc" | "grpc+tcp") => false,
            _ => return Err(wrong),
        };
        let (Some(host), Some(authority)) = (uri.host().filter(|host| !host.is_empty()), uri.authority()) else {
            return Err(wrong);
        };
        let port = if authority.as_str() == host { Some(DEFAULT_PORT) } else { uri.port_u16() };
        let is_bare = !authority.as_str().contains('@') && uri.path() == "/" && uri.query().is_none();
        match port {
            Some(port) if is_bare => Ok(Self { host: host.to_ascii_lowercase(), port, tls }),
            _ => Err(wrong),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "grpc{}://{}:{}", if self.tls { "+tls" } else { "" }, self.host, self.port)
    }
}

impl Auth {
    /// The method's name, for reports.
    pub fn method(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Password { .. } => "password",
            Self::Bearer(_) => "bearer",
            Self::Sso { .. } => "sso",
        }
    }
}
