//! Malformed rows in a table under a policy.
//!
//! An error tells of them, so there is none if a row is hidden however it is read. Where a guess could show protected
//! text or drop a permitted row, the table cannot be read.

use std::borrow::Cow;

use sqlmoat_contract::Result;

use super::CsvBlock;
use super::records::{Quoting, Record, Records};
use crate::options::FileOptions;
use crate::text::input::{SUBSTITUTE, Text};
use crate::text::scan::{Guide, Part};
use crate::text::types::Leaf;

/// A column that a filtered table has beside its own. It is NULL unless the row has a malformed value, which is an
/// error only once the filter has let that row through.
pub(crate) const MALFORMED: &str = "sqlmoat:malformed";

/// An uneven row is tried in each way that it could be meant, if it is off by no more fields than this.
const MAX_SHIFT: usize = 16;

/// The start of a text. Under a policy, a byte that is not UTF-8 spoils only its own field.
pub(super) fn as_str<'t>(text: &'t Text, length: usize, options: &FileOptions) -> Result<Cow<'t, str>> {
    if options.is_guarded() { text.start_with_substitutes(length) } else { Ok(text.start_as_str(length)?.into()) }
}

impl CsvBlock {
    fn is_malformed(&self, row: &Record<'_>, index: usize) -> bool {
        let has_bad_bytes = || str::from_utf8(&self.text.bytes[row.offset..row.end]).is_err();
        row.field(index).contains(SUBSTITUTE) && has_bad_bytes()
    }

    /// How many fields it has too many as it is written, or below zero too few.
    fn excess(&self, row: &Record<'_>) -> isize {
        let layout = &self.layout;
        let row = row.shifted(0, 0);
        if layout.is_sheet() {
            0
        } else if row.len() < layout.width() {
            row.len() as isize - layout.width() as isize
        } else if row.fields().skip(layout.fields).all(|text| text.trim().is_empty()) {
            0
        } else {
            (row.len() - layout.fields) as isize
        }
    }

    /// Two stray quotes make one row of several. Refuses a row whose lines would each be a whole row, unless the
    /// operator vouches for the quotes.
    pub(super) fn confirm_lines_belong(&self, text: &str, rows: &[Record<'_>]) -> Result<()> {
        let layout = &self.layout;
        let dialect = self.layout.dialect;
        let trusts_quotes = dialect.quoting == Quoting::Sheet || layout.options.quoted.is_some();
        if !layout.guarded || layout.fields < 2 || trusts_quotes {
            return Ok(());
        }
        let is_whole_row = |line: &str| match Records::parse(line, dialect) {
            Ok(records) => records.iter().all(|row| row.len() == layout.fields),
            Err(_) => line.split(char::from(dialect.delimiter)).count() == layout.fields,
        };
        let could_be_several = |row: &&Record<'_>| {
            let written = text[row.offset..row.end].trim_end_matches(['\n', '\r']);
            memchr::memchr2(b'\n', b'\r', written.as_bytes()).is_some() && written.split(['\n', '\r']).all(is_whole_row)
        };
        match rows.iter().find(could_be_several) {
            Some(row) => Err(self.text.fault(row.offset, "these lines could be one row or several")),
            None => Ok(()),
        }
    }

    /// Adds each other way to read an uneven row. All are marked, so it is an error if the filter permits any of them.
    pub(super) fn prepare_for_filter(&self, rows: &mut Vec<Record<'_>>, guide: &Guide<'_>) -> Result<()> {
        let layout = &self.layout;
        if layout.options.filter.is_none() {
            return Ok(());
        }
        if guide.rules.is_survey {
            rows.retain(|row| self.excess(row) == 0);
            return Ok(());
        }
        let judged = layout.columns.iter().filter(|(_, name)| layout.options.filters_by(name));
        let judged: Vec<_> = judged.map(|(index, _)| *index).collect();
        let mut others = Vec::new();
        for row in rows.iter() {
            let excess = self.excess(row);
            if excess.unsigned_abs() > MAX_SHIFT || judged.iter().any(|index| self.is_malformed(row, *index)) {
                return Err(self.text.fault(row.offset, "the row filter cannot judge this row"));
            }
            for by in (excess.min(0)..=excess.max(0)).filter(|by| *by != 0) {
                others.extend(judged.iter().filter(|index| **index > 0).map(|index| row.shifted(*index, by)));
            }
        }
        rows.extend(others);
        Ok(())
    }

    /// For each row of a filtered table, whether it is uneven or a value is malformed in a column that is not protected. In any other
    /// table that is an error at once.
    pub(super) fn malformed_rows(&self, rows: &[Record<'_>], late_columns: &[(usize, String)]) -> Result<Vec<bool>> {
        let options = &self.layout.options;
        let columns = self.layout.columns.iter().chain(late_columns);
        if !options.is_guarded() {
            return Ok(Vec::new());
        }
        let shown: Vec<_> = columns.filter(|(_, name)| !options.protects(name)).collect();
        let judge = |row: &Record<'_>| match shown.iter().find(|(index, _)| self.is_malformed(row, *index)) {
            Some((_, name)) if options.filter.is_none() => {
                Err(self.text.fault(row.offset, format!("{name} is not UTF-8")))
            }
            found => Ok(found.is_some() || (options.filter.is_some() && self.excess(row) != 0)),
        };
        rows.iter().map(judge).collect()
    }

    /// In a filtered table, empties the cells that are not of the column's configured type, and marks their rows.
    pub(super) fn set_aside_misfits(
        &self,
        column: &str,
        leaf: &Leaf,
        cells: &mut [Option<&str>],
        guide: &Guide<'_>,
        malformed: &mut [bool],
    ) {
        let fits = |cells: &[Option<&str>]| leaf.clone().read(cells, guide.rules, |_| String::new()).is_ok();
        let is_typed = || guide.rules.typed_columns().any(|name| name.eq_ignore_ascii_case(column));
        if self.layout.options.filter.is_some() && is_typed() && !fits(cells) {
            for (cell, is_malformed) in cells.iter_mut().zip(malformed).filter(|(cell, _)| !fits(&[**cell])) {
                (*cell, *is_malformed) = (None, true);
            }
        }
    }

    /// Adds the column [`MALFORMED`] to a block of a filtered table.
    pub(super) fn add_marks(&self, malformed: &[bool], guide: &Guide<'_>, part: &mut Part) {
        let is_due = self.layout.options.filter.is_some() && !self.layout.columns.is_empty();
        if is_due && let Some(mut shape) = guide.shape(MALFORMED) {
            let marks: Vec<_> = malformed.iter().map(|is_malformed| is_malformed.then_some("yes")).collect();
            let array = shape.leaf().read(&marks, guide.rules, |_| String::new()).expect("any value is text");
            part.columns.insert(MALFORMED.into(), (shape, array));
        }
    }
}
