//! A whole result, as columns that can be drawn.

use std::collections::HashMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime};

use crate::problem::{Result, bail};
use crate::render::{Scalar, cut_text, one_line, scalars};
use crate::source::Rows;

const MAX_CELLS: usize = 1_000_000;
const MAX_LABELS: usize = 200_000;
const MAX_LABEL_CHARS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Number,
    /// Its values are seconds since 1970.
    Time,
    /// Its values are places in `labels`.
    Label,
}

pub struct PlotColumn {
    pub name: String,
    pub nature: Nature,
    /// NaN for NULL.
    pub values: Vec<f64>,
    pub labels: Vec<String>,
}

impl PlotColumn {
    /// Text in which every cell is a number or a time becomes those.
    fn read_as(&mut self, nature: Nature, parse: impl Fn(&str) -> Option<f64>) {
        let parsed: Option<Vec<_>> = self.labels.iter().map(|label| parse(label)).collect();
        if self.nature == Nature::Label
            && let Some(parsed) = parsed
        {
            for value in self.values.iter_mut().filter(|value| !value.is_nan()) {
                *value = parsed[*value as usize];
            }
            self.nature = nature;
        }
    }

    /// Each row's cell as a name, for a bar or a series.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let times: HashMap<_, _> =
            self.labels.iter().filter_map(|label| Some((seconds(label)?.to_bits(), label))).collect();
        self.values.iter().map(move |value| match self.nature {
            _ if value.is_nan() => "NULL".into(),
            Nature::Number => value.to_string(),
            Nature::Time => times[&value.to_bits()].trim_end_matches(" 00:00:00").into(),
            Nature::Label => self.labels[*value as usize].clone(),
        })
    }
}

pub fn read(rows: &Rows) -> Result<Vec<PlotColumn>> {
    let mut columns = Vec::<PlotColumn>::new();
    let mut places = Vec::<HashMap<String, usize>>::new();
    while let Some(batch) = rows.next_batch()? {
        for (index, field) in batch.schema_ref().fields().iter().enumerate() {
            if index == columns.len() {
                columns.push(PlotColumn {
                    name: short(field.name()),
                    nature: Nature::Number,
                    values: Vec::new(),
                    labels: Vec::new(),
                });
                places.push(HashMap::new());
            }
            for cell in scalars(&batch, index) {
                add(&mut columns[index], &mut places[index], &cell)?;
            }
        }
        if columns.iter().map(|column| column.values.len()).sum::<usize>() > MAX_CELLS
            || places.iter().map(HashMap::len).sum::<usize>() > MAX_LABELS
        {
            bail!(
                "Too large: a plot takes {MAX_CELLS} values, of which {MAX_LABELS} different texts or times. Aggregate, or sample with WHERE."
            );
        }
    }
    for column in &mut columns {
        column.read_as(Nature::Time, seconds);
        let has_zone =
            |label: &String| label.get("YYYY-MM-DD".len()..).is_some_and(|clock| clock.contains(['Z', '+', '-']));
        if column.nature == Nature::Time && column.labels.iter().any(has_zone) {
            column.name += " (UTC)";
        }
    }
    // Some sources send every large number as text.
    let has_no_numbers = columns.iter().skip(1).all(|column| column.nature != Nature::Number);
    if has_no_numbers && let Some(last) = columns.last_mut() {
        last.read_as(Nature::Number, |text| text.trim().parse().ok());
    }
    Ok(columns)
}

fn add(column: &mut PlotColumn, places: &mut HashMap<String, usize>, cell: &Scalar<'_>) -> Result<()> {
    let value = match (cell, cell.number(), column.nature) {
        (Scalar::Null, ..) => f64::NAN,
        (_, Some(number), Nature::Number) => number,
        (Scalar::Text(text), _, nature)
            if nature == Nature::Label || column.values.iter().all(|value| value.is_nan()) =>
        {
            column.nature = Nature::Label;
            let label = short(text);
            *places.entry(label.clone()).or_insert_with(|| {
                column.labels.push(label);
                column.labels.len() - 1
            }) as f64
        }
        _ => bail!("The column {} holds bytes, lists, or both numbers and text. CAST it to one kind.", column.name),
    };
    column.values.push(value);
    Ok(())
}

fn short(text: &str) -> String {
    one_line(cut_text(text, MAX_LABEL_CHARS).as_deref().unwrap_or(text))
}

/// A time with a zone is drawn in UTC.
fn seconds(text: &str) -> Option<f64> {
    if text.find('-') != Some(4) {
        return None;
    }
    let text = text.replacen('T', " ", 1);
    let time = match text.len() {
        7 => NaiveDate::parse_from_str(&format!("{text}-01"), "%F").ok()?.into(),
        10 => NaiveDate::parse_from_str(&text, "%F").ok()?.into(),
        16 => NaiveDateTime::parse_from_str(&text, "%F %R").ok()?,
        _ => NaiveDateTime::parse_from_str(&text, "%F %T%.f")
            .or_else(|_| DateTime::parse_from_str(&text, "%F %T%.f%#z").map(|time| time.naive_utc()))
            .ok()?,
    };
    Some(time.and_utc().timestamp_micros() as f64 / 1e6)
}
