//! The connections that the operator granted, by name.

use std::sync::LazyLock;

use crate::problem::{Result, bail};
use crate::wit::settings::{self, Engine, Grant};

/// They never change, so they cross from the host once.
pub fn all() -> &'static [Grant] {
    static GRANTS: LazyLock<Vec<Grant>> = LazyLock::new(settings::grants);
    &GRANTS
}

/// The grant of this name, in any letter case, or else the default one.
pub fn find(name: Option<&str>) -> Result<Grant> {
    let grants = all();
    match grants.iter().find(|grant| name.is_none_or(|name| grant.name.eq_ignore_ascii_case(name.trim()))) {
        Some(grant) => Ok(grant.clone()),
        None => {
            let names: Vec<_> = grants.iter().map(|grant| grant.name.as_str()).collect();
            bail!("There is no connection {}. The connections are: {}.", name.unwrap_or_default(), names.join(", "))
        }
    }
}

/// Names a connection and the SQL that it takes.
pub fn label(grant: &Grant) -> String {
    format!("{} ({})", grant.name, grant.product)
}

/// The connections that have a catalog to look through, which saved results have not.
pub fn browsable(grants: &[Grant]) -> impl Iterator<Item = &Grant> {
    grants.iter().filter(|grant| grant.engine != Engine::Saved)
}
