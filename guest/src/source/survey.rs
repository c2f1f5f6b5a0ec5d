//! How each connection is.

use super::Source;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::problem::Result;
use crate::wit::database;
use crate::wit::settings::{Engine, Grant};
use crate::wit::types::Fact;

/// The connections that have a catalog, each with its facts or the reason why it gives none.
pub fn survey() -> Vec<(&'static Grant, Result<Vec<Fact>>)> {
    let (all, browsable) = (grants::all(), || grants::browsable(grants::all()));
    // One connection holds up no other, and SQLite is never silent.
    if browsable().count() == 1 || browsable().all(|grant| grant.engine == Engine::Sqlite) {
        let ask = |grant: &Grant| Ok(Source::open(grant.clone(), &DEFAULT_SCOPE)?.catalog.about()?);
        return browsable().map(|grant| (grant, ask(grant))).collect();
    }
    let answers = all.iter().zip(database::survey()).filter(|(grant, _)| grant.engine != Engine::Saved);
    answers.map(|(grant, answer)| (grant, answer.map_err(Into::into))).collect()
}
