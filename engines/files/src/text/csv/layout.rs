//! Works out where a file's table lies, and what its columns are called.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::json;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::bounds::{count_titles, is_comment, second_table};
use super::header::{self, Verdict, make_distinct};
use super::records::{CsvDialect, Quoting, Record, Records};
use super::sample::{SAMPLE_BYTES, SAMPLED_ROWS, usual_width, values};
use crate::options::FileOptions;
use crate::text::input::{Input, Text};
use crate::text::remark::{Remark, Topic};

pub(super) struct Layout {
    pub(super) dialect: CsvDialect,
    pub(super) options: FileOptions,
    /// The empty columns to the left of a sheet's table.
    pub(super) margin: usize,
    /// Each column's index among a row's fields, and its name.
    pub(super) columns: Vec<(usize, String)>,
    /// How many fields the first row has, with any empty ones at its end.
    pub(super) fields: usize,
    /// The header as the file has it, if it has one.
    pub(super) header: Vec<String>,
    /// Whether a space follows each delimiter, as in `a, b, c`.
    pub(super) padded: bool,
    /// Whether the table has protected values, which must not decide anything about the others.
    pub(super) guarded: bool,
}

impl Layout {
    /// Leaves `input` at the first row of data.
    pub(super) fn detect(
        input: &mut Input,
        dialect: CsvDialect,
        options: &FileOptions,
        remarks: &mut Vec<Remark>,
    ) -> Result<Self> {
        let length = sample_length(input, dialect)?;
        let text = &input.ahead;
        let sample = super::guarded::as_str(&input.ahead, length, options)?.into_owned();
        let records = Records::parse(&sample, dialect).map_err(|quote| quote.explain(text))?;
        let is_sheet = dialect.quoting == Quoting::Sheet;
        let starts = records.iter().filter_map(|row| row.filled().next()).map(|(index, _)| index);
        // A hidden row must not decide where the table starts.
        let margin = if is_sheet && options.filter.is_none() { starts.min().unwrap_or(0) } else { 0 };
        let rows: Vec<_> = records.iter().filter(|row| !row.is_blank()).map(|row| row.without_margin(margin)).collect();
        let mut layout = Self {
            dialect,
            options: options.clone(),
            margin,
            columns: Vec::new(),
            fields: 0,
            header: Vec::new(),
            padded: false,
            guarded: options.filter.is_some(),
        };
        if rows.is_empty() {
            return Ok(layout);
        }

        let mut finder = Finder { text, options, is_sheet, remarks };
        let header = finder.header(&rows[..rows.len().min(SAMPLED_ROWS)])?;
        let names = &rows[header.clone()];
        let mut data = &rows[header.end..];
        layout.guarded |= names.iter().any(|row| row.fields().any(|name| options.protects(name)));
        let mut start = names.last().map_or_else(|| rows[header.start].offset, |last| last.end);
        let may_have_units = names.len() == 1 && options.header_rows.is_none() && !layout.guarded;
        if may_have_units && header::starts_with_units(data) {
            finder.report_units(&data[0]);
            start = data[0].end;
            data = &data[1..];
        }
        text.start_as_str(start)?;
        let mut last_line = None;
        let may_end_early = options.last_line.is_none() && !layout.guarded;
        if may_end_early
            && let Some(names) = names.last()
            && let Some(second) = second_table(names, data)
        {
            last_line = Some(finder.report_second_table(&data[second]));
            data = &data[..second];
        }
        layout.name_columns(names, &data[..data.len().min(SAMPLED_ROWS)], &mut finder);
        input.take(start);
        if let Some(line) = last_line {
            input.stop_after_line(line);
        }
        Ok(layout)
    }

    pub(super) fn is_sheet(&self) -> bool {
        self.dialect.quoting == Quoting::Sheet
    }

    /// How many fields a row needs to have all the columns.
    pub(super) fn width(&self) -> usize {
        self.columns.last().map_or(0, |(index, _)| index + 1)
    }

    fn name_columns(&mut self, header: &[Record<'_>], data: &[Record<'_>], finder: &mut Finder<'_>) {
        let first = header.last().unwrap_or_else(|| &data[0]);
        self.fields = match (self.is_sheet(), header) {
            (true, _) => header.iter().chain(data).map(Record::len).max().unwrap_or(0),
            (false, []) if !self.guarded => usual_width(data.iter().map(Record::len)).max(first.len()),
            (false, _) => header.iter().map(Record::len).fold(first.len(), usize::max),
        };
        let mut names = header::names(header, self.fields);
        let may_have_row_names =
            !header.is_empty() && !self.is_sheet() && !self.guarded && self.options.extra_fields != Some(true);
        if may_have_row_names && has_row_names(self.fields, data) {
            finder.report_row_names();
            names.insert(0, String::new());
            self.fields += 1;
        }
        // Spreadsheets end rows with delimiters for columns that hold nothing.
        // A hidden row must not add a column.
        let data = if self.options.filter.is_some() && !header.is_empty() { &[] } else { data };
        let is_used =
            |index: usize| !names[index].is_empty() || data.iter().any(|row| !row.field(index).trim().is_empty());
        let width = (0..self.fields).rfind(|&index| is_used(index)).map_or(0, |index| index + 1);
        let indices: Vec<_> = (0..width).filter(|&index| !self.is_sheet() || self.guarded || is_used(index)).collect();
        let name = |&index: &usize| if names[index].is_empty() { unnamed(index) } else { names[index].clone() };
        let mut names: Vec<_> = indices.iter().map(name).collect();
        make_distinct(&mut names);
        self.columns = indices.into_iter().zip(names).collect();
        self.header = header.last().map_or(Vec::new(), |row| row.fields().map(str::to_owned).collect());
        self.padded = width > 1 && (1..width).all(|index| first.field(index).starts_with(' '));
    }
}

pub(super) fn unnamed(index: usize) -> String {
    format!("column{}", index + 1)
}

/// The length of the whole records that the layout is judged by. Long ones make it longer.
fn sample_length(input: &mut Input, dialect: CsvDialect) -> Result<usize> {
    let mut bytes = SAMPLE_BYTES;
    loop {
        input.look_ahead(bytes)?;
        let Some(start) = input.ahead.bytes.get(..bytes) else { return Ok(input.ahead.bytes.len()) };
        let length = dialect.last_record_end(start).map_err(|quote| quote.explain(&input.ahead))?;
        let lines = start[..length].split(|byte| matches!(byte, b'\n' | b'\r'));
        if lines.filter(|line| line.iter().any(|byte| *byte != dialect.delimiter)).nth(3).is_some() {
            return Ok(length);
        }
        bytes *= 2;
    }
}

/// R writes each row's name before its fields, and nothing above it. Such names never repeat.
fn has_row_names(header_fields: usize, data: &[Record<'_>]) -> bool {
    let names: HashSet<_> = data.iter().map(|row| row.field(0)).collect();
    names.len() == data.len()
        && data.iter().all(|row| row.len() == header_fields + 1)
        && values(data, header_fields).next().is_some()
}

struct Finder<'a> {
    text: &'a Text,
    options: &'a FileOptions,
    is_sheet: bool,
    remarks: &'a mut Vec<Remark>,
}

impl Finder<'_> {
    /// Which of the rows are the header. With none, it is the empty range before the first row of data.
    fn header(&mut self, rows: &[Record<'_>]) -> Result<Range<usize>> {
        let options = self.options;
        let is_sheet = self.is_sheet;
        let looks_for_titles = options.skip_lines.is_none();
        let start = if looks_for_titles { count_titles(rows, |row| if is_sheet { 2 } else { row.len() }) } else { 0 };
        let two_rows_from =
            |top: usize| rows.len() > top + 2 && header::is_two_rows(&rows[top], &rows[top + 1], &rows[top + 2..]);
        let mut header = match (options.header, options.header_rows) {
            (Some(false), _) => start..start,
            (_, Some(count)) => start..rows.len().min(start.saturating_add(count)),
            _ if start > 0 && two_rows_from(start - 1) => start - 1..start + 1,
            _ if two_rows_from(start) => start..start + 2,
            _ => start..start + 1,
        };
        let is_open = options.header != Some(false) && options.header_rows.is_none();
        // The row that names the filter's columns is the header, whatever the hidden rows below it look like.
        let named = rows.iter().position(|row| is_open && row.fields().any(|name| options.filters_by(name)));
        if let Some(at) = named
            && !(header.contains(&at) && rows[header.clone()].iter().all(|row| row.len() <= rows[at].len()))
        {
            header = at..at + 1;
        }
        let start = if named.is_some() { header.start } else { start };
        if let Some(protected) = self.protected_header(&rows[..header.end.max(start + 1)])? {
            header = if options.header == Some(false) { header } else { protected..protected + 1 };
        } else if options.header.is_none() && options.header_rows.is_none() && named.is_none() {
            header = self.judge(rows, header);
        }
        if header.start > 0 {
            self.report_titles(&rows[..header.start], &rows[header.start]);
        }
        Ok(header)
    }

    /// A protected column must keep its name: as `column1`, `ssn_2` or `Staff ssn`, no rule would reach it.
    fn protected_header(&self, rows: &[Record<'_>]) -> Result<Option<usize>> {
        let names = |row: &Record<'_>| header::names(&[*row], row.len());
        let Some(found) = rows.iter().rposition(|row| names(row).iter().any(|name| self.options.protects(name))) else {
            return Ok(None);
        };
        let above: Vec<_> = rows[..found].iter().flat_map(names).filter(|name| self.options.protects(name)).collect();
        let names = names(&rows[found]);
        let path = &self.text.origin.name;
        if !above.iter().all(|name| names.contains(name)) {
            return Err(Error::Refused(format!("{path} has names that policy protects in two rows; put them in one")));
        }
        let is_repeated = |name: &String| names.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() > 1;
        if self.options.protected.iter().any(is_repeated) {
            return Err(Error::Refused(format!("{path} has two columns of a name that policy protects; rename one")));
        }
        Ok(Some(found))
    }

    fn judge(&mut self, rows: &[Record<'_>], header: Range<usize>) -> Range<usize> {
        let first = &rows[header.start];
        let (doubt, options, header) = match header::judge(first, &rows[header.start + 1..]) {
            _ if header.len() == 2 => ("the names are joined from two rows", json!({"header_rows": 1}), header),
            Verdict::Names if is_comment(first) => {
                let options = json!({"skip_lines": self.text.line_at(first.offset)});
                ("the line that starts with # is read as the header", options, header)
            }
            Verdict::Names => return header,
            Verdict::ProbablyNames => ("the first row is read as names", json!({"header": false}), header),
            Verdict::Data => {
                ("the first row looks like data, not names", json!({"header": true}), header.start..header.start)
            }
        };
        self.remark(Topic::Header, format!("{doubt}; if that is wrong, use {}", self.text.origin.sql(options)));
        header
    }

    fn report_titles(&mut self, titles: &[Record<'_>], first: &Record<'_>) {
        let line = self.text.line_at(first.offset);
        let mut text = format!("the table starts on line {line}, and what is above was skipped");
        if let Some(split) = titles.iter().find(|row| row.filled().count() > 1) {
            let options = json!({"skip_lines": self.text.line_at(split.offset) - 1, "last_line": line - 1});
            text += &format!(". To read that, use {}", self.text.origin.sql(options));
        }
        self.remark(Topic::Titles, text);
    }

    /// Returns the last line before it.
    fn report_second_table(&mut self, first: &Record<'_>) -> usize {
        let line = self.text.line_at(first.offset);
        let sql = self.text.origin.sql(json!({"first_line": line, "skip_lines": null}));
        self.remark(
            Topic::SecondTable,
            format!("a second table starts on line {line}, and is left out. For it, use {sql}"),
        );
        line - 1
    }

    fn report_units(&mut self, units: &Record<'_>) {
        let line = self.text.line_at(units.offset);
        let sql = self.text.origin.sql(json!({"header_rows": 2}));
        self.remark(
            Topic::Units,
            format!("line {line} looks like units, and is left out. To add them to the names, use {sql}"),
        );
    }

    fn report_row_names(&mut self) {
        let sql = self.text.origin.sql(json!({"extra_fields": true}));
        let text = format!(
            "the header is one field short, so the first column is read as the rows' names. \
             If it is the last that has no name, use {sql}"
        );
        self.remark(Topic::LongRow, text);
    }

    fn remark(&mut self, topic: Topic, text: String) {
        let name = &self.text.origin.name;
        self.remarks.push(Remark::new(topic, name, format!("{name}: {text}.")));
    }
}
