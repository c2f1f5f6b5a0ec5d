//! One column's statistics, in bounded memory.

#[path = "../../../libs/typed/src/order.rs"]
mod order;

use std::cmp::Ordering;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use arrow_schema::Field;
use rustc_hash::{FxHashMap, FxHashSet};

use self::order::Order;
use crate::render::{Scalar, cut_text};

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

    pub fn add(&mut self, value: &Scalar<'_>, max_counted: usize) {
        let hash = match value {
            Scalar::Null => return self.nulls += 1,
            Scalar::Integer(number) => mixed(*number as u64),
            Scalar::Real(number) => mixed(!number.to_bits()),
            other => BuildHasherDefault::<DefaultHasher>::new().hash_one(other.text()),
        };
        self.values += 1;
        if let Some((count, text)) = self.counts.get_mut(&hash) {
            *count += 1;
            text.get_or_insert_with(|| shown(value).into());
            return;
        }
        self.widen(value);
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

/// SplitMix64's last step, which maps no two numbers to one.
fn mixed(number: u64) -> u64 {
    let step = |number: u64, shift: u32| number ^ (number >> shift);
    step(step(step(number, 30).wrapping_mul(0xbf58_476d_1ce4_e5b9), 27).wrapping_mul(0x94d0_49bb_1331_11eb), 31)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use arrow_schema::DataType;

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
}
