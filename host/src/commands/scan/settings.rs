//! The keys that name a connection in the proposal: those that the operator gave, less any secret.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;

use crate::config::{Config, Target};

/// Keys whose values are free in form, so that a secret in them cannot be told from the rest.
const OPAQUE_KEYS: [&str; 2] = ["options", "password_command"];

/// An option of a URL is a secret if its name holds one of these.
const SECRET_OPTIONS: [&str; 4] = ["password", "pwd", "secret", "token"];

#[derive(Default)]
pub struct Settings {
    pub keys: toml::Table,
    /// What the operator must put back.
    pub left_out: Vec<String>,
}

/// The settings of each connection that the command line or the file names.
pub struct Origins(HashMap<String, Settings>);

impl Origins {
    pub fn read(config: &Config, targets: &[OsString], file: Option<&Path>) -> Result<Self> {
        let mut origins = HashMap::new();
        // The targets are the first connections, but for blank ones, which name nothing.
        let locations = targets.iter().map(|target| location(target));
        let locations = locations.filter(|location| Target::parse(location, Path::new("")).is_ok());
        for (connection, location) in config.connections.iter().zip(locations) {
            let url = location.to_str().context("a configuration file cannot name a path that is not UTF-8")?;
            let keys = toml::Table::from_iter([("url".into(), url.into())]);
            origins.insert(connection.name.clone(), Settings::of(keys, Path::new(""))?);
        }
        if let Some(file) = file {
            let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
            // The parser's own message would quote a line.
            let top = text.parse::<toml::Table>().ok().context("the configuration file is no longer TOML")?;
            for (name, keys) in top.get("connections").and_then(toml::Value::as_table).into_iter().flatten() {
                let keys = keys.as_table().cloned().unwrap_or_default();
                origins.insert(name.clone(), Settings::of(keys, file.parent().unwrap_or(file))?);
            }
        }
        for connection in config.connections.iter().filter(|connection| !matches!(connection.target, Target::Saved)) {
            anyhow::ensure!(
                origins.contains_key(&connection.name),
                "{} comes from variables; to scan it, give it as a target or in a configuration file",
                connection.name
            );
        }
        Ok(Self(origins))
    }

    pub fn settings(&self, connection: &str) -> &Settings {
        &self.0[connection]
    }
}

impl Settings {
    fn of(given: toml::Table, directory: &Path) -> Result<Self> {
        let mut settings = Self::default();
        let has_driver = given.contains_key("driver");
        for (key, value) in given {
            match (key.as_str(), value.as_str()) {
                // The proposal writes these from the policy, which has the flags' rules too.
                ("block" | "mask", _) => {}
                (key, _) if OPAQUE_KEYS.contains(&key) || (has_driver && key == "url") => {
                    settings.left_out.push(format!("{key} is left out, since it may hold a secret. Copy it here."));
                }
                ("url", Some(url)) => {
                    let shown = if url.contains("://") { without_secrets(url) } else { absolute(url, directory)? };
                    if url.contains("://") && shown != url {
                        settings.left_out.push("The URL's password is left out. Give it by password_env.".into());
                    }
                    settings.keys.insert(key, shown.into());
                }
                ("models", _) => {
                    let paths = value.as_array().into_iter().flatten().filter_map(toml::Value::as_str);
                    let paths = paths.map(|path| absolute(path, directory)).collect::<Result<Vec<_>>>()?;
                    settings.keys.insert(key, paths.into());
                }
                _ => _ = settings.keys.insert(key, value),
            }
        }
        Ok(settings)
    }
}

/// What follows the name in `[NAME=]TARGET`.
fn location(target: &OsStr) -> &OsStr {
    match target.to_str().and_then(|text| text.split_once('=')) {
        Some((name, location)) if !Path::new(target).exists() && !name.contains([':', '/']) => location.as_ref(),
        _ => target,
    }
}

/// The proposal may be saved in any directory.
fn absolute(path: &str, directory: &Path) -> Result<String> {
    if Path::new(path).starts_with("~") {
        return Ok(path.into());
    }
    let path = std::path::absolute(directory.join(path))?;
    Ok(path.to_str().context("a configuration file cannot name a path that is not UTF-8")?.into())
}

fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    // A password may hold a raw `?`, so the user's part goes first.
    let authority = rest.split('/').next().unwrap_or(rest);
    let is_option = |at: &usize| authority[..*at].split_once('?').is_some_and(|(_, query)| query.contains('='));
    let rest = match authority.rfind('@').filter(|at| !is_option(at)) {
        Some(at) => [rest[..at].split(':').next().unwrap_or_default(), &rest[at..]].concat(),
        None => rest.to_owned(),
    };
    let (place, query) = rest.split_once('?').unwrap_or((&rest, ""));
    let is_kept = |option: &&str| {
        let name = percent_decode_str(option.split('=').next().unwrap_or(option)).decode_utf8_lossy().to_lowercase();
        !option.is_empty() && !SECRET_OPTIONS.iter().any(|secret| name.contains(secret))
    };
    let options: Vec<_> = query.split('&').filter(is_kept).collect();
    format!("{scheme}://{place}{}{}", if options.is_empty() { "" } else { "?" }, options.join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_secrets_and_nothing_else() {
        for (url, shown) in [
            ("postgresql://me:a:b?c@db:5432/app?sslmode=require", "postgresql://me@db:5432/app?sslmode=require"),
            ("postgresql://db/app?pass%77ord=x&user=a@b&sslpassword=y", "postgresql://db/app?user=a@b"),
            ("postgresql://db:1?password=a@b", "postgresql://db:1"),
            ("chdb://", "chdb://"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
    }
}
