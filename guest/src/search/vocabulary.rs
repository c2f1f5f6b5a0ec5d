//! The tables' names and comments, cut into numbered words. Words repeat, and a question is compared with each only once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::families::Families;
use super::words::split;
use crate::wit::types::TableWords;

/// How much a word counts for in each place.
const NAME: f32 = 3.0;
const COMMENT: f32 = 2.0;
const COLUMN: f32 = 1.5;
const COLUMN_COMMENT: f32 = 0.8;
const SCHEMA: f32 = 0.8;
const USUAL_COLUMN_BYTES: f32 = 80.0;

#[derive(Default)]
pub struct Vocabulary {
    /// In lower case. A word's number is its place here.
    pub words: Vec<String>,
    /// Of a family, only its head is here.
    pub tables: Vec<Worded>,
    /// The words of every name, one name after another.
    numbers: Vec<usize>,
}

pub struct Worded {
    /// In the list of tables.
    pub place: usize,
    pub own_name: Name,
    pub other_names: Vec<Name>,
}

/// A name such as `order_date`, or one word of a comment.
pub struct Name {
    pub weight: f32,
    words: Range<usize>,
}

impl Vocabulary {
    pub fn of(tables: &[TableWords], families: &Families) -> Self {
        let mut vocabulary = Self::default();
        let mut known = FxHashMap::default();
        for (place, table) in tables.iter().enumerate().filter(|(place, _)| families.head(*place) == *place) {
            let mut add = |name, weight| vocabulary.add(&mut known, name, weight);
            let name = &table.entry.name;
            // In `shop__orders`, as dbt and loading tools write it, the first part is the source.
            let (source, own) = name.name.rsplit_once("__").unwrap_or(("", &name.name));
            let own_name = add(own, NAME);
            let mut other_names =
                vec![add(source, SCHEMA), add(name.scope.schema.as_deref().unwrap_or_default(), SCHEMA)];
            // Among many columns, one that fits by chance is likelier.
            let thinned = (USUAL_COLUMN_BYTES / table.columns.len() as f32).sqrt().clamp(0.5, 1.0);
            for (text, weight) in [
                (&table.comment, COMMENT),
                (&table.columns, COLUMN * thinned),
                (&table.column_comments, COLUMN_COMMENT),
            ] {
                other_names.extend(text.split_ascii_whitespace().map(|part| add(part, weight)));
            }
            vocabulary.tables.push(Worded { place, own_name, other_names });
        }
        vocabulary
    }

    /// The numbers of a name's words.
    pub fn words_of(&self, name: &Name) -> &[usize] {
        &self.numbers[name.words.clone()]
    }

    fn add<'t>(&mut self, known: &mut FxHashMap<&'t str, usize>, name: &'t str, weight: f32) -> Name {
        let start = self.numbers.len();
        for word in split(name) {
            let number = known.entry(word).or_insert_with(|| {
                self.words.push(word.to_lowercase());
                self.words.len() - 1
            });
            self.numbers.push(*number);
        }
        Name { weight, words: start..self.numbers.len() }
    }
}
