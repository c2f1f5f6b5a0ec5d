//! The rewriting that a policy needs, as a pure function of a statement and a catalog.
//!
//! The host puts a stand-in for each protected table at the head of the statement's `WITH` list, under the table's
//! own name. So a name with no schema is left as it is. The rewriting is for the rest: qualified names, names that
//! the agent's own `WITH` defines, and uses that can do with a narrower stand-in.

mod claims;
mod references;
mod rewrite;
mod summary;
#[cfg(test)]
pub(crate) mod tests;

pub use self::claims::{ComparedClaim, compared_claims};
pub use self::references::{Replacement, replace_tables};
pub use self::rewrite::{Rewritten, StandIn, rewrite};
pub use self::summary::Summary;
use crate::catalog::{Access, Relation};
use crate::{Edits, Result, Tokens, is_in, refuse};

/// Starts every name that is ours.
pub const RESERVED: &str = "sqlmoat_";
/// Starts the new name of a query of the agent's `WITH` that had a protected table's name.
pub const RENAMED: &str = "sqlmoat_with_";

/// Refuses a relation that cannot be read at all.
pub fn confirm_readable(relation: &Relation) -> Result<()> {
    let name = relation.name();
    match (relation.access, &relation.note) {
        (Access::Blocked, _) => refuse!(Blocked, "{name} is blocked by policy"),
        (Access::Closed, Some(reason)) => refuse!(Unsafe, "{name} may read protected data: {reason}"),
        (Access::Closed, None) => refuse!(Unsafe, "{name} may read protected data. The operator can list it as safe"),
        (Access::Open | Access::Replaced | Access::Gated, _) => Ok(()),
    }
}

/// Whether a stand-in that has its table's name is sure to hide the table in every part of this statement. If not,
/// stand-ins have names of their own, so that a part which does not see the `WITH` list finds no table at all.
/// The list of an `INSERT`, for one, does not reach its `RETURNING`.
pub fn with_hides_tables(tokens: &Tokens<'_>) -> bool {
    let is_write = |at: usize| is_in("delete insert merge update", tokens.word(at)) && !tokens.follows(at, '.');
    tokens.dialect.policy.as_ref().is_some_and(|policy| policy.with_hides_tables) && !tokens.places().any(is_write)
}

/// The statement with a view in place of each table function that has one, such as `duckdb_tables()`. A function's
/// counts of rows cannot be withheld, and a view's can. None if it calls no such function.
pub fn with_views_for_functions(tokens: &Tokens<'_>) -> Option<String> {
    let reach = &tokens.dialect.reach;
    let mut edits = Edits::default();
    let mut has_any = false;
    for (at, name) in tokens.calls().filter(|(at, _)| tokens.is(at + 1, '(') && tokens.is(at + 2, ')')) {
        if is_in(reach.describing_table_functions, name) && is_in(reach.schema_tables, &format!("main.{name}")) {
            edits.replace(at + 1..at + 3, "");
            has_any = true;
        }
    }
    (has_any && tokens.word(0) != "call").then(|| edits.apply(tokens))
}

/// Whether the statement only asks for names and types, which no policy hides: `DESCRIBE t`, or a plain `SHOW`.
pub fn asks_for_schema(tokens: &Tokens<'_>) -> bool {
    let last = tokens.all().len() - 1;
    match tokens.word(0) {
        "desc" | "describe" => {
            let name = tokens.dotted_name_to(last);
            tokens.as_name(last).is_some() && name.start == 1 + usize::from(tokens.word(1) == "table")
        }
        "show" => {
            let shows = tokens.dialect.policy.as_ref().map_or("", |policy| policy.shows);
            // A condition can test columns that are not shown, such as a table's count of rows.
            is_in(shows, tokens.word(1)) && !tokens.places().any(|at| tokens.is(at, '(') || tokens.word(at) == "where")
        }
        _ => false,
    }
}
