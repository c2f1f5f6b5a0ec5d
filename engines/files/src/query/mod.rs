//! Runs one statement.

pub(crate) mod admit;
pub(crate) mod arguments;
mod execution;
mod names;
mod reads;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Statement};

use self::execution::Execution;
pub(crate) use self::names::{Names, alias};
pub(crate) use self::reads::Reads;
use crate::engine::{Paths, Room, Sealed};
use crate::tables::Effort;
use crate::{Context, text};

pub(crate) fn run(context: &Context, statement: &Statement, limit: Option<u32>) -> Result<Execution> {
    let mut effort = if limit.is_some() { Effort::Query } else { Effort::Whole };
    let mut room = Room::Any;
    let mut needed = Paths::new();
    // Nothing has been handed on yet, so the query can begin again.
    loop {
        let names = Names::new(context, effort);
        let foresee = || names::foresee(context, &statement.sql);
        let mut sealed = Sealed::open(&context.shared.engine, &context.call, room, &needed, foresee, |allowed| {
            names.found().allowed = allowed;
            names.clone()
        })?;
        let admitted = sealed.with(|connection| admit::admit(connection, statement))?;
        names.found().purpose = admitted.purpose;
        let bound = sealed.with(|connection| connection.start(&admitted.statement, &statement.params));

        // An instance cannot be allowed more files once it is sealed.
        let found = names.found();
        if needed.is_empty() && !found.allowed.is_superset(&found.needed) {
            needed = found.needed.clone();
            drop(found);
            continue;
        }
        drop(found);
        let was_main = sealed.is_main();
        let mut execution = Execution::new(context, sealed, names.clone(), admitted.words);
        match bound.and_then(|()| execution.gather(limit)) {
            Ok(()) => return Ok(execution),
            Err(error) if text::types_changed(&error) && effort != Effort::Whole => effort = Effort::Whole,
            Err(Error::TooLarge(_)) if !was_main => room = Room::Main,
            Err(error) if execution::wants_memory(&error) && room != Room::Frugal => room = Room::Frugal,
            Err(error) => return Err(execution.explain(error)),
        }
    }
}
