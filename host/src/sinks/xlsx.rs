//! Writes a workbook of one sheet, a row at a time.

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, XlsxError};
use sqlmoat_contract::sink_types::{Cell, Chunk};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use super::quota::{Metered, Share};
use super::{Encoder, not_stored, wrong_chunk};

/// About what a cell takes, beside its text, in the sheet's temporary XML.
const CELL_BYTES: usize = 40;

/// Wide enough for a date and time, which a narrow column would show as `####`.
const COLUMN_WIDTH: u8 = 20;

struct Xlsx {
    workbook: Workbook,
    file: Metered,
    working: Share,
    rows: u32,
}

pub fn encoder(file: Metered) -> Result<Box<dyn Encoder>> {
    let mut workbook = Workbook::new();
    workbook.set_tempdir(std::env::temp_dir()).map_err(not_stored)?;
    workbook.add_worksheet_with_constant_memory().and_then(|sheet| sheet.set_freeze_panes(1, 0)).map_err(not_stored)?;
    Ok(Box::new(Xlsx { workbook, working: file.working_share(), file, rows: 0 }))
}

impl Xlsx {
    fn write_rows(&mut self, rows: Vec<Vec<Cell>>) -> Result<(), XlsxError> {
        let sheet = self.workbook.worksheet_from_index(0)?;
        let [day, moment] = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"].map(|pattern| Format::new().set_num_format(pattern));
        for cells in rows {
            for (column, cell) in cells.into_iter().enumerate() {
                let row = self.rows;
                let column = u16::try_from(column).unwrap_or(u16::MAX);
                match cell {
                    Cell::Empty => continue,
                    Cell::Boolean(truth) => sheet.write_boolean(row, column, truth),
                    Cell::Number(number) => sheet.write_number(row, column, number),
                    Cell::Text(name) if row == 0 => sheet
                        .set_column_width(column, COLUMN_WIDTH)?
                        .write_string_with_format(row, column, name, &Format::new().set_bold()),
                    Cell::Text(text) => sheet.write_string(row, column, text),
                    Cell::Date(text) => match ExcelDateTime::parse_from_str(&text) {
                        Ok(date) => sheet.write_datetime_with_format(
                            row,
                            column,
                            date,
                            if text.contains(':') { &moment } else { &day },
                        ),
                        Err(_) => sheet.write_string(row, column, text),
                    },
                }?;
            }
            self.rows += 1;
        }
        Ok(())
    }
}

impl Encoder for Xlsx {
    fn write(&mut self, chunk: Chunk) -> Result<()> {
        let Chunk::Cells(rows) = chunk else { return Err(wrong_chunk()) };
        let bytes = |cell: &Cell| CELL_BYTES + if let Cell::Text(text) = cell { text.len() } else { 0 };
        self.working.grow(rows.iter().flatten().map(bytes).sum())?;
        self.write_rows(rows).map_err(|error| match error {
            XlsxError::RowColumnLimitError | XlsxError::MaxStringLengthExceeded => Error::Refused(
                "a sheet holds 1,048,576 rows and 16,384 columns, and a cell 32,767 characters; use another format"
                    .into(),
            ),
            other => not_stored(other),
        })
    }

    fn finish(mut self: Box<Self>, _: &Call) -> Result<(Metered, Vec<String>)> {
        self.workbook.save_to_writer(&mut self.file).map_err(not_stored)?;
        Ok((self.file, Vec::new()))
    }
}
