//! CSV cells, as RFC 4180 has them. NULL is nothing, and the empty string is `""`.

use memchr::memchr3;

use super::cell::Cell;
use super::text::{Alterations, looks_like_bytes, write_plain};

pub fn header(names: &[String], alterations: &mut Alterations) -> String {
    let mut line = String::new();
    for name in names {
        write_cell(&mut line, &Cell::Text(name), alterations);
        line.push(',');
    }
    line.pop();
    line + "\n"
}

pub fn write_cell(out: &mut String, cell: &Cell<'_>, alterations: &mut Alterations) {
    match (cell, &mut alterations.defused) {
        (Cell::Null, _) => {}
        (Cell::Text(text), Some(defused)) if is_formula(text) => {
            *defused += 1;
            quote(out, &format!("'{text}"));
        }
        _ => write_plain(out, cell, alterations, quote),
    }
}

/// Quotes do not stop a spreadsheet from running these. A signed number is harmless.
fn is_formula(text: &str) -> bool {
    if text.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric) {
        return false;
    }
    let opens =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    opens && !text.parse().is_ok_and(f64::is_finite)
}

fn quote(out: &mut String, text: &str) {
    // `memchr` looks at several bytes at a time.
    let has_delimiter = memchr3(b',', b';', b'\t', text.as_bytes()).is_some();
    let has_quote_or_break = memchr3(b'"', b'\n', b'\r', text.as_bytes()).is_some();
    if has_quote_or_break {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else if has_delimiter || text.is_empty() || looks_like_bytes(text) || looks_like_a_note(text) {
        out.push('"');
        out.push_str(text);
        out.push('"');
    } else {
        out.push_str(text);
    }
}

/// A client may join the rows and the block of notes that follows them.
fn looks_like_a_note(text: &str) -> bool {
    text.starts_with("Note:") || text.ends_with(" rows") || text == "1 row"
}
