//! A column of plain values: tries the narrowest kind left, and rules kinds out by the values that fail.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, Int8Array, PrimitiveArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType};

use super::habits::{Habits, find_versions};
use super::kind::{Kind, Kinds};
use super::number::{self, Width};
use super::rules::Rules;
use super::time::{self, Order, Precision};
use crate::options::{DateOrder, DecimalMark};

/// Among this many numbers or dates, a value that is neither is worth a note.
const ESTABLISHED: usize = 3;

/// Text as short as this in capitals, like `NA`, `EU` or `APAC`, is a code.
const MAX_CODE_LENGTH: usize = 5;

const MICROS_PER_DAY: i64 = 86_400_000_000;

#[derive(Clone)]
pub(in crate::text) struct Leaf {
    pub(super) kinds: Kinds,
    /// Set by the configuration, so that zeros in front and digits beyond a double's may be dropped.
    pub(super) forced: bool,
    /// The most digits after the mark, for decimals.
    scale: u8,
    /// A bit for each word for NULL that it holds.
    pub(super) markers: u32,
    /// For text: the bits of those words that do mean NULL in it.
    pub(super) null_markers: u32,
    pub(super) only_codes: bool,
    /// The value that made text of what had been numbers or dates, and where it is.
    pub(super) misfit: Option<(String, String)>,
    established: bool,
    pub(in crate::text) habits: Habits,
}

type Cells<'a> = [Option<&'a str>];

impl Leaf {
    pub(super) fn new(kinds: Kinds) -> Self {
        Self {
            kinds,
            forced: false,
            scale: 0,
            markers: 0,
            null_markers: 0,
            only_codes: true,
            misfit: None,
            established: false,
            habits: Habits::default(),
        }
    }

    /// Blocks can rule out all of a configured type between them. Reading them again finds the value to blame.
    pub(super) fn kind(&self) -> Kind {
        self.kinds.first().unwrap_or(Kind::Text)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.kinds = self.kinds.and(other.kinds);
        self.scale = self.scale.max(other.scale);
        self.markers |= other.markers;
        self.only_codes &= other.only_codes;
        self.established |= other.established;
        self.habits.merge(&other.habits);
        self.misfit = self.misfit.take().or_else(|| other.misfit.clone());
    }

    pub(in crate::text) fn keep_to_mark(&mut self, mark: DecimalMark) {
        self.kinds = self.kinds.only(|kind| kind.allowed_with_mark(mark));
    }

    /// JSON says what a value is by its first byte: `"5"` is no number.
    pub(in crate::text) fn saw_json(&mut self, first: u8) {
        if !self.forced {
            self.kinds = self.kinds.only(|kind| match (kind, first) {
                (Kind::Text, _) | (Kind::Boolean, b't' | b'f') | (Kind::Time(..), b'"') => true,
                (Kind::Integer | Kind::Number(DecimalMark::Point, _), first) => first == b'-' || first.is_ascii_digit(),
                _ => false,
            });
        }
    }

    pub(super) fn data_type(&self) -> DataType {
        self.clone().read_as(self.kind(), &[], &[]).expect("no cell can fail").data_type().clone()
    }

    /// Fails, with the row, only if the configuration has set a type that a value does not have.
    pub(in crate::text) fn read(
        &mut self,
        cells: &Cells<'_>,
        rules: &Rules,
        place: impl Fn(usize) -> String,
    ) -> Result<ArrayRef, usize> {
        let mut last_failure = 0;
        while let Some(kind) = self.kinds.first() {
            match self.read_as(kind, cells, &rules.markers) {
                Ok(array) => {
                    self.established |= kind.is_value() && array.len() - array.null_count() >= ESTABLISHED;
                    self.note_habits(cells, &array);
                    return Ok(array);
                }
                Err(row) => {
                    let cell = &cells[row..=row];
                    self.kinds = self
                        .kinds
                        .only(|other| other != kind && self.clone().read_as(other, cell, &rules.markers).is_ok());
                    self.established |= kind.is_value() && cells[..row].iter().flatten().nth(ESTABLISHED - 1).is_some();
                    let value = cell[0].unwrap_or_default();
                    // A code such as 01234, or a number that JSON wrote as a string, is meant as text.
                    let stands_out =
                        || self.established || (!super::looks_like_data(value) && starts_like_values(cells));
                    if self.kind() == Kind::Text && stands_out() {
                        self.misfit = Some((format!("{value:.40}"), place(row)));
                    }
                    last_failure = row;
                }
            }
        }
        Err(last_failure)
    }

    fn note_habits(&mut self, cells: &Cells<'_>, array: &ArrayRef) {
        let mut values = (0..cells.len()).filter(|row| array.is_valid(*row)).filter_map(|row| cells[row]);
        match self.kind() {
            Kind::Time(..) => {
                self.habits.dotted_dates |= values.next().is_some_and(|date| date.matches('.').count() > 1)
            }
            kind if kind.is_number() => self.habits.not_all_plus |= values.any(|text| !text.trim().starts_with('+')),
            _ => {}
        }
    }

    /// To be called with the cells that were just read, unless their format says that they are numbers.
    pub(in crate::text) fn look_for_versions(&mut self, cells: &Cells<'_>) {
        if self.kind() == Kind::Number(DecimalMark::Point, Width::Double)
            && !self.forced
            && self.habits.versions.is_none()
        {
            self.habits.versions = find_versions(cells, self.habits.text_cells);
        }
    }

    /// Fails with the first row that is not of this kind.
    pub(super) fn read_as(&mut self, kind: Kind, cells: &Cells<'_>, markers: &[String]) -> Result<ArrayRef, usize> {
        let forced = self.forced;
        let mut column = Column { cells, markers, seen: &mut self.markers };
        Ok(match kind {
            Kind::Empty => column.check(|_| false).map(|()| text(&vec![None; cells.len()]))?,
            Kind::Integer => Arc::new(column.parse::<Int64Type>(number::plain_integer)?),
            Kind::EitherMark(DecimalMark::Point) => {
                let value = |text: &str| {
                    if number::could_be_either(text, DecimalMark::Point) { text.parse().ok() } else { None }
                };
                Arc::new(column.parse::<Float64Type>(value)?)
            }
            Kind::EitherMark(mark) => column.check(|text| number::could_be_either(text, mark)).map(|()| text(cells))?,
            Kind::Number(mark, Width::Integer) => {
                Arc::new(column.parse::<Int64Type>(|text| number::integer(text, mark, forced))?)
            }
            Kind::Number(mark, Width::Double) => {
                Arc::new(column.parse::<Float64Type>(|text| number::double(text, mark, forced))?)
            }
            Kind::Number(mark, Width::Decimal) => {
                let scales = cells.iter().flatten().filter_map(|text| number::scale(text.trim(), mark, forced));
                let scale = scales.fold(self.scale, u8::max);
                let units = column.parse::<Decimal128Type>(|text| number::decimal(text, mark, scale, forced))?;
                self.scale = scale;
                Arc::new(units.with_data_type(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale as i8)))
            }
            Kind::Time(Order::Either, precision) => {
                let orders = [DateOrder::DayFirst, DateOrder::MonthFirst].map(Order::Known);
                column
                    .check(|text| orders.iter().all(|order| time::micros(text, *order, precision).is_some()))
                    .map(|()| text(cells))?
            }
            Kind::Time(order, Precision::Day) => {
                let day = |text: &str| Some((time::micros(text, order, Precision::Day)? / MICROS_PER_DAY) as i32);
                Arc::new(column.parse::<Date32Type>(day)?)
            }
            Kind::Time(order, precision) => {
                let times = column.parse::<TimestampMicrosecondType>(|text| time::micros(text, order, precision))?;
                Arc::new(times.with_timezone_opt((precision == Precision::Zoned).then_some("UTC")))
            }
            Kind::ShortYear => column.check(time::has_short_year).map(|()| text(cells))?,
            Kind::Duration => Arc::new(column.parse::<DurationMicrosecondType>(time::duration)?),
            Kind::Boolean => {
                let truth = |text: &str| {
                    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|truth| truth as i8)
                };
                let truths: Int8Array = column.parse(truth)?;
                Arc::new(BooleanArray::from_unary(&truths, |truth| truth == 1))
            }
            Kind::Text => {
                let is_code =
                    |text: &str| text.len() <= MAX_CODE_LENGTH && text.bytes().all(|byte| byte.is_ascii_uppercase());
                let longest = markers.iter().map(String::len).max().unwrap_or(0);
                for text in cells.iter().flatten() {
                    if text.len() > longest || !column.is_marker(text) {
                        self.only_codes = self.only_codes && is_code(text);
                    }
                }
                text(cells)
            }
        })
    }
}

/// Whether most of the first cells are numbers or dates, perhaps as a spreadsheet dresses them.
fn starts_like_values(cells: &Cells<'_>) -> bool {
    let dress = |letter: char| letter.is_whitespace() || "$€£¥₹%()-".contains(letter);
    let first = cells.iter().flatten().filter(|text| !text.trim().is_empty()).take(2 * ESTABLISHED - 1);
    first.filter(|text| super::is_value(text.trim_matches(dress))).count() >= ESTABLISHED
}

struct Column<'a> {
    cells: &'a Cells<'a>,
    markers: &'a [String],
    seen: &'a mut u32,
}

impl Column<'_> {
    fn is_marker(&mut self, text: &str) -> bool {
        let same = |marker: &String| marker.as_bytes().first() == text.as_bytes().first() && marker == text;
        self.markers.iter().position(same).map(|index| *self.seen |= 1 << index.min(31)).is_some()
    }

    fn parse<T: ArrowPrimitiveType>(
        &mut self,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<PrimitiveArray<T>, usize> {
        // A configured word for NULL, such as -999, may itself be a number.
        let markers_first = self.markers.iter().any(|marker| parse(marker).is_some());
        let mut present = BooleanBufferBuilder::new(self.cells.len());
        present.append_n(self.cells.len(), true);
        let mut values = vec![T::Native::default(); self.cells.len()];
        for (row, (cell, slot)) in self.cells.iter().zip(&mut values).enumerate() {
            let value = match *cell {
                Some(text) => match if markers_first { None } else { parse(text) } {
                    None if self.is_marker(text.trim()) || (text.trim().is_empty() && !self.markers.is_empty()) => None,
                    None => Some(parse(text.trim()).ok_or(row)?),
                    value => value,
                },
                None => None,
            };
            match value {
                Some(value) => *slot = value,
                None => present.set_bit(row, false),
            }
        }
        Ok(PrimitiveArray::new(
            values.into(),
            Some(NullBuffer::new(present.finish())).filter(|nulls| nulls.null_count() > 0),
        ))
    }

    fn check(&mut self, fits: impl Fn(&str) -> bool) -> Result<(), usize> {
        self.parse::<Int8Type>(|text| fits(text).then_some(0)).map(drop)
    }
}

fn text(cells: &Cells<'_>) -> ArrayRef {
    let mut builder = StringBuilder::with_capacity(cells.len(), cells.iter().flatten().map(|text| text.len()).sum());
    for cell in cells.iter() {
        builder.append_option(*cell);
    }
    Arc::new(builder.finish())
}
