//! A "top ten" that starts with NULLs.

use arrow_array::RecordBatch;
use sqlmoat_sql::Dialect;
use sqlparser::ast::{Expr, OrderByKind, Query, Statement};

use super::scope::{items, plain_select, reference};
use crate::names::Writer;
use crate::render::{Scalar, scalars};

/// `rows` are the result's first.
pub fn note(tree: &Statement, rows: &RecordBatch, dialect: &'static Dialect) -> Option<String> {
    let Statement::Query(query) = tree else { return None };
    let OrderByKind::Expressions(keys) = &query.order_by.as_ref()?.kind else { return None };
    let key = keys.first().filter(|key| key.options.nulls_first.is_none())?;
    let column = place_in_result(&key.expr, query, rows)?;
    let has_limit = query.limit_clause.is_some() || query.fetch.is_some();
    if !has_limit || !matches!(scalars(rows, column).next(), Some(Scalar::Null)) {
        return None;
    }
    let name = Writer(dialect).quoted(rows.schema_ref().field(column).name());
    Some(format!("the first rows are those where {name} is NULL. To rank only values, filter with IS NOT NULL."))
}

fn place_in_result(key: &Expr, query: &Query, rows: &RecordBatch) -> Option<usize> {
    if let Ok(number) = key.to_string().parse::<usize>() {
        return number.checked_sub(1).filter(|place| *place < rows.num_columns());
    }
    let select = plain_select(query).filter(|select| items(select).count() == rows.num_columns());
    let as_written = select.as_ref().and_then(|select| items(select).position(|(item, _)| item == key));
    let by_name = || {
        // With a table before it, the name could be of another table's column.
        let (_, name) = reference(key).filter(|(table, _)| table.is_none() || select.is_none())?;
        let fields = rows.schema_ref().fields().iter().enumerate();
        let mut named = fields.filter(|(_, field)| field.name().eq_ignore_ascii_case(name)).map(|(place, _)| place);
        named.next().filter(|_| named.next().is_none())
    };
    as_written.or_else(by_name)
}
