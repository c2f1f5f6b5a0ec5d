//! Works out a file's delimiter, the lines above its table, and its header.

use csv_nose::{Quote, SampleSize, Sniffer};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::make_distinct;
use super::records::{Dialect, Record, Records};
use crate::options::FileOptions;
use crate::text::input::Input;
use crate::text::types::{is_marker, looks_like_data};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// Stands for the delimiter of a file with one column.
const NO_DELIMITER: u8 = 0x1f;

const SNIFFED_BYTES: usize = 16 << 10;
const SAMPLED_RECORDS: usize = 100;

pub(super) struct Layout {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    /// The header as the file has it, if it has one.
    pub(super) header: Vec<String>,
    /// Whether a space follows each delimiter, as in `a, b, c`.
    pub(super) padded: bool,
}

impl Layout {
    /// Leaves `input` at the first row of data.
    pub(super) fn detect(input: &mut Input, options: &FileOptions, notes: &mut Vec<String>) -> Result<Self> {
        input.read_more()?;
        if let Some(lines) = options.skip_lines {
            input.take(input.ahead.bytes.split_inclusive(|byte| *byte == b'\n').take(lines).map(<[u8]>::len).sum());
        }
        let delimiter = options.delimiter.map_or_else(|| sniff(&input.ahead.bytes), |delimiter| delimiter.0);
        let mut dialect = Dialect { delimiter, quoted: options.quoted.unwrap_or(true) };
        let length = dialect.whole_records(input)?;
        // Bad bytes are reported with their line when the block is parsed.
        let sample = input.ahead.bytes[..length].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if sample.len() < length.min(SNIFFED_BYTES) || sample.contains('\0') {
            input.ahead.as_str()?;
        }

        let mut records = Records::parse(sample, dialect, SAMPLED_RECORDS);
        if options.delimiter.is_none() && has_one_column(&filled_rows(&records)) {
            dialect.delimiter = NO_DELIMITER;
            records = Records::parse(sample, dialect, SAMPLED_RECORDS);
        }
        let rows = filled_rows(&records);
        let titles = if options.skip_lines.is_some() { 0 } else { count_titles(&rows) };
        let Some((first, below)) = rows[titles..].split_first() else {
            return Ok(Self { dialect, names: Vec::new(), header: Vec::new(), padded: false });
        };
        let path = &input.ahead.path;
        if titles > 0 {
            notes.push(format!(
                "{path}: the table starts on line {}, and what is above was skipped.",
                input.ahead.line_at(first.offset)
            ));
        }
        // A protected column must keep its name: as `column1` or `ssn_2`, no rule would reach it.
        let count_named = |name: &String| first.fields().filter(|text| text.trim().eq_ignore_ascii_case(name)).count();
        let most_named = options.protected.iter().map(count_named).max().unwrap_or(0);
        if most_named > 1 {
            return Err(Error::Refused(format!("{path} has two columns of a name that policy protects; rename one")));
        }
        let has_header = options.header.unwrap_or_else(|| most_named > 0 || is_header(first, below));
        if !has_header && options.header.is_none() {
            notes.push(format!("{path}: the first row looks like data, not names; if not, set header = true."));
        }

        // Spreadsheets end rows with delimiters for columns that hold nothing.
        let width = rows[titles..].iter().map(extent).max().unwrap_or(0).min(first.len());
        let name = |(index, text): (usize, &str)| match text.trim() {
            name if has_header && !name.is_empty() => name.to_owned(),
            _ => format!("column{}", index + 1),
        };
        let mut names: Vec<_> = first.fields().take(width).enumerate().map(name).collect();
        make_distinct(&mut names);
        let header = first.fields().filter(|_| has_header).map(str::to_owned).collect();
        let padded = width > 1 && first.fields().take(width).skip(1).all(|text| text.starts_with(' '));
        input.take(if has_header { first.end } else { first.offset });
        Ok(Self { dialect, names, header, padded })
    }
}

fn sniff(bytes: &[u8]) -> u8 {
    let sample = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    let present: Vec<_> = DELIMITERS.into_iter().filter(|delimiter| sample.contains(delimiter)).collect();
    if present.len() < 2 {
        return present.first().copied().unwrap_or(b',');
    }
    let sniffed =
        Sniffer::new().quote(Quote::Some(b'"')).sample_size(SampleSize::Records(SAMPLED_RECORDS)).sniff_bytes(sample);
    let sniffed = sniffed.map(|found| found.dialect.delimiter).ok();
    // Decimal commas can split each row as evenly as the real delimiter does, but not the header too.
    let evenness = |delimiter: &u8| {
        let records = Records::parse(
            &String::from_utf8_lossy(sample),
            Dialect { delimiter: *delimiter, quoted: true },
            SAMPLED_RECORDS,
        );
        let rows = filled_rows(&records);
        let width = usual_width(&rows);
        (rows.iter().filter(|row| width > 1 && row.len() == width).count(), Some(*delimiter) == sniffed)
    };
    present.into_iter().rev().max_by_key(evenness).unwrap_or(b',')
}

fn filled_rows(records: &Records) -> Vec<Record<'_>> {
    records.iter().filter(|row| !row.is_blank()).collect()
}

fn usual_width(rows: &[Record<'_>]) -> usize {
    let widths = || rows.iter().map(Record::len);
    widths().max_by_key(|width| (widths().filter(|other| other == width).count(), *width)).unwrap_or(0)
}

fn filled(row: &Record<'_>) -> usize {
    row.fields().filter(|text| !text.trim().is_empty()).count()
}

/// How many fields there are up to the last that is filled.
fn extent(row: &Record<'_>) -> usize {
    row.fields().enumerate().filter(|(_, text)| !text.trim().is_empty()).last().map_or(0, |(index, _)| index + 1)
}

fn has_data(row: &Record<'_>) -> bool {
    row.fields().any(looks_like_data)
}

/// One name over values that seem to be split, as `1,5` does, is one column too.
fn has_one_column(rows: &[Record<'_>]) -> bool {
    let [name, first, ..] = rows else { return false };
    let split_number = first.len() == 2
        && first.fields().all(|part| part.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte)));
    name.len() == 1
        && (split_number || rows.iter().all(|row| row.len() == 1) || (first.len() == 1 && usual_width(rows) == 1))
}

/// How many leading rows are titles, comments or labelled facts, not part of the table.
fn count_titles(rows: &[Record<'_>]) -> usize {
    let width = usual_width(rows);
    let fullest = rows.iter().filter(|row| row.len() == width).map(filled).max().unwrap_or(0);
    let names_follow = rows.iter().find(|row| filled(row) == fullest).is_some_and(|row| !has_data(row));
    let is_title = |row: &&Record<'_>| match (filled(row), row.field(0).trim()) {
        (_, first) if first.starts_with("# ") && !first.starts_with("# of ") => true,
        // pandas leaves the name of its index empty.
        (count, "") if count + 1 == fullest => false,
        (count, _) if count * 2 <= fullest => true,
        (count, first) => {
            count < fullest && names_follow && (has_data(row) || first.ends_with(':') || row.len() < width)
        }
    };
    rows.iter().take_while(is_title).count().min(rows.len().saturating_sub(1))
}

fn is_header(first: &Record<'_>, below: &[Record<'_>]) -> bool {
    let is_name = |text: &str| !text.trim().is_empty() && !looks_like_data(text) && !is_marker(text);
    let names_data =
        |(index, text)| is_name(text) && below.iter().any(|row| index < row.len() && looks_like_data(row.field(index)));
    // As in `country,2020,2021`.
    let years: Vec<_> =
        first.fields().filter(|text| looks_like_data(text)).map(|text| text.trim().parse().unwrap_or(0)).collect();
    let is_run_of_years =
        years.len() > 1 && years.iter().all(|year| (1800..2200).contains(year)) && years.is_sorted_by(|a, b| a < b);
    years.is_empty() || is_run_of_years || first.fields().enumerate().any(names_data)
}
