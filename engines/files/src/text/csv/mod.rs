//! Delimited text. A workbook's sheets come this way too.

mod bounds;
mod dialect;
mod guarded;
mod header;
mod layout;
mod records;
mod rows;
mod sample;
mod totals;

use std::sync::Arc;

use serde_json::json;
use sqlmoat_contract::Result;

pub(crate) use self::guarded::MALFORMED;
pub(crate) use self::header::make_distinct;
use self::layout::Layout;
use self::records::{CsvDialect, Quoting, Record, Records};
use self::sample::SAMPLE_BYTES;
use super::input::{Input, Text};
use super::remark::{Remark, Topic};
use super::scan::{Block, Blocks, Guide, Part};
use crate::error::in_file;
use crate::options::{DecimalMark, FileOptions};

/// How the error starts for a `.txt` file that is prose.
pub(crate) const NO_TABLE: &str = "this text is not split into columns";

pub(super) fn file_blocks(mut input: Input, options: &FileOptions, extension: &str) -> Result<Blocks> {
    let mut remarks = Vec::new();
    keep_to_lines(&mut input, options)?;
    let mut options = options.clone();
    // Excel reads a first line such as `sep=;` as the delimiter.
    if let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = input.ahead.bytes[..] {
        options.delimiter = options.delimiter.or(char::from(delimiter).try_into().ok());
        input.skip_past_line(input.ahead.line_at(0))?;
    }
    if options.delimiter.is_none() && starts_like_json(&input.ahead.bytes) {
        return Err(in_file(&input.ahead.origin.name, "this is JSON; rename it to end in .json"));
    }
    let dialect = dialect::detect(&input, &options, extension, &mut remarks);
    let is_table = || dialect::is_ruled(&input, &options, dialect) || dialect::splits_evenly(&input, dialect);
    if extension == "txt" && options.delimiter.is_none() && !is_table() {
        let sql = input.ahead.origin.sql(json!({"delimiter": "|"}));
        return Err(in_file(
            &input.ahead.origin.name,
            format!("{NO_TABLE}; if it is, name the delimiter, as in {sql}"),
        ));
    }
    blocks(input, dialect, &options, remarks)
}

fn starts_like_json(bytes: &[u8]) -> bool {
    let start: Vec<_> = bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    matches!(start[..], [b'{', b'"', _] | [b'[', b'{', b'"'])
}

/// `input` has a line for each row, with commas between cells and text in quotes.
pub(super) fn sheet_blocks(mut input: Input, options: &FileOptions, remarks: Vec<Remark>) -> Result<Blocks> {
    keep_to_lines(&mut input, options)?;
    blocks(input, CsvDialect { delimiter: b',', quoting: Quoting::Sheet }, options, remarks)
}

fn keep_to_lines(input: &mut Input, options: &FileOptions) -> Result<()> {
    if let Some(line) = options.last_line {
        input.stop_after_line(line);
    }
    input.skip_past_line(options.skip_lines.or(options.first_line.map(|line| line.saturating_sub(1))).unwrap_or(0))?;
    input.look_ahead(SAMPLE_BYTES)
}

fn blocks(mut input: Input, dialect: CsvDialect, options: &FileOptions, mut remarks: Vec<Remark>) -> Result<Blocks> {
    let layout = Arc::new(Layout::detect(&mut input, dialect, options, &mut remarks)?);
    let mut is_first = true;
    Ok(Box::new(move || {
        let length = dialect.whole_records(&mut input)?;
        // The first block has the remarks, and the columns even if there are no rows.
        if length == 0 && !is_first {
            return Ok(None);
        }
        Ok(Some(Box::new(CsvBlock {
            text: input.take(length),
            layout: layout.clone(),
            remarks: std::mem::take(&mut remarks),
            is_first: std::mem::take(&mut is_first),
            is_last: input.ended,
        })))
    }))
}

struct CsvBlock {
    text: Text,
    layout: Arc<Layout>,
    remarks: Vec<Remark>,
    is_first: bool,
    is_last: bool,
}

impl Block for CsvBlock {
    fn parse(&self, guide: &Guide<'_>) -> Result<Part> {
        let layout = &self.layout;
        let mut remarks = self.remarks.clone();
        let text = guarded::as_str(&self.text, self.text.bytes.len(), &layout.options)?;
        let records = Records::parse(&text, layout.dialect).map_err(|quote| quote.explain(&self.text))?;
        let mut rows = self.data_rows(&records, &mut remarks)?;
        let late_columns = self.late_columns(&rows, &mut remarks)?;
        self.handle_totals(&mut rows, &mut remarks);
        self.confirm_lines_belong(&text, &rows)?;
        self.prepare_for_filter(&mut rows, guide)?;

        let mut part = Part { rows: rows.len(), remarks, ..Part::default() };
        let mut cells = Vec::with_capacity(rows.len());
        let mut malformed = self.malformed_rows(&rows, &late_columns)?;
        for (index, name) in layout.columns.iter().chain(&late_columns) {
            let Some(mut shape) = guide.shape(name) else { continue };
            let texts = rows.iter().map(|row| if layout.padded { row.field(*index).trim() } else { row.field(*index) });
            cells.clear();
            cells.extend(texts.map(|text| Some(text).filter(|text| !text.is_empty())));
            let leaf = shape.leaf();
            leaf.habits.semicolons |= layout.dialect.delimiter == b';';
            if layout.is_sheet() {
                leaf.habits.text_cells |= rows.iter().any(|row| row.is_quoted(*index));
                let has_fractions = rows.iter().any(|row| !row.is_quoted(*index) && row.field(*index).contains('.'));
                if has_fractions {
                    leaf.keep_to_mark(DecimalMark::Point);
                } else if let Some(mark) = layout.options.decimal {
                    leaf.keep_to_mark(mark);
                }
            }
            self.set_aside_misfits(name, leaf, &mut cells, guide, &mut malformed);
            let array = leaf.read(&cells, guide.rules, |row| self.place(&rows[row])).map_err(|row| {
                let fault = format!("{:.40} is not of the type configured for {name}", rows[row].field(*index));
                self.text.fault(rows[row].offset, fault)
            })?;
            leaf.look_for_versions(&cells);
            part.columns.insert(name.clone(), (shape, array));
        }
        self.add_marks(&malformed, guide, &mut part);
        Ok(part)
    }
}

impl CsvBlock {
    fn place(&self, row: &Record<'_>) -> String {
        self.text.place(row.offset)
    }

    fn remark(&self, topic: Topic, text: String) -> Remark {
        Remark::new(topic, &self.text.origin.name, text)
    }
}
