//! Folds partitions and shards into one table, such as `payment_p2024_01` into `payment`.
//!
//! It goes by names and columns, and so works on every engine.

use rustc_hash::FxHashMap;

use crate::wit::types::{TableName, TableWords};

/// Fewer tables than this are clearer apart.
const SMALLEST: usize = 3;
/// The letters that can come before a shard's number, as in `p2024` and `part7`.
const MAX_LABEL_LETTERS: usize = 5;

/// Tables with the same columns, whose names differ only in their endings.
pub struct Families {
    /// For each table, the place of the one that stands for it.
    heads: Vec<usize>,
    members: FxHashMap<usize, Vec<usize>>,
}

impl Families {
    pub fn of(tables: &[TableWords]) -> Self {
        let mut families = Self { heads: (0..tables.len()).collect(), members: FxHashMap::default() };
        let names: Vec<_> = tables.iter().map(|table| &table.entry.name).collect();
        for (parent, mut group) in candidates(&names) {
            let head = parent.unwrap_or(group[0]);
            let is_view = tables[head].entry.view;
            let columns = &tables[head].columns;
            group.retain(|&place| {
                place != head && tables[place].columns == *columns && tables[place].entry.view == is_view
            });
            if group.len() + 1 >= SMALLEST && !columns.is_empty() {
                let head = families.heads[head];
                for place in group {
                    let own = families.members.remove(&place).unwrap_or_default();
                    for member in [place].into_iter().chain(own) {
                        families.heads[member] = head;
                        families.members.entry(head).or_default().push(member);
                    }
                }
            }
        }
        families
    }

    /// Whether the names alone allow a family, so that the columns are worth fetching.
    pub fn may_be_among(names: &[&TableName]) -> bool {
        !candidates(names).is_empty()
    }

    pub fn head(&self, table: usize) -> usize {
        self.heads[table]
    }

    /// The others that this table stands for, in the order of the list.
    pub fn members(&self, head: usize) -> Vec<usize> {
        let mut members = self.members.get(&head).cloned().unwrap_or_default();
        members.sort();
        members
    }
}

/// Groups of tables with one stem, each with the table that has the stem as its name.
fn candidates(names: &[&TableName]) -> Vec<(Option<usize>, Vec<usize>)> {
    let key = |place: usize, end: usize| {
        let TableName { scope, name } = names[place];
        (scope.catalog.as_deref(), scope.schema.as_deref(), &name[..end])
    };
    let places: FxHashMap<_, _> = (0..names.len()).map(|place| (key(place, names[place].name.len()), place)).collect();
    let mut groups = FxHashMap::<_, Vec<usize>>::default();
    for (place, table) in names.iter().enumerate() {
        let named_parent =
            || table.name.rmatch_indices('_').map(|(at, _)| at).find(|at| places.contains_key(&key(place, *at)));
        if let Some(end) = numbered_from(&table.name).or_else(named_parent) {
            groups.entry(key(place, end)).or_default().push(place);
        }
    }
    let mut found: Vec<_> = groups.into_iter().map(|(stem, group)| (places.get(&stem).copied(), group)).collect();
    found.retain(|(parent, group)| group.len() + usize::from(parent.is_some()) >= SMALLEST);
    found.sort();
    found
}

/// Where the number of a shard starts: after `events` in `events_2024_01`, `events_p3` and `events2024`.
fn numbered_from(name: &str) -> Option<usize> {
    let first_digit = name.find(|letter: char| letter.is_ascii_digit())?;
    let is_year = name[first_digit..].bytes().take_while(u8::is_ascii_digit).count() >= 4;
    let after_mark = name[..first_digit].rfind(['_', '-']).filter(|at| first_digit - at - 1 <= MAX_LABEL_LETTERS);
    let ends_with_number = name.ends_with(|letter: char| letter.is_ascii_digit());
    after_mark.or(is_year.then_some(first_digit)).filter(|end| *end > 0 && ends_with_number)
}
