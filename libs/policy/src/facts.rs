//! What the catalog says of the relations that go by some names.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sqlmoat_catalog::{Grid, Row, parts};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{ColumnType, Depth};
use sqlmoat_sql::{Dialect, fold, mentions};

use crate::Held;
use crate::kept::keys;

const NAMES_PER_QUERY: usize = 2000;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Sort {
    Table,
    View,
    /// The engine's own.
    System,
    /// The engine's own, with passwords in it.
    Secret,
    /// It may hold or read others' rows, in a way that the catalog does not show.
    #[default]
    Opaque,
}

/// See `Protection::relations_query` for the meaning of each.
#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) path: Vec<String>,
    pub(crate) sort: Sort,
    pub(crate) has_sort: bool,
    /// Whether several relations have this path, as `a.x.t` and `b.x.t` do in DuckDB's nested schemas.
    pub(crate) is_one_of_several: bool,
    pub(crate) rank: Option<u8>,
    pub(crate) definition: String,
    /// Each one's name and type.
    pub(crate) columns: Vec<(String, String)>,
    /// A column, and the SQL that computes it.
    pub(crate) derived: Vec<(String, String)>,
    pub(crate) stored: Vec<String>,
    pub(crate) enums: Vec<String>,
    pub(crate) with_own_collation: Vec<String>,
    pub(crate) is_materialized: bool,
    pub(crate) has_row_security: bool,
    pub(crate) computed_on_read: Vec<String>,
    pub(crate) unlisted: Vec<String>,
    /// A column, and a number of characters.
    pub(crate) looked_up_to: Vec<(String, usize)>,
    pub(crate) key: Vec<String>,
    pub(crate) stored_by: Vec<String>,
    pub(crate) indexed_by: Vec<String>,
    pub(crate) merged_by: (String, String),
    pub(crate) bounded_by: String,
    pub(crate) filled_by: Vec<String>,
    pub(crate) filled_for_others: Vec<String>,
    pub(crate) differs: Option<String>,
    pub(crate) is_partly_seen: bool,
    pub(crate) is_collated: bool,
    pub(crate) parents: Vec<Vec<String>>,
    pub(crate) children: Vec<Vec<String>>,
}

impl Facts {
    pub(crate) fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    pub(crate) fn schema(&self) -> &str {
        self.path.iter().nth_back(1).map_or("", String::as_str)
    }

    /// Whether the engine may work this column out from others when it is read, which can fail on a row.
    pub(crate) fn may_compute(&self, column: &String) -> bool {
        if self.sort != Sort::Table || self.computed_on_read.contains(column) {
            return true;
        }
        let reads_a_column =
            |sql: &String| self.columns.iter().any(|(other, _)| other != column && mentions(sql, other));
        !self.stored.contains(column) && self.derived.iter().any(|(own, sql)| own == column && reads_a_column(sql))
    }

    fn add(&mut self, row: Row<'_>) {
        let first = row.name(4);
        let second = row.name(5);
        let sort = match row.name(3).as_str() {
            "table" => Sort::Table,
            "view" => Sort::View,
            "system" => Sort::System,
            "secret" => Sort::Secret,
            "definition" => return self.definition = second,
            "column" => return self.columns.push((first, second)),
            "derived" => return self.derived.push((first, second)),
            "stored" => return self.stored.push(first),
            "enum" => return self.enums.push(first),
            "own collation" => return self.with_own_collation.push(first),
            "materialized" => return self.is_materialized = true,
            "row security" => return self.has_row_security = true,
            "computed on read" => return self.computed_on_read.push(first),
            "unlisted" => return self.unlisted.push(first),
            "looked up to" => return self.looked_up_to.push((first, second.parse().unwrap_or(0))),
            "key" => return self.key.push(first),
            "stored by" => return self.stored_by.push(first),
            "indexed by" => return self.indexed_by.push(first),
            "merged by" => return self.merged_by = (first, second),
            "bounded by" => return self.bounded_by = first,
            "filled by" => return self.filled_by.push(first),
            "filled for others" => return self.filled_for_others.push(first),
            "differs" => return self.differs = Some(first),
            "partly seen" => return self.is_partly_seen = true,
            "collated" => return self.is_collated = true,
            "parent" => return self.parents.push(related(row)),
            "child" => return self.children.push(related(row)),
            _ => Sort::Opaque,
        };
        self.is_one_of_several = self.has_sort;
        self.has_sort = true;
        self.sort = sort;
        self.rank = first.parse().ok();
        self.definition = second;
    }
}

/// The relation that a row is about.
pub(crate) fn path_of(row: Row<'_>) -> Vec<String> {
    parts(&row.table_name(0)).map(Into::into).collect()
}

/// The other table that a row names, which is in the same catalog.
pub(crate) fn related(row: Row<'_>) -> Vec<String> {
    row.table_name(0).scope.catalog.into_iter().chain([row.name(4), row.name(5)]).collect()
}

/// `query` with these names in it. Engines differ on whether `lower` knows letters beyond ASCII, so both forms are given.
pub(crate) fn with_names(query: &str, names: &[String], dialect: &Dialect) -> String {
    let mut forms: Vec<_> =
        names.iter().flat_map(|name| [name.clone(), name.to_ascii_lowercase(), fold(name)]).collect();
    forms.push(String::new());
    forms.sort();
    forms.dedup();
    // A name that cannot be written is no name that a statement could hold.
    let strings: Vec<_> = forms.iter().filter_map(|name| dialect.string(name).ok()).collect();
    query.replace("{names}", &strings.join(", "))
}

impl Held {
    /// The relations that have any of these names, in any schema and letter case.
    pub(crate) fn facts_named(&mut self, names: &[String]) -> Result<Vec<Arc<Facts>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let snapshot = self.snapshot()?;
        let wanted = keys(names);
        let missing: Vec<_> =
            wanted.iter().filter(|key| !snapshot.known().relations.contains_key(*key)).cloned().collect();
        for missing in missing.chunks(NAMES_PER_QUERY) {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for facts in self.read_facts(missing)? {
                by_name.entry(fold(facts.name())).or_default().push(Arc::new(facts));
            }
            let found = missing.iter().map(|key| (key.clone(), by_name.get(&fold(key)).cloned().unwrap_or_default()));
            snapshot.known().relations.extend(found);
        }
        let known = snapshot.known();
        let by_path: BTreeMap<_, _> =
            wanted.iter().flat_map(|key| &known.relations[key]).map(|facts| (&facts.path, facts)).collect();
        Ok(by_path.into_values().cloned().collect())
    }

    fn read_facts(&mut self, names: &[String]) -> Result<Vec<Facts>> {
        let Some(query) = self.protection()?.relations_query else { return self.facts_from_listing(names) };
        let sql = with_names(query, names, self.dialect()?);
        Ok(gather(&self.ask(sql)?))
    }

    /// The listing does not say which schemas are searched, so a name alone may mean a table in any of them.
    fn facts_from_listing(&mut self, names: &[String]) -> Result<Vec<Facts>> {
        let tells_views = self.protection()?.listing_tells_views;
        let mut whole = self.keeper.source.connect(&self.call, &sqlmoat_contract::types::Scope::DEFAULT)?;
        let current = whole.current_scope()?;
        let wanted: Vec<_> = names.iter().map(|name| fold(name)).collect();
        let mut entries = whole.tables()?;
        entries.retain(|entry| wanted.contains(&fold(&entry.name.name)));
        let table_names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        let mut all = Vec::new();
        for (entry, table) in entries.into_iter().zip(whole.describe(&table_names, Depth::Outline)?) {
            let mut name = entry.name;
            let rank = Some(if name.scope.schema.is_none() { 1 } else { 2 });
            name.scope = name.scope.or(&current);
            let columns = table?.columns.into_iter().map(|column| match column.data_type {
                ColumnType::Declared(type_name) | ColumnType::Arrow(type_name) => (column.name, type_name),
            });
            all.push(Facts {
                path: parts(&name).map(Into::into).collect(),
                sort: if tells_views && !entry.view { Sort::Table } else { Sort::Opaque },
                rank,
                columns: columns.collect(),
                ..Facts::default()
            });
        }
        Ok(all)
    }
}

fn gather(grid: &Grid) -> Vec<Facts> {
    let mut by_path = BTreeMap::new();
    for row in grid.rows() {
        let path = path_of(row);
        by_path.entry(path.clone()).or_insert_with(|| Facts { path, ..Facts::default() }).add(row);
    }
    by_path.into_values().collect()
}
