//! What the rules for titles, headers and footers ask about rows.

use super::records::Record;
use crate::text::types::{is_marker, looks_like_data};

/// The layout is judged by this much, whatever the size of a block, so that a listing and a query agree.
pub(super) const SAMPLE_BYTES: usize = 60 << 10;
pub(super) const SAMPLED_ROWS: usize = 100;

/// The commonest of the widths. Of two as common, the greater.
pub(super) fn usual_width(widths: impl Iterator<Item = usize>) -> usize {
    let widths: Vec<_> = widths.collect();
    let count = |width: &usize| widths.iter().filter(|other| *other == width).count();
    widths.iter().copied().max_by_key(|width| (count(width), *width)).unwrap_or(0)
}

pub(super) fn has_data(row: &Record<'_>) -> bool {
    row.fields().any(looks_like_data)
}

pub(super) fn is_name(text: &str) -> bool {
    !text.trim().is_empty() && !looks_like_data(text) && !is_marker(text)
}

/// Whether it has two names or more and no data, and is not a labelled fact such as `Account:, Giro`.
pub(super) fn is_row_of_names(row: &Record<'_>) -> bool {
    row.filled().count() > 1 && !row.field(0).trim().ends_with(':') && !has_data(row)
}

/// The values that the rows have in one column, without the words for NULL.
pub(super) fn values<'r>(rows: &[Record<'r>], index: usize) -> impl Iterator<Item = &'r str> {
    rows.iter().map(move |row| row.field(index).trim()).filter(|text| !text.is_empty() && !is_marker(text))
}

/// Whether the column has values, and all of them pass.
pub(super) fn column_is(rows: &[Record<'_>], index: usize, test: impl Fn(&str) -> bool) -> bool {
    values(rows, index).next().is_some() && values(rows, index).all(test)
}

/// How many of the row's fields are names over columns of nothing but numbers and dates.
pub(super) fn names_data(row: &Record<'_>, below: &[Record<'_>]) -> usize {
    row.filled().filter(|(index, text)| is_name(text) && column_is(below, *index, looks_like_data)).count()
}

/// Whether an empty line lies between two rows that follow each other.
pub(super) fn are_apart(upper: &Record<'_>, lower: &Record<'_>) -> bool {
    upper.end < lower.offset
}
