//! Finds where records end, and splits them into fields.

use std::ops::Range;

use serde_json::json;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use crate::text::input::{Input, Text};

/// This much is kept back from each block, so that a footer lies whole in the last.
const KEPT_BACK_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    /// A quote within quotes is `""`.
    Doubled,
    /// It is `\"`, and a backslash may be `\\`.
    Backslash,
    /// As `Backslash`, with `\n` for a line break. Just the cells that hold text are quoted.
    Sheet,
}

#[derive(Clone, Copy)]
pub(super) struct CsvDialect {
    pub(super) delimiter: u8,
    pub(super) quoting: Quoting,
}

/// Where a quote opens that does not close at the end of a field. Taken as one long field, it would swallow rows.
pub(super) struct Unclosed(usize);

impl Unclosed {
    pub(super) fn explain(self, text: &Text) -> Error {
        let advice = match memchr::memmem::find(&text.bytes[self.0..], b"\\\"") {
            Some(_) => format!("if \\\" stands for a quote, use {}", text.origin.sql(json!({"escape": "\\"}))),
            None => format!("if \" is plain text, use {}", text.origin.sql(json!({"quoted": false}))),
        };
        text.fault(self.0, format!("a quote opens here and does not close at the end of a field; {advice}"))
    }
}

impl CsvDialect {
    /// Reads on until whole records lie ahead, and returns their length. That is 0 only at the end.
    pub(super) fn whole_records(self, input: &mut Input) -> Result<usize> {
        while !input.ended {
            let bytes = &input.ahead.bytes;
            let end = self.last_record_end(&bytes[..bytes.len().saturating_sub(KEPT_BACK_BYTES)]);
            match end.map_err(|unclosed| unclosed.explain(&input.ahead))? {
                // A block of one line could not show which line ending the file has.
                end if end > bytes.len() / 2 => return Ok(end),
                _ => input.read_more()?,
            }
        }
        Ok(input.ahead.bytes.len())
    }

    /// How far the records reach that lie whole in the start of a text.
    pub(super) fn last_record_end(self, bytes: &[u8]) -> Result<usize, Unclosed> {
        // A carriage return at the very end may be half of a line's ending.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        // A line that is cut short could seem to have unsound quotes.
        let bytes = &bytes[..memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1)];
        let last_in =
            |range: Range<usize>| memchr::memrchr2(b'\n', b'\r', &bytes[range.clone()]).map(|at| range.start + at + 1);
        let mut end = 0;
        let mut at = 0;
        while self.quoting != Quoting::None
            && let Some(quote) = memchr::memchr(b'"', &bytes[at..])
        {
            let quote = at + quote;
            end = last_in(at..quote).unwrap_or(end);
            let start = quote - bytes[..quote].iter().rev().take_while(|byte| self.is_padding(**byte)).count();
            let starts_field = start == 0 || self.is_edge(bytes[start - 1]);
            at = match starts_field.then(|| self.quoted_field(bytes, start)) {
                Some(Ok(Some((_, after)))) => after,
                // It may yet close in what has not been read.
                Some(Err(_)) if self.closing_quote(bytes, quote).is_none() => {
                    return Ok(end);
                }
                Some(Err(unclosed)) => return Err(unclosed),
                _ => quote + 1,
            };
        }
        Ok(last_in(at..bytes.len()).unwrap_or(end))
    }

    fn is_edge(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' '
    }

    /// If the field at `start` is quoted: what lies between its quotes, and where it ends.
    fn quoted_field(self, bytes: &[u8], start: usize) -> Result<Option<(Range<usize>, usize)>, Unclosed> {
        let past_padding = |at: usize| at + bytes[at..].iter().take_while(|byte| self.is_padding(**byte)).count();
        let opening = past_padding(start);
        if bytes.get(opening) != Some(&b'"') || self.quoting == Quoting::None {
            return Ok(None);
        }
        let field = self.closing_quote(bytes, opening).map(|closing| (opening + 1..closing, past_padding(closing + 1)));
        let field = field.filter(|(_, end)| bytes.get(*end).is_none_or(|byte| self.is_edge(*byte)));
        if opening == start {
            return field.map(Some).ok_or(Unclosed(opening));
        }
        // After a space a quote may as well be plain text, so it counts only if it closes on its line.
        Ok(field.filter(|(inside, _)| memchr::memchr2(b'\n', b'\r', &bytes[inside.clone()]).is_none()))
    }

    fn closing_quote(self, bytes: &[u8], opening: usize) -> Option<usize> {
        let escape = if self.quoting == Quoting::Doubled { b'"' } else { b'\\' };
        let mut at = opening + 1;
        loop {
            at += memchr::memchr2(b'"', escape, bytes.get(at..)?)?;
            if bytes[at] == b'"' && bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    fn unescape(self, inside: &str, out: &mut String) {
        let mut letters = inside.chars().peekable();
        while let Some(letter) = letters.next() {
            let meant = match (letter, letters.peek(), self.quoting) {
                ('"', Some('"'), _) => Some('"'),
                ('\\', Some(&escaped @ ('"' | '\\')), Quoting::Backslash | Quoting::Sheet) => Some(escaped),
                ('\\', Some('n'), Quoting::Sheet) => Some('\n'),
                _ => None,
            };
            if meant.is_some() {
                letters.next();
            }
            out.push(meant.unwrap_or(letter));
        }
    }
}

pub(super) struct Records<'a> {
    source: &'a str,
    /// The fields that had escapes, without them.
    unescaped: String,
    fields: Vec<Field>,
    /// Each record's place in `fields`, and in the source.
    records: Vec<(Range<usize>, Range<usize>)>,
}

/// A block is far smaller than 4 GiB.
struct Field {
    range: Range<u32>,
    written: Written,
}

#[derive(Clone, Copy, PartialEq)]
enum Written {
    Bare,
    Quoted,
    Escaped,
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    all: &'a Records<'a>,
    fields: &'a [Field],
    /// See [`Self::shifted`].
    shift: (usize, isize),
    pub(super) offset: usize,
    pub(super) end: usize,
}

impl<'a> Records<'a> {
    /// An empty line is a record of one empty field.
    pub(super) fn parse(source: &'a str, dialect: CsvDialect) -> Result<Self, Unclosed> {
        let bytes = source.as_bytes();
        let fields = Vec::with_capacity(bytes.len() / 8);
        let mut all = Self { source, unescaped: String::new(), fields, records: Vec::new() };
        let mut at = 0;
        while at < bytes.len() {
            let first_field = all.fields.len();
            let start = at;
            at = all.read_field(at, dialect)?;
            while bytes.get(at) == Some(&dialect.delimiter) {
                at = all.read_field(at + 1, dialect)?;
            }
            at = bytes.len().min(at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 });
            all.records.push((first_field..all.fields.len(), start..at));
        }
        Ok(all)
    }

    /// Returns where the field ends.
    #[inline]
    fn read_field(&mut self, start: usize, dialect: CsvDialect) -> Result<usize, Unclosed> {
        let bytes = self.source.as_bytes();
        let mut push = |range: Range<usize>, written| {
            self.fields.push(Field { range: range.start as u32..range.end as u32, written });
        };
        let may_be_quoted = matches!(bytes.get(start), Some(b'"' | b' '));
        let quoted = if may_be_quoted { dialect.quoted_field(bytes, start)? } else { None };
        if let Some((inside, end)) = quoted {
            if memchr::memchr2(b'"', b'\\', &bytes[inside.clone()]).is_some() {
                let start = self.unescaped.len();
                dialect.unescape(&self.source[inside], &mut self.unescaped);
                push(start..self.unescaped.len(), Written::Escaped);
            } else {
                push(inside, Written::Quoted);
            }
            return Ok(end);
        }
        let end = bytes[start..].iter().position(|byte| dialect.is_edge(*byte)).map_or(bytes.len(), |at| start + at);
        push(start..end, Written::Bare);
        Ok(end)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        self.records.iter().map(|(fields, source)| Record {
            all: self,
            fields: &self.fields[fields.clone()],
            shift: (usize::MAX, 0),
            offset: source.start,
            end: source.end,
        })
    }
}

impl<'a> Record<'a> {
    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    /// It is empty if the record is too short to have it.
    #[inline]
    pub(super) fn field(&self, index: usize) -> &'a str {
        let index = if index < self.shift.0 { index } else { index.wrapping_add_signed(self.shift.1) };
        let Some(Field { range, written }) = self.fields.get(index) else { return "" };
        let text = if *written == Written::Escaped { &self.all.unescaped } else { self.all.source };
        &text[range.start as usize..range.end as usize]
    }

    pub(super) fn is_quoted(&self, index: usize) -> bool {
        self.fields.get(index).is_some_and(|field| field.written != Written::Bare)
    }

    /// The record as it was meant, if fields before `from` were split or are missing, and moved the rest `by` places.
    pub(super) fn shifted(self, from: usize, by: isize) -> Self {
        Self { shift: (from, by), ..self }
    }

    pub(super) fn fields(&self) -> impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator + use<'a> {
        let record = *self;
        (0..self.len()).map(move |index| record.field(index))
    }

    /// The fields that hold more than spaces, trimmed, each with its index.
    pub(super) fn filled(&self) -> impl DoubleEndedIterator<Item = (usize, &'a str)> + use<'a> {
        self.fields().map(str::trim).enumerate().filter(|(_, text)| !text.is_empty())
    }

    pub(super) fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }

    /// The record without its first fields.
    pub(super) fn without_margin(self, margin: usize) -> Self {
        Self { fields: &self.fields[margin.min(self.len())..], ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(text: &str, dialect: CsvDialect) -> Vec<Vec<String>> {
        let records = Records::parse(text, dialect).ok().unwrap();
        records.iter().map(|record| record.fields().map(String::from).collect()).collect()
    }

    #[test]
    fn a_block_may_end_at_any_byte() {
        let doubled = "a,\"b\r\n\"\"c\"\"\" ,é\r\n1, \"x,\"\"y\",5\" pipe\r\n\r\n\"\", \"open,\"\\\"\r\nend";
        let backslash = "a,\"b\n\\\"c\\\",\n\\\\\"\n\"C:\\dir\",\"\"\"\"\n";
        let doubled_fields = vec![
            vec!["a", "b\r\n\"c\"", "é"],
            vec!["1", "x,\"y", "5\" pipe"],
            vec![""],
            vec!["", " \"open", "\\"],
            vec!["end"],
        ];
        let backslash_fields = vec![vec!["a", "b\n\"c\",\n\\"], vec!["C:\\dir", "\""]];
        for (text, quoting, expected) in
            [(doubled, Quoting::Doubled, doubled_fields), (backslash, Quoting::Backslash, backslash_fields)]
        {
            let dialect = CsvDialect { delimiter: b',', quoting };
            for cut in 0..=text.len() {
                let (block, rest) = text.split_at(dialect.last_record_end(&text.as_bytes()[..cut]).ok().unwrap());
                assert_eq!([fields(block, dialect), fields(rest, dialect)].concat(), expected, "cut at {cut}");
            }
        }
    }
}
