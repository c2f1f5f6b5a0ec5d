//! When a query finds nothing, the real values that are nearest to the text that it asked for.
//!
//! They come from ordinary queries, so they are only what the policy and redaction let through.

use std::collections::BTreeSet;

use sqlparser::ast::{self, BinaryOperator, Expr};
use unicode_normalization::UnicodeNormalization;

use super::scope::{Context, Scope, Stored};
use crate::names::{Writer, parts};
use crate::outline::column_type;
use crate::render::{Scalar, one_line, scalars};
use crate::source::Source;
use crate::wit::types::{Depth, Statement, Value};

const MAX_COMPARISONS: usize = 4;
/// How many of a table's first rows are looked through.
const SAMPLE_ROWS: usize = 20_000;
/// How many rows are read from each place in an index.
const INDEX_ROWS: usize = 300;
/// A longer value is prose, and no name.
const MAX_VALUE_CHARS: usize = 100;
const MAX_SUGGESTED: usize = 3;
/// A column with no more values than this has them all listed, if none is near.
const MAX_LISTED: usize = 8;
const TEXT_TYPES: [&str; 5] = ["char", "clob", "enum", "string", "text"];

/// Each text column that is compared, with the text.
#[derive(Default)]
pub struct ComparisonFinder(Vec<(Stored, String)>);

impl ComparisonFinder {
    pub fn add(&mut self, scope: &Scope<'_>, expression: &Expr, params: &[Value]) {
        let pairs: Vec<(&Expr, &Expr)> = match expression {
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => vec![(left, right), (right, left)],
            Expr::InList { expr, list, negated: false } => list.iter().map(|item| (&**expr, item)).collect(),
            _ => return,
        };
        for (column, value) in pairs {
            if self.0.len() >= MAX_COMPARISONS {
                continue;
            }
            let Some(text) = text(value, params) else { continue };
            self.0.extend(scope.stored(column).filter(is_text).map(|column| (column, text)));
        }
    }

    pub fn notes(self, context: &Context<'_>) -> Vec<String> {
        self.0.iter().filter_map(|(column, text)| note(context, column, text)).collect()
    }
}

fn text(expression: &Expr, params: &[Value]) -> Option<String> {
    let Expr::Value(value) = expression else { return None };
    let text = match &value.value {
        ast::Value::SingleQuotedString(text) => text,
        ast::Value::Placeholder(mark) => match params.get(mark.get(1..)?.parse::<usize>().ok()?.checked_sub(1)?)? {
            Value::Text(text) => text,
            _ => return None,
        },
        _ => return None,
    };
    Some(text.clone()).filter(|text| !text.is_empty() && text.chars().count() <= MAX_VALUE_CHARS)
}

/// A column of SQLite's may have no type.
fn is_text(stored: &Stored) -> bool {
    let type_name = column_type(stored.column()).to_lowercase();
    stored.column().protection.is_none()
        && (type_name.is_empty() || TEXT_TYPES.iter().any(|part| type_name.contains(part)))
}

fn note(context: &Context<'_>, stored: &Stored, wanted: &str) -> Option<String> {
    let source = context.hurried()?;
    let dialect = context.dialect;
    let table = dialect.quoted_path(parts(&stored.table.entry.name));
    let column = dialect.quoted(&stored.column().name);
    let sample = format!("SELECT {column} FROM {table} LIMIT {SAMPLE_ROWS}");
    let (mut values, rows) = read(source, sample, None).filter(|_| dialect.spelling.has_limit)?;
    let is_whole = rows < SAMPLE_ROWS;
    if !is_whole && !values.contains(wanted) && is_indexed(source, stored) {
        for start in starts(wanted) {
            let sql = format!("SELECT {column} FROM {table} WHERE {column} >= ? ORDER BY {column} LIMIT {INDEX_ROWS}");
            values.extend(read(source, sql, Some(&start)).into_iter().flat_map(|(found, _)| found));
        }
    }
    let (label, shown) = match nearest(wanted, &values) {
        _ if values.contains(wanted) => return None,
        near if !near.is_empty() => ("The nearest values are", near),
        _ if is_whole && (1..=MAX_LISTED).contains(&values.len()) => ("Its values are", values.iter().collect()),
        _ => return None,
    };
    // Only the engine knows whether it takes two spellings for the same, and what lies beyond the sample.
    let (_, matches) = read(source, format!("SELECT {column} FROM {table} WHERE {column} = ? LIMIT 1"), Some(wanted))?;
    let quoted = |value: &str| one_line(&format!("'{}'", value.replace('\'', "''")));
    let writer = Writer(dialect);
    let shown = shown.into_iter().map(|value| quoted(value)).collect::<Vec<_>>().join(", ");
    let name = format!("{}.{}", writer.table(&stored.table.entry.name), writer.quoted(&stored.column().name));
    (matches == 0).then(|| format!("{name} is never {}. {label} {shown}.", quoted(wanted)))
}

/// The short texts in a query's only column, and its count of rows.
fn read(source: &Source, sql: String, parameter: Option<&str>) -> Option<(BTreeSet<String>, usize)> {
    let params = parameter.map(|text| Value::Text(text.into())).into_iter().collect();
    let rows = source.read_quietly(Statement { sql, params }).ok()?;
    let mut values = BTreeSet::new();
    let mut count = 0;
    while let Some(batch) = rows.next_batch().ok()? {
        // SQLPad names no columns for a result with no rows.
        if batch.num_rows() == 0 {
            continue;
        }
        count += batch.num_rows();
        for cell in scalars(&batch, 0) {
            if let Scalar::Text(text) = cell
                && text.chars().nth(MAX_VALUE_CHARS).is_none()
                && !values.contains(&*text)
            {
                values.insert(text.into_owned());
            }
        }
    }
    Some((values, count))
}

fn is_indexed(source: &Source, stored: &Stored) -> bool {
    let described = source.catalog.describe(std::slice::from_ref(&stored.table.entry.name), Depth::Full);
    let Some(Ok(table)) = described.ok().and_then(|mut tables| tables.pop()) else { return false };
    let leading = table.indexes.iter().filter_map(|index| index.columns.first()?.as_ref());
    leading.chain(table.primary_key.first()).any(|name| *name == stored.column().name)
}

/// Where in an index other spellings may stand: at the text, at its first half and at its first letter, in each case.
fn starts(wanted: &str) -> BTreeSet<String> {
    let letters: Vec<_> = wanted.trim().to_lowercase().chars().collect();
    let mut starts = BTreeSet::new();
    for length in [1, letters.len().div_ceil(2), letters.len()] {
        let lower: String = letters.iter().take(length).collect();
        let starts_word = |at: usize| at == 0 || letters[at - 1] == ' ';
        let titled = lower
            .chars()
            .enumerate()
            .map(|(at, letter)| if starts_word(at) { letter.to_ascii_uppercase() } else { letter });
        starts.extend([titled.collect(), lower.to_uppercase(), lower]);
    }
    starts
}

/// Only those that are about as near as the nearest.
fn nearest<'v>(wanted: &str, values: &'v BTreeSet<String>) -> Vec<&'v String> {
    let wanted = plain(wanted);
    let most_slips = wanted.chars().count() / 4;
    let distance = |value: &str| {
        let own = plain(value);
        if own == wanted {
            return Some(0);
        }
        let difference = own.len().abs_diff(wanted.len());
        // A slip in a number gives another number, and no other spelling.
        let may_be_slip = difference <= most_slips && wanted.contains(char::is_alphabetic);
        if may_be_slip {
            let slips = strsim::osa_distance(&own, &wanted);
            if slips <= most_slips {
                return Some(slips);
            }
        }
        let is_part = own.len().min(wanted.len()) > 2 && (own.contains(&wanted) || wanted.contains(&own));
        is_part.then_some(most_slips + difference)
    };
    let mut near: Vec<_> = values.iter().filter_map(|value| Some((distance(value)?, value))).collect();
    near.sort();
    near.iter()
        .take_while(|(distance, _)| *distance <= 2 * near[0].0)
        .take(MAX_SUGGESTED)
        .map(|(_, value)| *value)
        .collect()
}

/// In lower case, without accents, spaces or punctuation.
fn plain(text: &str) -> String {
    text.nfkd().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
