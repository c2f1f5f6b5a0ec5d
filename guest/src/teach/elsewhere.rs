//! For a table that is missing here and may be on another connection.

use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::source::Source;
use crate::tools::spec::CAN_SAVE;
use crate::wit::settings::{Engine, Grant};

/// A saved result's name ends in this many hexadecimal digits.
const SECRET_DIGITS: usize = 20;

const HOW_TO_JOIN: &str =
    "To join across connections, keep one side with save_as. A connection of data files can read it, and so can saved.";

pub(super) fn for_table(here: &Grant, typed: &str) -> Option<String> {
    let can_save = CAN_SAVE(grants::all());
    let is_secret = |ending: &str| ending.len() == SECRET_DIGITS && ending.bytes().all(|byte| byte.is_ascii_hexdigit());
    if can_save && typed.rsplit_once('_').is_some_and(|(_, ending)| is_secret(ending)) {
        return Some(format!(
            "If it is a saved result that has not expired, it is on the connection saved. {HOW_TO_JOIN}"
        ));
    }
    let mut others = grants::browsable(grants::all()).filter(|other| other.name != here.name);
    let holder = others.find(|other| is_local(other) && has_table(other, typed))?;
    let joining = if can_save { format!(" {HOW_TO_JOIN}") } else { String::new() };
    Some(format!("{typed} is on the connection {}.{joining}", holder.name))
}

/// A server that is down would turn the error into a timeout.
fn is_local(grant: &Grant) -> bool {
    matches!(grant.engine, Engine::Sqlite | Engine::Files)
}

fn has_table(grant: &Grant, typed: &str) -> bool {
    let Ok(source) = Source::open(grant.clone(), &DEFAULT_SCOPE) else { return false };
    source.catalog.tables().is_ok_and(|tables| tables.iter().any(|table| table.name.name.eq_ignore_ascii_case(typed)))
}
