//! Opens the connection that a call names.

use crate::arguments::Arguments;
use crate::problem::{Result, bail};
use crate::wit::database::Connection;
use crate::wit::settings::{self, Engine, Grant};
use crate::wit::sqlite;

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
    }?)
}

/// Names a connection and the SQL that it takes.
pub fn label(grant: &Grant) -> String {
    let engine = match grant.engine {
        Engine::Sqlite => "SQLite",
    };
    format!("{} ({engine})", grant.name)
}
