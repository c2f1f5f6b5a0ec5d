//! How a table joins to its neighbours, beyond the foreign keys in its own line.

use super::words::{singular, split};
use crate::names::Writer;
use crate::wit::types::TableWords;

const MAX_SHOWN: usize = 5;

/// An indented line, if there is anything to say.
pub fn line(tables: &[TableWords], hit: &TableWords, names: Writer) -> Option<String> {
    let own = &hit.entry.name;
    let mut declared = Vec::new();
    for table in tables {
        let keys = table
            .foreign_keys
            .iter()
            .filter(|key| key.target.scope == own.scope && key.target.name.eq_ignore_ascii_case(&own.name));
        declared.extend(keys.map(|key| format!("{}({})", names.table(&table.entry.name), names.list(&key.columns))));
    }
    let guessed =
        if declared.is_empty() && hit.foreign_keys.is_empty() { by_name(tables, hit, names) } else { Vec::new() };
    let listed = |label: &str, all: Vec<String>| {
        let more = all.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        (!all.is_empty())
            .then(|| format!("  {label} {}{}", all[..all.len().min(MAX_SHOWN)].join(", "), more.unwrap_or_default()))
    };
    listed("<-", declared).or_else(|| listed("by name, may join:", guessed))
}

/// Files and warehouses declare no keys, but a `customer_id` likely leads to `customers`.
fn by_name(tables: &[TableWords], hit: &TableWords, names: Writer) -> Vec<String> {
    let [to_hit, from_hit] = [&hit.entry.name.name, &hit.columns].map(|text| text.to_lowercase());
    let mut joins = Vec::new();
    for other in
        tables.iter().filter(|other| other.entry != hit.entry && other.entry.name.scope == hit.entry.name.scope)
    {
        let table = || names.table(&other.entry.name);
        if let Some(column) = may_hold(&from_hit, &other.entry.name.name).then(|| pointer(hit, other)).flatten() {
            joins.insert(0, format!("{} -> {}", names.quoted(column), table()));
        } else if let Some(column) =
            may_hold(&other.columns.to_ascii_lowercase(), &to_hit).then(|| pointer(other, hit)).flatten()
        {
            joins.push(format!("{}({})", table(), names.quoted(column)));
        }
    }
    joins
}

/// Spares splitting the names of most tables.
fn may_hold(columns: &str, table: &str) -> bool {
    let start = table.split('_').next().unwrap_or(table);
    columns.contains(&start[..start.floor_char_boundary(3)].to_ascii_lowercase())
}

fn pointer<'t>(from: &'t TableWords, to: &TableWords) -> Option<&'t str> {
    let is_key = |column: &&str| {
        ["id", "Id", "ID", "key", "Key", "KEY", "code", "Code"].iter().any(|ending| column.ends_with(ending))
    };
    let target = std::cell::LazyCell::new(|| split(&to.entry.name.name));
    from.columns.split(' ').filter(is_key).find(|column| {
        column.as_bytes()[0].eq_ignore_ascii_case(&to.entry.name.name.as_bytes().first().copied().unwrap_or(0))
            && split(column).split_last().is_some_and(|(_, words)| {
                words.iter().map(|word| singular(word)).eq(target.iter().map(|word| singular(word)))
            })
    })
}
