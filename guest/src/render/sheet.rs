//! Cells for a spreadsheet. A number is written as text only if it would lose digits before its point.

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

use super::cell::{Cell, reader};
use super::text::{counted, plain};
use crate::problem::Result;
use crate::wit::sink_types::Cell as SheetCell;

/// A spreadsheet keeps this many digits.
const MAX_DIGITS: usize = 15;

/// Rows are handed on about this many cells at a time.
const PART_CELLS: usize = 20_000;

#[derive(Default)]
pub struct Sheet {
    long_numbers: u64,
    rounded_numbers: u64,
}

impl Sheet {
    pub fn header(schema: &Schema) -> Vec<SheetCell> {
        schema.fields().iter().map(|field| SheetCell::Text(field.name().clone())).collect()
    }

    pub fn append(&mut self, batch: &RecordBatch, emit: impl Fn(Vec<Vec<SheetCell>>) -> Result<()>) -> Result<()> {
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns: Vec<_> = fields.map(|(field, array)| (reader(field, array), field.data_type())).collect();
        let step = (PART_CELLS / columns.len().max(1)).max(1);
        for start in (0..batch.num_rows()).step_by(step) {
            let row = |row| columns.iter().map(|(cells, data_type)| self.cell(&cells(row), data_type)).collect();
            emit((start..batch.num_rows().min(start + step)).map(row).collect())?;
        }
        Ok(())
    }

    fn cell(&mut self, cell: &Cell<'_>, data_type: &DataType) -> SheetCell {
        let text = || plain(cell);
        match cell {
            Cell::Null => SheetCell::Empty,
            Cell::Boolean(truth) => SheetCell::Boolean(*truth),
            Cell::Double(number) if number.is_finite() => SheetCell::Number(*number),
            Cell::Float(number) if number.is_finite() => text().parse().map_or(SheetCell::Empty, SheetCell::Number),
            Cell::Integer(_) => self.exact_number(text()),
            Cell::Spelled(_) if data_type.is_numeric() => self.exact_number(text()),
            Cell::Spelled(date) if fits_a_date_cell(date, data_type) => SheetCell::Date(text()),
            _ => SheetCell::Text(text()),
        }
    }

    fn exact_number(&mut self, digits: String) -> SheetCell {
        let unsigned = digits.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        match digits.parse() {
            Ok(number) if whole.len() <= MAX_DIGITS && f64::is_finite(number) => {
                let significant = format!("{whole}{fraction}").trim_matches('0').len();
                self.rounded_numbers += u64::from(significant > MAX_DIGITS);
                SheetCell::Number(number)
            }
            _ => {
                self.long_numbers += 1;
                SheetCell::Text(digits)
            }
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let fates = [
            (self.long_numbers, "before the point went in as text, so as not to be rounded"),
            (self.rounded_numbers, "lost the last places of the fraction. CSV and Parquet keep them"),
        ];
        let note = |(count, fate)| format!("{} of more than {MAX_DIGITS} digits {fate}.", counted(count, "number"));
        fates.into_iter().filter(|(count, _)| *count > 0).map(note).collect()
    }
}

/// A spreadsheet has no zones, nothing finer than a millisecond, and a wrong calendar before March 1900.
fn fits_a_date_cell(text: &str, data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Date64 | DataType::Timestamp(_, None))
        && text.len() <= "2024-03-10 02:30:00.000".len()
        && ("1900-03".."9999-13").contains(&text)
}
