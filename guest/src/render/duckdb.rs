//! duckdb_mcp's formats. Their numbers are bare, with every digit.

use arrow_schema::{DataType, Schema};

use super::cell::Cell;
use super::text::{Alterations, one_line, write_plain};
use super::{json, markdown};

#[derive(Clone, Copy, PartialEq)]
pub enum DuckdbFormat {
    /// An array of objects.
    Json,
    JsonLines,
    Markdown,
    /// Tabs between cells, and no header.
    Text,
}

impl DuckdbFormat {
    pub(super) fn has_keys(self) -> bool {
        matches!(self, Self::Json | Self::JsonLines)
    }

    pub(super) fn header(self, schema: &Schema) -> String {
        if self != Self::Markdown {
            return String::new();
        }
        let cells = schema.fields().iter().map(|field| markdown::text_row([field.name().as_str()]));
        let names: String = cells.map(|cell| format!("| {} ", &cell[1..cell.len() - 2])).collect();
        let rule = |kind: &DataType| if kind.is_numeric() { "---:|" } else { "---|" };
        format!("{names}|\n|{}\n", schema.fields().iter().map(|field| rule(field.data_type())).collect::<String>())
    }

    /// What goes before the first cell of a row, before each other, and after the last.
    pub(super) fn punctuation(self) -> [&'static str; 3] {
        match self {
            Self::Json => ["{", ",", "},"],
            Self::JsonLines => ["{", ",", "}\n"],
            Self::Markdown => ["| ", " | ", " |\n"],
            Self::Text => ["", "\t", "\n"],
        }
    }

    pub(super) fn write_cell(self, out: &mut String, cell: &Cell<'_>, is_number: bool, alterations: &mut Alterations) {
        match (self, cell) {
            (Self::Markdown, _) => markdown::write_cell(out, cell, alterations, false),
            (Self::Text, Cell::Null) => {}
            (Self::Json | Self::JsonLines, Cell::Integer(_) | Cell::Spelled(_)) if is_number => {
                write_plain(out, cell, alterations, String::push_str)
            }
            (Self::Json | Self::JsonLines, _) => json::write_cell(out, cell, alterations),
            (Self::Text, _) => write_plain(out, cell, alterations, |out, text| out.push_str(&one_line(text))),
        }
    }
}
