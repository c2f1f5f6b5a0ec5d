//! Chooses what to draw from the columns, and says it in words.

use std::collections::HashSet;

use super::axis::{Axis, value_text};
use super::columns::{Nature, PlotColumn};
use crate::problem::{Result, bail};
use crate::render::counted;

const MAX_SERIES: usize = 10;
const MAX_BARS: usize = 60;
const SHAPES: &str = "Select x and then numbers, or x, a series' name and a number, or one number for a histogram.";

#[derive(Clone, Copy, PartialEq)]
pub enum ChartKind {
    Bar,
    Line,
    Scatter,
    Histogram,
    Stacked,
}

pub const KINDS: &[&str] = &["bar", "line", "scatter", "histogram", "stacked"];

pub struct Series {
    pub name: String,
    /// A line breaks where y is NaN.
    pub points: Vec<(f64, f64)>,
    /// Where each point's bar starts. With none, they start at zero.
    pub bases: Vec<f64>,
}

impl Series {
    fn new(name: String, points: Vec<(f64, f64)>) -> Self {
        Self { name, points, bases: Vec::new() }
    }
}

pub struct Chart {
    pub kind: ChartKind,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// How much of x a bar, or a group of them, takes.
    pub bar_width: f64,
    pub summary: String,
}

impl Chart {
    pub fn of(mut columns: Vec<PlotColumn>, asked: Option<&str>) -> Result<Self> {
        let asked = match asked.map(|asked| KINDS.iter().position(|name| asked.eq_ignore_ascii_case(name))) {
            Some(None) => bail!("Unknown kind. The kinds are: {}.", KINDS.join(", ")),
            place => place.flatten().map(|place| {
                [ChartKind::Bar, ChartKind::Line, ChartKind::Scatter, ChartKind::Histogram, ChartKind::Stacked][place]
            }),
        };
        match (columns.as_slice(), asked) {
            (all, _) if all.first().is_none_or(|first| first.values.is_empty()) => bail!("There are no rows to plot."),
            ([only], None | Some(ChartKind::Histogram)) if only.nature != Nature::Label => return histogram(only),
            ([_], _) | (_, Some(ChartKind::Histogram)) => bail!("These columns make no such plot. {SHAPES}"),
            // A series' name may also come first, and a label last.
            ([first, second, _], _) if first.nature == Nature::Label && second.nature == Nature::Time => {
                columns.swap(0, 1)
            }
            ([first, second], _) if first.nature == Nature::Number && second.nature != Nature::Number => {
                columns.swap(0, 1)
            }
            _ => {}
        }
        let mut x = columns.remove(0);
        let is_number = |column: &PlotColumn| column.nature == Nature::Number;
        // As in `day, month, total`, where the month is a number too.
        let is_grouped = columns.len() == 2
            && columns.iter().all(is_number)
            && asked != Some(ChartKind::Scatter)
            && is_grid(&x, &columns[0]);
        let by = columns.iter().position(|column| is_grouped || !is_number(column)).map(|place| columns.remove(place));
        let has_only_numbers = !columns.is_empty() && columns.iter().all(is_number);
        let groups_several = by.is_some() && columns.len() > 1;
        if !has_only_numbers || groups_several {
            bail!("These columns make no plot. {SHAPES}");
        }
        let mut categories = Vec::new();
        if x.nature == Nature::Label || matches!(asked, Some(ChartKind::Bar | ChartKind::Stacked)) {
            (x.values, categories) = numbered(&x, MAX_BARS)?;
            x.nature = Nature::Label;
        }
        let mut series = series(&x, by.as_ref(), &columns)?;
        let repeats = series.iter().any(|series| !are_distinct(series.points.iter().map(|(x, _)| x.to_bits())));
        let rises = series.iter().all(|series| series.points.is_sorted_by(|one, next| one.0 < next.0));
        let kind = asked.unwrap_or(match x.nature {
            Nature::Label => ChartKind::Bar,
            Nature::Time if !repeats => ChartKind::Line,
            Nature::Number if rises || (!repeats && is_counting(&x.values)) => ChartKind::Line,
            _ => ChartKind::Scatter,
        });
        if repeats && kind != ChartKind::Scatter {
            bail!("A value of {} has several rows. Aggregate with GROUP BY, or pass kind=scatter.", x.name);
        }
        for series in series.iter_mut() {
            series.points.sort_by(|one, other| one.0.total_cmp(&other.0));
        }

        let drawn = || {
            series
                .iter()
                .flat_map(|series| series.points.iter().map(move |point| (series, *point)))
                .filter(|(_, (_, y))| !y.is_nan())
        };
        let (Some(low), Some(high)) = (
            drawn().min_by(|one, other| one.1.1.total_cmp(&other.1.1)),
            drawn().max_by(|one, other| one.1.1.total_cmp(&other.1.1)),
        ) else {
            bail!("There is nothing to plot: every row has a NULL or infinite value.")
        };
        let y_name = columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        let at = |(own, (place, y)): (&Series, (f64, f64))| {
            let place = match categories.get(place as usize) {
                Some(label) if x.nature == Nature::Label => format!("{label:?}"),
                _ => value_text(place, x.nature),
            };
            format!(
                "{} at {place}{}",
                value_text(y, Nature::Number),
                if series.len() > 1 { format!(" in {:?}", own.name) } else { String::new() }
            )
        };
        let count = drawn().count();
        let several = if series.len() > 1 { format!(" in {} series", series.len()) } else { String::new() };
        let summary = format!(
            "{} plot of {y_name:?} by {:?}: {}{several}; lowest {}, highest {}{}.",
            KINDS[kind as usize],
            x.name,
            counted(count as u64, if matches!(kind, ChartKind::Bar | ChartKind::Stacked) { "bar" } else { "point" }),
            at(low),
            at(high),
            left_out(x.values.len() * columns.len() - count),
        );
        let y = Axis::spanning(
            &y_name,
            Nature::Number,
            drawn().map(|(_, (_, y))| y).chain((kind == ChartKind::Bar).then_some(0.0)),
        )?;
        let x = if x.nature == Nature::Label {
            Axis::of_labels(&x.name, categories)
        } else {
            Axis::spanning(&x.name, x.nature, drawn().map(|(_, (x, _))| x))?
        };
        Ok(Self { kind, x, y, series, bar_width: 0.8, summary })
    }
}

fn are_distinct<T: Eq + std::hash::Hash>(mut keys: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    keys.all(|key| seen.insert(key))
}

/// As years or hours are, in whatever order they come.
fn is_counting(values: &[f64]) -> bool {
    let [least, most] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
    values.iter().all(|value| value.fract() == 0.0) && most - least < 2.0 * values.len() as f64
}

/// Whether x repeats, but never with the same one of a few whole numbers.
fn is_grid(x: &PlotColumn, by: &PlotColumn) -> bool {
    let bits = |column: &PlotColumn| column.values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    let is_few =
        by.values.iter().all(|value| value.fract() == 0.0) && HashSet::<u64>::from_iter(bits(by)).len() <= MAX_SERIES;
    is_few && !are_distinct(bits(x).into_iter()) && are_distinct(bits(x).into_iter().zip(bits(by)))
}

/// Each row's place among the column's names, in the order in which they first come.
fn numbered(column: &PlotColumn, most: usize) -> Result<(Vec<f64>, Vec<String>)> {
    let mut places = Vec::new();
    let mut names = Vec::new();
    for name in column.names() {
        let place = names.iter().position(|known| *known == name).unwrap_or(names.len());
        if place == most {
            bail!(
                "Too large: {} has more than {most} values, which could not be told apart. Group them, or use ORDER BY and LIMIT.",
                column.name
            );
        }
        if place == names.len() {
            names.push(name);
        }
        places.push(place as f64);
    }
    Ok((places, names))
}

fn series(x: &PlotColumn, by: Option<&PlotColumn>, numbers: &[PlotColumn]) -> Result<Vec<Series>> {
    let points = |y: &PlotColumn, is_own: &dyn Fn(usize) -> bool| {
        let rows = (0..x.values.len()).filter(|row| x.values[*row].is_finite() && is_own(*row));
        rows.map(|row| (x.values[row], if y.values[row].is_finite() { y.values[row] } else { f64::NAN })).collect()
    };
    match by.map(|by| numbered(by, MAX_SERIES)).transpose()? {
        Some((places, names)) => Ok((0..)
            .zip(names)
            .map(|(own, name)| Series::new(name, points(&numbers[0], &|row| places[row] == f64::from(own))))
            .collect()),
        None if numbers.len() > MAX_SERIES => bail!("Too large: a plot has at most {MAX_SERIES} series."),
        None => Ok(numbers.iter().map(|y| Series::new(y.name.clone(), points(y, &|_| true))).collect()),
    }
}

fn histogram(column: &PlotColumn) -> Result<Chart> {
    let mut values: Vec<_> = column.values.iter().copied().filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let (Some(&least), Some(&most)) = (values.first(), values.last()) else {
        bail!("There is nothing to plot: every row is NULL or infinite.")
    };
    let is_whole = values.iter().all(|value| value.fract() == 0.0);
    Axis::spanning(&column.name, column.nature, [least, most].into_iter())?;
    let width = super::axis::step(most - least, (values.len() as f64).sqrt().clamp(8.0, 80.0), column.nature)
        .max(f64::from(is_whole));
    // A bar for one whole number stands over it.
    let shift = if is_whole && width == 1.0 { 0.0 } else { 0.5 };
    let middle = |value: f64| ((value / width + 1e-9).floor() + shift) * width;
    let points: Vec<_> = values
        .chunk_by(|one, next| middle(*one) == middle(*next))
        .map(|bin| (middle(bin[0]), bin.len() as f64))
        .collect();
    let [least_text, median, most_text] =
        [least, values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]), most]
            .map(|value| value_text(value, column.nature));
    Ok(Chart {
        kind: ChartKind::Histogram,
        x: Axis::spanning(
            &column.name,
            column.nature,
            [middle(least) - width / 2.0, middle(most) + width / 2.0].into_iter(),
        )?,
        y: Axis::spanning("rows", Nature::Number, points.iter().map(|(_, count)| *count).chain([0.0]))?,
        series: vec![Series::new(column.name.clone(), points)],
        bar_width: width * 0.94,
        summary: format!(
            "histogram of {:?}: {} from {least_text} to {most_text}, median {median}{}.",
            column.name,
            counted(values.len() as u64, "value"),
            left_out(column.values.len() - values.len())
        ),
    })
}

fn left_out(count: usize) -> String {
    if count == 0 { String::new() } else { format!("; {count} NULL or infinite left out") }
}
