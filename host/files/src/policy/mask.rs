//! A mask as a function. It is never registered, so SQL cannot apply it to a guess.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use sqlmoat_contract::policy::Mask;

pub(super) fn masked(column: Expr, mask: Mask, key: &[u8]) -> Expr {
    match mask {
        Mask::Null | Mask::Redact => lit(ScalarValue::Utf8(mask.masker(key)(None))),
        _ => ScalarUDF::from(Masking { mask, key: key.into(), signature: Signature::any(1, Volatility::Immutable) })
            .call(vec![column]),
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Masking {
    mask: Mask,
    key: Vec<u8>,
    signature: Signature,
}

/// Errors and plans can hold this, so it leaves out the key.
impl fmt::Debug for Masking {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.mask.fmt(out)
    }
}

impl ScalarUDFImpl for Masking {
    fn name(&self) -> &str {
        "mask"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut values = call.args[0].to_array(call.number_rows)?;
        if !values.data_type().is_binary() {
            values = cast(&values, &DataType::LargeUtf8)?;
        }
        let bytes = cast(&values, &DataType::LargeBinary)?;
        let texts: StringArray = bytes.as_binary::<i64>().iter().map(self.mask.masker(&self.key)).collect();
        Ok(ColumnarValue::Array(Arc::new(texts)))
    }
}
