//! A cell as something to count, order or draw.

use std::borrow::Cow;

use arrow_array::RecordBatch;
use arrow_schema::DataType;

use super::cell::{Cell, reader};
use super::text::plain;

pub enum Scalar<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// A number that a float would round, with its digits.
    Exact(f64, Cow<'a, str>),
    /// Also dates and truth values, whose text sorts as they do.
    Text(Cow<'a, str>),
    /// Bytes, or a nested value.
    Unordered(String),
}

impl Scalar<'_> {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(*number as f64),
            Self::Real(number) | Self::Exact(number, _) => Some(*number),
            _ => None,
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "NULL".into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Real(number) => plain(&Cell::Double(*number)).into(),
            Self::Exact(_, text) | Self::Text(text) => Cow::Borrowed(text),
            Self::Unordered(text) => text.into(),
        }
    }
}

pub fn scalars(batch: &RecordBatch, column: usize) -> impl Iterator<Item = Scalar<'_>> {
    (0..batch.num_rows()).map(scalar_reader(batch, column))
}

/// Gives the column's value in a row.
pub fn scalar_reader<'a>(batch: &'a RecordBatch, column: usize) -> impl Fn(usize) -> Scalar<'a> {
    let field = batch.schema_ref().field(column);
    let own_type = field.metadata().get("sqlmoat:type").map(|name| name.to_lowercase()).unwrap_or_default();
    let is_numeric = field.data_type().is_numeric()
        || (matches!(field.data_type(), DataType::Utf8)
            && ["numeric", "int", "decimal", "bignum"].iter().any(|part| own_type.contains(part)));
    let written = move |text: Cow<'a, str>| {
        if is_numeric && let Ok(number) = text.parse() { Scalar::Exact(number, text) } else { Scalar::Text(text) }
    };
    let cells = reader(field, batch.column(column));
    move |row| match cells(row) {
        Cell::Null => Scalar::Null,
        Cell::Integer(number) => Scalar::Integer(number),
        Cell::Double(number) => Scalar::Real(number),
        Cell::Text(text) => written(text.into()),
        Cell::Spelled(text) => written(text.into()),
        cell @ (Cell::Float(_) | Cell::Boolean(_)) => written(plain(&cell).into()),
        cell => Scalar::Unordered(plain(&cell)),
    }
}
