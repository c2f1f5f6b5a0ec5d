//! Finds tables by what they are about.

mod choose;
mod families;
mod graph;
mod index;
mod joins;
mod rank;
mod vocabulary;
mod words;

pub use self::families::Families;
pub use self::index::Index;
pub use self::joins::Joins;

/// Whether a text has a word of the question.
pub fn is_asked_about(question: &str, text: &str) -> bool {
    let terms = words::terms(question);
    let is_asked = |word: &str| terms.iter().any(|term| words::likeness(term, word) * words::importance(term) > 0.75);
    words::split(text).any(|word| is_asked(&word.to_lowercase()))
}

/// Of `known`, the names that `typed` may be a slip for, nearest first.
pub fn nearest<'k>(typed: &str, known: impl IntoIterator<Item = &'k str>) -> Vec<&'k str> {
    let plain = |name: &str| words::split(name).collect::<String>().to_lowercase();
    let wanted = plain(typed);
    let distance = |name: &'k str| {
        let own = plain(name);
        let shorter = own.len().min(wanted.len());
        let allowed = (wanted.len() / 3).max(1);
        let slips = (own.len().abs_diff(wanted.len()) <= allowed).then(|| strsim::osa_distance(&wanted, &own));
        let is_part = shorter > 2 && (own.contains(words::singular(&wanted)) || wanted.contains(&own));
        let distance = slips.filter(|slips| *slips <= allowed && *slips < shorter);
        Some((distance.or(is_part.then_some(allowed + own.len().abs_diff(wanted.len())))?, name))
    };
    let mut near: Vec<_> = known.into_iter().filter_map(distance).collect();
    near.sort();
    near.dedup();
    near.iter().take_while(|(distance, _)| *distance <= 2 * near[0].0).take(3).map(|(_, name)| *name).collect()
}
