//! Malformed rows in a table under a policy. An error would tell of them, so only a permitted value may cause one.
//!
//! With no filter an uneven row is an error all the same, since nothing shows which of its fields are the protected ones.

use std::borrow::Cow;

use sqlmoat_contract::Result;

use super::CsvBlock;
use super::records::Record;
use crate::options::FileOptions;
use crate::text::input::{SUBSTITUTE, Text};
use crate::text::scan::{Guide, Part};
use crate::text::types::Leaf;

/// A column that a filtered table has beside its own. It is NULL unless the row has a malformed value, which is an
/// error only once the filter has let that row through.
pub(crate) const MALFORMED: &str = "sqlmoat:malformed";

/// The start of a text. Under a policy, a byte that is not UTF-8 spoils only its own field.
pub(super) fn as_str<'t>(text: &'t Text, length: usize, options: &FileOptions) -> Result<Cow<'t, str>> {
    if options.is_guarded() { text.start_with_substitutes(length) } else { Ok(text.start_as_str(length)?.into()) }
}

impl CsvBlock {
    fn is_malformed(&self, row: &Record<'_>, index: usize) -> bool {
        let has_bad_bytes = || str::from_utf8(&self.text.bytes[row.offset..row.end]).is_err();
        row.is_unsound(index) || (row.field(index).contains(SUBSTITUTE) && has_bad_bytes())
    }

    /// A row is permitted only if the filter says so, and in these it could not be sure of the values that it reads.
    pub(super) fn drop_unjudgeable(&self, rows: &mut Vec<Record<'_>>) {
        let layout = &self.layout;
        if layout.options.filter.is_some() && !layout.is_sheet() {
            let judged: Vec<_> = layout.columns.iter().filter(|(_, name)| layout.options.filters_by(name)).collect();
            let is_even = |row: &Record<'_>| {
                row.len() >= layout.width() && row.fields().skip(layout.fields).all(|text| text.trim().is_empty())
            };
            rows.retain(|row| is_even(row) && !judged.iter().any(|(index, _)| self.is_malformed(row, *index)));
        }
    }

    /// For each row of a filtered table, whether a value is malformed in a column that is not protected. In any other
    /// table that is an error at once.
    pub(super) fn malformed_rows(&self, rows: &[Record<'_>], late_columns: &[(usize, String)]) -> Result<Vec<bool>> {
        let (options, columns) = (&self.layout.options, self.layout.columns.iter().chain(late_columns));
        if !options.is_guarded() {
            return Ok(Vec::new());
        }
        let shown: Vec<_> = columns.filter(|(_, name)| !options.protects(name)).collect();
        let judge = |row: &Record<'_>| match shown.iter().find(|(index, _)| self.is_malformed(row, *index)) {
            Some((_, name)) if options.filter.is_none() => {
                Err(self.text.fault(row.offset, format!("{name} is not UTF-8, or has a quote that does not close")))
            }
            found => Ok(found.is_some()),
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
        if let Some(mut shape) = guide.shape(MALFORMED).filter(|_| is_due) {
            let marks: Vec<_> = malformed.iter().map(|is_malformed| is_malformed.then_some("yes")).collect();
            let array = shape.leaf().read(&marks, guide.rules, |_| String::new()).expect("any value is text");
            part.columns.insert(MALFORMED.into(), (shape, array));
        }
    }
}
