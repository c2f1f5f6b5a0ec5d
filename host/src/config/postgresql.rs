//! The URL and the keys of a PostgreSQL connection.

use std::path::Path;
use std::time::Duration;

use sqlmoat_config::keys::Keys;
use sqlmoat_config::paths::resolve;
use sqlmoat_contract::Source;
use sqlmoat_contract::types::{Dialect, Scope};
use sqlmoat_dial::Password;
use sqlmoat_postgresql::{Given, Identity, Postgresql, Settings, Target};

use super::server::Server;

pub fn from_url(rest: &str, directory: &Path) -> Result<Box<dyn Server>, String> {
    let target = Target::from_url(rest, &|path| resolve(path, directory))?;
    Ok(Box::new(Settings { target, default_scope: Scope::DEFAULT, identity: Identity::default(), allowed: Vec::new() }))
}

impl Server for Settings {
    fn product(&self) -> &'static str {
        "PostgreSQL"
    }

    fn dialect(&self) -> Dialect {
        Dialect::Postgresql
    }

    fn host(&self) -> String {
        let name = self.target.hosts.first().map(|host| host.name.clone());
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| "postgresql".into())
    }

    fn read_keys(&mut self, keys: &mut Keys<'_>) {
        self.default_scope = Scope { catalog: keys.take("catalog"), schema: keys.take("schema") };
        let target = &mut self.target;
        super::dial::read_username(keys, &mut target.user);
        super::dial::read_password(keys, &mut target.password);
        keys.files.extend(target.secret_files.iter().cloned());
        if let [first, others @ ..] = target.hosts.as_mut_slice() {
            super::dial::read_bastion(keys, &mut first.route);
            others.iter_mut().for_each(|host| host.route.bastion.clone_from(&first.route.bastion));
        }
        if let Some(role) = keys.take::<String>("role") {
            self.identity.role = keys.faults.check(&keys.section.origin("role"), Given::parse(&role));
        }
        for (name, value) in keys.take::<toml::Table>("settings").unwrap_or_default() {
            let origin = keys.section.origin(&format!("settings.{name}"));
            keys.faults.check(&origin, given(value).and_then(|given| self.identity.set(name, given)));
        }
    }

    fn allow(&mut self, names: &[String]) {
        self.allowed = names.to_vec();
    }

    fn password(&mut self) -> &mut Password {
        &mut self.target.password
    }

    fn claims(&self) -> Vec<String> {
        self.identity.claims()
    }

    fn source(&self, _timeout: Duration) -> Box<dyn Source> {
        Box::new(Postgresql::new(self.clone()))
    }

    fn boxed(&self) -> Box<dyn Server> {
        Box::new(self.clone())
    }
}

fn given(value: toml::Value) -> Result<Given, String> {
    match value {
        toml::Value::String(text) => Given::parse(&text),
        toml::Value::Table(_) => Err("a name with a dot needs quotes, as in \"app.tenant\"".into()),
        toml::Value::Array(_) => Err("must be text, a number or a truth value".into()),
        other => Ok(Given::Fixed(other.to_string())),
    }
}
