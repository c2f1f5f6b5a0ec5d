//! An axis with ticks at round numbers, at the calendar's own steps, or at each label.

use std::ops::Range;

use chrono::{DateTime, Datelike, NaiveDate};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::columns::Nature;
use crate::problem::{Result, bail};

const TICKS: f64 = 8.0;
const DAY: f64 = 86_400.0;
const MONTH: f64 = 30.44 * DAY;
const TIME_STEPS: [f64; 18] = [
    1.0,
    5.0,
    15.0,
    60.0,
    300.0,
    900.0,
    3600.0,
    10_800.0,
    21_600.0,
    43_200.0,
    DAY,
    2.0 * DAY,
    7.0 * DAY,
    14.0 * DAY,
    MONTH,
    2.0 * MONTH,
    3.0 * MONTH,
    6.0 * MONTH,
];
const MAX_TICK_CHARS: usize = 32;

#[derive(Clone)]
pub struct Axis {
    pub name: String,
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
    pub nature: Nature,
    pub has_labels: bool,
}

impl Axis {
    pub fn of_labels(name: &str, labels: Vec<String>) -> Self {
        let short = |label: String| match label.char_indices().nth(MAX_TICK_CHARS) {
            Some((end, _)) => format!("{}…", &label[..end]),
            None => label,
        };
        let range = -0.6..labels.len() as f64 - 0.4;
        Self {
            name: name.into(),
            range,
            ticks: (0..).map(f64::from).zip(labels.into_iter().map(short)).collect(),
            nature: Nature::Label,
            has_labels: true,
        }
    }

    /// A logarithmic axis, whose places are the exponents of ten.
    pub fn of_powers(name: &str, least: f64, most: f64) -> Self {
        // The lowest bar must still have a length.
        let range = (least.log10() - 0.05).floor()..most.log10() + 0.15;
        let factors: &[f64] = if range.end - range.start < 3.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = multiples(&range, ((range.end - range.start) / TICKS).ceil()).map(|power| 10_f64.powf(power));
        let values = powers.flat_map(|power| factors.iter().map(move |factor| factor * power));
        let ticks = values.map(|value| (value.log10(), number_tick(value, value, 2.0 * value)));
        let ticks = ticks.filter(|(at, _)| *at < range.end).collect();
        Self { name: format!("{name} (log scale)"), range, ticks, nature: Nature::Number, has_labels: false }
    }

    pub fn spanning(name: &str, nature: Nature, values: impl Iterator<Item = f64>) -> Result<Self> {
        let (least, most, is_whole) = values.fold((f64::MAX, f64::MIN, true), |(least, most, is_whole), value| {
            (least.min(value), most.max(value), is_whole && value.fract() == 0.0)
        });
        let size = least.abs().max(most.abs());
        if size > 1e300 {
            bail!("{name} is too large to draw.");
        }
        let margin = if most - least > size * 1e-12 {
            (most - least) * 0.04
        } else if nature == Nature::Time {
            DAY
        } else {
            (size * 0.1).max(1.0)
        };
        // Bars and counts stand on the axis.
        let range = if least == 0.0 { 0.0 } else { least - margin }..most + margin;
        let step = step(range.end - range.start, TICKS, nature).max(f64::from(is_whole));
        let ticks = if nature == Nature::Time {
            time_ticks(&range, step)
        } else {
            multiples(&range, step).map(|at| (at, number_tick(at, step, size))).collect()
        };
        Ok(Self { name: name.into(), range, ticks, nature, has_labels: false })
    }
}

/// The least round step of which no more than `count` make up `span`.
pub fn step(span: f64, count: f64, nature: Nature) -> f64 {
    let round = |least: f64| {
        let power = 10_f64.powf(least.log10().floor());
        [1.0, 2.0, 5.0, 10.0].map(|times| times * power).into_iter().find(|step| *step >= least).unwrap_or(least)
    };
    let least = if span > 0.0 { span / count } else { 1.0 };
    match nature {
        Nature::Time => TIME_STEPS
            .into_iter()
            .find(|step| *step >= least)
            .unwrap_or_else(|| round((least / 12.0 / MONTH).max(1.0)) * 12.0 * MONTH),
        _ => round(least),
    }
}

fn multiples(range: &Range<f64>, step: f64) -> impl Iterator<Item = f64> {
    ((range.start / step).ceil() as i64..=(range.end / step).floor() as i64).map(move |times| times as f64 * step)
}

fn number_tick(value: f64, step: f64, size: f64) -> String {
    let (unit, suffix) = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| size >= unit * 2.0 && size >= 1e4 && step >= unit / 10.0)
        .unwrap_or((1.0, ""));
    match (-(step / unit).log10()).ceil().max(0.0) as usize {
        _ if value == 0.0 => "0".into(),
        places if places > 6 || size > 1e16 => format!("{value:.2e}"),
        places => format!("{:.places$}{suffix}", value / unit),
    }
}

fn time_ticks(range: &Range<f64>, step: f64) -> Vec<(f64, String)> {
    let time = |seconds: f64| DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default();
    if step < MONTH {
        // The first tick of each day has the date.
        let clock = if step < 60.0 { "%T" } else { "%R" };
        let form = |at: f64, place| {
            if step >= DAY || at % DAY == 0.0 {
                "%F".into()
            } else if place == 0 {
                format!("%F {clock}")
            } else {
                clock.into()
            }
        };
        return multiples(range, step)
            .zip(0..)
            .map(|(at, place)| (at, time(at).format(&form(at, place)).to_string()))
            .collect();
    }
    let month = |seconds: f64| f64::from(time(seconds).year() * 12) + f64::from(time(seconds).month0());
    let months = month(range.start)..month(range.end);
    let starts = multiples(&months, (step / MONTH).round());
    let days = starts.filter_map(|month| NaiveDate::from_ymd_opt(month as i32 / 12, month as u32 % 12 + 1, 1));
    let tick = |day: NaiveDate| {
        (f64::from(day.to_epoch_days()) * DAY, day.format(if step > 11.0 * MONTH { "%Y" } else { "%Y-%m" }).to_string())
    };
    days.map(tick).filter(|(at, _)| range.contains(at)).collect()
}

/// For the summary.
pub fn value_text(value: f64, nature: Nature) -> String {
    match DateTime::from_timestamp(value as i64, 0).filter(|_| nature == Nature::Time) {
        Some(time) => time.format(if value % DAY == 0.0 { "%F" } else { "%F %T" }).to_string(),
        None if value.abs() >= 1e16 => format!("{value:e}"),
        None if value.abs() >= 1000.0 => ((value * 100.0).round() / 100.0).to_string(),
        None => format!("{value:.5e}").parse().unwrap_or(value).to_string(),
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (f64::from(to - from) * (value - self.range.start) / (self.range.end - self.range.start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|(at, _)| *at).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(at, _)| at == value).map(|(_, text)| text.clone()).unwrap_or_default()
    }
}
