//! Notes on a result that is plausible and yet may not be what was meant. Each is added only where the statement, the
//! catalog or the rows show its cause.

mod casts;
mod division;
mod nulls;
mod repeats;
mod scope;
mod values;

use arrow_array::RecordBatch;
use sqlmoat_sql::dialect::Division;
use sqlmoat_sql::placeholders::Placeholders;
use sqlmoat_sql::{Dialect, Tokens, tree};

use self::scope::{Context, each_expression};
use crate::render::{Scalar, scalars};
use crate::source::Source;
use crate::wit::types::Statement;

/// The tree of a longer statement is not worth its time.
const MAX_SQL_BYTES: usize = 16 << 10;
const MAX_NOTES: usize = 4;

/// `first` is the first batch that has a row.
pub fn about(source: &Source, statement: &Statement, first: Option<&RecordBatch>) -> Vec<String> {
    let Ok(dialect) = source.catalog.dialect() else { return Vec::new() };
    let found_nothing = first.is_none_or(is_zero);
    if statement.sql.len() > MAX_SQL_BYTES || !(found_nothing || may_have_trap(&statement.sql, dialect, first)) {
        return Vec::new();
    }
    let Some(tree) = parse(statement, dialect) else { return Vec::new() };
    let context = Context::new(source, dialect, &tree);

    let mut notes = Vec::from_iter(first.and_then(|rows| nulls::note(&tree, rows, dialect)));
    let mut divisions = division::DivisionFinder::default();
    let mut comparisons = values::ComparisonFinder::default();
    each_expression(&tree, &context, |scope, expression| {
        notes.extend(casts::note(expression, dialect));
        if first.is_some() {
            notes.extend(divisions.note(scope, expression));
        }
        if found_nothing {
            comparisons.add(scope, expression, &statement.params)
        } else {
            notes.extend(repeats::note(scope, expression))
        }
    });
    notes.extend(comparisons.notes(&context));
    let mut distinct = Vec::new();
    for note in notes {
        if !distinct.contains(&note) && distinct.len() < MAX_NOTES {
            distinct.push(note);
        }
    }
    distinct
}

/// As a count or a sum over no rows is.
fn is_zero(rows: &RecordBatch) -> bool {
    let is_nothing = |cell: Scalar<'_>| matches!(cell, Scalar::Null) || cell.number() == Some(0.0);
    rows.num_rows() == 1 && (0..rows.num_columns()).all(|column| scalars(rows, column).all(is_nothing))
}

/// A quick look, so that most statements are not parsed.
fn may_have_trap(sql: &str, dialect: &Dialect, first: Option<&RecordBatch>) -> bool {
    let sql = sql.to_ascii_lowercase();
    let starts_with_null = || {
        first.is_some_and(|rows| {
            (0..rows.num_columns()).any(|column| matches!(scalars(rows, column).next(), Some(Scalar::Null)))
        })
    };
    let may_divide_integers = dialect.traps.division != Division::Exact && sql.contains('/');
    let may_cast_a_date = dialect.traps.casts_dates_to_numbers && sql.contains("cast");
    let may_aggregate = sql.contains("sum") || sql.contains("count");
    may_divide_integers || may_cast_a_date || may_aggregate || (sql.contains("order") && starts_with_null())
}

fn parse(statement: &Statement, dialect: &'static Dialect) -> Option<sqlparser::ast::Statement> {
    let written = Tokens::of(&statement.sql, dialect).ok()?;
    let numbered = Placeholders::counted(&written, statement.params.len()).ok()?.numbered(&written);
    let tree = tree::statement(&Tokens::of(&numbered, dialect).ok()?)?;
    matches!(tree, sqlparser::ast::Statement::Query(_)).then_some(tree)
}
