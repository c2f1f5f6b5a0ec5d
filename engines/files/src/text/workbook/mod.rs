//! A workbook's sheets, streamed as delimited text so that their titles, headers and types are found the same way.

mod book;
mod lines;
mod package;

use std::io;
use std::sync::{Arc, OnceLock};

use calamine::DataRef;
use serde_json::json;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use self::book::Book;
use self::lines::{Lines, Oddities, cell_name};
use self::package::{ExcelTable, SheetPart};
use super::csv;
use super::input::Input;
use super::origin::Origin;
use super::pipe::pipe;
use super::remark::{Remark, Topic};
use super::scan::{Block, Blocks, Extent, Guide, Part};
use crate::Context;
use crate::cache::{Key, Weigh};
use crate::catalog::Location;
use crate::error::in_file;
use crate::options::FileOptions;

/// How much of a sheet is searched for merged cells when only its start is wanted.
const SAMPLED_SHEET_BYTES: u64 = 4 << 20;

impl Weigh for Vec<SheetPart> {
    fn bytes(&self) -> usize {
        self.iter().map(|sheet| (1 + sheet.tables.len()) * 256).sum()
    }
}

fn sheets(context: &Context, path: &str) -> Result<Arc<Vec<SheetPart>>> {
    let file = context.tree.open(path)?;
    let key = Key::new(format!("sheets {path}"), vec![file.version]);
    let load = || Book::open(file, path)?.visible_sheets().map_err(|error| in_file(path, error));
    context.shared.cache.get_or_load(&key, &context.call, load)
}

/// A rule names a sheet, and would not reach its cells under the name of an Excel Table.
fn tables_have_names(context: &Context) -> bool {
    context.shared.settings.policy.tables.is_empty()
}

/// The names under which a workbook is listed: its sheets, and the Excel Tables that share a sheet.
pub(crate) fn sheet_names(context: &Context, path: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for sheet in sheets(context, path)?.iter() {
        if sheet.tables.len() > 1 && tables_have_names(context) {
            names.extend(sheet.tables.iter().map(|table| table.name.clone()))
        } else {
            names.push(sheet.name.clone())
        }
    }
    Ok(names)
}

/// A sheet that is to be read, or one Excel Table in it.
pub(super) struct SheetSelection {
    book: Book,
    sheets: Arc<Vec<SheetPart>>,
    index: usize,
    table: Option<ExcelTable>,
    pub(super) origin: Origin,
    remarks: Vec<Remark>,
}

/// What the location and its options ask for of one workbook.
pub(super) fn select(
    context: &Context,
    location: &Location,
    path: &str,
    options: &FileOptions,
) -> Result<Vec<SheetSelection>> {
    let book = Book::open(context.tree.open(path)?, path)?;
    let sheets = sheets(context, path)?;
    let origin = Origin::new(path, location.format, &location.options);
    let listed = sheets.iter().map(|sheet| sheet.name.as_str()).collect::<Vec<_>>().join(", ");
    let same = |ours: &str, theirs: &str| ours.to_lowercase() == theirs.to_lowercase();
    let find_table = |index: usize, name: &str| sheets[index].tables.iter().find(|table| same(&table.name, name));
    let with_table = |name: &str| (0..sheets.len()).find(|&index| find_table(index, name).is_some());

    let mut table_name = options.excel_table.as_deref();
    let mut remarks = Vec::new();
    let indices = if let Some(name) = location.sheet.as_deref().or(options.sheet.as_deref()) {
        let mut index = sheets.iter().position(|sheet| same(&sheet.name, name));
        if index.is_none() && tables_have_names(context) {
            index = with_table(name);
            table_name = Some(name);
        }
        vec![index.ok_or_else(|| Error::NotFound(format!("{path} has only these sheets: {listed}")))?]
    } else if sheet_column(location, options).is_some() {
        (0..sheets.len()).collect()
    } else if let Some(index) = table_name.and_then(with_table) {
        vec![index]
    } else {
        let index = first_with_cells(&book, &sheets).map_err(|error| in_file(path, error))?;
        if sheets.len() > 1 {
            let name = &sheets[index].name;
            let sql = origin.sql(json!({"all_sheets": true}));
            let text = format!(
                "{path}: this is {name}, of its sheets {listed}. Name one as table.sheet, or read all with {sql}."
            );
            remarks.push(Remark::new(Topic::Sheets, path, text));
        }
        vec![index]
    };

    let names_lines = options.skip_lines.or(options.first_line).or(options.last_line).is_some();
    let selection = |index: usize| {
        let sheet = &sheets[index];
        let missing = |name| in_file(path, format!("the sheet {} has no Excel Table {name}", sheet.name));
        let table = match table_name {
            Some("") => None,
            Some(name) => Some(find_table(index, name).ok_or_else(|| missing(name))?),
            None if names_lines => None,
            None => sheet.tables.iter().min_by_key(|table| table.cells.start),
        };
        let origin = origin.clone().sheet(&sheet.name);
        let mut remarks = remarks.clone();
        if table_name.is_none()
            && let Some(table) = table
        {
            remarks.extend(report_other_tables(&origin, table, &sheet.tables));
        }
        Ok(SheetSelection { book: book.clone(), sheets: sheets.clone(), index, table: table.cloned(), origin, remarks })
    };
    indices.into_iter().map(selection).collect()
}

/// The name of the column that holds each row's sheet, if all sheets are read as one table.
pub(super) fn sheet_column(location: &Location, options: &FileOptions) -> Option<String> {
    if location.sheet.is_some() || options.sheet.is_some() {
        return None;
    }
    options.all_sheets.as_ref()?.name("sheet")
}

fn first_with_cells(book: &Book, sheets: &[SheetPart]) -> io::Result<usize> {
    if sheets.len() < 2 {
        return sheets.first().map(|_| 0).ok_or_else(|| io::Error::other("it has no visible sheet"));
    }
    let mut cells = book.cells()?;
    // The visit is stopped at the first value. Any other error shows again when that sheet is read.
    let stop_at_value = |cell: book::Cell<'_>| match cell.value {
        DataRef::Empty => Ok(()),
        _ => Err(io::ErrorKind::Interrupted.into()),
    };
    Ok(sheets.iter().position(|sheet| cells.visit(&sheet.name, stop_at_value).is_err()).unwrap_or(0))
}

fn report_other_tables(origin: &Origin, read: &ExcelTable, all: &[ExcelTable]) -> Option<Remark> {
    let others: Vec<_> = all.iter().map(|table| table.name.as_str()).filter(|name| *name != read.name).collect();
    let name = &origin.name;
    let sql = origin.sql(json!({"excel_table": others.first()?}));
    let text =
        format!("{name}: this is its Excel Table {}. For another ({}), use {sql}.", read.name, others.join(", "));
    Some(Remark::new(Topic::ExcelTable, name, text))
}

impl SheetSelection {
    pub(super) fn sheet(&self) -> &str {
        &self.sheets[self.index].name
    }

    pub(super) fn blocks(self, context: &Context, mut options: FileOptions, extent: Extent) -> Result<Blocks> {
        // An Excel Table says where its header is, and has no title or footer to be looked for.
        if let Some(table) = &self.table {
            options.skip_lines = Some(table.cells.start.0 as usize);
            options.last_line = Some(usize::MAX);
            options.header_rows = Some(usize::from(table.has_header));
        }
        let Self { book, sheets, index, table, origin, remarks } = self;
        let oddities = Arc::new(OnceLock::new());
        let call = context.call.clone();
        let found = oddities.clone();
        let fills_numbers = options.fill_merged == Some(true);
        let text = pipe(move |out| {
            let sheet = &sheets[index];
            let mut cells = book.cells()?;
            let searched = if extent == Extent::Starts { SAMPLED_SHEET_BYTES } else { u64::MAX };
            let merges =
                if book.may_have_merges(&sheet.path, searched)? { cells.merges(&sheet.name)? } else { Vec::new() };
            let mut lines = Lines::new(out, table.map(|table| table.cells), &merges, fills_numbers);
            // Empty cells write nothing, so the pipe alone would not stop a sheet of them.
            cells.visit(&sheet.name, |cell| match cell.position {
                (_, 0) if call.check().is_err() => Err(io::ErrorKind::TimedOut.into()),
                _ => lines.write(cell),
            })?;
            let _ = found.set(lines.finish()?);
            Ok(())
        });
        let mut rows = csv::sheet_blocks(Input::new(origin.clone(), text, extent.block_bytes()), &options, remarks)?;
        let mut oddities = Some(oddities);
        Ok(Box::new(move || match rows()? {
            Some(block) => Ok(Some(block)),
            None => {
                let found = oddities.take();
                let remarks = found.as_deref().and_then(OnceLock::get).map(|found| report(found, &origin, &options));
                Ok(remarks.map(|remarks| Box::new(Afterword(remarks)) as Box<dyn Block>))
            }
        }))
    }
}

fn report(found: &Oddities, origin: &Origin, options: &FileOptions) -> Vec<Remark> {
    let recalculate = "Open the workbook in a spreadsheet program and save it";
    let all = [
        (
            Topic::Formula,
            found.unsaved_formula,
            format!("is a formula with no saved value, and such cells are NULL. {recalculate}"),
        ),
        (
            Topic::Formula,
            found.zero_formula.filter(|_| !found.has_results),
            format!(
                "and all other formulas have the saved value 0, so they may never have been calculated. {recalculate}"
            ),
        ),
        (
            Topic::MergedNumber,
            found.merged_number.filter(|_| options.fill_merged.is_none()),
            format!(
                "is a number merged over several rows, and is in the first alone. To have it in each, use {}",
                origin.sql(json!({"fill_merged": true}))
            ),
        ),
        (Topic::StrayCell, found.stray, "lies far to the right of the table, and is left out".into()),
        (
            Topic::ExcelTable,
            found.outside.filter(|_| options.excel_table.is_none()),
            format!(
                "lies outside the Excel Table that is read. For the whole sheet, use {}",
                origin.sql(json!({"excel_table": ""}))
            ),
        ),
    ];
    let name = &origin.name;
    let remark = |(topic, cell, text): (Topic, Option<_>, String)| {
        Some(Remark::new(topic, name, format!("{name}: {} {text}.", cell_name(cell?))))
    };
    all.into_iter().filter_map(remark).collect()
}

/// What is known only once all of a sheet has been read.
struct Afterword(Vec<Remark>);

impl Block for Afterword {
    fn parse(&self, _: &Guide<'_>) -> Result<Part> {
        Ok(Part { remarks: self.0.clone(), ..Part::default() })
    }
}
