//! Dates and times as people write them.

use chrono::{Month, NaiveDate, NaiveTime};

use crate::options::DateOrder;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Order {
    /// The spelling shows it: the year comes first, the month is a word, or dots put the day first.
    Evident,
    /// Day and month could be swapped in every value.
    Either,
    Known(DateOrder),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Precision {
    Day,
    /// A time of day with no zone. A date alone is its midnight.
    Local,
    Zoned,
}

/// Microseconds since 1970, in UTC if there is a zone.
pub(super) fn micros(text: &str, order: Order, precision: Precision) -> Option<i64> {
    let (date, clock) = split(text)?;
    let day = date_of(date, order)?;
    let (time, offset) = match (clock, precision) {
        ("", Precision::Day | Precision::Local) => (NaiveTime::MIN, None),
        (_, Precision::Day) => return None,
        _ => time_of(clock)?,
    };
    let micros = day.and_time(time).and_utc().timestamp_micros() - offset.unwrap_or(0) * 60_000_000;
    (offset.is_some() == (precision == Precision::Zoned)).then_some(micros)
}

pub(super) fn has_short_year(text: &str) -> bool {
    let in_this_century = |(date, _): (&str, &str)| {
        let (day_and_month, year) = date.split_at_checked(date.len().checked_sub(2)?)?;
        // Dots are left out, since `1.2.10` is more often a version.
        day_and_month.ends_with(['/', '-']).then(|| format!("{day_and_month}20{year}"))
    };
    let orders = [DateOrder::DayFirst, DateOrder::MonthFirst].map(Order::Known);
    split(text)
        .and_then(in_this_century)
        .is_some_and(|date| orders.iter().any(|order| date_of(&date, *order).is_some()))
}

/// The date, and the time of day, which starts with the digits before the first colon.
fn split(text: &str) -> Option<(&str, &str)> {
    let Some(colon) = text.bytes().position(|byte| byte == b':') else { return Some((text, "")) };
    let date = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some((date.strip_suffix(['T', ' '])?.trim_end_matches(','), &text[date.len()..]))
}

fn number(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    let digit = |sum: u32, byte: u8| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0'));
    if !lengths.contains(&text.len()) {
        return None;
    }
    text.bytes().try_fold(0, digit)
}

fn date_of(text: &str, order: Order) -> Option<NaiveDate> {
    let (year, month, day) = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => (&text[..4], number(&text[5..7], 2..=2)?, &text[8..]),
        _ => parts_of(text, order)?,
    };
    NaiveDate::from_ymd_opt(number(year, 4..=4)? as i32, month, number(day, 1..=2)?)
}

/// The year, month and day of a date that is not spelt as ISO 8601 has it.
fn parts_of(text: &str, order: Order) -> Option<(&str, u32, &str)> {
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (first, second, third, None) = (parts.next()?, parts.next()?, parts.next()?, parts.next()) else { return None };
    let named = |part: &str| {
        part.replace("Sept", "Sep")
            .parse::<Month>()
            .or_else(|_| part.parse())
            .ok()
            .map(|month| month.number_from_month())
    };
    if text.contains(char::is_alphabetic) {
        return match (named(first), named(second)) {
            (Some(month), _) => Some((third, month, second)),
            (_, month) if first.len() == 4 => Some((first, month?, third)),
            (_, month) => Some((third, month?, first)),
        };
    }
    let separator = text.strip_prefix(first)?.chars().next().filter(|separator| "-/.".contains(*separator))?;
    if text.matches(separator).count() != 2 {
        return None;
    }
    let (year, month, day) = match order {
        _ if first.len() == 4 => (first, second, third),
        Order::Known(DateOrder::MonthFirst) => (third, first, second),
        Order::Known(DateOrder::DayFirst) => (third, second, first),
        _ if separator == '.' => (third, second, first),
        _ => return None,
    };
    Some((year, number(month, 1..=2)?, day))
}

/// A time of day, and its offset from UTC in minutes if it has a zone.
fn time_of(text: &str) -> Option<(NaiveTime, Option<i64>)> {
    let (clock, suffix) =
        text.split_at(text.bytes().position(|byte| !matches!(byte, b'0'..=b':' | b'.')).unwrap_or(text.len()));
    let (hour, rest) = clock.split_at(clock.bytes().position(|byte| byte == b':')?);
    let mut hour = number(hour, 1..=2)?;
    let minute = number(rest.get(1..3)?, 2..=2)?;
    let (second, fraction) = match &rest[3..] {
        "" => (0, ""),
        rest => (number(rest.strip_prefix(':')?.get(..2)?, 2..=2)?, &rest[3..]),
    };
    let micros = match fraction {
        "" => 0,
        // More places than microseconds hold would be lost, so they make it text.
        _ => {
            let places = fraction.strip_prefix('.')?.trim_end_matches('0');
            number(places, 0..=6)? * 10_u32.pow(6 - places.len() as u32)
        }
    };
    let offset = match suffix.trim_start() {
        "" => None,
        "Z" | "UTC" | "GMT" => Some(0),
        half @ ("AM" | "am" | "PM" | "pm") if (1..=12).contains(&hour) => {
            hour = hour % 12 + if half.starts_with(['P', 'p']) { 12 } else { 0 };
            None
        }
        zone => Some(offset_of(zone)?),
    };
    Some((NaiveTime::from_hms_micro_opt(hour, minute, second, micros)?, offset))
}

fn offset_of(zone: &str) -> Option<i64> {
    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { 0 } else { number(minutes.trim_start_matches(':'), 2..=2)? };
    Some(i64::from(number(hours, 2..=2)? * 60 + minutes) * if zone.starts_with('-') { -1 } else { 1 })
}

/// The microseconds in a duration such as `PT36H30M0.5S` or `-PT1H0M0S`.
pub(super) fn duration(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |unsigned| (-1, unsigned));
    let (hours, rest) = text.strip_prefix("PT")?.strip_suffix('S')?.split_once('H')?;
    let (minutes, seconds) = rest.split_once('M')?;
    let seconds = seconds.parse().ok().filter(|seconds| (0.0..=60.0_f64).contains(seconds))?;
    let minutes = i64::from(number(hours, 1..=9)?) * 60 + i64::from(number(minutes, 1..=2)?);
    Some(sign * (minutes * 60_000_000 + (seconds * 1e6).round() as i64))
}
