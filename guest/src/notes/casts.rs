//! On SQLite, `CAST('2024-03-01' AS DATE)` is 2024.

use sqlmoat_sql::{Dialect, type_family};
use sqlparser::ast::Expr;

pub fn note(expression: &Expr, dialect: &Dialect) -> Option<String> {
    let Expr::Cast { data_type, .. } = expression else { return None };
    let type_name = type_family(&data_type.to_string());
    let (gives, function) = match type_name.as_str() {
        _ if !dialect.traps.casts_dates_to_numbers => return None,
        "date" => ("year", "date"),
        "datetime" | "timestamp" => ("year", "datetime"),
        "time" => ("hour", "time"),
        _ => return None,
    };
    Some(format!(
        "CAST(x AS {}) gives a number here, such as the {gives}. Write {function}(x).",
        type_name.to_uppercase()
    ))
}
