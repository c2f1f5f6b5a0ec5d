//! SQLPad's rows as Arrow. A column's type comes from its values, since SQLPad calls the text `12` a number.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{Field, Schema, UnionFields};
use serde_json::Value;
use serde_json::value::RawValue;
use sqlmoat_contract::{Result, Rows};

use crate::api::unreadable;
use crate::{items, text};

const ROWS_PER_BATCH: usize = 2048;
/// JavaScript's integers are exact below this.
const EXACT_BELOW: f64 = (1_u64 << 53) as f64;

/// The `type` of an object that stands for a number which JSON lacks.
pub(crate) const NOT_FINITE: &str = "sqlmoat:number";

pub(crate) struct JsonRows {
    names: Vec<String>,
    rows: std::vec::IntoIter<Box<RawValue>>,
    started: bool,
    cut: bool,
    rounded: bool,
}

impl JsonRows {
    pub(crate) fn new(statement: &Value, rows: Vec<Box<RawValue>>) -> Self {
        let names = items(&statement["columns"]).iter().map(|column| text(&column["name"]).into()).collect();
        Self { names, rows: rows.into_iter(), started: false, cut: statement["incomplete"] == true, rounded: false }
    }
}

impl Rows for JsonRows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if std::mem::replace(&mut self.started, true) && self.rows.len() == 0 {
            return Ok(None);
        }
        let rows =
            self.rows.by_ref().take(ROWS_PER_BATCH).map(|row| serde_json::from_str(row.get()).map_err(unreadable));
        let rows: Vec<Value> = rows.collect::<Result<_>>()?;
        self.rounded |= rows
            .iter()
            .flat_map(items)
            .filter_map(Value::as_f64)
            .any(|number| (EXACT_BELOW..1e21).contains(&number.abs()));
        let columns =
            (0..self.names.len()).map(|index| column(&rows.iter().map(|row| &row[index]).collect::<Vec<_>>()));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let fields =
            self.names.iter().zip(&columns).map(|(name, column)| Field::new(name, column.data_type().clone(), true));
        let cut = self.cut.then(|| ("sqlmoat:cut".to_owned(), "SQLPad".to_owned()));
        let schema = Schema::new(fields.collect::<Vec<_>>())
            .with_metadata(cut.into_iter().collect::<std::collections::HashMap<_, _>>());
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(Some(RecordBatch::try_new_with_options(schema.into(), columns, &options)?))
    }

    fn notes(&mut self) -> Vec<String> {
        if !self.rounded {
            return Vec::new();
        }
        vec!["SQLPad rounds integers beyond 2^53. Cast them to text for every digit.".into()]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Boolean,
    Number,
    Bytes,
    Text,
}

fn kind(value: &Value) -> Option<Kind> {
    match value {
        Value::Null => None,
        Value::Bool(_) => Some(Kind::Boolean),
        Value::Number(_) => Some(Kind::Number),
        _ if value["type"] == NOT_FINITE => Some(Kind::Number),
        _ if value["type"] == "Buffer"
            && items(&value["data"]).iter().all(|byte| byte.as_u64().is_some_and(|byte| byte < 256))
            && value["data"].is_array() =>
        {
            Some(Kind::Bytes)
        }
        _ => Some(Kind::Text),
    }
}

fn column(cells: &[&Value]) -> Result<ArrayRef> {
    let kinds: Vec<_> =
        cells.iter().filter_map(|cell| kind(cell)).collect::<std::collections::BTreeSet<_>>().into_iter().collect();
    Ok(match kinds.as_slice() {
        [] => Arc::new(NullArray::new(cells.len())),
        [only] => array(*only, cells),
        _ => {
            let members: Vec<_> = kinds.iter().map(|kind| array(*kind, cells)).collect();
            let fields = (0..)
                .zip(&members)
                .map(|(id, member)| (id, Arc::new(Field::new(id.to_string(), member.data_type().clone(), true))));
            let ids = cells.iter().map(|cell| kinds.iter().position(|own| kind(cell) == Some(*own)).unwrap_or(0) as i8);
            Arc::new(UnionArray::try_new(fields.collect::<UnionFields>(), ids.collect(), None, members.clone())?)
        }
    })
}

/// Cells of another kind are NULL.
fn array(wanted: Kind, cells: &[&Value]) -> ArrayRef {
    let own = || cells.iter().map(|cell| (kind(cell) == Some(wanted)).then_some(*cell));
    let is_exact = |cell: &Value| cell.as_i64().is_some_and(|number| (number.unsigned_abs() as f64) < EXACT_BELOW);
    let bytes =
        |cell: &Value| items(&cell["data"]).iter().filter_map(|byte| Some(byte.as_u64()? as u8)).collect::<Vec<_>>();
    let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
    let real = |cell: &Value| cell.as_f64().or_else(|| cell["data"].as_str()?.parse().ok());
    match wanted {
        Kind::Boolean => Arc::new(own().map(|cell| cell?.as_bool()).collect::<BooleanArray>()),
        Kind::Number if own().flatten().all(is_exact) => {
            Arc::new(own().map(|cell| cell?.as_i64()).collect::<Int64Array>())
        }
        Kind::Number => Arc::new(own().map(|cell| cell.and_then(real)).collect::<Float64Array>()),
        Kind::Bytes => Arc::new(own().map(|cell| cell.map(bytes)).collect::<BinaryArray>()),
        Kind::Text => Arc::new(own().map(|cell| cell.map(text)).collect::<StringArray>()),
    }
}
