//! JSON cells. What a JSON reader would round or reject is written as a string.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::cell::Cell;
use super::text::{Alterations, push_float, push_integer};

/// The largest integer that every JSON reader keeps exact.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub fn write_cell(out: &mut String, cell: &Cell<'_>, alterations: &mut Alterations) {
    match cell {
        Cell::Text(text) => write_string(out, &alterations.text(text)),
        Cell::Binary(bytes) => write_bytes(out, "base64", alterations.bytes(bytes)),
        Cell::InvalidText(bytes) => write_bytes(out, "text_base64", alterations.bytes(bytes)),
        Cell::List(..) | Cell::Map(..) | Cell::Struct(..) => match alterations.nested(cell) {
            Ok(whole) => out.push_str(&whole),
            Err(start) => write_string(out, &start),
        },
        _ => write_whole(out, cell, usize::MAX),
    }
}

/// Writes a cell uncut, but may leave out items once `out` is longer than `enough`.
pub fn write_whole(out: &mut String, cell: &Cell<'_>, enough: usize) {
    match cell {
        Cell::Null => out.push_str("null"),
        Cell::Boolean(truth) => out.push_str(if *truth { "true" } else { "false" }),
        Cell::Integer(number) => {
            quote_if(out, number.unsigned_abs() > MAX_SAFE_INTEGER, |out| push_integer(out, *number))
        }
        Cell::Float(number) => quote_if(out, !number.is_finite(), |out| push_float(out, *number)),
        Cell::Double(number) => quote_if(out, !number.is_finite(), |out| push_float(out, *number)),
        Cell::Spelled(text) => quote_if(out, true, |out| out.push_str(text)),
        Cell::Text(text) => write_string(out, &text[..text.ceil_char_boundary(enough)]),
        Cell::Binary(bytes) => write_bytes(out, "base64", (&bytes[..enough.min(bytes.len())], String::new())),
        Cell::InvalidText(bytes) => write_bytes(out, "text_base64", (&bytes[..enough.min(bytes.len())], String::new())),
        Cell::List(items, rows) => {
            write_items(out, ['[', ']'], rows.clone(), enough, |out, row| write_whole(out, &items(row), enough));
        }
        Cell::Struct(members, row) => write_items(out, ['{', '}'], members.iter(), enough, |out, (name, cells)| {
            write_string(out, name);
            out.push(':');
            write_whole(out, &cells(*row), enough);
        }),
        Cell::Map(entries, rows) => write_items(out, ['{', '}'], rows.clone(), enough, |out, row| {
            let mut key = String::new();
            write_whole(&mut key, &entries[0](row), enough);
            if key.starts_with('"') {
                out.push_str(&key)
            } else {
                write_string(out, &key)
            }
            out.push(':');
            write_whole(out, &entries[1](row), enough);
        }),
    }
}

fn write_items<T>(
    out: &mut String,
    [opening, closing]: [char; 2],
    items: impl Iterator<Item = T>,
    enough: usize,
    write: impl Fn(&mut String, T),
) {
    out.push(opening);
    for (index, item) in items.enumerate() {
        if out.len() > enough {
            break;
        }
        if index > 0 {
            out.push(',');
        }
        write(out, item);
    }
    out.push(closing);
}

fn quote_if(out: &mut String, quoted: bool, write: impl FnOnce(&mut String)) {
    let quote = if quoted { "\"" } else { "" };
    out.push_str(quote);
    write(out);
    out.push_str(quote);
}

pub fn write_string(out: &mut String, text: &str) {
    if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        quote_if(out, true, |out| out.push_str(text));
    } else {
        out.push_str(&serde_json::to_string(text).expect("a string always serialises"));
    }
}

fn write_bytes(out: &mut String, label: &str, (bytes, mark): (&[u8], String)) {
    out.push_str(&format!(r#"{{"{label}":"{}{mark}"}}"#, BASE64_STANDARD.encode(bytes)));
}
