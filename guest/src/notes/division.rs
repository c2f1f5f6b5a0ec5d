//! On some engines `7 / 2` is 3.

use sqlmoat_sql::dialect::Division;
use sqlmoat_sql::{is_in, type_family};
use sqlparser::ast::{BinaryOperator, Expr};

use super::scope::{Scope, call, items, plain_select};
use crate::outline::column_type;
use crate::render::{clip, one_line};

/// How many subqueries a column is followed through.
const MAX_DEPTH: usize = 6;
const MAX_QUOTED_BYTES: usize = 80;

/// The sizes of whole numbers that matter.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Whole {
    Small,
    Big,
}

#[derive(Default)]
pub struct DivisionFinder {
    /// The divisions whose surroundings show that they are meant to truncate.
    deliberate: Vec<Expr>,
}

impl DivisionFinder {
    /// It must see an expression before those within it.
    pub fn note(&mut self, scope: &Scope<'_>, expression: &Expr) -> Option<String> {
        if scope.context.dialect.traps.division == Division::Exact {
            return None;
        }
        self.deliberate.extend(truncated_on_purpose(expression).cloned());
        let Expr::BinaryOp { left, op: BinaryOperator::Divide, right } = expression else { return None };
        let is_even = constant(left).zip(constant(right)).is_some_and(|(one, other)| one.checked_rem(other) == Some(0));
        if is_even || self.deliberate.contains(expression) {
            return None;
        }
        whole(scope, right, MAX_DEPTH)?;
        whole(scope, left, MAX_DEPTH)?;
        let quoted = clip(one_line(&expression.to_string()), MAX_QUOTED_BYTES);
        Some(format!("{quoted} divides whole numbers, and so drops the fraction. To keep it, multiply by 1.0 first."))
    }
}

/// The `x / 10` in `x / 10 * 10`, `floor(x / 10)` or `CAST(x / 10 AS INT)`, and the `(x + 2) / 3` that rounds up.
fn truncated_on_purpose(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::BinaryOp { left, op: BinaryOperator::Multiply, right } => match bare(left) {
            quotient @ Expr::BinaryOp { right: divisor, .. } if divisor == right => Some(quotient),
            _ => None,
        },
        Expr::BinaryOp { left, op: BinaryOperator::Divide, right } => match bare(left) {
            Expr::BinaryOp { op: BinaryOperator::Plus | BinaryOperator::Minus, right: shift, .. } => {
                constant(shift).and(constant(right)).map(|_| expression)
            }
            _ => None,
        },
        Expr::Floor { expr, .. } => Some(bare(expr)),
        Expr::Cast { expr, data_type, .. } => of_type(&data_type.to_string()).map(|_| bare(expr)),
        _ => None,
    }
}

fn bare(expression: &Expr) -> &Expr {
    if let Expr::Nested(inner) = expression { bare(inner) } else { expression }
}

fn constant(expression: &Expr) -> Option<i64> {
    if let Expr::Value(value) = bare(expression) { value.to_string().parse().ok() } else { None }
}

fn of_type(type_name: &str) -> Option<Whole> {
    match type_family(type_name).as_str() {
        "bigint" | "int8" => Some(Whole::Big),
        family => is_in("int int2 int4 integer mediumint smallint tinyint", family).then_some(Whole::Small),
    }
}

/// None unless the expression is sure to be a whole number.
fn whole(scope: &Scope<'_>, expression: &Expr, depth: usize) -> Option<Whole> {
    use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
    let largest = |parts: Vec<&Expr>| {
        let mut largest = None;
        for part in parts.into_iter().filter(|part| part.to_string() != "NULL") {
            let size = Some(whole(scope, part, depth)?);
            largest = if size > largest { size } else { largest };
        }
        largest
    };
    match bare(expression) {
        Expr::Value(_) => constant(expression).map(|_| Whole::Small),
        Expr::UnaryOp { expr, .. } => whole(scope, expr, depth),
        Expr::BinaryOp { left, op: Plus | Minus | Multiply | Divide | Modulo, right } => largest(vec![right, left]),
        Expr::Cast { data_type, .. } => of_type(&data_type.to_string()),
        Expr::Case { conditions, else_result, .. } => {
            largest(conditions.iter().map(|case| &case.result).chain(else_result.as_deref()).collect())
        }
        Expr::Function(function) => {
            let (name, arguments) = call(function);
            let widens = scope.context.dialect.traps.division == Division::TruncatesUnlessWidened;
            match name.as_str() {
                "count" | "dense_rank" | "rank" | "row_number" => Some(Whole::Big),
                "length" => Some(Whole::Small),
                "sum" => largest(arguments).filter(|size| !widens || *size == Whole::Small).map(|_| Whole::Big),
                "lag" | "lead" => whole(scope, arguments.first()?, depth),
                "abs" | "coalesce" | "ifnull" | "max" | "min" | "nullif" => largest(arguments),
                _ => None,
            }
        }
        Expr::Subquery(query) => {
            let inner = Scope::of(plain_select(query)?, scope.context);
            whole(&inner, items(&inner.select).next()?.0, depth.checked_sub(1)?)
        }
        name => match scope.computed(name) {
            Some((inner, item)) => whole(&inner, &item, depth.checked_sub(1)?),
            None => of_type(&column_type(scope.stored(name)?.column())),
        },
    }
}
