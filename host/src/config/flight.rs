//! A Flight SQL connection's settings.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use sqlmoat_config::keys::Keys;
use sqlmoat_contract::types::{Dialect, Scope};
use sqlmoat_flight::{Address, Auth, Settings};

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
    read_auth(keys, settings);
    read_tls(keys, settings);
    read_headers(keys, settings);
    let Keys { section, faults, .. } = keys;

    settings.default_scope = Scope { catalog: section.take("catalog", faults), schema: section.take("schema", faults) };
    let locations: Vec<String> = section.take("locations", faults).unwrap_or_default();
    settings.locations =
        locations.iter().filter_map(|url| faults.check(&section.origin("locations"), Address::parse(url))).collect();
    settings.dialect = read_dialect(keys);
}

pub fn read_dialect(keys: &mut Keys<'_>) -> Option<Dialect> {
    let dialect = match keys.take::<String>("dialect")?.as_str() {
        "duckdb" => Ok(Dialect::Duckdb),
        "datafusion" => Ok(Dialect::Datafusion),
        "spark" => Ok(Dialect::Spark),
        "generic" => Ok(Dialect::Generic),
        _ => Err("must be duckdb, datafusion, spark or generic"),
    };
    keys.faults.check(&keys.section.origin("dialect"), dialect)
}

fn read_auth(keys: &mut Keys<'_>, settings: &mut Settings) {
    let username: Option<String> = keys.section.take("username", keys.faults);
    let password = keys.secret("password");
    let token = keys.secret("token");
    let sso_port = keys.section.take("oauth_port", keys.faults).unwrap_or(DEFAULT_OAUTH_PORT);
    let sso = keys.section.take("sso", keys.faults).unwrap_or(false);
    settings.auth = match (username, password, token, sso, &settings.auth) {
        (None, None, None, false, _) => return,
        (Some(username), Some(password), None, false, Auth::None) => Auth::Password { username, password },
        (None, None, Some(token), false, Auth::None) => Auth::Bearer(token),
        (None, None, None, true, Auth::None) => Auth::Sso { port: sso_port, meanwhile: None },
        _ => {
            return keys.fault("url", "sign in one way: with a username and a password, with a token, or with sso");
        }
    };
}

fn read_tls(keys: &mut Keys<'_>, settings: &mut Settings) {
    settings.tls.roots = read_pem(keys, "ca_file");
    settings.tls.skip_verify = keys.section.take("skip_verify", keys.faults).unwrap_or(false);
    match (read_pem(keys, "cert_file"), read_pem(keys, "key_file")) {
        (Some(certificate), Some(key)) => settings.tls.identity = Some((certificate, key)),
        (None, None) => {}
        _ => keys.fault("cert_file", "and key_file go together"),
    }
    let tls = &settings.tls;
    if !settings.address.tls && (tls.roots.is_some() || tls.identity.is_some() || tls.skip_verify) {
        keys.fault("url", "is plaintext, but TLS settings are given; use grpc+tls://");
    } else if tls.skip_verify && tls.roots.is_some() {
        keys.fault("ca_file", "would not be used, since skip_verify is set");
    }
}

fn read_headers(keys: &mut Keys<'_>, settings: &mut Settings) {
    for key in ["headers", "headers_env"] {
        for (name, value) in keys.section.take::<BTreeMap<String, String>>(key, keys.faults).unwrap_or_default() {
            let value = if key == "headers" { Some(value) } else { keys.variable(key, &value) };
            if let Some(Err(fault)) = value.map(|value| settings.add_header(&name, &value)) {
                keys.fault(&format!("{key}.{name}"), fault);
            }
        }
    }
}

pub fn read_pem(keys: &mut Keys<'_>, key: &str) -> Option<Vec<u8>> {
    let text = keys.file(key)?;
    if !text.is_empty() && !text.contains("-----BEGIN ") {
        keys.fault(key, "is not a PEM file");
    }
    Some(text.into())
}
