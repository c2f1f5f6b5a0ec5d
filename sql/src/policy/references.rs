//! Puts other text in place of the tables that a syntax tree shows.

use crate::catalog::Relation;
use crate::tree::{TableUse, Tree};
use crate::{Edits, Tokens};

/// What is read in place of a table.
pub enum Replacement {
    /// The name stays as it is.
    Nothing,
    /// Another way to write the same name, such as with its schema or without.
    Respelt(String),
    /// Another name, or a query in brackets. The table's name is kept as its alias.
    Other(String),
}

/// Asks `replacement` about each table, with the relation that its name means. `resolve` finds that.
pub fn replace_tables<'c, E>(
    tokens: &Tokens<'_>,
    tree: &Tree,
    resolve: impl Fn(&[String]) -> Option<&'c Relation>,
    mut replacement: impl FnMut(&TableUse, Option<&'c Relation>) -> Result<Replacement, E>,
) -> Result<Edits, E> {
    let mut edits = Edits::default();
    let mut replaced = Vec::new();
    let mut aliased = Vec::new();
    for table in tree.tables.iter().filter(|table| !table.is_defined) {
        let relation = resolve(&tokens.parts(table.places.clone()));
        let text = match replacement(table, relation)? {
            Replacement::Nothing => continue,
            Replacement::Other(text) if table.alias.is_none() => {
                format!("{text} AS {}", tokens.written(table.places.end - 1..table.places.end))
            }
            Replacement::Respelt(text) | Replacement::Other(text) => text,
        };
        if text != tokens.written(table.places.clone()) {
            edits.replace(table.places.clone(), text);
        }
        replaced.extend(relation);
        aliased.extend(relation.zip(table.alias.and_then(|at| tokens.name(at))));
    }
    // A column such as `public.staff.name` loses its schema, which a stand-in does not have.
    for at in
        tokens.places().filter(|at| tokens.follows(*at, '.') && tokens.is(at + 1, '.') && tokens.name(*at).is_some())
    {
        let name = tokens.dotted_name_to(at);
        let is_table = tree.tables.iter().any(|table| table.places.contains(&at));
        // MySQL writes a schema before a view's alias too.
        let schema = tokens.parts(name.start..at);
        let is_alias = aliased.iter().any(|(relation, alias)| {
            tokens.name(at) == Some(alias) && schema.iter().all(|part| relation.is_within(part))
        });
        let is_replaced = resolve(&tokens.parts(name.clone())).is_some_and(|meant| replaced.contains(&meant));
        if !is_table && (is_replaced || is_alias) {
            edits.replace(name.start..at, "");
        }
    }
    Ok(edits)
}
