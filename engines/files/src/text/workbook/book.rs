//! Opens a workbook of any kind, and hands over a sheet's cells in order.

use std::io::{self, BufReader};

use calamine::{Data, DataRef, Dimensions, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, XlsOptions, Xlsb, Xlsx};
use sqlmoat_contract::Result;

use super::package::{self, SheetPart};
use crate::error::in_file;
use crate::format::recognise_any;
use crate::text::unpack::{Archive, open_archive};
use crate::tree::Opened;

/// The library holds all of an `.xls` file's cells in memory, empty ones too.
const MAX_XLS_CELLS: usize = 8 << 20;

/// A workbook of which nothing but the list of its parts has been read.
#[derive(Clone)]
pub(super) struct Book {
    file: Opened,
    kind: BookFormat,
}

#[derive(Clone, Copy, PartialEq)]
enum BookFormat {
    Xlsx,
    Xlsb,
    Xls,
    Ods,
}

pub(super) struct Cells(Sheets<BufReader<Opened>>);

pub(super) struct Cell<'a> {
    pub(super) position: (u32, u32),
    pub(super) value: DataRef<'a>,
    pub(super) is_formula: bool,
}

impl Book {
    /// Its contents say which kind it is, whatever its ending does.
    pub(super) fn open(file: Opened, path: &str) -> Result<Self> {
        let start = file.start().map_err(|error| in_file(path, error))?;
        if start.is_empty() {
            return Err(in_file(path, "the file is empty"));
        } else if start.starts_with(b"\xd0\xcf\x11\xe0") {
            return Ok(Self { file, kind: BookFormat::Xls });
        } else if !start.starts_with(b"PK\x03\x04")
            && let Some(truth) = recognise_any(&start)
        {
            return Err(in_file(path, format!("this is {truth}")));
        }
        let archive = open_archive(file.clone(), path)?;
        let has = |part| archive.index_for_name(part).is_some();
        let kind = match (has("content.xml"), has("xl/workbook.bin")) {
            (true, _) => BookFormat::Ods,
            (_, true) => BookFormat::Xlsb,
            _ => BookFormat::Xlsx,
        };
        Ok(Self { file, kind })
    }

    fn archive(&self) -> io::Result<Archive> {
        Ok(Archive::new(BufReader::new(self.file.clone()))?)
    }

    /// Whoever shares a workbook may not know of its hidden sheets, so they are left out.
    pub(super) fn visible_sheets(&self) -> io::Result<Vec<SheetPart>> {
        let parts = if self.kind == BookFormat::Xlsx { package::sheets(&mut self.archive()?) } else { Vec::new() };
        if !parts.is_empty() {
            return Ok(parts);
        }
        let Cells(workbook) = self.cells()?;
        let sheets = workbook.sheets_metadata().iter();
        Ok(sheets
            .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
            .map(|sheet| SheetPart { name: sheet.name.clone(), path: String::new(), tables: Vec::new() })
            .collect())
    }

    /// Merged cells are listed at a sheet's end, so a look at only `most_bytes` of a long sheet finds none.
    pub(super) fn may_have_merges(&self, part: &str, most_bytes: u64) -> io::Result<bool> {
        Ok(self.kind != BookFormat::Xlsx || package::may_have_merges(&mut self.archive()?, part, most_bytes)?)
    }

    pub(super) fn cells(&self) -> io::Result<Cells> {
        let reader = || BufReader::new(self.file.clone());
        Ok(Cells(match self.kind {
            BookFormat::Xlsx => Sheets::Xlsx(Xlsx::new(reader()).map_err(io::Error::other)?),
            BookFormat::Xlsb => Sheets::Xlsb(Xlsb::new(reader()).map_err(io::Error::other)?),
            BookFormat::Ods => Sheets::Ods(Ods::new(reader()).map_err(io::Error::other)?),
            // An .xlsx file with a password is wrapped as an .xls file is.
            BookFormat::Xls if matches!(Xlsx::new(reader()), Err(calamine::XlsxError::Password)) => {
                return Err(io::Error::other("it has a password; save it without one"));
            }
            BookFormat::Xls => {
                let mut options = XlsOptions::default();
                options.max_cells = MAX_XLS_CELLS;
                let damaged = |error| {
                    io::Error::other(format!(
                        "this is an .xls workbook that cannot be read ({error}); save it as .xlsx"
                    ))
                };
                Sheets::Xls(Xls::new_with_options(reader(), options).map_err(damaged)?)
            }
        }))
    }
}

impl Cells {
    pub(super) fn merges(&mut self, sheet: &str) -> io::Result<Vec<Dimensions>> {
        match &mut self.0 {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(io::Error::other),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(io::Error::other),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(io::Error::other),
            Sheets::Ods(_) => Ok(Vec::new()),
        }
    }

    pub(super) fn visit(&mut self, sheet: &str, mut visit: impl FnMut(Cell<'_>) -> io::Result<()>) -> io::Result<()> {
        match &mut self.0 {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
                while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(io::Error::other)? {
                    visit(Cell { position: cell.pos, value: cell.value, is_formula: cell.formula.is_some() })?;
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
                while let Some(cell) = cells.next_cell().map_err(io::Error::other)? {
                    visit(Cell { position: cell.get_position(), value: cell.get_value().clone(), is_formula: false })?;
                }
            }
            // The library has no stream for the others.
            book => {
                let range = book.worksheet_range(sheet).map_err(io::Error::other)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    let position = (top + row as u32, left + column as u32);
                    visit(Cell { position, value: borrowed(value), is_formula: false })?;
                }
            }
        }
        Ok(())
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Empty => DataRef::Empty,
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::String(text) => DataRef::SharedString(text),
        Data::DateTime(time) => DataRef::DateTime(*time),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
    }
}
