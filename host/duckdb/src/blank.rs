//! Clears the bytes that lie under NULLs. DuckDB leaves old memory there, which may have held protected values.

use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::{Buffer, bit_util};
use arrow_schema::{ArrowError, DataType};

/// The same values, with zeros under each NULL.
pub fn blank_under_nulls(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    let columns = batch.columns().iter().map(cleared).collect::<Result<_, _>>()?;
    RecordBatch::try_new(batch.schema(), columns)
}

fn cleared(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let data = array.to_data();
    let bits = bits_of_value(data.data_type()).filter(|_| data.null_count() > 0);
    if bits.is_none() && data.child_data().is_empty() {
        return Ok(array.clone());
    }
    let mut buffers = data.buffers().to_vec();
    if let Some(bits) = bits {
        let mut bytes = buffers[0].to_vec();
        for place in (0..data.len()).filter(|row| data.is_null(*row)).map(|row| row + data.offset()) {
            match bits {
                1 => bit_util::unset_bit(&mut bytes, place),
                _ => bytes[place * bits / 8..][..bits / 8].fill(0),
            }
        }
        buffers[0] = Buffer::from_slice_ref(&bytes);
    }
    let mut children = Vec::new();
    for child in data.child_data() {
        children.push(cleared(&make_array(child.clone()))?.to_data());
    }
    Ok(make_array(data.into_builder().buffers(buffers).child_data(children).build()?))
}

/// None for a type whose NULL takes no room of its own.
fn bits_of_value(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Boolean => Some(1),
        DataType::Dictionary(key, _) => bits_of_value(key),
        DataType::FixedSizeBinary(bytes) => usize::try_from(*bytes).ok().map(|bytes| bytes * 8),
        other => other.primitive_width().map(|bytes| bytes * 8),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::cast::AsArray;
    use arrow_array::types::Int32Type;
    use arrow_array::{Int32Array, StructArray};
    use arrow_schema::Field;

    use super::*;

    #[test]
    fn nothing_stays_under_a_null_at_any_depth() {
        let numbers: ArrayRef = Arc::new(Int32Array::new(vec![7, 99].into(), Some(vec![true, false].into())));
        let field = Arc::new(Field::new("n", DataType::Int32, true));
        let nested: ArrayRef = Arc::new(StructArray::from(vec![(field, numbers)]));
        let clean = cleared(&nested).unwrap();
        assert_eq!(&clean, &nested);
        assert_eq!(clean.as_struct().column(0).as_primitive::<Int32Type>().values(), &[7, 0]);
    }
}
