//! Finds the records in JSON text, without parsing them into columns.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::json;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use crate::error::at_line;
use crate::text::input::{Input, Text};

/// Where in the file the next byte lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// Among values that follow each other, as in JSON Lines.
    BetweenRecords,
    /// In the array of records, which lies in this many objects.
    InArray { depth: usize },
    /// After that array, in this many objects and arrays.
    After { depth: usize },
}

/// The part of what lies ahead in which no value is cut short unnoticed, as `1.` of `1.5` would be.
pub(super) fn settled(input: &Input) -> &[u8] {
    let bytes = &input.ahead.bytes;
    let may_go_on = |byte: &&u8| !input.ended && matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E');
    &bytes[..bytes.len() - bytes.iter().rev().take_while(may_go_on).count()]
}

/// Where the value ends that starts at `at`.
pub(super) fn value_end(bytes: &[u8], at: usize) -> serde_json::Result<usize> {
    let mut values = serde_json::Deserializer::from_slice(&bytes[at..]).into_iter::<IgnoredAny>();
    values.next().unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok(at + values.byte_offset())
}

/// The records that lie whole ahead, and how far they reach.
pub(super) fn whole_records(input: &Input, place: &mut Place) -> Result<(usize, Vec<Range<usize>>)> {
    let text = &input.ahead;
    let bytes = settled(input);
    let mut at = 0;
    let mut records = Vec::new();
    while let Some(byte) = bytes.get(at) {
        match (byte, *place) {
            (b' ' | b'\t' | b'\n' | b'\r', _) | (b',', Place::InArray { .. }) => {}
            (b']', Place::InArray { depth }) => *place = Place::After { depth },
            (_, Place::After { depth: 0 }) => {
                let sql = text.origin.sql(json!({"records": ""}));
                return Err(
                    text.fault(at, format!("more follows the first value; for a row for each value, use {sql}"))
                );
            }
            (b'[' | b'{', Place::After { depth }) => *place = Place::After { depth: depth + 1 },
            (b']' | b'}', Place::After { depth }) => *place = Place::After { depth: depth - 1 },
            (b',' | b':', Place::After { .. }) => {}
            _ => {
                let end = match value_end(bytes, at) {
                    Err(error) if error.is_eof() && !input.ended => break,
                    Err(error) => return Err(not_json(text, at, &error)),
                    Ok(end) => end,
                };
                if !matches!(place, Place::After { .. }) {
                    records.push(at..end);
                }
                at = end - 1;
            }
        }
        at += 1;
    }
    match place {
        Place::InArray { .. } if input.ended => Err(text.fault(at, "the file ends before its array does")),
        Place::After { depth: 1.. } if input.ended => Err(text.fault(at, "the file ends before its object does")),
        _ => Ok((at, records)),
    }
}

fn not_json(text: &Text, at: usize, error: &serde_json::Error) -> Error {
    if let Err(not_text) = text.start_as_str(text.bytes.iter().rposition(u8::is_ascii).unwrap_or(0)) {
        return not_text;
    }
    let reason = error.to_string();
    let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
    if error.is_eof() {
        return text.fault(at, format!("this is not JSON: {reason}"));
    }
    // What stands where the parser gave up, such as `NaN` or a comment.
    let record = String::from_utf8_lossy(&text.bytes[at..]);
    let line = record.lines().nth(error.line() - 1).unwrap_or_default();
    let found = &line[line.floor_char_boundary(error.column().saturating_sub(1))..];
    let is_delimited = text.line_at(at) == 1 && !record.starts_with(['{', '[', '/']) && line.contains([',', ';', '\t']);
    let advice = if is_delimited { "; it looks like delimited text, so rename it to end in .csv" } else { "" };
    let fault = format!("this is not JSON: {reason}, at `{found:.20}`{advice}");
    at_line(&text.origin.name, text.line_at(at) + error.line() - 1, fault)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Format;
    use crate::text::origin::Origin;

    #[test]
    fn a_block_may_end_at_any_byte() {
        let records = [r#"{"a": -1.5e-3, "é": "\u00e9\"]"}"#, "-12.5E+2", "true", "[1.0, null]", "7"];
        let wrapped = format!("{}], \"n\": -1.5, \"more\": [{{\"b\": \"}}\"}}, false]}}\n", records.join(", "));
        for (text, start) in [(records.join("\n"), Place::BetweenRecords), (wrapped, Place::InArray { depth: 1 })] {
            for block_bytes in 1..=text.len() {
                let origin = Origin::new("a.json", Format::Json, &Default::default());
                let mut input = Input::new(origin, Box::new(std::io::Cursor::new(text.clone())), block_bytes);
                let mut place = start;
                let mut found = Vec::new();
                while !input.ended {
                    input.read_more().unwrap();
                    let (length, ranges) = whole_records(&input, &mut place).unwrap();
                    let block = input.take(length);
                    found.extend(ranges.into_iter().map(|range| block.as_str().unwrap()[range].to_owned()));
                }
                assert_eq!(found, records, "blocks of {block_bytes}");
            }
        }
    }
}
