//! A row filter. It runs on an inner instance, so the agent's expressions and its planner never meet a hidden row.

use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef};
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Result, policy};
use sqlmoat_duckdb::{Table, Token, exact};

use crate::Context;
use crate::engine::select_list;
use crate::tables::Loaded;

const COMPARISONS: [&str; 11] = ["=", "==", "<>", "!=", "<", "<=", ">", ">=", "between", "in", "not"];

/// The `columns` of the rows of `real` that meet the operator's condition.
pub(super) fn apply(context: &Context, name: &str, real: &Loaded, columns: &Schema, condition: &str) -> Result<Table> {
    let (source, claims) = (real.source(), claims(context));
    let (mut inner, table) = source.open(context)?;
    let unfit = |error| match error {
        Error::Timeout | Error::Cancelled => error,
        _ => policy::misfit(&[policy::bad_filter(name)]),
    };
    let tokens = inner.with(|connection| connection.tokens(condition)).map_err(unfit)?;
    if tokens.iter().any(|token| token.text.eq_ignore_ascii_case("select")) {
        return Err(policy::misfit(&[format!("the row filter of {name} has a subquery, which on files it cannot")]));
    }
    let condition = format!("({}\n)", with_numbers(condition, &tokens, &real.table.schema, &claims));
    let probe = format!("SELECT {condition}, {} FROM ({table}) LIMIT 0", select_list(columns));
    let shape = inner.run(&probe, &claims).and_then(exact).map_err(unfit)?.schema();
    if *shape.field(0).data_type() != DataType::Boolean {
        return Err(policy::misfit(&[policy::bad_filter(name)]));
    }
    let (context, schema) = (context.clone(), Arc::new(Schema::new(shape.fields()[1..].to_vec())));
    let scan = move |wanted: SchemaRef| source.select(&context, wanted, &condition, &claims);
    Ok(Table { schema, rows: None, scan: Arc::new(scan) })
}

/// A claim is missing only while the rules are checked at the start. For a call the host has refused before.
fn claims(context: &Context) -> Vec<Value> {
    let value = |name: &String| context.call.claims().get(name).ok().cloned().unwrap_or(Value::Null);
    context.shared.settings.policy.claims.iter().map(value).collect()
}

/// Reads a text column as a number where it is compared with one.
///
/// A text file's types cannot be worked out before its filter has run. DuckDB would refuse `level >= 30`, and for
/// `level = 30` would round `30.4` and fail on a word.
fn with_numbers(condition: &str, tokens: &[Token<'_>], schema: &Schema, claims: &[Value]) -> String {
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (index, token) in tokens.iter().enumerate() {
        let name = token.text.trim_matches('"').replace("\"\"", "\"");
        let is_text = schema
            .fields()
            .iter()
            .any(|field| field.name().eq_ignore_ascii_case(&name) && field.data_type().is_string());
        if is_text && (is_before_number(&tokens[index + 1..], claims) || is_after_number(&tokens[..index])) {
            rewritten += &condition[copied..token.place.start];
            rewritten += &format!("TRY_CAST({} AS DECIMAL(38, 15))", token.text);
            copied = token.place.end;
        }
    }
    rewritten + &condition[copied..]
}

fn is_comparison(token: &Token<'_>) -> bool {
    COMPARISONS.iter().any(|sign| sign.eq_ignore_ascii_case(token.text))
}

fn is_before_number(after: &[Token<'_>], claims: &[Value]) -> bool {
    let mut operand = after.iter().skip_while(|token| is_comparison(token) || ["(", "-"].contains(&token.text));
    let is_number = match operand.next() {
        Some(token) if token.text.starts_with('$') && !token.is_string => {
            let digits = if token.text == "$" { operand.next().map_or("", |next| next.text) } else { &token.text[1..] };
            let claim = digits.parse::<usize>().ok().and_then(|number| claims.get(number.checked_sub(1)?));
            matches!(claim, Some(Value::Integer(_) | Value::Real(_) | Value::Decimal(_)))
        }
        Some(token) => token.is_number,
        None => false,
    };
    is_number && after.first().is_some_and(is_comparison)
}

fn is_after_number(before: &[Token<'_>]) -> bool {
    let is_claim = matches!(before, [.., dollar, _, _] if dollar.text == "$");
    !is_claim && matches!(before, [.., number, sign] if number.is_number && is_comparison(sign))
}
