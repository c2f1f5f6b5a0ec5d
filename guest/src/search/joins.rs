//! Says how the tables on a page join, beyond the foreign keys in their own lines.

use super::graph::{By, Graph};
use crate::names::Writer;
use crate::wit::types::TableWords;

const MAX_SHOWN: usize = 5;
const MAX_PATHS: usize = 3;

pub struct Joins<'t> {
    pub tables: &'t [TableWords],
    pub graph: &'t Graph,
    pub writer: Writer,
    /// The places of the tables that are shown.
    pub page: &'t [usize],
}

impl Joins<'_> {
    /// Indented lines for the table at this place.
    pub fn lines(&self, place: usize) -> Vec<String> {
        let mut joins: Vec<_> = self.graph.joins_of(place).collect();
        joins.sort_by_key(|join| (!self.page.contains(&join.other_than(place)), join.child != place));
        let mut referring = Vec::new();
        let mut of_partitions = Vec::new();
        let mut guessed = Vec::new();
        for join in joins {
            let other = self.name(join.other_than(place));
            match &join.by {
                By::Key(columns) if join.parent == place => {
                    referring.push(format!("{other}({})", self.writer.list(columns)))
                }
                By::Key(columns) if self.tables[place].foreign_keys.is_empty() => {
                    of_partitions.push(format!("{} -> {other}", self.writer.list(columns)))
                }
                By::Key(_) => {}
                By::Name(column) if join.parent == place => {
                    guessed.push(format!("{other}({})", self.writer.quoted(column)))
                }
                By::Name(column) => guessed.push(format!("{} -> {other}", self.writer.quoted(column))),
            }
        }
        let sorts = [("<-", referring), ("their keys:", of_partitions), ("by name, may join:", guessed)];
        sorts.into_iter().filter(|(_, all)| !all.is_empty()).map(|(label, all)| line(label, &all)).collect()
    }

    /// The ways from the first table to those that it reaches only through others on the page.
    pub fn paths(&self) -> Vec<String> {
        let Some(first) = self.page.first() else { return Vec::new() };
        let reached = self.graph.around(&[*first], self.page.len(), |table| self.page.contains(table));
        let mut paths = Vec::new();
        for end in self.page {
            let leads_on = reached.values().any(|(_, before)| before == end);
            if leads_on || reached.get(end).is_none_or(|(distance, _)| *distance < 2) {
                continue;
            }
            let mut names = vec![self.name(*end)];
            let mut table = *end;
            while table != *first {
                table = reached[&table].1;
                names.insert(0, self.name(table));
            }
            paths.push(format!("Join path: {}", names.join(" - ")));
        }
        paths.truncate(MAX_PATHS);
        paths
    }

    fn name(&self, place: usize) -> String {
        self.writer.table(&self.tables[place].entry.name)
    }
}

fn line(label: &str, all: &[String]) -> String {
    let more = if all.len() > MAX_SHOWN { format!(" and {} more", all.len() - MAX_SHOWN) } else { String::new() };
    format!("  {label} {}{more}", all[..all.len().min(MAX_SHOWN)].join(", "))
}
