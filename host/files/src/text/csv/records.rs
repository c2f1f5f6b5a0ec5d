//! Finds where records end, and splits them into fields.

use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder};
use sqlmoat_contract::Result;

use crate::text::input::{Input, Text};

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) quoted: bool,
}

impl Dialect {
    /// Reads on until whole records lie ahead, and returns their length. That is 0 only at the end.
    pub(super) fn whole_records(self, input: &mut Input) -> Result<usize> {
        loop {
            let bytes = &input.ahead.bytes;
            let quoted = self.quoted_spans(&input.ahead, input.ended)?;
            if input.ended {
                return Ok(bytes.len());
            }
            let is_quoted = |at: usize| {
                quoted.get(quoted.partition_point(|span| span.end <= at)).is_some_and(|span| span.contains(&at))
            };
            match memchr::memrchr2_iter(b'\n', b'\r', bytes).find(|at| !is_quoted(*at)) {
                // A block of one line could not show which line ending the file has.
                Some(last) if bytes.len() > 2 * (bytes.len() - last) => return Ok(last + 1),
                _ => input.read_more()?,
            }
        }
    }

    /// The parser would take a quote that is never closed as one long field, and lose rows silently.
    fn quoted_spans(self, text: &Text, ended: bool) -> Result<Vec<Range<usize>>> {
        let bytes = &text.bytes;
        let is_edge = |byte: u8| byte == self.delimiter || byte == b'\n' || byte == b'\r';
        let unclosed = |at| {
            text.fault(
                at,
                "a quote opens here and does not close at the end of a field; if \" is plain text, set quoted = false",
            )
        };
        let mut quotes = memchr::memchr_iter(b'"', if self.quoted { bytes } else { &[] });
        let mut spans = Vec::new();
        while let Some(start) = quotes.find(|&at| at == 0 || is_edge(bytes[at - 1])) {
            let end = loop {
                match quotes.next().map(|at| (at, bytes.get(at + 1))) {
                    Some((_, Some(b'"'))) => drop(quotes.next()),
                    Some((at, _))
                        if bytes[at + 1..].iter().find(|byte| **byte != b' ').is_none_or(|byte| is_edge(*byte)) =>
                    {
                        break at;
                    }
                    None if !ended => break bytes.len(),
                    _ => return Err(unclosed(start)),
                }
            };
            spans.push(start..end);
        }
        Ok(spans)
    }
}

pub(super) struct Records {
    /// All fields, unquoted, end to end.
    text: String,
    /// Where each field starts, and where the last ends.
    bounds: Vec<usize>,
    /// Each record's place in `bounds`, and in the source.
    records: Vec<(Range<usize>, Range<usize>)>,
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    text: &'a str,
    bounds: &'a [usize],
    pub(super) offset: usize,
    pub(super) end: usize,
}

impl Records {
    pub(super) fn parse(source: &str, dialect: Dialect, most: usize) -> Self {
        let mut reader = ReaderBuilder::new().delimiter(dialect.delimiter).quoting(dialect.quoted).build();
        let source = source.as_bytes();
        let (mut text, mut bounds, mut records) =
            (vec![0; source.len() + 1], vec![0; source.len() / 4 + 16], Vec::new());
        let (mut read, mut written, mut fields) = (0, 0, 1);
        let (mut first_field, mut start) = (1, 0);
        while records.len() < most {
            let (outcome, bytes_in, bytes_out, ends) =
                reader.read_record(&source[read..], &mut text[written..], &mut bounds[fields..]);
            (read, written, fields) = (read + bytes_in, written + bytes_out, fields + ends);
            match outcome {
                ReadRecordResult::OutputEndsFull => bounds.resize(bounds.len() * 2, 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::OutputFull => {}
                ReadRecordResult::End => break,
                ReadRecordResult::Record => {
                    // The parser counts from the start of each record.
                    let base = bounds[first_field - 1];
                    bounds[first_field..fields].iter_mut().for_each(|end| *end += base);
                    let empty_lines =
                        source[start..read].iter().take_while(|byte| matches!(byte, b'\n' | b'\r')).count();
                    records.push((first_field - 1..fields, start + empty_lines..read));
                    (first_field, start) = (fields, read);
                }
            }
        }
        text.truncate(written);
        Self { text: String::from_utf8(text).expect("only ASCII was taken out of UTF-8"), bounds, records }
    }

    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        self.records.iter().map(|(fields, source)| Record {
            text: &self.text,
            bounds: &self.bounds[fields.clone()],
            offset: source.start,
            end: source.end,
        })
    }
}

impl<'a> Record<'a> {
    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub(super) fn field(&self, index: usize) -> &'a str {
        &self.text[self.bounds[index]..self.bounds[index + 1]]
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let text = self.text;
        self.bounds.windows(2).map(move |bounds| &text[bounds[0]..bounds[1]])
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text[self.bounds[0]..self.bounds[self.len()]].trim_start().is_empty()
    }
}
