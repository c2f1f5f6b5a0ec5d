//! CSV cells, as RFC 4180 has them. NULL is nothing, and the empty string is `""`.

use super::cell::Cell;
use super::text::{Cutter, looks_like_bytes, write_plain};

pub fn header(names: &[String]) -> String {
    let mut line = String::new();
    for name in names {
        quote(&mut line, name);
        line.push(',');
    }
    line.pop();
    line + "\n"
}

pub fn write_cell(out: &mut String, cell: &Cell<'_>, cutter: &mut Cutter) {
    if !matches!(cell, Cell::Null) {
        write_plain(out, cell, cutter, quote);
    }
}

fn quote(out: &mut String, text: &str) {
    let special = |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r');
    if text.is_empty() || text.bytes().any(special) || looks_like_bytes(text) {
        out.push('"');
        out.push_str(&text.replace('"', "\"\""));
        out.push('"');
    } else {
        out.push_str(text);
    }
}
