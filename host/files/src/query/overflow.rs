//! Makes integer overflow an error. DataFusion would wrap around, and answer with a wrong number.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::{Array, AsArray, Datum};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Int64Type, UInt64Type};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, exec_datafusion_err, exec_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::*;
use datafusion::physical_expr_common::datum;

#[derive(Debug)]
pub(super) struct CheckedIntegers;

impl FunctionRewrite for CheckedIntegers {
    fn name(&self) -> &str {
        "checked_integers"
    }

    fn rewrite(&self, mut expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        let integer_type = |expr: &Expr| expr.get_type(schema).ok().filter(DataType::is_integer);
        let (operator, operands) = match &expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
                right,
            }) if integer_type(left).and(integer_type(right)).is_some() => (*op, [*left.clone(), *right.clone()]),
            Expr::Negative(operand) => (Operator::Minus, [lit(0), *operand.clone()]),
            _ => {
                let Some(term) = summed(&mut expr).filter(|term| is_widest(integer_type(term))) else {
                    return Ok(Transformed::no(expr));
                };
                *term = ScalarUDF::from(SumBound::new()).call(vec![std::mem::take(term)]);
                return Ok(Transformed::yes(expr));
            }
        };
        let Some(data_type) = integer_type(&expr) else { return Ok(Transformed::no(expr)) };
        let checked = Checked { operator, signature: Signature::any(2, Volatility::Immutable) };
        Ok(Transformed::yes(
            ScalarUDF::from(checked).call(operands.map(|operand| cast(operand, data_type.clone())).into()),
        ))
    }
}

/// Narrower integers are summed as these, which leaves them room enough.
fn is_widest(data_type: Option<DataType>) -> bool {
    matches!(data_type, Some(DataType::Int64 | DataType::UInt64))
}

/// The argument, if this is a `sum`.
fn summed(expr: &mut Expr) -> Option<&mut Expr> {
    match expr {
        Expr::AggregateFunction(call) if call.func.name() == "sum" => call.params.args.first_mut(),
        Expr::WindowFunction(call) if call.fun.name() == "sum" => call.params.args.first_mut(),
        _ => None,
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    operator: Operator,
    signature: Signature,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self.operator {
            Operator::Plus => "add",
            Operator::Minus => "subtract",
            _ => "multiply",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kernel: fn(&dyn Datum, &dyn Datum) -> _ = match self.operator {
            Operator::Plus => numeric::add,
            Operator::Minus => numeric::sub,
            _ => numeric::mul,
        };
        datum::apply(&call.args[0], &call.args[1], kernel)
            .map_err(|error| exec_datafusion_err!("{}. {WIDEN}", error.message()))
    }
}

const WIDEN: &str = "Cast to DECIMAL(38, 0) or DOUBLE first";

/// Hands on the terms of a sum while their magnitudes, over all groups, add up to a `BIGINT`.
#[derive(Debug)]
struct SumBound {
    total: AtomicU64,
    signature: Signature,
}

impl SumBound {
    fn new() -> Self {
        // Volatile, so that a constant term is counted for each row.
        Self { total: AtomicU64::new(0), signature: Signature::any(1, Volatility::Volatile) }
    }
}

impl PartialEq for SumBound {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SumBound {}

impl Hash for SumBound {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl ScalarUDFImpl for SumBound {
    fn name(&self) -> &str {
        "bounded"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, terms: &[DataType]) -> Result<DataType> {
        Ok(terms[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let terms = call.args[0].to_array(call.number_rows)?;
        let magnitude = magnitude(&terms);
        let before = self.total.fetch_add(magnitude, Ordering::Relaxed);
        if before.saturating_add(magnitude) > i64::MAX as u64 {
            return exec_err!("this sum may overflow BIGINT. {WIDEN}");
        }
        Ok(ColumnarValue::Array(terms))
    }
}

/// At least the sum of the absolute values, and exact unless they are all small.
fn magnitude(terms: &dyn Array) -> u64 {
    let Some(signed) = terms.as_primitive_opt::<Int64Type>() else {
        return terms.as_primitive::<UInt64Type>().iter().flatten().fold(0, u64::saturating_add);
    };
    // This loop is vectorised, but also sees whatever lies under a NULL.
    match signed.values().iter().fold(0, |bits, term| bits | term.unsigned_abs()) {
        bits if bits < 1 << 24 => bits * terms.len() as u64,
        _ => signed.iter().flatten().map(i64::unsigned_abs).fold(0, u64::saturating_add),
    }
}
