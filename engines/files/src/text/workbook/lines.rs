//! Writes a sheet's cells as delimited text, a line for each row.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::io::{self, Write};

use calamine::{DataRef, Dimensions, ExcelDateTime};

use super::book::Cell;

/// A cell that lies this many columns to the right of all before it is no part of the table.
const STRAY_DISTANCE: u32 = 256;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

type Position = (u32, u32);

/// The first cell of each kind that a reader should be told about.
#[derive(Default)]
pub(super) struct Oddities {
    pub(super) unsaved_formula: Option<Position>,
    pub(super) zero_formula: Option<Position>,
    /// Whether any formula has another value than 0, which some programs save in place of a result.
    pub(super) has_results: bool,
    pub(super) merged_number: Option<Position>,
    pub(super) stray: Option<Position>,
    /// Beyond the Excel Table that is read.
    pub(super) outside: Option<Position>,
}

pub(super) struct Lines<'a> {
    out: &'a mut dyn Write,
    /// The only cells to write, if not all.
    bounds: Option<Dimensions>,
    fills_numbers: bool,
    /// The last row of each merged range of several rows, by its first cell.
    merges: HashMap<Position, u32>,
    /// By column: the last row that a merged cell above reaches, and its text.
    carried: BTreeMap<u32, (u32, String)>,
    /// Where the next text would go.
    at: Position,
    /// Whether there is text there already.
    is_taken: bool,
    widest: Option<u32>,
    text: String,
    oddities: Oddities,
}

impl<'a> Lines<'a> {
    pub(super) fn new(
        out: &'a mut dyn Write,
        bounds: Option<Dimensions>,
        merges: &[Dimensions],
        fills_numbers: bool,
    ) -> Self {
        let tall = merges.iter().filter(|merge| merge.end.0 > merge.start.0);
        Self {
            out,
            bounds,
            fills_numbers,
            merges: tall.map(|merge| (merge.start, merge.end.0)).collect(),
            carried: BTreeMap::new(),
            at: (0, 0),
            is_taken: false,
            widest: None,
            text: String::new(),
            oddities: Oddities::default(),
        }
    }

    pub(super) fn write(&mut self, cell: Cell<'_>) -> io::Result<()> {
        let position @ (row, column) = cell.position;
        let is_inside = self.bounds.is_none_or(|bounds| bounds.contains(row, column));
        if cell.is_formula && is_inside {
            self.note_formula(&cell);
        }
        if matches!(cell.value, DataRef::Empty) {
            return Ok(());
        } else if !is_inside {
            self.oddities.outside.get_or_insert(position);
            return Ok(());
        } else if self.widest.is_some_and(|widest| column > widest + STRAY_DISTANCE) {
            self.oddities.stray.get_or_insert(position);
            return Ok(());
        }
        let is_passed = position < self.at || (position == self.at && self.is_taken);
        let is_off_the_sheet = row >= MAX_ROWS || column >= MAX_COLUMNS;
        if is_passed || is_off_the_sheet {
            return Err(io::Error::other("its cells are out of order; open it and save it again"));
        }
        self.widest = self.widest.max(Some(column));
        self.move_to(position)?;
        self.text.clear();
        write_value(&mut self.text, &cell.value);
        if let Some(&last_row) = self.merges.get(&position) {
            // An amount in each of its rows would be added up several times.
            if self.fills_numbers || !matches!(cell.value, DataRef::Int(_) | DataRef::Float(_)) {
                self.carried.insert(column, (last_row, self.text.clone()));
            } else {
                self.oddities.merged_number.get_or_insert(position);
            }
        }
        self.is_taken = true;
        self.out.write_all(self.text.as_bytes())
    }

    pub(super) fn finish(mut self) -> io::Result<Oddities> {
        self.move_to((self.at.0 + 1, 0))?;
        Ok(self.oddities)
    }

    fn note_formula(&mut self, cell: &Cell<'_>) {
        match cell.value {
            DataRef::Empty => _ = self.oddities.unsaved_formula.get_or_insert(cell.position),
            DataRef::Float(0.0) => _ = self.oddities.zero_formula.get_or_insert(cell.position),
            _ => self.oddities.has_results = true,
        }
    }

    /// Ends lines and fields up to there. Rows with no cell of their own stay empty, even under a merged cell.
    fn move_to(&mut self, (row, column): Position) -> io::Result<()> {
        if row > self.at.0 {
            self.carry_before(MAX_COLUMNS)?;
            self.repeat(b'\n', row - self.at.0)?;
            self.at = (row, 0);
            self.is_taken = false;
            self.carried.retain(|_, (last_row, _)| *last_row >= row);
        }
        self.carry_before(column)?;
        self.move_right(column)
    }

    /// Writes the merged cells from above that lie between here and `column`.
    fn carry_before(&mut self, column: u32) -> io::Result<()> {
        loop {
            let free = self.at.1 + u32::from(self.is_taken);
            let Some((&next, (_, text))) = self.carried.range(free.min(column)..column).next() else { return Ok(()) };
            let text = text.clone();
            self.move_right(next)?;
            self.out.write_all(text.as_bytes())?;
            self.is_taken = true;
        }
    }

    fn move_right(&mut self, column: u32) -> io::Result<()> {
        self.repeat(b',', column - self.at.1)?;
        (self.at.1, self.is_taken) = (column, false);
        Ok(())
    }

    fn repeat(&mut self, byte: u8, count: u32) -> io::Result<()> {
        (0..count).try_for_each(|_| self.out.write_all(&[byte]))
    }
}

/// Such as `B7`.
pub(super) fn cell_name((row, column): Position) -> String {
    let places = std::iter::successors(Some(column), |column| (column / 26).checked_sub(1));
    let letters: Vec<_> = places.map(|column| char::from(b'A' + (column % 26) as u8)).collect();
    format!("{}{}", letters.iter().rev().collect::<String>(), u64::from(row) + 1)
}

fn write_value(out: &mut String, value: &DataRef<'_>) {
    let _ = match value {
        DataRef::Empty => Ok(()),
        DataRef::Int(number) => write!(out, "{number}"),
        DataRef::Float(number) if number.abs() >= 2f64.powi(53) => write!(out, "{number:e}"),
        DataRef::Float(number) => write!(out, "{number}"),
        DataRef::Bool(truth) => write!(out, "{truth}"),
        DataRef::Error(error) => return write_text(out, &error.to_string()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            return write_text(out, text);
        }
        DataRef::SharedString(text) => return write_text(out, text),
        DataRef::DateTime(time) => write_time(out, time),
    };
}

fn write_text(out: &mut String, text: &str) {
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out.push_str("\\n"),
            _ => out.push(letter),
        }
    }
    out.push('"');
}

fn write_time(out: &mut String, time: &ExcelDateTime) -> std::fmt::Result {
    let days = time.as_f64();
    let moment = if !time.is_duration() && days >= 0.0 { time.as_datetime() } else { None };
    match moment {
        Some(time_of_day) if days < 1.0 => write!(out, "{}", time_of_day.time()),
        Some(day) if days.fract() == 0.0 => write!(out, "{}", day.date()),
        Some(moment) => write!(out, "{moment}"),
        None => {
            let sign = if days < 0.0 { "-" } else { "" };
            let millis = (days.abs() * 86_400_000.0).round() as u64;
            let seconds = (millis % 60_000) as f64 / 1000.0;
            write!(out, "{sign}PT{}H{}M{seconds}S", millis / 3_600_000, millis / 60_000 % 60)
        }
    }
}
