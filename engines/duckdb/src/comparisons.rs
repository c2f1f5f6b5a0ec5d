//! Picks the plain comparisons out of the conditions that DuckDB's planner offers to a scan.

use arrow_schema::{DataType, Schema};
use sqlmoat_contract::Result;

use crate::api::{Handle, get, make};
use crate::{Comparison, literal, parameters};

// The numbers are those of `DUCKDB_V2_EXPRESSION_TYPE`.
const SIGNS: [(u32, &str); 6] = [(25, "="), (26, "<>"), (27, "<"), (28, ">"), (29, "<="), (30, ">=")];
const IN: u32 = 35;
const CONSTANT: u32 = 75;
const COLUMN: u32 = 228;

/// Accepts none, so DuckDB still applies them all.
///
/// # Safety
/// The handles are those of a running filter pushdown callback, for a table with this schema.
pub(crate) unsafe fn offered(info: Handle, context: Handle, schema: &Schema) -> Result<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    // SAFETY: the caller's promise, and each accessor is used only on its own kind of node.
    unsafe {
        for index in 0..get!(table_function_filter_pushdown_get_filter_count(info))? {
            let filter = get!(table_function_filter_pushdown_get_filter(info, index))?;
            let kind = get!(expression_get_type(filter))?;
            let sign = match SIGNS.iter().find(|(number, _)| *number == kind) {
                Some((_, sign)) => *sign,
                None if kind == IN => "IN",
                None => continue,
            };
            // The planner has put the column first. With a cast or a collation it is no longer a bare column.
            let column = get!(expression_get_child(filter, 0))?;
            if get!(expression_get_type(column))? != COLUMN {
                continue;
            }
            let place = get!(expression_column_ref_get_index(column))?;
            let field = schema.field(get!(table_function_filter_pushdown_get_column_index(info, place))? as usize);
            if is_exact_as_text(field.data_type())
                && let Some(values) = constants(filter, context)?
            {
                comparisons.push(Comparison { column: field.name().clone(), test: format!("{sign} ({values})") });
            }
        }
    }
    Ok(comparisons)
}

/// The operands after the first, if all are constants. As strings in SQL they take the column's type again.
unsafe fn constants(filter: Handle, context: Handle) -> Result<Option<String>> {
    let mut values = Vec::new();
    // SAFETY: as in `offered`.
    unsafe {
        for index in 1..get!(expression_get_child_count(filter))? {
            let operand = get!(expression_get_child(filter, index))?;
            if get!(expression_get_type(operand))? != CONSTANT {
                return Ok(None);
            }
            let value = make!(expression_constant_get_value(operand), value_destroy)?;
            match parameters::to_text(get!(context_get_factory(context))?, &value)? {
                Some(text) if !text.contains('\0') => values.push(literal(&text)),
                _ => return Ok(None),
            }
        }
    }
    Ok(Some(values.join(", ")))
}

fn is_exact_as_text(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_integer() || matches!(data_type, Utf8 | Date32 | Timestamp(..) | Decimal128(..) | Float64)
}
