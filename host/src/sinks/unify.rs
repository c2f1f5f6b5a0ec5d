//! Finds one type for a column whose cells differ, as SQLite's may, that loses none of their values.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DECIMAL128_MAX_PRECISION, DataType};
use arrow_select::interleave::interleave;
use sqlmoat_contract::Result;

#[derive(Default)]
pub struct Unifier(Vec<Seen>);

#[derive(Clone, Default)]
struct Seen {
    types: Vec<DataType>,
    /// Whether it has an integer that a double cannot hold.
    huge_integer: bool,
    /// The most digits that any of its decimals has before the point.
    whole_digits: i32,
}

impl Unifier {
    pub fn observe(&mut self, batch: &RecordBatch) {
        self.0.resize(batch.num_columns(), Seen::default());
        self.0.iter_mut().zip(batch.columns()).for_each(|(seen, column)| seen.observe(column));
    }

    pub fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns =
            batch.columns().iter().zip(&self.0).map(|(column, seen)| Ok(("", convert(column, &seen.common_type())?)));
        Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
    }

    pub fn notes(&self, names: &[String]) -> Vec<String> {
        let note = |(seen, name): (&Seen, &String)| {
            let stored = match seen.common_type() {
                DataType::Float64 => "a double",
                DataType::Binary => "bytes",
                DataType::Decimal128(..) | DataType::Decimal256(..) => "a wider decimal",
                _ => "text",
            };
            format!("the column {name} mixes types, so each cell is stored as {stored}.")
        };
        self.0.iter().zip(names).filter(|(seen, _)| seen.types.len() > 1).map(note).collect()
    }
}

impl Seen {
    fn observe(&mut self, column: &ArrayRef) {
        if let Some(union) = column.as_union_opt() {
            return union.fields().iter().for_each(|(id, _)| self.observe(union.child(id)));
        }
        if let Some(integers) = column.as_primitive_opt::<Int64Type>() {
            self.huge_integer |=
                integers.values().iter().any(|number| number.unsigned_abs() > 1 << f64::MANTISSA_DIGITS);
        }
        if let Some(decimals) = column.as_primitive_opt::<Decimal128Type>() {
            let largest = decimals.iter().flatten().map(i128::unsigned_abs).max().unwrap_or(0);
            let digits = largest.checked_ilog10().map_or(0, |power| power as i32 + 1);
            self.whole_digits = self.whole_digits.max(digits - i32::from(decimals.scale()));
        }
        if !column.data_type().is_null() && !self.types.contains(column.data_type()) {
            self.types.push(column.data_type().clone());
        }
    }

    fn common_type(&self) -> DataType {
        match self.types.as_slice() {
            [only] => only.clone(),
            types if types.contains(&DataType::Binary) => DataType::Binary,
            [_, _]
                if [DataType::Int64, DataType::Float64].iter().all(|kind| self.types.contains(kind))
                    && !self.huge_integer =>
            {
                DataType::Float64
            }
            types => {
                let scale =
                    |kind: &DataType| if let DataType::Decimal128(_, scale) = kind { Some(*scale) } else { None };
                let finest =
                    types.iter().map(scale).collect::<Option<Vec<_>>>().and_then(|scales| scales.into_iter().max());
                match finest {
                    // DuckDB has no wider decimal than this.
                    Some(scale) if self.whole_digits + i32::from(scale) <= DECIMAL128_MAX_PRECISION.into() => {
                        DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale)
                    }
                    Some(scale) => DataType::Decimal256(76, scale),
                    None => DataType::Utf8,
                }
            }
        }
    }
}

fn convert(column: &ArrayRef, wanted: &DataType) -> Result<ArrayRef, ArrowError> {
    let Some(union) = column.as_union_opt() else {
        // A number's bytes are to be its digits, not its bits.
        let as_digits = wanted == &DataType::Binary && column.data_type().is_numeric();
        return if as_digits { cast(&cast(column, &DataType::Utf8)?, wanted) } else { cast(column, wanted) };
    };
    let ids: Vec<_> = union.fields().iter().map(|(id, _)| id).collect();
    let members = ids.iter().map(|id| convert(union.child(*id), wanted)).collect::<Result<Vec<_>, _>>()?;
    let place = |row| (ids.iter().position(|id| *id == union.type_id(row)).unwrap_or(0), union.value_offset(row));
    interleave(&members.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &(0..union.len()).map(place).collect::<Vec<_>>())
}
