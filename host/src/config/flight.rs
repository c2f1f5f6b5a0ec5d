//! A Flight SQL connection's settings.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use sqlmoat_contract::types::{Dialect, Scope};
use sqlmoat_flight::{Address, Auth, Settings};

use super::keys::Keys;

pub const DEFAULT_OAUTH_PORT: u16 = 31339;

/// `rest` is `[user:password@]host[:port]`.
pub fn from_url(scheme: &str, rest: &str) -> Result<Settings, String> {
    let (user, place) = rest.rsplit_once('@').map_or((None, rest), |(user, place)| (Some(user), place));
    let mut settings = Settings::new(Address::parse(&format!("{scheme}://{place}"))?);
    if let Some(user) = user {
        let (username, password) = user
            .split_once(':')
            .ok_or("has a user but no password; set username and password_env in a configuration file")?;
        let [username, password] = [username, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into());
        settings.auth = Auth::Password { username, password };
    }
    Ok(settings)
}

pub fn read_keys(settings: &mut Settings, keys: &mut Keys<'_>) {
    keys.auth(settings);
    keys.tls(settings);
    keys.headers(settings);
    let Keys { section, faults, .. } = keys;

    settings.default_scope = Scope { catalog: section.take("catalog", faults), schema: section.take("schema", faults) };
    let locations: Vec<String> = section.take("locations", faults).unwrap_or_default();
    settings.locations =
        locations.iter().filter_map(|url| faults.check(&section.origin("locations"), Address::parse(url))).collect();
    settings.dialect = keys.dialect();
}

impl Keys<'_> {
    pub fn dialect(&mut self) -> Option<Dialect> {
        let dialect = match self.take::<String>("dialect")?.as_str() {
            "duckdb" => Ok(Dialect::Duckdb),
            "datafusion" => Ok(Dialect::Datafusion),
            "spark" => Ok(Dialect::Spark),
            "generic" => Ok(Dialect::Generic),
            _ => Err("must be duckdb, datafusion, spark or generic"),
        };
        self.faults.check(&self.section.origin("dialect"), dialect)
    }

    fn auth(&mut self, settings: &mut Settings) {
        let username: Option<String> = self.section.take("username", self.faults);
        let (password, token) = (self.secret("password"), self.secret("token"));
        let sso_port = self.section.take("oauth_port", self.faults).unwrap_or(DEFAULT_OAUTH_PORT);
        let sso = self.section.take("sso", self.faults).unwrap_or(false);
        settings.auth = match (username, password, token, sso, &settings.auth) {
            (None, None, None, false, _) => return,
            (Some(username), Some(password), None, false, Auth::None) => Auth::Password { username, password },
            (None, None, Some(token), false, Auth::None) => Auth::Bearer(token),
            (None, None, None, true, Auth::None) => Auth::Sso { port: sso_port, meanwhile: None },
            _ => {
                return self.fault("url", "sign in one way: with a username and a password, with a token, or with sso");
            }
        };
    }

    fn tls(&mut self, settings: &mut Settings) {
        settings.tls.roots = self.pem("ca_file");
        settings.tls.skip_verify = self.section.take("skip_verify", self.faults).unwrap_or(false);
        match (self.pem("cert_file"), self.pem("key_file")) {
            (Some(certificate), Some(key)) => settings.tls.identity = Some((certificate, key)),
            (None, None) => {}
            _ => self.fault("cert_file", "and key_file go together"),
        }
        let tls = &settings.tls;
        if !settings.address.tls && (tls.roots.is_some() || tls.identity.is_some() || tls.skip_verify) {
            self.fault("url", "is plaintext, but TLS settings are given; use grpc+tls://");
        } else if tls.skip_verify && tls.roots.is_some() {
            self.fault("ca_file", "would not be used, since skip_verify is set");
        }
    }

    fn headers(&mut self, settings: &mut Settings) {
        for key in ["headers", "headers_env"] {
            for (name, value) in self.section.take::<BTreeMap<String, String>>(key, self.faults).unwrap_or_default() {
                let value = if key == "headers" { Some(value) } else { self.variable(key, &value) };
                if let Some(Err(fault)) = value.map(|value| settings.add_header(&name, &value)) {
                    self.fault(&format!("{key}.{name}"), fault);
                }
            }
        }
    }

    pub fn pem(&mut self, key: &str) -> Option<Vec<u8>> {
        let text = self.file(key)?;
        if !text.is_empty() && !text.contains("-----BEGIN ") {
            self.fault(key, "is not a PEM file");
        }
        Some(text.into())
    }
}
