//! Dates, times and intervals as text, over Arrow's whole range and whatever the host's time zone.

use std::fmt::Write;

use arrow_array::timezone::Tz;
use arrow_schema::TimeUnit;
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};

use super::text::push_integer;

const SECONDS_PER_DAY: i64 = 86_400;

/// The calendar repeats every 400 years, which extends chrono's range to any number of days.
const DAYS_PER_CYCLE: i64 = 146_097;

pub enum Zone {
    None,
    /// Also stands for a zone that is not known: the instant is still exact.
    Utc,
    Known(Tz),
}

impl Zone {
    pub fn named(name: Option<&str>) -> Self {
        match name.map(str::parse) {
            Some(Ok(zone)) => Self::Known(zone),
            Some(Err(_)) => Self::Utc,
            None => Self::None,
        }
    }

    fn offset_at(&self, seconds: i64) -> Option<i32> {
        match (self, DateTime::from_timestamp(seconds, 0)) {
            (Self::None, _) => None,
            (Self::Known(zone), Some(time)) => {
                Some(zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc())
            }
            _ => Some(0),
        }
    }
}

pub fn date(days: i32) -> String {
    infinity(days.into(), i32::MAX.into()).unwrap_or_else(|| calendar_day(days.into()))
}

pub fn date_in_milliseconds(milliseconds: i64) -> String {
    match milliseconds % 86_400_000 {
        0 => calendar_day(milliseconds / 86_400_000),
        _ => timestamp(milliseconds, TimeUnit::Millisecond, &Zone::None),
    }
}

pub fn time(ticks: i64, unit: TimeUnit) -> String {
    let mut text = String::from(if ticks < 0 { "-" } else { "" });
    let ticks = i128::from(ticks).abs();
    push_clock(&mut text, (ticks / i128::from(per_second(unit))) as u64);
    push_fraction(&mut text, (ticks % i128::from(per_second(unit))) as i64, unit);
    text
}

pub fn timestamp(ticks: i64, unit: TimeUnit, zone: &Zone) -> String {
    if let Some(infinite) = infinity(ticks, i64::MAX) {
        return infinite;
    }
    let seconds = ticks.div_euclid(per_second(unit));
    let offset = zone.offset_at(seconds);
    let local = seconds.rem_euclid(SECONDS_PER_DAY) + i64::from(offset.unwrap_or(0));
    let mut text = calendar_day(seconds.div_euclid(SECONDS_PER_DAY) + local.div_euclid(SECONDS_PER_DAY));
    text.push(' ');
    push_clock(&mut text, local.rem_euclid(SECONDS_PER_DAY) as u64);
    push_fraction(&mut text, ticks.rem_euclid(per_second(unit)), unit);
    match offset {
        None => {}
        Some(0) => text.push('Z'),
        Some(offset) => {
            text.push(if offset < 0 { '-' } else { '+' });
            push_clock(&mut text, offset.unsigned_abs().into());
            text.truncate(text.len() - if offset % 60 == 0 { ":00".len() } else { 0 });
        }
    }
    text
}

/// The three parts stay apart, since a month has no fixed number of days, nor a day of seconds.
pub fn interval(months: i32, days: i32, ticks: i64, unit: TimeUnit) -> String {
    let mut parts: Vec<_> = [(months, "months"), (days, "days")]
        .iter()
        .filter(|(count, _)| *count != 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    if ticks != 0 || parts.is_empty() {
        let sign = if ticks < 0 { "-" } else { "" };
        let mut seconds = format!("{sign}{}", (ticks / per_second(unit)).unsigned_abs());
        push_fraction(&mut seconds, (ticks % per_second(unit)).abs(), unit);
        parts.push(seconds + " seconds");
    }
    parts.join(" ")
}

/// DuckDB and PostgreSQL keep infinity as the largest value.
fn infinity(value: i64, largest: i64) -> Option<String> {
    (value.unsigned_abs() == largest as u64).then(|| if value < 0 { "-infinity" } else { "infinity" }.into())
}

fn calendar_day(days: i64) -> String {
    let day = NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_CYCLE) as i32).expect("within 400 years of 1970");
    let year = i64::from(day.year()) + 400 * days.div_euclid(DAYS_PER_CYCLE);
    let mut text = String::with_capacity(36);
    if (1000..=9999).contains(&year) {
        push_integer(&mut text, year);
    } else {
        let _ = if (0..1000).contains(&year) { write!(text, "{year:04}") } else { write!(text, "{year:+05}") };
    }
    for part in [day.month(), day.day()] {
        text.push('-');
        push_padded(&mut text, part.into());
    }
    text
}

fn push_clock(text: &mut String, seconds: u64) {
    push_padded(text, seconds / 3600);
    for part in [seconds / 60 % 60, seconds % 60] {
        text.push(':');
        push_padded(text, part);
    }
}

fn push_padded(text: &mut String, number: u64) {
    if number < 10 {
        text.push('0');
    }
    push_integer(text, number);
}

fn push_fraction(text: &mut String, ticks: i64, unit: TimeUnit) {
    if ticks != 0 {
        let _ = write!(text, ".{ticks:0digits$}", digits = per_second(unit).ilog10() as usize);
        text.truncate(text.trim_end_matches('0').len());
    }
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
