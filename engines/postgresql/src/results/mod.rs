//! Turns the server's text into Arrow. A column whose values do not all fit an Arrow type stays that text.

mod array;
mod types;

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{BinaryArray, RecordBatch, StringArray};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, ipc};
use sqlmoat_typed::{self as typed, Column};

pub(crate) use self::types::{Type, Types};
use crate::prepare::Described;
use crate::protocol::{Body, oid, unexpected};

/// The longest row to take from the server. It sends bytes as two digits each.
pub(crate) fn max_row_bytes(columns: &[Described]) -> usize {
    let has_bytes = columns.iter().any(|column| column.type_oid == oid::BYTEA);
    ipc::MAX_ROW_BYTES * if has_bytes { 2 } else { 1 }
}

/// Rows as they came, column by column.
pub(crate) struct Cells {
    columns: Vec<BinaryBuilder>,
    rows: usize,
    bytes: usize,
}

impl Cells {
    pub(crate) fn new(width: usize) -> Self {
        Self { columns: (0..width).map(|_| BinaryBuilder::with_capacity(8, 64)).collect(), rows: 0, bytes: 0 }
    }

    pub(crate) fn push(&mut self, mut row: Body<'_>) -> Result<()> {
        self.rows += 1;
        self.bytes += row.0.len();
        if row.count()? != self.columns.len() {
            return Err(unexpected());
        }
        for column in &mut self.columns {
            column.append_option(row.cell()?);
        }
        Ok(())
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn into_batch(self, described: &[Described], types: &[Arc<Type>]) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for ((mut cells, Described { name, .. }), kind) in self.columns.into_iter().zip(described).zip(types) {
            let texts = StringArray::try_from_binary(cells.finish())
                .map_err(|_| Error::Invalid(format!("the column {name} came in another encoding than UTF-8")))?;
            columns.push(column(name, texts, kind));
        }
        typed::batch(columns, self.rows)
    }
}

fn column(name: &str, texts: StringArray, kind: &Type) -> Column {
    match kind {
        Type::Plain(shape) => typed::from_text(name, texts, shape),
        Type::Ordered(type_name, order) => typed::ordered(name, Arc::new(texts), type_name, order),
        Type::Bytes => match bytes(&texts) {
            Some(bytes) => typed::column(name, Arc::new(bytes)),
            None => typed::named(name, Arc::new(texts), "BYTEA"),
        },
        Type::Array { type_name, item, delimiter } => match array::split(&texts, *delimiter) {
            Some(array::Split { items, levels }) => array::nest(name, column("item", items, item), levels),
            None => typed::named(name, Arc::new(texts), type_name),
        },
    }
}

/// From `\x00ff`.
fn bytes(texts: &StringArray) -> Option<BinaryArray> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut all = BinaryBuilder::with_capacity(8, texts.values().len() / 2);
    let mut one = Vec::new();
    for text in texts {
        let Some(text) = text else {
            all.append_null();
            continue;
        };
        one.clear();
        for pair in text.strip_prefix("\\x")?.as_bytes().chunks(2) {
            one.push((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
        }
        all.append_value(&one);
    }
    Some(all.finish())
}
