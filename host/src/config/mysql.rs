//! A MySQL or MariaDB connection's URL and keys.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use sqlmoat_config::keys::Keys;
use sqlmoat_config::paths::resolve;
use sqlmoat_contract::Source;
use sqlmoat_contract::types::Dialect;
use sqlmoat_dial::{Identity, Password, Place, Roots, Route, Tls, Verify};
use sqlmoat_mysql::{Encryption, MysqlSource, Role, Settings};
use url::{Host, Url};

use super::server::Server;

const DEFAULT_PORT: u16 = 3306;

#[derive(Clone)]
struct Mysql {
    product: &'static str,
    settings: Settings,
    /// The client's private key, which no granted directory may expose.
    key_file: Option<PathBuf>,
}

/// `rest` is `[USER[:PASSWORD]@]HOST[:PORT][/DATABASE][?OPTIONS]`.
pub fn from_url(scheme: &str, rest: &str, directory: &Path) -> Result<Box<dyn Server>, String> {
    let product = if scheme == "mariadb" { "MariaDB" } else { "MySQL" };
    Ok(Box::new(parse(product, rest, directory)?))
}

/// No fault quotes the URL, since a password with no escapes could be in any part of it.
fn parse(product: &'static str, rest: &str, directory: &Path) -> Result<Mysql, String> {
    let malformed = "must be mysql://USER:PASSWORD@HOST:PORT/DATABASE, with any of @/?# in a part percent-encoded";
    let url = Url::parse(&format!("mysql://{rest}")).map_err(|_| malformed)?;
    if url.fragment().is_some() || url.path().contains('@') || url.query().is_some_and(|query| query.contains('@')) {
        return Err(malformed.into());
    }
    let options = Options::parse(url.query().unwrap_or_default())?;
    let port = url.port().unwrap_or(DEFAULT_PORT);
    let place = match (&options.socket, url.host()) {
        (Some(path), None | Some(Host::Domain("localhost"))) => Place::Socket(resolve(path.as_ref(), directory)),
        (Some(_), Some(_)) => return Err("has a socket, so its host must be localhost".into()),
        (None, Some(Host::Ipv6(address))) => Place::Tcp { host: address.to_string(), port },
        (None, Some(host)) => Place::Tcp { host: host.to_string(), port },
        (None, None) => return Err(malformed.into()),
    };
    let given = |part: &str| Some(decoded(part)).filter(|part| !part.is_empty());
    let settings = Settings {
        route: Route { place, bastion: None },
        encryption: options.encryption(directory)?,
        user: given(url.username()),
        password: url.password().and_then(given).map(Password::fixed).unwrap_or_default(),
        database: given(url.path().trim_start_matches('/')),
        role: None,
    };
    Ok(Mysql { product, settings, key_file: options.key.map(|path| resolve(path.as_ref(), directory)) })
}

fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into()
}

#[derive(Default)]
struct Options {
    socket: Option<String>,
    mode: Option<String>,
    authority: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Options {
    /// Takes MySQL's spellings and libpq's.
    fn parse(query: &str) -> Result<Self, String> {
        let mut options = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let name = name.to_ascii_lowercase().replace(['-', '_'], "");
            let value = decoded(value);
            let option = match name.as_str() {
                "socket" | "unixsocket" => &mut options.socket,
                "sslmode" => &mut options.mode,
                "sslca" | "sslrootcert" => &mut options.authority,
                "sslcert" => &mut options.certificate,
                "sslkey" => &mut options.key,
                "charset" if value == "utf8mb4" => continue,
                _ => {
                    return Err("has an unknown option; it takes socket, ssl-mode, ssl-ca, ssl-cert and ssl-key".into());
                }
            };
            if option.replace(value).is_some() {
                return Err("has the same option twice".into());
            }
        }
        Ok(options)
    }

    fn encryption(&self, directory: &Path) -> Result<Encryption, String> {
        let read = |path: &str| {
            let path = resolve(path.as_ref(), directory);
            std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))
        };
        let roots = match self.authority.as_deref() {
            None => None,
            Some("system") => Some(Roots::System),
            Some(path) => Some(Roots::Pem(read(path)?)),
        };
        let identity = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => Some(Identity { certificate: read(certificate)?, key: read(key)? }),
            (None, None) => None,
            _ => return Err("must have both ssl-cert and ssl-key, or neither".into()),
        };
        let mode = self.mode.as_ref().map(|mode| mode.to_ascii_lowercase().replace('_', "-"));
        let verify = match (mode.as_deref(), roots) {
            (Some("disabled" | "disable"), None) if identity.is_none() => return Ok(Encryption::Disabled),
            (None | Some("preferred" | "prefer"), None) if identity.is_none() => {
                // As with the mysql client, a socket is private as it is.
                let tls = Tls::new(Verify::Nothing, None)?;
                return Ok(if self.socket.is_some() { Encryption::Disabled } else { Encryption::Preferred(tls) });
            }
            (Some("disabled" | "disable" | "preferred" | "prefer"), _) => {
                return Err("has certificates that its ssl-mode might not use; set ssl-mode=VERIFY_IDENTITY".into());
            }
            (None | Some("required" | "require"), None) => Verify::Nothing,
            (Some("verify-identity" | "verify-full"), roots) => Verify::Full(roots.unwrap_or(Roots::System)),
            (None, Some(Roots::System)) => Verify::Full(Roots::System),
            (None | Some("required" | "require" | "verify-ca"), Some(roots @ Roots::Pem(_))) => {
                Verify::Authority(roots)
            }
            (Some("required" | "require" | "verify-ca"), _) => {
                let reason = "anyone can get a certificate from the system's authorities";
                return Err(format!("needs a file as ssl-ca, or ssl-mode=VERIFY_IDENTITY, since {reason}"));
            }
            _ => return Err("must have ssl-mode DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY".into()),
        };
        Ok(Encryption::Required(Tls::new(verify, identity)?))
    }
}

impl Server for Mysql {
    fn product(&self) -> &'static str {
        self.product
    }

    fn dialect(&self) -> Dialect {
        Dialect::Mysql
    }

    fn host(&self) -> String {
        match &self.settings.route.place {
            Place::Tcp { host, .. } => host.clone(),
            Place::Socket(_) => "localhost".into(),
        }
    }

    fn read_keys(&mut self, keys: &mut Keys<'_>) {
        keys.files.extend(self.key_file.clone());
        let settings = &mut self.settings;
        super::dial::read_username(keys, &mut settings.user);
        super::dial::read_password(keys, &mut settings.password);
        super::dial::read_bastion(keys, &mut settings.route);
        if let Some(schema) = keys.take("schema")
            && settings.database.replace(schema).is_some()
        {
            keys.fault("schema", "is the database, which the URL also names; give it once");
        }
        settings.role = keys.take::<String>("role").map(|role| match role.strip_prefix("$claims.") {
            Some(claim) => Role::Claimed(claim.into()),
            None => Role::Named(role),
        });
        keys.section.refuse("catalog", "MySQL and MariaDB have no catalogs; a database is a schema", keys.faults);
        let unsound =
            "cannot protect rows on MySQL or MariaDB, where a query can change any variable; use rows or role";
        keys.section.refuse("settings", unsound, keys.faults);
    }

    fn password(&mut self) -> &mut Password {
        &mut self.settings.password
    }

    fn claims(&self) -> Vec<String> {
        match &self.settings.role {
            Some(Role::Claimed(claim)) => vec![claim.clone()],
            _ => Vec::new(),
        }
    }

    fn source(&self, _timeout: Duration) -> Box<dyn Source> {
        Box::new(MysqlSource::new(self.settings.clone()))
    }

    fn boxed(&self) -> Box<dyn Server> {
        Box::new(self.clone())
    }
}
