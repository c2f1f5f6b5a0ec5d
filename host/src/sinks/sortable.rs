//! Keeps the order of columns that came as text which does not sort as their values do, for SQL on a saved result.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_array::{ArrowPrimitiveType, Decimal128Array, IntervalMonthDayNanoArray, RecordBatch, StringArray};
use sqlmoat_contract::Result;
use sqlmoat_postgresql::{Order, interval_micros, money_units};

type Interval = <IntervalMonthDayNanoType as ArrowPrimitiveType>::Native;

const DAY_MICROS: i128 = 86_400_000_000;
const MONTH_DAYS: i128 = 30;

/// The columns that have an [`Order`].
#[derive(Default)]
pub struct Sortable(Vec<Column>);

struct Column {
    index: usize,
    order: Order,
    /// Whether an Arrow type holds every value so far. If not, the text stays, and a column of keys is added.
    has_own_type: bool,
    has_months: bool,
}

impl Sortable {
    pub fn of(first: &RecordBatch) -> Self {
        let fields = first.schema_ref().fields().iter().enumerate();
        let ordered = fields.filter_map(|(index, field)| Some((index, Order::of(field)?)));
        let column = |(index, order)| {
            let has_own_type = matches!(order, Order::Interval | Order::Money { .. });
            Column { index, order, has_own_type, has_months: false }
        };
        Self(ordered.map(column).collect())
    }

    pub fn observe(&mut self, batch: &RecordBatch) {
        for column in &mut self.0 {
            for text in texts(batch, column.index).into_iter().flatten().flatten() {
                column.has_months |= text.contains("mon") || text.contains("year");
                column.has_own_type &= match column.order {
                    Order::Interval => interval(text, false).is_some(),
                    _ => money_units(text).is_some(),
                };
            }
        }
    }

    /// Adds the names of the columns of keys, and gives notes on all that [`convert`](Self::convert) does.
    pub fn announce(&self, names: &mut Vec<String>) -> Vec<String> {
        let mut notes = Vec::new();
        for column in &self.0 {
            let name = names.get(column.index).cloned().unwrap_or_default();
            if !column.has_own_type {
                let mut key = format!("{name}_order");
                while names.iter().any(|taken| taken.eq_ignore_ascii_case(&key)) {
                    key.push('_');
                }
                notes
                    .push(format!("the saved column {name} is text; to sort it as the database does, order by {key}."));
                names.push(key);
            } else if column.has_months {
                notes.push(format!("the saved column {name} counts 30 days as a month, so that it sorts by length."));
            }
        }
        notes
    }

    pub fn convert(&self, batch: RecordBatch) -> Result<RecordBatch> {
        if self.0.is_empty() {
            return Ok(batch);
        }
        let mut arrays = batch.columns().to_vec();
        for Column { index, order, has_own_type, has_months } in &self.0 {
            let cells = texts(&batch, *index).ok_or_else(super::wrong_chunk)?.iter();
            match order {
                Order::Interval if *has_own_type => {
                    let spans = cells.map(|text| interval(text?, *has_months));
                    arrays[*index] = Arc::new(spans.collect::<IntervalMonthDayNanoArray>());
                }
                Order::Money { scale } if *has_own_type => {
                    let amounts: Decimal128Array = cells.map(|text| money_units(text?)).collect();
                    arrays[*index] = Arc::new(amounts.with_precision_and_scale(38, *scale)?);
                }
                _ => arrays.push(Arc::new(cells.map(|text| order.key(text?)).collect::<StringArray>())),
            }
        }
        Ok(RecordBatch::try_from_iter(arrays.into_iter().map(|array| ("", array)))?)
    }
}

fn texts(batch: &RecordBatch, index: usize) -> Option<&StringArray> {
    batch.columns().get(index)?.as_string_opt()
}

/// Arrow compares the months, then the days, then the rest. That is by length only if each part is carried over.
fn interval(text: &str, in_months: bool) -> Option<Interval> {
    let micros = interval_micros(text)?;
    let days = micros / DAY_MICROS;
    let nanos = (micros % DAY_MICROS * 1000) as i64;
    let (months, days) = if in_months { (days / MONTH_DAYS, days % MONTH_DAYS) } else { (0, days) };
    Some(IntervalMonthDayNanoType::make_value(months.try_into().ok()?, days.try_into().ok()?, nanos))
}
