//! Opens the connection that a call names.

use crate::arguments::Arguments;
use crate::problem::{Result, bail};
use crate::wit::database::Connection;
use crate::wit::settings::{self, Engine, Grant};
use crate::wit::{files, saved, sqlite};

pub fn from_arguments(arguments: &Arguments) -> Result<Connection> {
    open(&find(arguments.text("connection")?)?)
}

/// The grant of this name, in any letter case, or else the default one.
pub fn find(name: Option<&str>) -> Result<Grant> {
    let mut grants = settings::grants();
    match grants.iter().position(|grant| name.is_none_or(|name| grant.name.eq_ignore_ascii_case(name))) {
        Some(index) => Ok(grants.swap_remove(index)),
        None => {
            let names: Vec<_> = grants.iter().map(|grant| grant.name.as_str()).collect();
            bail!("There is no connection {}. The connections are: {}.", name.unwrap_or_default(), names.join(", "))
        }
    }
}

pub fn open(grant: &Grant) -> Result<Connection> {
    Ok(match grant.engine {
        Engine::Sqlite => sqlite::open(&grant.name),
        Engine::Files => files::open(&grant.name),
        Engine::Saved => saved::open(),
    }?)
}

/// Names a connection and the SQL that it takes.
pub fn label(grant: &Grant) -> String {
    let engine = match grant.engine {
        Engine::Sqlite => "SQLite",
        Engine::Files | Engine::Saved => "DataFusion",
    };
    format!("{} ({engine})", grant.name)
}

/// The connections that have a catalog to look through, which saved results have not.
pub fn browsable(grants: &[Grant]) -> impl Iterator<Item = &Grant> {
    grants.iter().filter(|grant| grant.engine != Engine::Saved)
}
