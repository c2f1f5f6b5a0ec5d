//! A server for which sqlmoat has a client of its own. Each engine implements [`Server`] and has a line in [`from_url`].

use std::path::Path;
use std::time::Duration;

use sqlmoat_config::keys::Keys;
use sqlmoat_contract::Source;
use sqlmoat_contract::types::Dialect;
use sqlmoat_dial::Password;

pub trait Server: Send + Sync {
    /// Such as `PostgreSQL`.
    fn product(&self) -> &'static str;

    fn dialect(&self) -> Dialect;

    /// The host's name, with nothing secret in it. It is also the connection's default name.
    fn host(&self) -> String;

    /// Takes this engine's keys from the connection's table in the file.
    fn read_keys(&mut self, keys: &mut Keys<'_>);

    /// The password, which the URL may have given.
    fn password(&mut self) -> &mut Password;

    /// Takes the connection's `allow` list, for an engine whose client refuses functions itself.
    fn allow(&mut self, _names: &[String]) {}

    /// The claims that each call needs.
    fn claims(&self) -> Vec<String>;

    /// Reaches nothing yet.
    fn source(&self, timeout: Duration) -> Box<dyn Source>;

    fn boxed(&self) -> Box<dyn Server>;
}

impl Clone for Box<dyn Server> {
    fn clone(&self) -> Self {
        self.boxed()
    }
}

/// None if the scheme is no such server's. A relative path in the URL starts from `directory`.
pub fn from_url(scheme: &str, rest: &str, directory: &Path) -> Option<Result<Box<dyn Server>, String>> {
    match scheme {
        "postgresql" | "postgres" => Some(super::postgresql::from_url(rest, directory)),
        "mysql" | "mariadb" => Some(super::mysql::from_url(scheme, rest, directory)),
        _ => None,
    }
}
