//! Makes arithmetic give the answers that people expect, where DataFusion's own would surprise.
//!
//! A literal such as `0.06` is a decimal, since as floats `0.06 + 0.01` is less than `0.07`. The rest
//! of this file keeps those decimals from doing harm.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};
use datafusion::sql::sqlparser::ast;

/// A literal with an exponent is a float. No decimal could hold `1e300`.
pub(super) fn type_exponents(statement: &mut ast::Statement) {
    let ControlFlow::Continue(()) = ast::visit_expressions_mut(statement, |expr| {
        if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = expr
            && digits.contains(['e', 'E'])
        {
            *expr = ast::Expr::TypedString(ast::TypedString {
                data_type: ast::DataType::DoublePrecision,
                value: ast::Value::SingleQuotedString(digits.clone()).into(),
                uses_odbc_syntax: false,
            });
        }
        ControlFlow::<Infallible>::Continue(())
    });
}

#[derive(Debug)]
pub(super) struct DecimalsAsFloats;

fn as_float(expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    match expr.get_type(schema) {
        Ok(data_type) if data_type.is_decimal() => Transformed::yes(cast(expr, DataType::Float64)),
        _ => Transformed::no(expr),
    }
}

/// In a division DataFusion would keep four more places, so that `1.0 / 1000000` gave 0.
impl ExprPlanner for DecimalsAsFloats {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        Ok(PlannerResult::Original(match expr.op {
            ast::BinaryOperator::Divide => RawBinaryExpr {
                left: as_float(expr.left, schema).data,
                right: as_float(expr.right, schema).data,
                ..expr
            },
            _ => expr,
        }))
    }
}

/// Where a float meets a decimal DataFusion would cut the float to 15 places, and fail on a large one.
impl FunctionRewrite for DecimalsAsFloats {
    fn name(&self) -> &str {
        "decimals_as_floats"
    }

    fn rewrite(&self, expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        let mut meets_float = false;
        if matches!(
            expr,
            Expr::BinaryExpr(_) | Expr::Between(_) | Expr::InList(_) | Expr::Case(_) | Expr::ScalarFunction(_)
        ) {
            expr.apply_children(|child| {
                meets_float |= child.get_type(schema).is_ok_and(|data_type| data_type.is_floating());
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        if meets_float { expr.map_children(|child| Ok(as_float(child, schema))) } else { Ok(Transformed::no(expr)) }
    }
}
