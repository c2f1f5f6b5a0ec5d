//! The order of values whose text does not sort as they do: as text, `9 days` comes after `10 days`.
//!
//! The guest compiles this file too, so that its statistics and the host's saved results agree.

use std::net::IpAddr;

use arrow_schema::Field;
use serde::{Deserialize, Serialize};

const DAY_MICROS: i128 = 86_400_000_000;
/// As PostgreSQL compares intervals.
const MONTH_DAYS: i128 = 30;

/// How a column of text sorts. A field carries it as JSON in its metadata.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// PostgreSQL's intervals, such as `1 year -2 days +03:00:00.5`.
    Interval,
    /// Amounts as some locale writes them, such as `-$1,000.00`.
    Money {
        /// How many of their digits are decimal places.
        scale: i8,
    },
    /// IP addresses and networks.
    Address,
    /// An enum's labels, the least first.
    Labels(Vec<String>),
}

impl Order {
    /// Its name in a field's metadata.
    pub const METADATA: &str = "sqlmoat:order";

    /// None for a column that sorts as its own type does.
    pub fn of(field: &Field) -> Option<Self> {
        serde_json::from_str(field.metadata().get(Self::METADATA)?).ok()
    }

    /// Text that sorts as the value does. None if it is no such value.
    pub fn key(&self, text: &str) -> Option<String> {
        let signed = |number: i128| format!("{:032x}", number.abs_diff(i128::MIN));
        match self {
            Self::Interval if text == "infinity" => Some(signed(i128::MAX)),
            Self::Interval if text == "-infinity" => Some(signed(i128::MIN)),
            Self::Interval => interval_micros(text).map(signed),
            Self::Money { .. } => money_units(text).map(signed),
            Self::Address => address_key(text),
            Self::Labels(labels) => {
                let place = labels.iter().position(|label| label == text)?;
                Some(format!("{place:0width$}", width = labels.len().to_string().len()))
            }
        }
    }
}

/// An interval's length, with 30 days to a month and 24 hours to a day.
pub fn interval_micros(text: &str) -> Option<i128> {
    let mut words = text.split(' ');
    let mut micros = 0_i128;
    while let Some(word) = words.next() {
        let part = if word.contains(':') {
            clock_micros(word)?
        } else {
            let days = match words.next()?.trim_end_matches('s') {
                "year" => 12 * MONTH_DAYS,
                "mon" => MONTH_DAYS,
                "day" => 1,
                _ => return None,
            };
            i128::from(word.parse::<i32>().ok()?) * days * DAY_MICROS
        };
        micros = micros.checked_add(part)?;
    }
    Some(micros)
}

/// From `[+-]H:MM:SS[.ffffff]`.
fn clock_micros(text: &str) -> Option<i128> {
    let unsigned = text.trim_start_matches(['+', '-']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let number = |digits: &str| digits.parse::<u64>().ok().map(i128::from);
    let [hours, minutes, seconds] = whole.split(':').collect::<Vec<_>>()[..] else { return None };
    let seconds = (number(hours)? * 60 + number(minutes)?) * 60 + number(seconds)?;
    let micros = seconds * 1_000_000 + number(&format!("{fraction:0<6}"))?;
    Some(if text.starts_with('-') { -micros } else { micros })
}

/// An amount in its smallest unit. Every locale writes all of its digits, and a minus sign or brackets if it is owed.
pub fn money_units(text: &str) -> Option<i128> {
    let units = i128::from(text.chars().filter(char::is_ascii_digit).collect::<String>().parse::<u64>().ok()?);
    Some(if text.contains(['-', '(']) { -units } else { units })
}

/// As PostgreSQL sorts them: by family, network, length of the mask, and then the whole address.
fn address_key(text: &str) -> Option<String> {
    let (address, mask) = text.split_once('/').map_or((text, None), |(address, mask)| (address, Some(mask)));
    let (family, bits, number) = match address.parse().ok()? {
        IpAddr::V4(address) => (4, 32, u128::from(address.to_bits())),
        IpAddr::V6(address) => (6, 128, address.to_bits()),
    };
    let mask: u32 = mask.map_or(Some(bits), |mask| mask.parse().ok())?;
    let host_bits = bits.checked_sub(mask)?;
    let network = number.unbounded_shr(host_bits).unbounded_shl(host_bits);
    let width = bits as usize / 4;
    Some(format!("{family}:{network:0width$x}/{mask:03}:{number:0width$x}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_as_the_values_do() {
        let spans =
            ["-infinity", "-1 days +02:00:00", "00:00:00.09", "00:00:00.1", "1 day", "30:00:00", "1 mon", "31 days"];
        let addresses = ["9.0.0.1", "10.0.0.9/8", "10.0.0.1/16", "10.0.0.1", "::/0", "::1"];
        for (order, ascending) in [
            (Order::Interval, &spans[..]),
            (Order::Money { scale: 2 }, &["($20.00)", "-$3.00", "$9.00", "1.000,00 €"]),
            (Order::Address, &addresses),
            (Order::Labels(vec!["low".into(), "high".into()]), &["low", "high"]),
        ] {
            let keys: Vec<_> = ascending.iter().map(|text| order.key(text).unwrap()).collect();
            assert!(keys.is_sorted_by(|a, b| a < b), "{ascending:?}");
            assert_eq!(order.key("[redacted]"), None);
        }
    }
}
