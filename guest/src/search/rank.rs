//! Orders tables by how well they fit a question. A rare word counts for more, and a table's name for most.

use rustc_hash::FxHashMap;

use super::words::{likeness, split, terms};
use crate::wit::types::TableWords;

const MAX_TERMS: usize = 16;
const NAME: f32 = 3.0;
const COMMENT: f32 = 2.0;
const COLUMN: f32 = 1.5;
const COLUMN_COMMENT: f32 = 0.8;
const SCHEMA: f32 = 0.8;
const USUAL_COLUMN_BYTES: f32 = 80.0;
/// Words that mark a table as a copy of the real one, which then counts for half.
const COPIES: [&str; 9] = ["archive", "backup", "bak", "copy", "old", "staging", "stg", "temp", "tmp"];
/// A table with less than this share of the best score is no hit.
const FLOOR: f32 = 0.12;

/// For each term, how well some text has it.
type Fit = [f32; MAX_TERMS];

/// Words repeat across names, so each is compared once.
struct Matcher<'t> {
    terms: Vec<String>,
    /// None for one that fits no term.
    words: FxHashMap<&'t str, Option<Box<Fit>>>,
}

impl<'t> Matcher<'t> {
    /// Raises `fit` to what a name has, and returns the share of its words that were asked for.
    fn add(&mut self, fit: &mut Fit, name: &'t str, weight: f32) -> f32 {
        let (mut own, mut asked, mut count) = (None, 0.0, 0.0);
        for word in split(name) {
            let compare = || {
                let word = word.to_lowercase();
                let fit: Fit = std::array::from_fn(|at| self.terms.get(at).map_or(0.0, |term| likeness(term, &word)));
                (fit != Fit::default()).then(|| Box::new(fit))
            };
            if let Some(word) = self.words.entry(word).or_insert_with(compare) {
                raise(own.get_or_insert_default(), word, 1.0);
                asked += word.iter().copied().fold(0.0, f32::max);
            }
            count += 1.0;
        }
        let Some(own) = &own else { return 0.0 };
        // `OvertimeHours` says more of "overtime hours" than two names do, and `x_hours_tmp` says less.
        raise(fit, own, weight * (0.4 + 0.6 * asked / count) * own.iter().sum::<f32>().max(1.0).sqrt());
        asked / count
    }
}

fn raise(fit: &mut Fit, to: &Fit, weight: f32) {
    fit.iter_mut().zip(to).for_each(|(fit, to)| *fit = if to * weight > *fit { to * weight } else { *fit });
}

/// The places in `tables` of the hits, best first.
pub fn rank(tables: &[TableWords], question: &str) -> Vec<usize> {
    let mut terms = terms(question);
    terms.truncate(MAX_TERMS);
    let mut matcher = Matcher { terms, words: FxHashMap::default() };
    let (mut fits, mut holders) = (Vec::new(), Fit::default());
    for (place, table) in tables.iter().enumerate() {
        let (mut fit, name) = (Fit::default(), &table.entry.name);
        let share = matcher.add(&mut fit, &name.name, NAME);
        matcher.add(&mut fit, name.scope.schema.as_deref().unwrap_or_default(), SCHEMA);
        // Among many columns, one that fits by chance is likelier.
        let thinned = (USUAL_COLUMN_BYTES / table.columns.len() as f32).sqrt().clamp(0.5, 1.0);
        for (text, weight) in
            [(&table.comment, COMMENT), (&table.columns, COLUMN * thinned), (&table.column_comments, COLUMN_COMMENT)]
        {
            text.split_ascii_whitespace().for_each(|part| _ = matcher.add(&mut fit, part, weight));
        }
        if fit != Fit::default() {
            holders.iter_mut().zip(fit).for_each(|(holders, fit)| *holders += fit.min(1.0));
            fits.push((place, fit, share));
        }
    }
    let rarity = holders.map(|holders| (1.0 + tables.len() as f32 / (1.0 + holders)).ln());
    let score = |(place, fit, share): (usize, Fit, f32)| {
        let is_named = tables[place].entry.name.name.eq_ignore_ascii_case(question.trim());
        // So `orders` comes before `orders_backup_2019`.
        let is_copy = tables[place]
            .entry
            .name
            .name
            .split('_')
            .any(|word| COPIES.iter().any(|mark| mark.eq_ignore_ascii_case(word) && !question.contains(mark)));
        let weight = (1.0 + share + f32::from(is_named)) * if is_copy { 0.5 } else { 1.0 };
        // So a table that has all that was asked comes before one that is named after a part.
        let covered: f32 = fit.iter().zip(rarity).map(|(fit, rarity)| fit.min(1.0) * rarity).sum();
        (place, weight * covered * fit.iter().zip(rarity).map(|(fit, rarity)| fit * rarity).sum::<f32>())
    };
    let mut scored: Vec<_> = fits.into_iter().map(score).collect();
    scored.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    scored.iter().take_while(|(_, score)| *score >= scored[0].1 * FLOOR).map(|(place, _)| *place).collect()
}
