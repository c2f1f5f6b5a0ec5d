//! What every engine checks and converts before it binds parameters.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::Schema;

use crate::Result;
use crate::types::{Error, Statement, Value};

/// A missing parameter must not become NULL, nor a spare one be ignored.
pub fn confirm_parameter_count(wanted: usize, statement: &Statement) -> Result<()> {
    match statement.params.len() {
        given if given == wanted => Ok(()),
        given => Err(Error::Invalid(format!("the SQL takes {wanted} parameter(s), but params has {given}"))),
    }
}

/// A decimal parameter as Arrow's 128-bit decimals hold it: units, precision and scale.
pub fn parse_decimal(digits: &str) -> Result<(i128, u8, i8)> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = (whole.trim_start_matches(['-', '0']).len() + fraction.len()).max(1);
    match format!("{whole}{fraction}").parse() {
        Ok(units) if precision <= 38 => Ok((units, precision as u8, fraction.len() as i8)),
        _ => Err(Error::Invalid("a decimal parameter has more than 38 digits".into())),
    }
}

/// The values as one row, in columns named `$1`, `$2` and so on.
pub fn parameter_batch(values: &[Value]) -> Result<RecordBatch> {
    if values.is_empty() {
        return Ok(RecordBatch::new_empty(Schema::empty().into()));
    }
    let columns = values.iter().enumerate().map(|(index, value)| Ok((format!("${}", index + 1), array(value)?, true)));
    Ok(RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?)?)
}

fn array(value: &Value) -> Result<ArrayRef> {
    Ok(match value {
        Value::Null => Arc::new(NullArray::new(1)),
        Value::Boolean(truth) => Arc::new(BooleanArray::from(vec![*truth])),
        Value::Integer(number) => Arc::new(Int64Array::from(vec![*number])),
        Value::Real(number) => Arc::new(Float64Array::from(vec![*number])),
        Value::Decimal(digits) => {
            let (units, precision, scale) = parse_decimal(digits)?;
            Arc::new(Decimal128Array::from(vec![units]).with_precision_and_scale(precision, scale)?)
        }
        Value::Text(text) => Arc::new(StringArray::from(vec![text.as_str()])),
        Value::Binary(bytes) => Arc::new(BinaryArray::from_vec(vec![bytes])),
        Value::Date(days) => Arc::new(Date32Array::from(vec![*days])),
        Value::Timestamp(time) => {
            Arc::new(TimestampMicrosecondArray::from(vec![time.micros]).with_timezone_opt(time.utc.then_some("UTC")))
        }
    })
}
