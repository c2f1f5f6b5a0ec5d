//! Works out a file's delimiter, and how it writes a quote within quotes.

use std::borrow::Cow;

use serde_json::json;

use super::records::{CsvDialect, Quoting, Record, Records, Unclosed};
use super::sample::{SAMPLE_BYTES, SAMPLED_ROWS, names_data, usual_width};
use crate::options::{Escape, FileOptions};
use crate::text::input::{Input, Text};
use crate::text::remark::{Remark, Topic};
use crate::text::types::looks_like_data;

/// Of two that split a file equally well the earlier wins, since values hold it less often by chance.
const DELIMITERS: [u8; 4] = *b"\t;,|";

/// Stands for the delimiter of a file with one column.
const NO_DELIMITER: u8 = 0x1f;

/// `extension` is the file's, which may name a delimiter.
pub(super) fn detect(input: &Input, options: &FileOptions, extension: &str, remarks: &mut Vec<Remark>) -> CsvDialect {
    let quotings: &[_] = match (options.quoted, options.escape) {
        (Some(false), _) => &[Quoting::None],
        (_, Some(Escape::Backslash)) => &[Quoting::Backslash],
        // One protected value must not change what a backslash means in the others.
        (_, None) if !options.is_guarded() => &[Quoting::Doubled, Quoting::Backslash],
        _ => &[Quoting::Doubled],
    };
    let (start, is_all) = start_of(input);
    let try_with = |delimiter| {
        let dialects = quotings.iter().map(|&quoting| CsvDialect { delimiter, quoting });
        dialects.filter_map(|dialect| Some((dialect, Fit::of(&start, is_all, dialect).ok()?))).next()
    };
    let plainly = |delimiter| CsvDialect { delimiter, quoting: quotings[0] };
    if let Some(delimiter) = options.delimiter {
        return try_with(delimiter.0).map_or(plainly(delimiter.0), |(dialect, _)| dialect);
    }

    if options.is_guarded()
        && let Some(dialect) = of_header(&start, options, quotings[0])
    {
        return dialect;
    }

    let named = match extension {
        "tsv" | "tab" => Some(b'\t'),
        "psv" => Some(b'|'),
        _ => None,
    };
    let mut fits = Vec::new();
    for delimiter in DELIMITERS.into_iter().filter(|delimiter| start.as_bytes().contains(delimiter)) {
        // With unsound quotes it still competes, so that they are reported if it wins.
        let unquoted = || Fit::of(&start, is_all, CsvDialect { delimiter, quoting: Quoting::None }).ok();
        fits.extend(try_with(delimiter).or_else(|| Some((plainly(delimiter), Fit { is_sound: false, ..unquoted()? }))));
    }
    let rank = |(dialect, fit): &&(CsvDialect, Fit)| (fit.score, fit.is_sound, Some(dialect.delimiter) == named);
    let Some((dialect, fit)) = fits.iter().rev().max_by_key(rank).filter(|(_, fit)| !fit.is_one_column) else {
        let one_column = try_with(NO_DELIMITER).map(|(dialect, _)| dialect);
        // Spaces stand in so many values that they need more than an even split to count.
        let is_spaced = |(_, fit): &(CsvDialect, Fit)| fit.is_even && (one_column.is_none() || fit.has_named_numbers);
        let spaced = try_with(b' ').filter(is_spaced).map(|(dialect, _)| dialect);
        return spaced.or(one_column).unwrap_or(plainly(NO_DELIMITER));
    };
    let is_rival = |(other, theirs): &&(CsvDialect, Fit)| {
        other.delimiter != dialect.delimiter && theirs.is_sound && theirs.score == fit.score && fit.score > 0
    };
    if Some(dialect.delimiter) != named
        && let Some((rival, _)) = fits.iter().find(is_rival)
    {
        remarks.push(tie(&input.ahead, dialect.delimiter.into(), rival.delimiter.into()));
    }
    *dialect
}

/// What splits the first line that names a column of the policy's, so that the rows below it have no say.
fn of_header(start: &str, options: &FileOptions, quoting: Quoting) -> Option<CsvDialect> {
    let width_if_header = |line: &str, dialect: CsvDialect| {
        let records = Records::parse(line, dialect).ok()?;
        let row = records.iter().next().filter(|row| row.len() > 1)?;
        row.fields().any(|name| options.protects(name) || options.filters_by(name)).then(|| row.len())
    };
    start.split(['\n', '\r']).take(SAMPLED_ROWS).find_map(|line| {
        let dialects = DELIMITERS.into_iter().rev().map(|delimiter| CsvDialect { delimiter, quoting });
        let fits = dialects.filter_map(|dialect| Some((dialect, width_if_header(line, dialect)?)));
        fits.max_by_key(|(_, width)| *width).map(|(dialect, _)| dialect)
    })
}

/// Whether a rule says that the text is a table. Then its rows, which may be protected, have no say in that.
pub(super) fn is_ruled(input: &Input, options: &FileOptions, dialect: CsvDialect) -> bool {
    options.filter.is_some() || of_header(&start_of(input).0, options, dialect.quoting).is_some()
}

/// Whether most of the first rows have the same number of fields, and more than one, as the lines of prose do not.
pub(super) fn splits_evenly(input: &Input, dialect: CsvDialect) -> bool {
    let (start, is_all) = start_of(input);
    // Unsound quotes are reported when the rows are read.
    let unquoted = |_| Fit::of(&start, is_all, CsvDialect { quoting: Quoting::None, ..dialect });
    Fit::of(&start, is_all, dialect).or_else(unquoted).is_ok_and(|fit| fit.is_even)
}

/// The sample, and whether it is the whole file. Bad bytes are reported when the rows are read.
fn start_of(input: &Input) -> (Cow<'_, str>, bool) {
    let bytes = &input.ahead.bytes;
    (String::from_utf8_lossy(&bytes[..bytes.len().min(SAMPLE_BYTES)]), bytes.len() <= SAMPLE_BYTES)
}

fn tie(text: &Text, chosen: char, rival: char) -> Remark {
    let name = &text.origin.name;
    let sql = text.origin.sql(json!({"delimiter": rival}));
    let text = format!("{name}: fields are split at {chosen:?}, though {rival:?} fits too. For that, use {sql}.");
    Remark::new(Topic::Delimiter, name, text)
}

/// How well a dialect suits the first rows.
struct Fit {
    /// A point for each row that it splits, and another if into the usual number of fields.
    score: usize,
    is_sound: bool,
    is_even: bool,
    /// Whether all rows have as many fields as the first, which names two or more columns of numbers or dates.
    has_named_numbers: bool,
    is_one_column: bool,
}

impl Fit {
    fn of(start: &str, is_all: bool, dialect: CsvDialect) -> Result<Self, Unclosed> {
        let length = if is_all { start.len() } else { dialect.last_record_end(start.as_bytes())? };
        // A first record that is longer than the sample is judged by its start.
        let records = match length {
            0 => Records::parse(start, CsvDialect { quoting: Quoting::None, ..dialect })?,
            _ => Records::parse(&start[..length], dialect)?,
        };
        let rows: Vec<_> = records.iter().filter(|row| !row.is_blank()).take(SAMPLED_ROWS).collect();
        let width = usual_width(rows.iter().map(Record::len));
        let is_split = |row: &&Record<'_>| row.len() > 1 && !(dialect.delimiter == b',' && has_decimal_commas(row));
        let score = rows.iter().filter(is_split).map(|row| 1 + usize::from(row.len() == width)).sum();
        let even_rows = rows.iter().filter(|row| row.len() == width).count();
        let is_even = width > 1 && even_rows > 1 && even_rows * 2 > rows.len();
        let has_named_numbers = even_rows == rows.len()
            && rows.split_first().is_some_and(|(first, below)| {
                let is_one_value = |row: &Record<'_>| looks_like_data(&start[row.offset..row.end]);
                names_data(first, below) > 1 && !below.iter().all(is_one_value)
            });
        Ok(Self { score, has_named_numbers, is_sound: true, is_even, is_one_column: has_one_column(&rows, width) })
    }
}

/// Whether each comma stands between digits, in a line that has another delimiter.
fn has_decimal_commas(row: &Record<'_>) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let mut neighbours = row.fields().zip(row.fields().skip(1));
    row.fields().enumerate().any(|(index, text)| !row.is_quoted(index) && text.contains([';', '\t', '|']))
        && neighbours.all(|(left, right)| left.ends_with(is_digit) && right.starts_with(is_digit))
}

/// One name over values that seem to be split, as `1,5` does, is one column too.
fn has_one_column(rows: &[Record<'_>], width: usize) -> bool {
    let [name, first, ..] = rows else { return false };
    let split_number = first.len() == 2
        && first.fields().all(|part| part.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte)));
    // Notes can outnumber the rows of a short table, whose header and first row are split alike.
    let has_table = rows
        .windows(2)
        .any(|pair| pair[0].len() > 1 && pair[0].len() == pair[1].len() && names_data(&pair[0], &pair[1..]) > 0);
    name.len() == 1 && (split_number || (first.len() == 1 && width == 1 && !has_table))
}
