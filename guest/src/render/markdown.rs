//! Markdown cells. Whatever a value holds, it stays one cell on one line, and reads as no other value.

use super::cell::Cell;
use super::text::{Alterations, looks_like_bytes, push_visible, write_plain};

/// A row of cells that are all plain text, such as a header.
pub fn text_row<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let mut row = String::from("|");
    for cell in cells {
        escape(&mut row, cell);
        row.push('|');
    }
    row + "\n"
}

pub fn header(names: &[String]) -> String {
    format!("{}|{}\n", text_row(names.iter().map(String::as_str)), "-|".repeat(names.len()))
}

/// In a `mixed` column all text is quoted, to tell `"1"` from `1`.
pub fn write_cell(out: &mut String, cell: &Cell<'_>, alterations: &mut Alterations, mixed: bool) {
    let quoted = matches!(cell, Cell::Text(text) if mixed || is_ambiguous(text));
    if quoted {
        out.push('"');
    }
    write_plain(out, cell, alterations, escape);
    if quoted {
        out.push('"');
    }
}

fn is_ambiguous(text: &str) -> bool {
    text.is_empty() || text == "NULL" || text.starts_with(['"', ' ']) || text.ends_with(' ') || looks_like_bytes(text)
}

fn escape(out: &mut String, text: &str) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'|' | b'\\' | b'<' | b']')) {
        return out.push_str(text);
    }
    for (at, letter) in text.char_indices() {
        // A client that shows the table must not find a tag, a link or an image in it.
        let opens_markup = match letter {
            '<' => text[at + 1..].starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next)),
            '(' => text[..at].ends_with(']'),
            _ => false,
        };
        if opens_markup || letter == '|' || letter == '\\' {
            out.push('\\');
        }
        push_visible(out, letter);
    }
}
