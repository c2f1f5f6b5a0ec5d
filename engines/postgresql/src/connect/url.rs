//! Takes a URL apart as libpq does: <https://www.postgresql.org/docs/current/libpq-connect.html#LIBPQ-CONNSTRING-URIS>.
//!
//! No fault quotes a value, since a password with a stray delimiter could end up in any of them.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// Every part of a URL by libpq's name for it. What is never taken is not known.
pub(super) struct Options(BTreeMap<String, String>);

impl Options {
    /// `rest` is `[user[:password]@][host[:port],...][/database][?name=value&...]`.
    pub(super) fn parse(rest: &str) -> Result<Self, String> {
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = place.split_once('/').unwrap_or((place, ""));
        let in_a_name = query.split('&').any(|pair| pair.split('=').next().is_some_and(|name| name.contains('@')));
        if database.contains('@') || authority.matches('@').count() > 1 || in_a_name {
            return Err("has an @ out of place; percent-encode the password, or give it by password_env".into());
        }
        let (account, servers) = authority.split_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();

        let mut options = BTreeMap::new();
        let hosts = hosts.join(",");
        let ports = ports.join(",");
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        for (name, value) in parts {
            options.insert(name.to_owned(), decoded(value)?);
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = match pair.split_once('=').ok_or("has an option with no =; write name=value")? {
                ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
                ("requiressl", "0") => ("sslmode", "prefer"),
                other => other,
            };
            options.insert(decoded(name)?, decoded(value)?);
        }
        Ok(Self(options))
    }

    /// An empty value is as good as none.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).filter(|value| !value.is_empty())
    }

    /// The items of a list with commas between them.
    pub(super) fn list(&mut self, name: &str) -> Vec<String> {
        self.take(name).iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
    }

    /// What the option's value stands for among `choices`.
    pub(super) fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&value));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        chosen.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| format!("{name} can only be: {}", words()))
    }

    pub(super) fn finish(self) -> Result<(), String> {
        match self.0.keys().next() {
            None => Ok(()),
            Some(name) if name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') => {
                Err(format!("the option {name} is not supported; remove it (docs/postgresql.md lists those that are)"))
            }
            Some(_) => Err("has an option that is not known; if it is part of a password, percent-encode it".into()),
        }
    }
}

fn host_and_port(server: &str) -> (&str, &str) {
    let (host, port) = server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((server, ""));
    (host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), port)
}

fn decoded(text: &str) -> Result<String, String> {
    let is_escape = |after: &str| after.as_bytes().get(..2).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
    let plain = percent_decode_str(text).decode_utf8().ok();
    let plain = plain.filter(|plain| text.split('%').skip(1).all(is_escape) && !plain.contains('\0'));
    plain.map(Into::into).ok_or_else(|| "has a % that encodes no character; write a % itself as %25".into())
}
