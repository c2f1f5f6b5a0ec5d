//! Finds where a table starts below its titles, and where a second table starts below it.

use super::records::Record;
use super::sample::{SAMPLED_ROWS, are_apart, column_is, has_data, is_row_of_names, names_data, usual_width};
use crate::text::types::{approximate, looks_like_data};

/// More rows of two columns than this are a table.
const MAX_FACTS: usize = 20;

/// How many leading rows are titles, comments or labelled facts, not part of the table.
///
/// `width_of` gives a row's number of fields, which in a sheet is the same for all.
pub(super) fn count_titles(rows: &[Record<'_>], width_of: impl Fn(&Record<'_>) -> usize) -> usize {
    let facts = count_facts(rows);
    let start = facts + count_sparse_rows(&rows[facts..], width_of);
    let above = &rows[..start];
    let first = &rows[start];
    let below = &rows[start + 1..];
    let is_header = !has_data(first) && names_data(first, below) > 0;
    if !is_header && above.last().is_some_and(|last| is_commented_header(last, first)) {
        return start - 1;
    }
    // Rows that are narrower than those below may be a table all the same.
    let Some(names) = above.iter().position(|row| !is_comment(row) && is_row_of_names(row)) else { return start };
    let is_joined = rows[names..=start].windows(2).all(|pair| !are_apart(&pair[0], &pair[1]));
    let has_rows = start > names + 1 && above[names..].iter().all(|row| row.len() == above[names].len());
    let goes_on = is_joined && !is_header && (has_rows || names_data(&rows[names], &rows[names + 1..]) > 0);
    if goes_on || (!is_joined && is_table(&above[names..], rows.len() - start)) { names } else { start }
}

/// How many leading rows are a label and a value, above an empty line and a wider header. They may outnumber its rows.
fn count_facts(rows: &[Record<'_>]) -> usize {
    let count = rows.iter().take_while(|row| row.filled().count() <= 2).count();
    match &rows[count.saturating_sub(1)..] {
        [last, names, _, ..] if count <= MAX_FACTS && are_apart(last, names) && is_row_of_names(names) && count > 0 => {
            count
        }
        _ => 0,
    }
}

fn count_sparse_rows(rows: &[Record<'_>], width_of: impl Fn(&Record<'_>) -> usize) -> usize {
    let filled = |row: &Record<'_>| row.filled().count();
    let uncommented = || rows.iter().filter(|row| !is_comment(row));
    let width = usual_width(uncommented().map(&width_of).filter(|width| *width > 1)).max(1);
    let fullest = uncommented().filter(|row| width_of(row) == width).map(filled).max().unwrap_or(0);
    let names_follow = uncommented().find(|row| filled(row) == fullest).is_some_and(|row| !has_data(row));
    let is_title = |row: &&Record<'_>| match (filled(row), row.field(0).trim()) {
        _ if is_comment(row) => true,
        // pandas leaves the name of its index empty.
        (count, "") if count + 1 == fullest => false,
        (count, _) if count * 2 <= fullest => true,
        (count, first) => {
            count < fullest && names_follow && (has_data(row) || first.ends_with(':') || width_of(row) < width)
        }
    };
    rows.iter().take_while(is_title).count().min(rows.len() - 1)
}

pub(super) fn is_comment(row: &Record<'_>) -> bool {
    let first = row.field(0).trim_start();
    first.starts_with("##") || (first.starts_with("# ") && !first.starts_with("# of "))
}

/// As in `# item,colour`. In a sentence, a space would follow each comma.
fn is_commented_header(comment: &Record<'_>, next: &Record<'_>) -> bool {
    let is_spaced = |row: &Record<'_>| row.field(1).starts_with(' ');
    is_comment(comment)
        && is_row_of_names(comment)
        && comment.filled().count() == next.len()
        && (is_spaced(next) || !is_spaced(comment))
}

/// Whether rows under a row of names are a table, and not facts about the `rows_after` that follow.
fn is_table(rows: &[Record<'_>], rows_after: usize) -> bool {
    let end = (1..rows.len()).find(|&at| are_apart(&rows[at - 1], &rows[at])).unwrap_or(rows.len());
    let names = &rows[0];
    let below = &rows[1..end];
    let is_number = |text: &str| approximate(text).is_some();
    let is_date = |text: &str| looks_like_data(text) && !is_number(text);
    let is_uniform = |(index, _)| column_is(below, index, is_number) || column_is(below, index, is_date);
    // Facts come in two columns, and are of mixed kinds.
    below.len() > 1 && (names.filled().count() > 2 || (names.filled().any(is_uniform) && end >= rows_after))
}

/// The first of the `rows` under `header` that starts another table, or its title.
///
/// That table's names come after an empty line, and either stand where this one has data or head a wider table.
pub(super) fn second_table(header: &Record<'_>, rows: &[Record<'_>]) -> Option<usize> {
    let extent = |row: &Record<'_>| row.filled().next_back().map_or(0, |(index, _)| index + 1);
    (1..rows.len()).filter(|&at| are_apart(&rows[at - 1], &rows[at])).find(|&at| {
        let titles = rows[at..].iter().take(2).take_while(|row| row.filled().count() == 1).count();
        let [names, first, ..] = &rows[at + titles..] else { return false };
        let above = &rows[at.saturating_sub(SAMPLED_ROWS)..at];
        let is_wider = || above.iter().chain([header]).all(|row| extent(row) < extent(names).min(extent(first)));
        let has_new_names = is_row_of_names(names) && !names.filled().eq(header.filled());
        let stands_between_data = || names_data(names, above) > 0 && names_data(names, &[*first]) > 0;
        has_new_names && !are_apart(names, first) && (is_wider() || stands_between_data())
    })
}
