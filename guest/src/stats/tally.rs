//! One column's statistics, in bounded memory.

#[path = "../../../libs/typed/src/order.rs"]
mod order;

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType, Field, TimeUnit};
use rustc_hash::{FxHashMap, FxHashSet};

use self::order::Order;
use crate::render::{Scalar, cut_text, scalar_reader};

/// Beyond this many values their number is estimated, to within about 3%.
const SAMPLED_HASHES: usize = 2048;
const SHOWN_CHARS: usize = 40;
const FREQUENT: usize = 3;

#[derive(Default)]
pub struct Tally {
    nulls: u64,
    values: u64,
    /// Each value's count, and its text once it has repeated.
    counts: FxHashMap<u64, (u64, Option<Box<str>>)>,
    /// Once `counts` is full: the hashes that end in `zeros` zero bits, a known share of them all.
    sampled: Option<FxHashSet<u64>>,
    zeros: u32,
    range: Option<[Scalar<'static>; 2]>,
    /// For text that does not sort as its values do.
    order: Option<Order>,
}

impl Tally {
    pub fn of(field: &Field) -> Self {
        Self { order: Order::of(field), ..Self::default() }
    }

    /// The commonest types are counted as they are stored, since making a `Scalar` of each value costs more than the rest.
    pub fn add_column(&mut self, batch: &RecordBatch, column: usize, max_counted: usize) {
        let array = batch.column(column);
        let value_at = scalar_reader(batch, column);
        // Text that has a type of its own, such as a long number, does not sort as text.
        let is_plain = self.order.is_none() && batch.schema_ref().field(column).metadata().is_empty();
        match array.data_type() {
            DataType::Int32 => self.add_stored(numbers::<Int32Type>(array), number_hash, value_at, max_counted),
            DataType::Int64 => self.add_stored(numbers::<Int64Type>(array), number_hash, value_at, max_counted),
            DataType::Date32 => self.add_stored(numbers::<Date32Type>(array), number_hash, value_at, max_counted),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.add_stored(numbers::<TimestampMicrosecondType>(array), number_hash, value_at, max_counted)
            }
            DataType::Decimal128(..) => {
                self.add_stored(array.as_primitive::<Decimal128Type>().iter(), hash, value_at, max_counted)
            }
            DataType::Utf8 if is_plain => self.add_stored(array.as_string::<i32>().iter(), hash, value_at, max_counted),
            _ => {
                for row in 0..array.len() {
                    self.add(&value_at(row), max_counted);
                }
            }
        }
    }

    /// For values whose stored form sorts as they do.
    fn add_stored<'a, Stored: Copy + Ord>(
        &mut self,
        column: impl Iterator<Item = Option<Stored>>,
        hash: impl Fn(Stored) -> u64,
        value_at: impl Fn(usize) -> Scalar<'a>,
        max_counted: usize,
    ) {
        // The least and the most of the values that may be new, each with its row.
        let mut range = None;
        for (row, stored) in column.enumerate() {
            let Some(stored) = stored else {
                self.nulls += 1;
                continue;
            };
            if !self.count(hash(stored), || shown(&value_at(row)), max_counted) {
                let [least, most] = range.get_or_insert([(stored, row); 2]);
                if stored < least.0 {
                    *least = (stored, row);
                } else if stored > most.0 {
                    *most = (stored, row);
                }
            }
        }
        for (_, row) in range.into_iter().flatten() {
            self.widen(&value_at(row));
        }
    }

    fn add(&mut self, value: &Scalar<'_>, max_counted: usize) {
        let hash = match value {
            Scalar::Null => return self.nulls += 1,
            Scalar::Integer(number) => number_hash(*number),
            Scalar::Real(number) => mixed(!number.to_bits()),
            other => hash(&*other.text()),
        };
        if !self.count(hash, || shown(value), max_counted) {
            self.widen(value);
        }
    }

    /// Returns whether the value is known to have come before.
    #[inline]
    fn count(&mut self, hash: u64, text: impl FnOnce() -> String, max_counted: usize) -> bool {
        self.values += 1;
        if let Some((count, kept_text)) = self.counts.get_mut(&hash) {
            *count += 1;
            kept_text.get_or_insert_with(|| text().into());
            return true;
        }
        if self.counts.len() < max_counted {
            self.counts.insert(hash, (1, None));
        } else if hash.trailing_zeros() >= self.zeros {
            let sampled = self.sampled.get_or_insert_default();
            sampled.insert(hash);
            if sampled.len() > SAMPLED_HASHES {
                self.zeros += 1;
                sampled.retain(|hash| hash.trailing_zeros() >= self.zeros);
            }
        }
        false
    }

    fn widen(&mut self, value: &Scalar<'_>) {
        let owned = || match value {
            Scalar::Integer(number) => Scalar::Integer(*number),
            Scalar::Real(number) => Scalar::Real(*number),
            Scalar::Exact(number, text) => Scalar::Exact(*number, text.to_string().into()),
            other => Scalar::Text(other.text().into_owned().into()),
        };
        let key = |value: &Scalar<'_>| self.order.as_ref()?.key(&value.text());
        let own_key = key(value);
        let order =
            |value, bound: &Scalar<'_>| if own_key.is_some() { own_key.cmp(&key(bound)) } else { order(value, bound) };
        match &mut self.range {
            _ if matches!(value, Scalar::Unordered(_)) || value.number().is_some_and(f64::is_nan) => {}
            // Such as a value that has been redacted.
            _ if self.order.is_some() && own_key.is_none() => {}
            None => self.range = Some([owned(), owned()]),
            Some([least, _]) if order(value, least).is_lt() => *least = owned(),
            Some([_, most]) if order(value, most).is_gt() => *most = owned(),
            Some(_) => {}
        }
    }

    /// Nulls, distinct values, the least, the most, and the frequent ones with their counts.
    pub fn cells(&self) -> [String; 5] {
        let uncounted = self.sampled.as_ref().map_or(0, |sampled| (sampled.len() as u64) << self.zeros);
        let distinct = (self.counts.len() as u64 + uncounted).min(self.values);
        // A value that came late has no count, so those of a full table may not be the highest.
        let least = if self.sampled.is_some() { self.values / 100 } else { 0 };
        let repeated = self
            .counts
            .values()
            .filter_map(|(count, text)| Some((*count, text.as_deref()?)))
            .filter(|(count, _)| *count > least);
        let mut repeated: Vec<_> = repeated.collect();
        repeated.sort_unstable_by_key(|(count, text)| (u64::MAX - count, *text));
        let frequent: Vec<_> = repeated.iter().take(FREQUENT).map(|(count, text)| format!("{text} ×{count}")).collect();
        let [least, most] = self.range.as_ref().map(|range| range.each_ref().map(shown)).unwrap_or_default();
        [
            self.nulls.to_string(),
            format!("{}{distinct}", if self.zeros > 0 { "~" } else { "" }),
            least,
            most,
            frequent.join(", "),
        ]
    }
}

/// Numbers come before text, as on SQLite.
fn order(one: &Scalar<'_>, other: &Scalar<'_>) -> Ordering {
    let digits = |text: &str| text.split('.').next().map(str::len);
    match (one, other, one.number(), other.number()) {
        (Scalar::Integer(one), Scalar::Integer(other), ..) => one.cmp(other),
        (Scalar::Exact(number, one), Scalar::Exact(same, other), ..) if number == same => {
            let by_size = (digits(one), one).cmp(&(digits(other), other));
            if *number < 0.0 { by_size.reverse() } else { by_size }
        }
        (.., Some(one), Some(other)) => one.total_cmp(&other),
        (.., None, None) => one.text().cmp(&other.text()),
        (.., one, other) => one.is_none().cmp(&other.is_none()),
    }
}

/// Text is quoted as in SQL, so that it cannot pass for a count or for the next value.
fn shown(value: &Scalar<'_>) -> String {
    let text = value.text();
    let short = || cut_text(&text, SHOWN_CHARS).unwrap_or_else(|| text.to_string());
    match value {
        Scalar::Text(_) => format!("'{}'", short().replace('\'', "''")),
        Scalar::Unordered(_) => short(),
        _ => text.into(),
    }
}

fn numbers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> impl Iterator<Item = Option<i64>> {
    array.as_primitive::<T>().iter().map(|number| number.map(Into::into))
}

fn number_hash(number: i64) -> u64 {
    mixed(number as u64)
}

fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// SplitMix64's last step, which maps no two numbers to one.
fn mixed(number: u64) -> u64 {
    let step = |number: u64, shift: u32| number ^ (number >> shift);
    step(step(step(number, 30).wrapping_mul(0xbf58_476d_1ce4_e5b9), 27).wrapping_mul(0x94d0_49bb_1331_11eb), 31)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Date32Array, Decimal128Array, Int32Array, StringArray};

    use super::*;

    #[test]
    fn the_range_follows_the_order_that_the_engine_gives() {
        let metadata = HashMap::from([(Order::METADATA.to_owned(), serde_json::to_string(&Order::Interval).unwrap())]);
        let mut tally = Tally::of(&Field::new("span", DataType::Utf8, true).with_metadata(metadata));
        for text in ["9 days", "[redacted]", "10 days", "30:00:00"] {
            tally.add(&Scalar::Text(text.into()), 10);
        }
        assert_eq!(tally.cells()[2..4], ["'30:00:00'", "'10 days'"]);
    }

    #[test]
    fn stored_values_are_counted_as_scalars_are() {
        let numbers = || (0..3000).map(|n| (n % 7 != 0).then_some(n * n % 1009 - 500));
        let columns: [ArrayRef; 4] = [
            Arc::new(Int32Array::from_iter(numbers())),
            Arc::new(Date32Array::from_iter(numbers())),
            Arc::new(Decimal128Array::from_iter(numbers().map(|number| number.map(i128::from)))),
            Arc::new(StringArray::from_iter(numbers().map(|number| number.map(|number| format!("é{number}"))))),
        ];
        for column in columns {
            let batch = RecordBatch::try_from_iter([("a", column)]).unwrap();
            let mut stored = Tally::default();
            stored.add_column(&batch.slice(0, 10), 0, 5000);
            stored.add_column(&batch.slice(10, 2990), 0, 5000);
            let mut one_by_one = Tally::default();
            for value in crate::render::scalars(&batch, 0) {
                one_by_one.add(&value, 5000);
            }
            assert_eq!(stored.cells(), one_by_one.cells());
        }
    }
}
