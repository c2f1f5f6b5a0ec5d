//! Narrows a view that names a blocked column to the columns that it can give without it.
//!
//! The view is created once more, as its *whole* form, over tables in which each blocked column is a call
//! that fails. SQLite's compiler then shows which of the view's columns need no such call. The whole form
//! reads only stand-ins, so a mistake here is an error for the agent and never a leak.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection as Db;
use sqlmoat_contract::policy::{ANY_TABLE, Policy, TableRules, Treatment};
use sqlmoat_sql::is_in;

use super::protected::{Protected, masked};
use super::survey::{Object, Survey};
use super::{BLOCKED_FUNCTION, blocked_query, quote, tokens};
use crate::catalog::all;
use crate::statement::accept_double_quoted_strings;

/// A view that may meet a blocked column, or have one that a rule for any table names.
struct Suspect<'a> {
    definition: &'a str,
    /// Every word that it or a view below it holds. Any of them may be a table that it reads.
    words: BTreeSet<String>,
}

/// Replaces the stand-ins of such views, and returns the columns that each has lost.
pub(super) fn narrow(db: &Db, survey: &Survey, policy: &Policy) -> rusqlite::Result<BTreeMap<String, Vec<String>>> {
    let any_table = policy.tables.get(ANY_TABLE).cloned().unwrap_or_default();
    let suspects = suspects(survey, &any_table);
    // Leniently read, "ssn" would turn into a string once the column is gone.
    accept_double_quoted_strings(db, false)?;
    let mut unfit = Vec::new();
    for (name, suspect) in &suspects {
        let rules = own_rules(survey, suspect, &any_table);
        let fits =
            columns(db, name).is_ok_and(|columns| columns.iter().all(|column| rules.treatment(column).is_none()));
        if !fits || may_change_meaning(survey, suspect) {
            unfit.push((*name, rules));
        }
    }
    let mut withheld = BTreeMap::new();
    if unfit.is_empty() {
        return Ok(withheld);
    }
    accept_double_quoted_strings(db, true)?;
    for (name, suspect) in &suspects {
        if db.execute(&whole_form(survey, &suspects, name, suspect.definition), []).is_err() {
            db.execute(&format!("CREATE TEMP VIEW {} AS {}", quote(&whole_name(name)), blocked_query(name)), [])?;
        }
    }
    for (name, rules) in unfit {
        withheld.insert(name.to_owned(), replace(db, name, &rules)?);
    }
    Ok(withheld)
}

fn suspects<'a>(survey: &'a Survey, any_table: &TableRules) -> BTreeMap<&'a str, Suspect<'a>> {
    let mut signs: BTreeSet<_> = any_table.columns.keys().cloned().collect();
    signs.extend(survey.protected().filter(|table| !table.blocked.is_empty()).map(|table| table.key_name()));
    let own_words: BTreeMap<_, _> = survey.views().map(|(name, definition)| (name, words(definition))).collect();
    let mut suspects = BTreeMap::new();
    for (name, definition) in survey.views() {
        let mut words = BTreeSet::new();
        let mut pending = Vec::from_iter(&own_words[name]);
        while let Some(word) = pending.pop() {
            if words.insert(word.clone()) {
                pending.extend(own_words.get(word.as_str()).into_iter().flatten());
            }
        }
        if !words.is_disjoint(&signs) {
            suspects.insert(name, Suspect { definition, words });
        }
    }
    suspects
}

/// Without a blocked column, its name may find another table's, and a natural join has one condition less. A `*` has one
/// column less too, which matters where whole rows are compared or columns are taken by their place.
fn may_change_meaning(survey: &Survey, view: &Suspect<'_>) -> bool {
    let uses_unnamed_columns = |word: &str| is_in("by distinct except intersect natural union", word);
    let mut read =
        survey.protected().filter(|table| !table.blocked.is_empty() && view.words.contains(&table.key_name()));
    read.any(|table| view.words.iter().any(|word| uses_unnamed_columns(word) || table.blocked_column(word).is_some()))
}

fn words(sql: &str) -> BTreeSet<String> {
    tokens::all(sql).iter().filter_map(|token| token.name()).collect()
}

/// The rules for any table, but for the masks that a table below has applied: a hash of a hash would not join.
fn own_rules(survey: &Survey, view: &Suspect<'_>, any_table: &TableRules) -> TableRules {
    let mut rules = any_table.clone();
    for table in survey.protected().filter(|table| view.words.contains(&table.key_name())) {
        for shown in table.shown.iter().filter(|shown| shown.mask.is_some()) {
            rules.columns.remove(&shown.name.to_ascii_lowercase());
        }
    }
    rules
}

fn columns(db: &Db, view: &str) -> rusqlite::Result<Vec<String>> {
    Ok(db.prepare(&format!("SELECT * FROM temp.{}", quote(view)))?.column_names().map(str::to_owned).collect())
}

fn whole_name(view: &str) -> String {
    format!("sqlmoat_whole_{view}")
}

/// The view's own query, after a `WITH` list that gives what it reads all of its columns again.
fn whole_form(survey: &Survey, suspects: &BTreeMap<&str, Suspect<'_>>, name: &str, definition: &str) -> String {
    let mut widened = BTreeMap::new();
    for word in words(definition).into_iter().filter(|word| word != name) {
        let query = match survey.find(&word) {
            Some(Object::Protected(table)) if !table.blocked.is_empty() => with_failing_columns(table),
            _ if suspects.contains_key(word.as_str()) => format!("SELECT * FROM temp.{}", quote(&whole_name(&word))),
            _ => continue,
        };
        widened.insert(word, query);
    }

    // A definition is a name, perhaps a list of columns, AS and the query.
    let tokens = tokens::significant(definition);
    let keyword = tokens.iter().position(|token| token.is("as")).unwrap_or(0);
    let column_list = definition.get(tokens[0].end()..tokens[keyword].at).unwrap_or_default();
    let mut query = String::new();
    let mut copied = tokens[keyword].end();
    // A qualified name would pass our list by. With no qualifier it could mean an item of the view's own list.
    if !tokens.iter().any(|token| token.is("with")) {
        for parts in tokens[keyword + 1..].windows(3) {
            let is_widened = parts[2].name().is_some_and(|name| widened.contains_key(&name));
            if parts[0].is("temp") && parts[1].is(".") && is_widened {
                query += &definition[copied..parts[0].at];
                copied = parts[2].at;
            }
        }
    }
    // A comment at the end would swallow our bracket.
    query += &definition[copied..tokens[tokens.len() - 1].end()];

    let list: Vec<_> =
        widened.iter().map(|(name, query)| format!("{} AS NOT MATERIALIZED ({query})", quote(name))).collect();
    let with = if list.is_empty() { String::new() } else { format!("WITH {}", list.join(", ")) };
    format!("CREATE TEMP VIEW {} {column_list} AS {with} SELECT * FROM ({query})", quote(&whole_name(name)))
}

fn with_failing_columns(table: &Protected) -> String {
    let value = |column: &String| match table.blocked_column(column) {
        Some(name) => format!("{BLOCKED_FUNCTION}('{}') AS {}", name.replace('\'', "''"), quote(column)),
        None => quote(column),
    };
    let values: Vec<_> = table.columns.iter().map(value).collect();
    format!("SELECT {} FROM temp.{}", values.join(", "), quote(&table.name))
}

/// Returns the columns that are left out.
fn replace(db: &Db, name: &str, rules: &TableRules) -> rusqlite::Result<Vec<String>> {
    let whole = quote(&whole_name(name));
    let mut values = Vec::new();
    let mut withheld = Vec::new();
    for column in columns(db, &whole_name(name)).unwrap_or_default() {
        let treatment = rules.treatment(&column);
        if treatment == Some(Treatment::Block) || needs_blocked(db, &format!("SELECT {} FROM {whole}", quote(&column)))
        {
            withheld.push(column);
        } else if let Some(Treatment::Mask(mask)) = treatment {
            values.push(format!("{} AS {}", masked(&column, mask), quote(&column)));
        } else {
            values.push(quote(&column));
        }
    }
    let query = match (values.is_empty(), columns(db, name)) {
        (false, _) => format!("SELECT {} FROM {whole}", values.join(", ")),
        (true, Ok(_)) => blocked_query(name),
        // As it is, it fails with the name of what it lacks.
        (true, Err(_)) => return Ok(Vec::new()),
    };
    db.execute(&format!("DROP VIEW temp.{}", quote(name)), [])?;
    db.execute(&format!("CREATE TEMP VIEW {} AS {query}", quote(name)), [])?;
    Ok(withheld)
}

/// A query that does not compile is not known to do without one.
fn needs_blocked(db: &Db, query: &str) -> bool {
    let calls = all(db, &format!("EXPLAIN {query}"), [], |step| {
        Ok(step.get_ref("p4")?.as_bytes().is_ok_and(|operand| operand.starts_with(BLOCKED_FUNCTION.as_bytes())))
    });
    calls.map_or(true, |calls| calls.contains(&true))
}
