//! What the formats share: a cell's plain text, and cutting and escaping.

use std::borrow::Cow;
use std::fmt::Write;

use super::cell::Cell;
use super::json;

/// The ways in which cells are changed on their way out, with a count of each so that it can be announced.
pub struct Alterations {
    pub max_chars: usize,
    pub cuts: usize,
    /// If set, CSV text that a spreadsheet would run as a formula is made plain.
    pub defused: Option<u64>,
}

impl Alterations {
    pub fn cutting_at(max_chars: usize) -> Self {
        Self { max_chars, cuts: 0, defused: None }
    }

    pub fn text<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let Some(start) = cut_text(text, self.max_chars) else { return text.into() };
        self.cuts += 1;
        start.into()
    }

    /// The bytes to show, two characters each, and the mark to put after them.
    pub fn bytes<'b>(&mut self, bytes: &'b [u8]) -> (&'b [u8], String) {
        match bytes.split_at_checked(self.max_chars / 2) {
            Some((shown, rest)) if !rest.is_empty() => {
                self.cuts += 1;
                (shown, format!("…[+{} bytes]", rest.len()))
            }
            _ => (bytes, String::new()),
        }
    }

    /// A nested value as JSON, or else the start of that.
    pub fn nested(&mut self, cell: &Cell<'_>) -> Result<String, String> {
        let mut text = String::new();
        json::write_whole(&mut text, cell, self.max_chars.saturating_mul(char::MAX_LEN_UTF8));
        let Some((end, _)) = text.char_indices().nth(self.max_chars) else { return Ok(text) };
        self.cuts += 1;
        Err(format!("{}…[cut]", &text[..end]))
    }
}

/// The start of a longer text, marked with how much is left out.
#[inline]
pub fn cut_text(text: &str, max_chars: usize) -> Option<String> {
    if text.len() <= max_chars {
        return None;
    }
    let (end, _) = text.char_indices().nth(max_chars)?;
    Some(format!("{}…[+{} chars]", &text[..end], text[end..].chars().count()))
}

/// Writes a cell as the formats without types show it. Text and nested values go through `escape`.
pub fn write_plain(
    out: &mut String,
    cell: &Cell<'_>,
    alterations: &mut Alterations,
    escape: impl FnOnce(&mut String, &str),
) {
    match cell {
        Cell::Null => out.push_str("NULL"),
        Cell::Boolean(truth) => out.push_str(if *truth { "true" } else { "false" }),
        Cell::Integer(number) => push_integer(out, *number),
        Cell::Float(number) => push_float(out, *number),
        Cell::Double(number) => push_float(out, *number),
        Cell::Spelled(text) => out.push_str(text),
        Cell::Text(text) => escape(out, &alterations.text(text)),
        Cell::Binary(bytes) => push_hex(out, "x'", alterations.bytes(bytes)),
        Cell::InvalidText(bytes) => push_hex(out, "text x'", alterations.bytes(bytes)),
        Cell::List(..) | Cell::Map(..) | Cell::Struct(..) => {
            escape(out, &alterations.nested(cell).unwrap_or_else(|start| start))
        }
    }
}

/// A cell's plain text, whole and with no escapes.
pub fn plain(cell: &Cell<'_>) -> String {
    let mut text = String::new();
    write_plain(&mut text, cell, &mut Alterations::cutting_at(usize::MAX), String::push_str);
    text
}

/// The digits go in one at a time, since in wasm copying a slice is a call to the host.
#[inline]
pub fn push_integer(out: &mut String, number: impl itoa::Integer) {
    for digit in itoa::Buffer::new().format(number).bytes() {
        // The mask shows the compiler that the character takes one byte.
        out.push(char::from(digit & 0x7f));
    }
}

/// The shortest digits that read back as the same number.
pub fn push_float(out: &mut String, number: impl zmij::Float + Into<f64> + Copy) {
    match number.into() {
        f64::INFINITY => out.push_str("Infinity"),
        f64::NEG_INFINITY => out.push_str("-Infinity"),
        _ => out.push_str(zmij::Buffer::new().format(number)),
    }
}

fn push_hex(out: &mut String, opening: &str, (bytes, mark): (&[u8], String)) {
    out.push_str(opening);
    out.extend(
        bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).filter_map(|digit| char::from_digit(digit.into(), 16)),
    );
    out.push('\'');
    out.push_str(&mark);
}

/// Whether text could be taken for the label of bytes.
pub fn looks_like_bytes(text: &str) -> bool {
    text.starts_with("x'") || text.starts_with("text x'")
}

/// Writes a character, as an escape if it would break a line, or hide or reorder text.
pub fn push_visible(out: &mut String, letter: char) {
    match letter {
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        '\0'..='\x1f'
        | '\x7f'..='\u{9f}'
        | '\u{200b}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{feff}'
        | '\u{e0000}'..='\u{e007f}' => {
            let _ = write!(out, "{}", letter.escape_unicode());
        }
        _ => out.push(letter),
    }
}

/// Text from outside, made unable to start a line of its own.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        push_visible(&mut line, letter);
    }
    line
}

/// Shortens text to `max_bytes`, the mark included.
pub fn clip(mut text: String, max_bytes: usize) -> String {
    const MARK: &str = "…[cut]";
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes.saturating_sub(MARK.len())));
        text.push_str(MARK);
    }
    text
}

/// Such as `1 row` or `2 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
