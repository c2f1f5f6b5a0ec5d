//! Delimited text.

mod layout;
mod records;

use std::collections::HashSet;
use std::sync::Arc;

use sqlmoat_contract::Result;

use self::layout::Layout;
use self::records::{Record, Records};
use super::input::{Input, Text};
use super::scan::{Block, Blocks, Guide, Part};
use crate::options::FileOptions;

pub(super) fn blocks(mut input: Input, options: &FileOptions, mut notes: Vec<String>) -> Result<Blocks> {
    let layout = Arc::new(Layout::detect(&mut input, options, &mut notes)?);
    // The first block has the notes, and the columns even if there are no rows.
    let mut notes = Some(notes);
    Ok(Box::new(move || {
        let length = layout.dialect.whole_records(&mut input)?;
        if length == 0 && notes.is_none() {
            return Ok(None);
        }
        let text = input.take(length);
        let is_last = input.ended && input.ahead.bytes.is_empty();
        Ok(Some(Box::new(CsvBlock { text, layout: layout.clone(), notes: notes.take().unwrap_or_default(), is_last })))
    }))
}

struct CsvBlock {
    text: Text,
    layout: Arc<Layout>,
    notes: Vec<String>,
    is_last: bool,
}

impl Block for CsvBlock {
    fn parse(&self, guide: &Guide<'_>) -> Result<Part> {
        let records = Records::parse(self.text.as_str()?, self.layout.dialect, usize::MAX);
        let rows = self.data_rows(&records)?;
        let mut part = Part { rows: rows.len(), notes: self.notes.clone(), ..Part::default() };
        let place = |row: &Record<'_>| format!("{}, line {}", self.text.path, self.text.line_at(row.offset));
        if let Some(last) = rows.last().filter(|last| self.is_last && is_total(last)) {
            part.notes.push(format!("{} looks like a total, and is read as a row like the others.", place(last)));
        }
        let mut cells = Vec::with_capacity(rows.len());
        for (index, name) in self.layout.names.iter().enumerate() {
            let Some(mut shape) = guide.shape(name) else { continue };
            let cell =
                |row| Some(Record::field(row, index)).map(|text| if self.layout.padded { text.trim() } else { text });
            cells.clear();
            cells.extend(rows.iter().map(|row| cell(row).filter(|text| !text.is_empty())));
            let array = shape.leaf().read(&cells, guide.rules, |row| place(&rows[row])).map_err(|row| {
                self.text.fault(
                    rows[row].offset,
                    format!("{:.40} is not of the type configured for {name}", rows[row].field(index)),
                )
            })?;
            part.columns.insert(name.clone(), (shape, array));
        }
        Ok(part)
    }
}

impl CsvBlock {
    /// Leaves out empty rows, and the repeated headers of files that were joined end to end.
    fn data_rows<'r>(&self, records: &'r Records) -> Result<Vec<Record<'r>>> {
        let (width, header) = (self.layout.names.len(), &self.layout.header);
        let is_header = |row: &Record<'_>| header.len() > 1 && row.field(0) == header[0] && row.fields().eq(header);
        let mut rows = Vec::with_capacity(records.len());
        for row in records.iter().filter(|row| !row.is_blank() && !is_header(row)) {
            if row.len() < width || (width..row.len()).any(|extra| !row.field(extra).trim().is_empty()) {
                return Err(self
                    .text
                    .fault(row.offset, format!("this row has {} field(s), and the table has {width}", row.len())));
            }
            rows.push(row);
        }
        Ok(rows)
    }
}

fn is_total(row: &Record<'_>) -> bool {
    let label = row.fields().map(str::trim).find(|text| !text.is_empty()).unwrap_or_default().to_lowercase();
    ["total", "totals", "grand total", "sum"].contains(&label.trim_end_matches(':'))
}

/// Numbers the names that repeat an earlier one in any letter case.
pub(crate) fn make_distinct(names: &mut [String]) {
    let mut taken: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut seen = HashSet::new();
    for name in names.iter_mut().filter(|name| !seen.insert(name.to_lowercase())) {
        *name = (2..)
            .map(|number| format!("{name}_{number}"))
            .find(|new| taken.insert(new.to_lowercase()))
            .expect("numbers never run out");
    }
}
