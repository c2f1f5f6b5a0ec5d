//! Tells a header from data, and makes names of it.

use std::collections::{HashMap, HashSet};

use super::bounds::is_comment;
use super::records::Record;
use super::sample::{are_apart, column_is, is_name, names_data, values};
use crate::text::types::{approximate, looks_like_data};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Names,
    /// As `item,2024` over `kettle,35`, which may be a row like the next.
    ProbablyNames,
    Data,
}

pub(super) fn judge(first: &Record<'_>, below: &[Record<'_>]) -> Verdict {
    let data: Vec<_> = first.filled().filter(|(_, text)| looks_like_data(text)).collect();
    let names_data = |(index, text)| is_name(text) && values(below, index).any(looks_like_data);
    let years: Option<Vec<_>> = data.iter().map(|(_, text)| year(text)).collect();
    let is_run = |years: Vec<i32>| {
        years.len() > 1 && [1, -1].iter().any(|step| years.windows(2).all(|pair| pair[1] - pair[0] == *step))
    };
    if data.is_empty() || first.filled().any(names_data) || years.is_some_and(is_run) {
        return Verdict::Names;
    }
    if !data.iter().all(|(index, text)| is_period_over_amounts(text, *index, below)) {
        Verdict::Data
    } else if data.len() > 1 {
        Verdict::Names
    } else if first.fields().any(is_name) {
        Verdict::ProbablyNames
    } else {
        Verdict::Data
    }
}

fn year(text: &str) -> Option<i32> {
    text.trim().parse().ok().filter(|year| (1800..2200).contains(year))
}

/// Whether it is a year or a date, and the column below is not one of those.
fn is_period_over_amounts(text: &str, index: usize, below: &[Record<'_>]) -> bool {
    let is_period = |text: &str| year(text).is_some() || (looks_like_data(text) && approximate(text).is_none());
    let periods = values(below, index).filter(|text| is_period(text)).count();
    is_period(text) && periods * 2 < values(below, index).count()
}

/// Whether `upper` names groups of the columns that `lower` names, as `Men,,Women,` does over `count,share,count,share`.
pub(super) fn is_two_rows(upper: &Record<'_>, lower: &Record<'_>, below: &[Record<'_>]) -> bool {
    let is_label = |(index, text): (usize, &str)| is_name(text) || is_period_over_amounts(text, index, below);
    let over_data = lower.filled().filter(|(index, _)| column_is(below, *index, looks_like_data)).count();
    let repeats = |row: &Record<'_>| {
        let mut seen = HashSet::new();
        row.filled().any(|(_, text)| !seen.insert(text))
    };
    let spans = || lower.filled().any(|(index, _)| index > 0 && upper.field(index).trim().is_empty());
    let is_title = upper.filled().all(|(index, _)| index == 0) || upper.field(0).trim().ends_with(':');
    // Names that are complete and distinct need nothing from a sparse row above them.
    let is_complete = !repeats(lower) && !lower.field(0).trim().is_empty() && upper.field(0) != lower.field(0);
    let is_sparse = upper.filled().count() < 3 || upper.filled().count() * 2 <= lower.len();
    if is_title || is_comment(upper) || are_apart(upper, lower) || (is_complete && is_sparse) {
        return false;
    }
    let names_groups = over_data > 1 && (repeats(upper) || spans());
    names_groups && upper.filled().chain(lower.filled()).all(is_label)
}

/// Whether the first row has nothing but words, and those only over columns of numbers or dates, as `,kg,EUR` has.
pub(super) fn starts_with_units(rows: &[Record<'_>]) -> bool {
    let [first, below @ ..] = rows else { return false };
    below.len() > 1 && first.field(0).trim().is_empty() && names_data(first, below) == first.filled().count()
}

/// The name of each of `width` columns, or nothing. A name above others also holds for the columns to its right.
pub(super) fn names(header: &[Record<'_>], width: usize) -> Vec<String> {
    let mut words: Vec<Vec<&str>> = vec![Vec::new(); width];
    for (depth, row) in header.iter().enumerate().rev() {
        let mut group = "";
        for (index, words) in words.iter_mut().enumerate() {
            let own = row.field(index).trim();
            let own = if index == 0 && is_comment(row) { own.trim_start_matches(['#', ' ']) } else { own };
            if !own.is_empty() || words.is_empty() || depth + 1 == header.len() {
                group = own;
            }
            // A cell that is merged downwards stands in both rows.
            if !group.is_empty() && words.first() != Some(&group) {
                words.insert(0, group);
            }
            // The first column labels the rows, and starts no group.
            if index == 0 && words.len() < 2 {
                group = "";
            }
        }
    }
    words.iter().map(|words| on_one_line(&words.join(" "))).collect()
}

/// A name is shown on one line, and must be typed as it is shown.
fn on_one_line(name: &str) -> String {
    name.split(['\r', '\n', '\t']).map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Numbers the names that repeat an earlier one in any letter case.
pub(crate) fn make_distinct(names: &mut [String]) {
    let mut taken: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    // For each name that has been met, the numbers that it has not tried.
    let mut untried = HashMap::new();
    for name in names {
        let Some(numbers) = untried.get_mut(&name.to_lowercase()) else {
            untried.insert(name.to_lowercase(), 2..);
            continue;
        };
        *name = numbers
            .map(|number| format!("{name}_{number}"))
            .find(|new| taken.insert(new.to_lowercase()))
            .expect("numbers never run out");
    }
}
