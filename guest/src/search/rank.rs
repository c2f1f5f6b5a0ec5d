//! Orders tables by how well they fit a question. A rare word counts for more, and a table's name for most.

use super::vocabulary::{Name, Vocabulary};
use super::words::{compounds, importance, likeness, singular, synonyms, terms};
use crate::wit::types::TableWords;

const MAX_TERMS: usize = 48;
const SYNONYM: f32 = 0.5;
/// Words that mark a table as a copy of the real one, which then counts for half.
const COPIES: [&str; 9] = ["archive", "backup", "bak", "copy", "old", "staging", "stg", "temp", "tmp"];
/// A table with less than this share of the best score is no hit.
const FLOOR: f32 = 0.002;

/// For each term, how well some text has it.
pub type Fit = [f32; MAX_TERMS];
const NO_FIT: Fit = [0.0; MAX_TERMS];

pub struct Hit {
    /// In the list of tables.
    pub place: usize,
    /// How well it has each term, times what that term tells.
    pub strengths: Fit,
    pub score: f32,
    /// The share of its name's words that were asked for.
    pub named: f32,
}

struct Term {
    word: String,
    synonyms: Vec<&'static str>,
    compounds: Vec<String>,
}

impl Term {
    /// From 0 to 1: how surely `word`, of a name, stands for it.
    fn likeness(&self, word: &str) -> f32 {
        let found = singular(word);
        if self.compounds.iter().any(|compound| compound == found) {
            return 1.0;
        }
        likeness(&self.word, word).max(if self.synonyms.contains(&found) { SYNONYM } else { 0.0 })
    }
}

struct Matcher<'v> {
    terms: Vec<Term>,
    vocabulary: &'v Vocabulary,
    /// For each word of the vocabulary. None for one that fits no term.
    fits: Vec<Option<Box<Fit>>>,
}

impl<'v> Matcher<'v> {
    fn new(question: &str, vocabulary: &'v Vocabulary) -> Self {
        let term = |word: String| Term { synonyms: synonyms(&word), compounds: compounds(&word, question), word };
        let terms: Vec<_> = terms(question).into_iter().take(MAX_TERMS).map(term).collect();
        let compare = |word: &String| {
            let mut fit = NO_FIT;
            for (fit, term) in fit.iter_mut().zip(&terms) {
                *fit = term.likeness(word);
            }
            (fit != NO_FIT).then(|| Box::new(fit))
        };
        Self { fits: vocabulary.words.iter().map(compare).collect(), terms, vocabulary }
    }

    /// Raises `fit` to what a name has, and returns the share of its words that were asked for.
    fn add(&self, fit: &mut Fit, name: &Name) -> f32 {
        let words = self.vocabulary.words_of(name);
        let mut own = None;
        let mut asked = 0.0;
        for word in words.iter().filter_map(|word| self.fits[*word].as_deref()) {
            let word = &word[..self.terms.len()];
            raise(own.get_or_insert(NO_FIT), word, 1.0);
            asked += word.iter().copied().fold(0.0, f32::max);
        }
        let Some(own) = own.as_ref().map(|own| &own[..self.terms.len()]) else { return 0.0 };
        let share = asked / words.len() as f32;
        // `OvertimeHours` says more of "overtime hours" than two names do, and `x_hours_tmp` says less.
        raise(fit, own, name.weight * (0.4 + 0.6 * share) * own.iter().sum::<f32>().max(1.0).sqrt());
        share
    }
}

fn raise(fit: &mut Fit, to: &[f32], weight: f32) {
    fit.iter_mut().zip(to).for_each(|(fit, to)| *fit = if to * weight > *fit { to * weight } else { *fit });
}

/// The hits, best first.
pub fn rank(tables: &[TableWords], vocabulary: &Vocabulary, question: &str) -> Vec<Hit> {
    let matcher = Matcher::new(question, vocabulary);
    let mut fits = Vec::new();
    let mut holders = NO_FIT;
    for table in &vocabulary.tables {
        let mut fit = NO_FIT;
        let share = matcher.add(&mut fit, &table.own_name);
        for name in &table.other_names {
            matcher.add(&mut fit, name);
        }
        if fit != NO_FIT {
            holders.iter_mut().zip(fit).for_each(|(holders, fit)| *holders += fit.min(1.0));
            fits.push((table.place, fit, share));
        }
    }
    let mut rarity = NO_FIT;
    for (at, term) in matcher.terms.iter().enumerate() {
        rarity[at] = importance(&term.word) * (1.0 + tables.len() as f32 / (1.0 + holders[at])).ln();
    }
    let mut hits = Vec::new();
    for (place, fit, share) in fits {
        let name = &tables[place].entry.name.name;
        let is_named = name.eq_ignore_ascii_case(question.trim());
        let worth = if is_copy(name, question) { 0.5 } else { 1.0 };
        let strengths: Fit = std::array::from_fn(|at| fit[at] * rarity[at] * worth);
        // So a table that has all that was asked comes before one that is named after a part.
        let covered: f32 = fit.iter().zip(rarity).map(|(fit, rarity)| fit.min(1.0) * rarity).sum();
        let score = (1.0 + share + f32::from(is_named)) * covered * strengths.iter().sum::<f32>();
        hits.push(Hit { place, strengths, score, named: share * worth });
    }
    hits.sort_by(|one, other| other.score.total_cmp(&one.score));
    let floor = hits.first().map_or(0.0, |best| best.score * FLOOR);
    hits.retain(|hit| hit.score >= floor);
    hits
}

/// So `orders` comes before `orders_backup_2019`, unless the question asks for a backup.
fn is_copy(name: &str, question: &str) -> bool {
    name.split('_').any(|word| COPIES.iter().any(|mark| mark.eq_ignore_ascii_case(word) && !question.contains(mark)))
}
