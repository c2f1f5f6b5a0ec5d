//! Which tables join: by their declared keys or, where they have none, by their columns' names.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sqlmoat_sql::is_in;

use super::families::Families;
use super::words::{singular, split};
use crate::wit::types::{Scope, TableWords};

/// Columns that tables share by chance.
const COMMON: &str = "code column1 date day id index key month name time timestamp title type value year";
const KEY_ENDINGS: [&str; 3] = ["id", "key", "sk"];
/// A name that fits more tables than this leads to none of them.
const MAX_TARGETS: usize = 3;

/// A column of `child` that leads to `parent`. Both are places in the list of tables.
pub struct Join {
    pub child: usize,
    pub parent: usize,
    pub by: By,
}

pub enum By {
    /// The columns of a foreign key.
    Key(Vec<String>),
    /// Files and warehouses declare no keys, but a `customer_id` likely leads to `customers`.
    Name(String),
}

pub struct Graph {
    tables: Rc<[TableWords]>,
    joins: Vec<Join>,
    /// For each table, the places in `joins` of those that it has a part in.
    by_table: Vec<Vec<usize>>,
}

impl Join {
    pub fn other_than(&self, table: usize) -> usize {
        if self.child == table { self.parent } else { self.child }
    }
}

impl Graph {
    /// The joins of a partition count as those of its family's head.
    pub fn of(tables: Rc<[TableWords]>, families: &Families) -> Self {
        let mut graph = Self { tables: tables.clone(), joins: Vec::new(), by_table: vec![Vec::new(); tables.len()] };
        let mut by_name = FxHashMap::<String, Vec<usize>>::default();
        for (place, table) in tables.iter().enumerate() {
            by_name.entry(table.entry.name.name.to_ascii_lowercase()).or_default().push(place);
        }
        let mut has_keys = vec![false; tables.len()];
        for (child, table) in tables.iter().enumerate() {
            for key in &table.foreign_keys {
                let named = by_name.get(&key.target.name.to_ascii_lowercase()).map_or(&[][..], Vec::as_slice);
                if let Some(&parent) = named.iter().find(|parent| *scope(&tables[**parent]) == key.target.scope) {
                    let by = By::Key(key.columns.clone());
                    graph.add(Join { child: families.head(child), parent: families.head(parent), by });
                    has_keys[families.head(child)] = true;
                }
            }
        }
        let targets = Targets::of(&tables, families);
        for (child, table) in tables.iter().enumerate() {
            if has_keys[child] || families.head(child) != child {
                continue;
            }
            for (position, column) in table.columns.split('\t').enumerate() {
                for parent in targets.choose(&targets.leads_of(column), child, position == 0) {
                    graph.add(Join { child, parent, by: By::Name(column.into()) });
                }
            }
        }
        graph
    }

    fn add(&mut self, join: Join) {
        let is_same = |other: &Join| {
            let has_same_columns = match (&other.by, &join.by) {
                (By::Key(one), By::Key(another)) => one == another,
                _ => true,
            };
            (other.child, other.parent) == (join.child, join.parent) && has_same_columns
        };
        if self.joins_of(join.child).any(is_same) {
            return;
        }
        self.by_table[join.child].push(self.joins.len());
        if join.parent != join.child {
            self.by_table[join.parent].push(self.joins.len());
        }
        self.joins.push(join);
    }

    pub fn joins_of(&self, table: usize) -> impl Iterator<Item = &Join> {
        self.by_table[table].iter().map(|at| &self.joins[*at])
    }

    /// Whether two tables could well join although no join is known: they share a schema, and one has no declared key.
    pub fn may_join_unseen(&self, one: usize, other: usize) -> bool {
        let has_key = |table: usize| self.joins_of(table).any(|join| matches!(join.by, By::Key(_)));
        scope(&self.tables[one]) == scope(&self.tables[other]) && !(has_key(one) && has_key(other))
    }

    /// Each table within `steps` joins of these, with how many it takes and the table before it on the way.
    pub fn around(
        &self,
        starts: &[usize],
        steps: usize,
        is_allowed: impl Fn(&usize) -> bool,
    ) -> FxHashMap<usize, (usize, usize)> {
        let mut reached: FxHashMap<_, _> = starts.iter().map(|start| (*start, (0, *start))).collect();
        let mut edge = starts.to_vec();
        for distance in 1..=steps {
            for from in std::mem::take(&mut edge) {
                for table in self.joins_of(from).map(|join| join.other_than(from)).filter(&is_allowed) {
                    reached.entry(table).or_insert_with(|| {
                        edge.push(table);
                        (distance, from)
                    });
                }
            }
        }
        reached
    }
}

fn scope(table: &TableWords) -> &Scope {
    &table.entry.name.scope
}

/// The tables that a column's name could lead to.
struct Targets<'t> {
    tables: &'t [TableWords],
    by_stem: FxHashMap<String, Vec<usize>>,
    /// The same for a name without its first word, such as `dim_customer`.
    by_short_stem: FxHashMap<String, Vec<usize>>,
    /// The first column is often a natural key, as `carrier` is of `airlines`.
    by_first_column: FxHashMap<String, Vec<usize>>,
}

impl<'t> Targets<'t> {
    fn of(tables: &'t [TableWords], families: &Families) -> Self {
        let (by_stem, by_short_stem, by_first_column) = Default::default();
        let mut targets = Self { tables, by_stem, by_short_stem, by_first_column };
        for (place, table) in tables.iter().enumerate().filter(|(place, _)| families.head(*place) == *place) {
            let name = &table.entry.name.name;
            targets.by_stem.entry(stem(name, 0)).or_default().push(place);
            targets.by_short_stem.entry(stem(name, 1)).or_default().push(place);
            let first = table.columns.split('\t').next().unwrap_or_default().to_lowercase();
            if first.len() > 2 && !is_in(COMMON, &first) {
                targets.by_first_column.entry(first).or_default().push(place);
            }
        }
        targets.by_short_stem.remove("");
        targets
    }

    fn leads_of(&self, column: &str) -> Leads<'_> {
        // Most names are in lower case already, and there may be a hundred thousand of them.
        let is_lower = column.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        let lower = if is_lower { Cow::Borrowed(column) } else { Cow::Owned(column.to_lowercase()) };
        let pointed = KEY_ENDINGS.iter().find_map(|ending| column.get(..lower.strip_suffix(ending)?.len()));
        let mut by_table = Vec::new();
        // As in `customer_id`, or in `o_customer_id` and `billing_customer_id`.
        for stem in pointed.into_iter().flat_map(|pointed| [stem(pointed, 0), stem(pointed, 1)]) {
            by_table.extend(self.by_stem.get(&stem));
            by_table.extend(self.by_short_stem.get(&stem));
        }
        Leads { by_table, by_column: self.by_first_column.get(&*lower), ends_like_key: pointed.is_some() }
    }

    /// The tables of the first lead that has a few in the child's schema.
    fn choose(&self, leads: &Leads<'_>, child: usize, is_first_column: bool) -> Vec<usize> {
        let is_beside = |place: &usize| scope(&self.tables[*place]) == scope(&self.tables[child]);
        let by_column = leads.by_column.filter(|_| !is_first_column || leads.ends_like_key);
        for lead in leads.by_table.iter().copied().chain(by_column) {
            let mut found: Vec<_> = lead.iter().copied().filter(is_beside).take(MAX_TARGETS + 1).collect();
            if (1..=MAX_TARGETS).contains(&found.len()) {
                found.retain(|place| *place != child);
                return found;
            }
        }
        Vec::new()
    }
}

/// The lists of tables that one column's name fits, the likeliest first.
struct Leads<'t> {
    by_table: Vec<&'t Vec<usize>>,
    by_column: Option<&'t Vec<usize>>,
    ends_like_key: bool,
}

/// A name's words after the first few, as one word in the singular.
fn stem(name: &str, skipped: usize) -> String {
    singular(&split(name).skip(skipped).collect::<String>().to_lowercase()).to_owned()
}
