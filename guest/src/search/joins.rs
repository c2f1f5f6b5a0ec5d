//! How a table joins to its neighbours, beyond the foreign keys in its own line.

use std::cell::OnceCell;

use super::words::{singular, split};
use crate::names::Writer;
use crate::wit::types::TableWords;
use sqlmoat_sql::is_in;

const MAX_SHOWN: usize = 5;
/// Columns that tables share by chance.
const COMMON: &str = "code column1 date day id index key month name time timestamp title type value year";

pub struct Joins<'t> {
    tables: &'t [TableWords],
    writer: Writer,
    by_name: OnceCell<Vec<Named<'t>>>,
}

/// Files and warehouses declare no keys, but a `customer_id` likely leads to `customers`.
struct Named<'t> {
    stem: String,
    /// Each such column, with the stem of the table that it would lead to.
    pointers: Vec<(&'t str, String)>,
    /// The first column is often a natural key, as `carrier` is of `airlines`.
    key: Option<&'t str>,
    /// The columns after the first.
    others: &'t str,
}

impl<'t> Joins<'t> {
    pub fn new(tables: &'t [TableWords], writer: Writer) -> Self {
        Self { tables, writer, by_name: OnceCell::new() }
    }

    /// An indented line for the table at this place, if there is anything to say.
    pub fn line(&self, place: usize) -> Option<String> {
        let (hit, mut declared) = (&self.tables[place], Vec::new());
        let own = &hit.entry.name;
        for table in self.tables {
            let keys = table
                .foreign_keys
                .iter()
                .filter(|key| key.target.scope == own.scope && key.target.name.eq_ignore_ascii_case(&own.name));
            declared.extend(
                keys.map(|key| format!("{}({})", self.writer.table(&table.entry.name), self.writer.list(&key.columns))),
            );
        }
        let (label, all) = if declared.is_empty() && hit.foreign_keys.is_empty() {
            ("by name, may join:", self.guessed(place))
        } else {
            ("<-", declared)
        };
        let more = all.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        (!all.is_empty())
            .then(|| format!("  {label} {}{}", all[..all.len().min(MAX_SHOWN)].join(", "), more.unwrap_or_default()))
    }

    fn guessed(&self, place: usize) -> Vec<String> {
        let (named, mut joins) = (self.by_name.get_or_init(|| self.tables.iter().map(Named::of).collect()), Vec::new());
        for (other, table) in self.tables.iter().enumerate().filter(|(other, _)| *other != place) {
            let name = &table.entry.name;
            match (named[place].pointer_to(&named[other]), named[other].pointer_to(&named[place])) {
                (None, None) => {}
                _ if name.scope != self.tables[place].entry.name.scope => {}
                (Some(column), _) => {
                    joins.insert(0, format!("{} -> {}", self.writer.quoted(column), self.writer.table(name)))
                }
                (_, Some(column)) => joins.push(format!("{}({})", self.writer.table(name), self.writer.quoted(column))),
            }
        }
        joins
    }
}

impl<'t> Named<'t> {
    fn of(table: &'t TableWords) -> Self {
        let stem = |name: &str| singular(&split(name).collect::<String>().to_lowercase()).to_owned();
        let pointer = |column: &'t str| {
            let target = match column.as_bytes() {
                [start @ .., b'i' | b'I', b'd' | b'D'] | [start @ .., b'k' | b'K', b'e' | b'E', b'y' | b'Y'] => {
                    &column[..start.len()]
                }
                _ => "",
            };
            (!target.is_empty()).then(|| (column, stem(target)))
        };
        let (first, others) = table.columns.split_once('\t').unwrap_or_default();
        Self {
            key: Some(first).filter(|first| first.len() > 2 && !is_in(COMMON, &first.to_lowercase())),
            others,
            stem: stem(&table.entry.name.name),
            pointers: table.columns.split('\t').filter_map(pointer).collect(),
        }
    }

    fn pointer_to(&self, other: &Self) -> Option<&'t str> {
        let by_key =
            || other.key.and_then(|key| self.others.split('\t').find(|column| column.eq_ignore_ascii_case(key)));
        self.pointers.iter().find(|(_, target)| *target == other.stem).map(|(column, _)| *column).or_else(by_key)
    }
}
