//! Picks a block's rows of data, and deals with those that are shorter or longer than the header.

use std::collections::BTreeSet;

use serde_json::json;
use sqlmoat_contract::Result;

use super::CsvBlock;
use super::layout::unnamed;
use super::records::{Record, Records};
use super::sample::{SAMPLED_ROWS, are_apart, column_is};
use crate::text::remark::{Remark, Topic};
use crate::text::types::looks_like_data;

/// More lines than this at the end are part of the table, however they look.
const MAX_FOOTER_ROWS: usize = 30;

impl CsvBlock {
    /// Leaves out empty rows, the repeated headers of files that were joined end to end, and a footer.
    pub(super) fn data_rows<'r>(&self, records: &'r Records<'r>, remarks: &mut Vec<Remark>) -> Result<Vec<Record<'r>>> {
        let margin = self.layout.margin;
        if let Some(row) =
            records.iter().find(|row| margin > 0 && row.filled().next().is_some_and(|(at, _)| at < margin))
        {
            let text = format!("{} has a cell to the left of the table, which is left out.", self.place(&row));
            remarks.push(self.remark(Topic::StrayCell, text));
        }
        let rows = records.iter().map(|row| row.without_margin(margin));
        let layout = &self.layout;
        let options = &layout.options;
        // Whether a row is left out must tell nothing of a protected value.
        let protected = layout.columns.iter().filter(|(_, name)| options.protects(name));
        let (blocked, masked): (Vec<_>, Vec<_>) = protected.partition(|(_, name)| options.blocks(name));
        let is_empty = |row: &Record<'_>| {
            if !layout.is_sheet() && row.len() < layout.width() {
                return row.is_blank();
            }
            if !layout.is_sheet() && !masked.is_empty() {
                return false;
            }
            row.filled().all(|(at, _)| blocked.iter().any(|(index, _)| *index == at))
        };
        let header = &layout.header;
        let is_open = |at: &usize| !blocked.iter().chain(&masked).any(|(index, _)| index == at);
        let open: Vec<_> = (0..header.len()).filter(is_open).collect();
        let can_tell_header = header.len() > 1 && !open.is_empty();
        let is_header = |row: &Record<'_>| {
            can_tell_header && row.len() == header.len() && open.iter().all(|at| row.field(*at) == header[*at])
        };
        let mut rows: Vec<_> = rows.filter(|row| !is_empty(row) && !is_header(row)).collect();
        if self.is_last
            && let Some(start) = self.footer_start(&rows)
        {
            remarks.push(self.report_footer(&rows[start..]));
            rows.truncate(start);
        }
        if self.layout.options.filter.is_some() {
            return Ok(rows);
        }
        let width = self.layout.width();
        if let Some(short) = rows.iter().find(|row| row.len() < width && !self.layout.is_sheet()) {
            let fault = format!("has {} field(s), and the table has {width}", short.len());
            // If a field in the middle is missing, a protected value stands in another column.
            if self.layout.guarded {
                return Err(self.text.fault(short.offset, format!("this row {fault}")));
            }
            let text = format!("{} {fault}. In such rows the last columns are NULL.", self.place(short));
            remarks.push(self.remark(Topic::ShortRow, text));
        }
        Ok(rows)
    }

    /// Where the lines start that end the file and are no rows, such as `Source: own figures` or `(2 rows)`.
    fn footer_start(&self, rows: &[Record<'_>]) -> Option<usize> {
        let layout = &self.layout;
        let is_cut_short = |row: &Record<'_>| !layout.is_sheet() && row.len() < layout.width();
        let is_lone_text = |row: &Record<'_>| row.filled().all(|(index, text)| index == 0 && !looks_like_data(text));
        let could_be_footer = |row: &&Record<'_>| {
            if layout.guarded {
                row.len() == 1 && is_cut_short(row) && (layout.options.filter.is_none() || is_lone_text(row))
            } else {
                is_lone_text(row) || (row.len() != layout.fields && !layout.is_sheet() && is_sentence(row))
            }
        };
        if layout.columns.len() < 2 || layout.options.last_line.is_some() {
            return None;
        }
        let body = rows.len() - rows.iter().rev().take(MAX_FOOTER_ROWS).take_while(could_be_footer).count();
        let starts_with_data = column_is(&rows[body.saturating_sub(SAMPLED_ROWS)..body], 0, looks_like_data);
        (body..rows.len()).find(|&at| {
            let is_apart = at > 0 && are_apart(&rows[at - 1], &rows[at]);
            layout.guarded || is_apart || starts_with_data || reads_like_a_note(&rows[at], is_cut_short(&rows[at]))
        })
    }

    fn report_footer(&self, footer: &[Record<'_>]) -> Remark {
        let last_line = self.text.line_at(footer[footer.len() - 1].offset);
        let text = format!(
            "{} (\"{:.40}\") starts a footer, which is left out. To keep it, use {}.",
            self.place(&footer[0]),
            footer[0].field(0).trim(),
            self.text.origin.sql(json!({"last_line": last_line}))
        );
        self.remark(Topic::Footer, text)
    }

    /// The columns that the first rows did not have and these do, such as one for a remark beside a row.
    pub(super) fn late_columns(&self, rows: &[Record<'_>], remarks: &mut Vec<Remark>) -> Result<Vec<(usize, String)>> {
        let layout = &self.layout;
        let width = self.layout.width();
        if layout.options.filter.is_some() {
            return Ok(Vec::new());
        }
        let is_known = |index: usize| layout.columns.binary_search_by_key(&index, |(index, _)| *index).is_ok();
        let has_gaps = layout.columns.len() < width;
        let mut late = BTreeSet::new();
        for row in rows.iter().filter(|row| has_gaps || row.len() > width) {
            for (index, text) in row.filled().filter(|(index, _)| !is_known(*index)) {
                let has_own_place = layout.is_sheet() || index < layout.fields;
                // A delimiter within a value would have pushed the last column's number or nothing out here.
                let last = row.field(width - 1).trim();
                let is_remark = !looks_like_data(text) && (looks_like_data(last) || row.field(width).trim().is_empty());
                let is_allowed = !layout.guarded && layout.options.extra_fields.unwrap_or(is_remark);
                if !has_own_place && !is_allowed {
                    let fields = row.len();
                    let sql = self.text.origin.sql(json!({"extra_fields": true}));
                    let fault = format!(
                        "this row has {fields} field(s), and the table has {width}; \
                         to read the extra ones as further columns, use {sql}"
                    );
                    return Err(self.text.fault(row.offset, fault));
                }
                if !layout.guarded && late.insert(index) && !has_own_place {
                    let text =
                        format!("{} has a field beyond the header, read as {}.", self.place(row), unnamed(index));
                    remarks.push(self.remark(Topic::LongRow, text));
                }
            }
        }
        let name = |index| {
            let is_taken = layout.columns.iter().any(|(_, name)| name.eq_ignore_ascii_case(&unnamed(index)));
            (index, unnamed(index) + if is_taken { "_unnamed" } else { "" })
        };
        Ok(late.into_iter().map(name).collect())
    }
}

/// Whether it is text that its own commas split, as in `Source: Statistics Office, 2024`.
fn is_sentence(row: &Record<'_>) -> bool {
    reads_like_a_note(row, true) && row.fields().skip(1).all(|text| text.is_empty() || text.starts_with(' '))
}

/// A row's label seldom has a colon or starts with a star. Without the table's fields, less is enough.
fn reads_like_a_note(row: &Record<'_>, is_uneven: bool) -> bool {
    let text = row.field(0).trim();
    let is_wordy = text.split(' ').count() > 3 || !text.starts_with(char::is_alphabetic);
    let has_mark = text.contains(": ") || text.ends_with(':') || text.starts_with('*');
    !looks_like_data(text) && (has_mark || (is_uneven && is_wordy))
}
