//! Finds the rows that are totals of other rows, and would double a sum.

use serde_json::json;

use super::CsvBlock;
use super::records::Record;
use crate::options::DecimalMark;
use crate::text::remark::{Remark, Topic};
use crate::text::types::{approximate, approximate_with};

#[rustfmt::skip]
const WORDS: [&str; 33] = [
    "total", "totals", "subtotal", "sub-total", "sum", "summe", "gesamt", "insgesamt", "gesamtsumme", "zwischensumme",
    "gesamtergebnis", "totale", "totales", "totaal", "totalt", "totaux", "sous-total", "somme", "suma", "summa", "soma",
    "razem", "celkem", "toplam", "yhteensä", "Итого", "ИТОГО", "Всего", "合計", "合计", "总计", "小計", "합계",
];

/// A label stands in one of this many first columns.
const LABEL_COLUMNS: usize = 3;
const MAX_LABEL_BYTES: usize = 60;

/// A labelled total may differ by this share from the sum of terms that were rounded.
const ROUNDING: f64 = 0.005;

/// With no word to go by, a total must be that of this many rows.
const MIN_UNLABELLED_TERMS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Other,
    /// `Total sales` or `North total`, but also `Total Recall`.
    Phrase,
    /// `Total` or `Grand total`.
    Word,
}

impl CsvBlock {
    /// Reports the totals, or leaves them out if the options say so.
    pub(super) fn handle_totals(&self, rows: &mut Vec<Record<'_>>, remarks: &mut Vec<Remark>) {
        let totals = self.totals(rows);
        let Some(&first) = totals.first() else { return };
        match self.layout.options.skip_totals {
            None => {
                let others = if totals.len() > 1 { ", as later rows do" } else { "" };
                let text = format!(
                    "{} looks like a total{others}, and is read as a row like the others. To leave totals out, use {}.",
                    self.place(&rows[first]),
                    self.text.origin.sql(json!({"skip_totals": true}))
                );
                remarks.push(self.remark(Topic::Total, text));
            }
            Some(true) => {
                let offsets: Vec<_> = totals.iter().map(|&at| rows[at].offset).collect();
                rows.retain(|row| offsets.binary_search(&row.offset).is_err());
            }
            Some(false) => {}
        }
    }

    fn totals(&self, rows: &[Record<'_>]) -> Vec<usize> {
        let layout = &self.layout;
        let label_columns: Vec<_> =
            layout.columns.iter().take(LABEL_COLUMNS).filter(|(_, name)| !layout.options.protects(name)).collect();
        let label_of = |row: &Record<'_>| {
            label_columns.iter().map(|(index, _)| label(row.field(*index))).fold(Label::Other, Label::max)
        };
        let labelled: Vec<_> =
            rows.iter().map(label_of).enumerate().filter(|(_, label)| *label != Label::Other).collect();
        // Such a word in nearly all rows is one of the table's values.
        if labelled.len() > 1 && labelled.len() * 4 > rows.len() * 3 {
            return Vec::new();
        }
        let is_whole_file = self.is_first && self.is_last;
        let mut totals = Vec::new();
        for (position, &(at, label)) in labelled.iter().enumerate() {
            let above = &rows[position.checked_sub(1).map_or(0, |before| labelled[before].0 + 1)..at];
            let below = &rows[at + 1..labelled.get(position + 1).map_or(rows.len(), |(next, _)| *next)];
            let is_at_an_end = (self.is_first && at == 0) || (self.is_last && at + 1 == rows.len());
            let adds_up = |terms| count_sums(&rows[at], terms, ROUNDING).0 > 0;
            // Some of the terms may lie in another block, or be totals themselves.
            let cannot_tell = is_at_an_end && (!is_whole_file || labelled.len() > 1);
            let may_be_sum = || cannot_tell || adds_up(above) || adds_up(below);
            if label == Label::Word || (!layout.guarded && may_be_sum()) {
                totals.push(at);
            }
        }
        let may_have_unlabelled_total = is_whole_file && !layout.guarded && rows.len() > MIN_UNLABELLED_TERMS;
        if totals.is_empty() && may_have_unlabelled_total {
            let last = rows.len() - 1;
            let is_total = |(at, terms): &(usize, &[Record<'_>])| {
                let (sums, numbers) = count_sums(&rows[*at], terms, 1e-9);
                sums * 2 > numbers && numbers < layout.columns.len()
            };
            totals.extend([(0, &rows[1..]), (last, &rows[..last])].into_iter().find(is_total).map(|(at, _)| at));
        }
        totals
    }
}

fn label(text: &str) -> Label {
    // Most fields are numbers, and this runs on every row.
    let is_digit = |letter: char| letter.is_ascii_digit();
    if text.len() > MAX_LABEL_BYTES || (text.starts_with(is_digit) && text.ends_with(is_digit)) {
        return Label::Other;
    }
    let is_word = |word: &str| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word));
    let text = text.trim_matches([' ', ':', '*']);
    match (text.split_once([' ', ',', ':']), text.rsplit_once(' ')) {
        (None, _) if is_word(text) => Label::Word,
        (Some((first, rest)), _) if first.eq_ignore_ascii_case("grand") && is_word(rest) => Label::Word,
        (Some((first, _)), _) if is_word(first) => Label::Phrase,
        (_, Some((_, last))) if is_word(last) => Label::Phrase,
        _ => Label::Other,
    }
}

/// How many of the row's numbers are the sum of their column in `terms`, and how many numbers it has.
fn count_sums(row: &Record<'_>, terms: &[Record<'_>], tolerance: f64) -> (usize, usize) {
    let is_sum = |index: usize, mark: DecimalMark| {
        let Some(total) = approximate_with(row.field(index), mark).filter(|total| *total != 0.0) else { return false };
        let numbers = terms.iter().filter_map(|term| approximate_with(term.field(index), mark));
        let (sum, largest) =
            numbers.fold((0.0, 0.0), |(sum, largest), number| (sum + number, number.abs().max(largest)));
        // One term and zeros are no sum, unless there is only one row to add.
        (sum - total).abs() <= total.abs() * tolerance && (largest != total.abs() || terms.len() == 1)
    };
    let numbers: Vec<_> = row.filled().filter(|(_, text)| approximate(text).is_some()).collect();
    let sums =
        numbers.iter().filter(|(index, _)| is_sum(*index, DecimalMark::Point) || is_sum(*index, DecimalMark::Comma));
    (sums.count(), numbers.len())
}
