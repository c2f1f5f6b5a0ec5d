//! Column and row policy on a remote engine, where the guest alone holds it.
//!
//! Each protected table that a query names is defined anew at the head of its `WITH` list, so that the
//! engine itself makes the substitution. Whatever could read the real table another way is refused.

mod reach;
mod stand_in;

pub use self::reach::indirect_names;
use crate::guard::{Guard, Names, after_values, without_spare_values};
use crate::problem::{Result, bail};
use crate::source::{DEFAULT_SCOPE, Source};
use crate::wit::caller_state;
use crate::wit::types::{Depth, Dialect, Error, Statement, TableName};

/// Returns notes on what is withheld.
pub fn substitute(source: &Source, guard: &Guard, statement: &mut Statement) -> Result<Vec<String>> {
    let (rules, dialect) = (&source.grant.rules, guard.traits.dialect);
    if rules.is_empty() {
        return Ok(Vec::new());
    } else if dialect == Dialect::Generic {
        bail!("Refused: a data policy cannot be held on a server whose dialect is not known.");
    }
    let claims = caller_state::claims(&source.grant.name)?;
    if !claims.is_empty() {
        *statement = after_values(&claims, statement.clone(), guard)?;
    }
    let names = Names::of(&statement.sql, guard)?;
    reach::check(source, &names, dialect)?;

    // Every rule is checked, since a table that is gone may live on under another name.
    let unplaced = |name: &String| TableName { scope: DEFAULT_SCOPE, name: name.clone() };
    let protected: Vec<_> = rules.iter().map(|rule| unplaced(&rule.table)).collect();
    let (mut definitions, mut notes) = (Vec::new(), Vec::new());
    for (rule, table) in rules.iter().zip(source.connection.describe(&protected, Depth::Outline)?) {
        let table = table?;
        let name = rule.table.to_lowercase();
        // In ClickHouse a table can stand in an expression, as in `x IN t`.
        if names.tables.iter().any(|parts| *parts == [name.as_str()])
            || (dialect == Dialect::Clickhouse && names.words.contains(&name))
        {
            definitions.push(stand_in::definition(source, guard, rule, &table, &claims)?);
            notes.extend(table.notes);
        }
    }
    match names.with_list {
        _ if definitions.is_empty() => {}
        Some(at) => statement.sql.insert_str(at, &format!(" {}, ", definitions.join(", "))),
        None => statement.sql.insert_str(0, &format!("WITH {}\n", definitions.join(", "))),
    }
    if !claims.is_empty() {
        *statement = without_spare_values(statement.clone(), guard)?;
    }
    Ok(notes)
}

/// What to add to an engine's error for SQL that may name a blocked column.
pub fn blocked_hint(source: &Source, sql: &str) -> String {
    let sql = if source.grant.rules.is_empty() { String::new() } else { sql.to_lowercase() };
    let is_named =
        |name: &&String| sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == *name);
    let named = source.grant.rules.iter().filter(|rule| is_named(&&rule.table));
    let columns = named.flat_map(|rule| rule.blocked.iter().filter(is_named).map(move |column| (&rule.table, column)));
    columns.map(|(table, column)| format!("{table}.{column} is blocked by policy. ")).collect()
}

/// An engine may quote the SQL after its reason, and that holds the operator's filter.
pub fn without_echo(error: Error) -> Error {
    let Error::Invalid(reason) = &error else { return error };
    let echoes = ["\nLINE ", " in scope ", " In scope ", " while executing ", " While processing ", " at line "];
    echoes
        .iter()
        .filter_map(|echo| reason.find(echo))
        .min()
        .map_or(error.clone(), |at| Error::Invalid(reason[..at].trim_end().into()))
}
