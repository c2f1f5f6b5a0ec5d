//! The words of a row filter: where it compares text with numbers, and whether it can fail on a row.

use arrow_schema::{DataType, Schema, SchemaRef};
use sqlmoat_contract::types::Value;
use sqlmoat_duckdb::Token;

const COMPARISONS: [&str; 11] = ["=", "==", "<>", "!=", "<", "<=", ">", ">=", "between", "in", "not"];

/// What can stand between a comparison and its operand.
const OPENINGS: [&str; 6] = ["(", "-", "all", "any", "distinct", "select"];

/// What a filter's words can stand for.
pub(super) struct Known<'a> {
    /// The filtered table's columns.
    pub(super) own: &'a Schema,
    /// Those of the tables that its subqueries read.
    pub(super) others: &'a [SchemaRef],
    pub(super) claims: &'a [Value],
}

/// Reads a text column as a number where it is compared with one.
///
/// One word in a hidden row makes text of a column of numbers. DuckDB would then refuse `level >= 30`, and for
/// `level = 30` would round `30.4` and fail on a word.
pub(super) fn with_numbers(condition: &str, tokens: &[Token<'_>], known: &Known<'_>) -> String {
    let mut rewritten = String::new();
    let mut copied = 0;
    for (index, token) in tokens.iter().enumerate() {
        let mut first = index;
        while first >= 2 && tokens[first - 1].text == "." {
            first -= 2;
        }
        let is_text = has_column(known.own, token, DataType::is_string);
        if is_text && (known.is_before_number(&tokens[index + 1..]) || known.is_after_number(&tokens[..first])) {
            let place = tokens[first].place.start.max(copied)..token.place.end;
            rewritten += &condition[copied..place.start];
            copied = place.end;
            rewritten += &format!("TRY_CAST({} AS DECIMAL(38, 15))", &condition[place]);
        }
    }
    rewritten + &condition[copied..]
}

/// Whether it only compares columns with constants, which cannot fail once [`with_numbers`] has been applied.
pub(super) fn cannot_fail(tokens: &[Token<'_>], known: &Known<'_>) -> bool {
    const JOINTS: [&str; 4] = ["(", "and", "not", "or"];
    const OTHERS: [&str; 6] = ["$", ")", ",", "-", "is", "null"];
    let is_plain = |(index, token): (usize, &Token<'_>)| {
        if has_column(known.own, token, |_| true) {
            let starts = index == 0 || is_one_of(&tokens[index - 1], &JOINTS);
            return starts
                && tokens.get(index + 1).is_some_and(|next| is_one_of(next, &COMPARISONS) || is_one_of(next, &["is"]));
        }
        let is_constant = token.is_string || token.is_number || token.text.starts_with('$');
        is_constant || [&COMPARISONS[..], &JOINTS, &OTHERS].iter().any(|words| is_one_of(token, words))
    };
    tokens.iter().enumerate().all(is_plain) && !known.claims.iter().any(|claim| matches!(claim, Value::Boolean(_)))
}

fn has_column(schema: &Schema, token: &Token<'_>, is_wanted: fn(&DataType) -> bool) -> bool {
    let name = token.text.trim_matches('"').replace("\"\"", "\"");
    schema.fields().iter().any(|field| field.name().eq_ignore_ascii_case(&name) && is_wanted(field.data_type()))
}

fn is_one_of(token: &Token<'_>, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(token.text))
}

impl Known<'_> {
    fn is_number(&self, token: &Token<'_>) -> bool {
        token.is_number || self.others.iter().any(|schema| has_column(schema, token, DataType::is_numeric))
    }

    fn is_before_number(&self, after: &[Token<'_>]) -> bool {
        let skipped = after.iter().take_while(|token| is_one_of(token, &COMPARISONS) || is_one_of(token, &OPENINGS));
        let is_number = match &after[skipped.count()..] {
            [dollar, rest @ ..] if dollar.text.starts_with('$') && !dollar.is_string => {
                let digits =
                    if dollar.text == "$" { rest.first().map_or("", |next| next.text) } else { &dollar.text[1..] };
                let claim = digits.parse::<usize>().ok().and_then(|number| self.claims.get(number.checked_sub(1)?));
                matches!(claim, Some(Value::Integer(_) | Value::Real(_) | Value::Decimal(_)))
            }
            [_, dot, column, ..] if dot.text == "." => self.is_number(column),
            [operand, ..] => self.is_number(operand),
            [] => false,
        };
        is_number && after.first().is_some_and(|sign| is_one_of(sign, &COMPARISONS))
    }

    fn is_after_number(&self, before: &[Token<'_>]) -> bool {
        let is_claim = matches!(before, [.., dollar, _, _] if dollar.text == "$");
        !is_claim && matches!(before, [.., number, sign] if self.is_number(number) && is_one_of(sign, &COMPARISONS))
    }
}
