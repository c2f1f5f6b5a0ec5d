//! A workbook's sheet, written out as CSV so that its title, header and types are found the same way.

use std::fmt::Write;
use std::io::{BufReader, Cursor};
use std::sync::Arc;

use calamine::{DataRef, Reader, ReaderRef, SheetType, SheetVisible, Xlsx};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::csv;
use super::input::Input;
use super::scan::Blocks;
use crate::Context;
use crate::cache::{Key, Weigh};
use crate::error::in_file;
use crate::options::{Delimiter, FileOptions};
use crate::tree::{Opened, Tree};

type Workbook = Xlsx<BufReader<Opened>>;

impl Weigh for Vec<String> {
    fn bytes(&self) -> usize {
        self.iter().map(|name| name.len() + size_of::<String>()).sum()
    }
}

pub(crate) fn sheet_names(context: &Context, path: &str) -> Result<Arc<Vec<String>>> {
    let key = Key::new(format!("sheets {path}"), vec![context.tree.open(path)?.version]);
    context.shared.cache.get_or_load(&key, &context.call, || Ok(visible_sheets(&open(&context.tree, path)?)))
}

fn open(tree: &Tree, path: &str) -> Result<Workbook> {
    Xlsx::new(BufReader::new(tree.open(path)?)).map_err(|error| in_file(path, error))
}

/// Whoever shares a workbook may not know of its hidden sheets.
fn visible_sheets(workbook: &Workbook) -> Vec<String> {
    let sheets = workbook.sheets_metadata().iter();
    sheets
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect()
}

pub(super) fn blocks(
    tree: &Tree,
    path: &str,
    sheet: Option<&str>,
    options: FileOptions,
    block_bytes: usize,
) -> Result<Blocks> {
    let mut workbook = open(tree, path)?;
    let sheets = visible_sheets(&workbook);
    let name = sheets.iter().find(|name| sheet.is_none_or(|sheet| sheet.to_lowercase() == name.to_lowercase()));
    let name = name.ok_or_else(|| Error::NotFound(format!("{path} has only these sheets: {}", sheets.join(", "))))?;
    let unnamed = sheet.is_none() && sheets.len() > 1;
    let notes = unnamed
        .then(|| format!("{path}: this is the first of its sheets ({}); name one as table.sheet.", sheets.join(", ")));

    let range = workbook.worksheet_range_ref(name).map_err(|error| in_file(path, error))?;
    // Empty lines above keep a line's number that of its row.
    let mut text = "\n".repeat(range.start().map_or(0, |(row, _)| row as usize));
    for row in range.rows() {
        for cell in row {
            write_cell(&mut text, cell);
            text.push(',');
        }
        text.pop();
        text.push('\n');
    }
    let input = Input::new(&format!("{path}, sheet {name}"), Box::new(Cursor::new(text)), block_bytes);
    csv::blocks(
        input,
        &FileOptions { delimiter: Some(Delimiter(b',')), quoted: Some(true), ..options },
        notes.into_iter().collect(),
    )
}

fn write_cell(out: &mut String, cell: &DataRef<'_>) {
    let _ = match cell {
        DataRef::Empty => Ok(()),
        DataRef::Int(number) => write!(out, "{number}"),
        DataRef::Float(number) if number.abs() >= 2f64.powi(53) => write!(out, "{number:e}"),
        DataRef::Float(number) => write!(out, "{number}"),
        DataRef::Bool(truth) => write!(out, "{truth}"),
        DataRef::Error(error) => write!(out, "{error}"),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            write!(out, "\"{}\"", text.replace('"', "\"\""))
        }
        DataRef::SharedString(text) => write!(out, "\"{}\"", text.replace('"', "\"\"")),
        DataRef::DateTime(time) => match time.as_datetime() {
            Some(time_of_day) if time.as_f64() < 1.0 && !time.is_duration() => write!(out, "{}", time_of_day.time()),
            Some(day) if time.is_datetime() && time.as_f64().fract() == 0.0 => write!(out, "{}", day.date()),
            Some(moment) if time.is_datetime() => write!(out, "{moment}"),
            _ => {
                let seconds = (time.as_f64() * 86_400.0).round() as i64;
                let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.abs());
                write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            }
        },
    };
}
