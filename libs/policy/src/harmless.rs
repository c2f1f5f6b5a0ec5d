//! What the agent's SQL may do to a row before the filter has passed it.

use chrono::{Datelike, NaiveDate, NaiveTime};
use sqlmoat_contract::types::Value;
use sqlmoat_sql::dialect::Protection;
use sqlmoat_sql::policy::Summary;
use sqlmoat_sql::tree::Operand;
use sqlmoat_sql::{Kind, Tokens, fold, is_in, type_family};

use crate::facts::Facts;
use crate::judge::{Judged, Shown};

/// The constant as it can be compared with the column, if that fails on no row. An engine may convert a string only
/// when a row needs it, so one that is no date would fail just if a hidden row got that far.
pub(crate) fn comparable(protection: &Protection, facts: &Facts, column: &Shown, value: &Value) -> Option<Value> {
    let family = type_family(&column.type_name);
    let is_whole = is_in(protection.whole_types, &family);
    let Value::Text(text) = value else {
        return (is_whole && matches!(value, Value::Integer(_))).then(|| value.clone());
    };
    let fits = match family.as_str() {
        _ if is_in(protection.text_types, &family) => is_found_by_any_plan(facts, column, text),
        _ if is_whole => return text.parse().ok().map(Value::Integer),
        _ if !is_in(protection.parsed_types, &family) => false,
        "uuid" => is_uuid(text),
        "date" | "date32" => is_day(text),
        _ => text.split_once(' ').map_or(is_day(text), |(day, time)| is_day(day) && is_time(time)),
    };
    fits.then(|| value.clone())
}

/// Hidden rows decide whether an index is used. On MySQL an index on the first five letters does not find `straße` for
/// `strasse`, as a scan does. Nor do the two agree on a string that is too long for its column, or that ends in a space.
fn is_found_by_any_plan(facts: &Facts, column: &Shown, text: &str) -> bool {
    let limits = facts.looked_up_to.iter().filter(|(name, _)| *name == column.name);
    let Some(longest) = limits.map(|(_, characters)| *characters).min() else { return true };
    (1..=longest).contains(&text.chars().count()) && !text.ends_with(' ') && !text.contains(char::is_control)
}

/// Only in the form, and the years, that every engine's types hold.
fn is_day(text: &str) -> bool {
    text.parse::<NaiveDate>().is_ok_and(|day| day.to_string() == text && (1971..2100).contains(&day.year()))
}

fn is_time(text: &str) -> bool {
    text.len() == "00:00:00".len()
        && !text.ends_with("60")
        && text.parse::<NaiveTime>().is_ok_and(|time| time.to_string() == text)
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|letter| letter == '-' || letter.is_ascii_hexdigit())
}

/// The columns that a summary reads, if it can read them with no gate.
pub(crate) fn summary_columns<'j>(
    protection: &Protection,
    judged: &'j Judged,
    summary: &Summary,
    tokens: &Tokens<'_>,
    params: &[Value],
) -> Option<Vec<&'j Shown>> {
    if judged.body.is_some()
        || judged.is_ruled_view
        || judged.is_trusted_view
        || judged.facts.is_collated
        || judged.filter.as_ref().is_some_and(|own| own.may_fail)
    {
        return None;
    }
    let column = |name: &String| {
        let has_twin = judged.facts.columns.iter().filter(|(own, _)| fold(own) == *name).count() > 1;
        let column = judged.columns.iter().find(|own| fold(&own.name) == *name)?;
        let may_fail = judged.filter.is_some() && judged.facts.may_compute(&column.name);
        (column.mask.is_none() && !has_twin && !may_fail).then_some(column)
    };
    let mut columns = Vec::new();
    for name in &summary.counted {
        columns.push(column(name)?);
    }
    for name in &summary.valued {
        columns.push(column(name).filter(|column| is_exact(protection, column))?);
    }
    for (name, operand) in &summary.compared {
        let value = match operand {
            Operand::Whole(number) => Value::Integer(*number),
            Operand::Text(text) => Value::Text(text.clone()),
            Operand::Placeholder(at) => {
                let Kind::Placeholder(number) = tokens.kind(*at)? else { return None };
                params.get(number?.checked_sub(1)?)?.clone()
            }
        };
        // The statement keeps its own constant, so one that would have to be converted will not do.
        let is_as_written = |same: Value| std::mem::discriminant(&same) == std::mem::discriminant(&value);
        columns.push(
            column(name).filter(|own| comparable(protection, &judged.facts, own, &value).is_some_and(is_as_written))?,
        );
    }
    columns.sort_by_key(|column| &column.name);
    columns.dedup_by_key(|column| column.name.clone());
    Some(columns)
}

fn is_exact(protection: &Protection, column: &Shown) -> bool {
    let start = column.type_name.split_inclusive(['(', ' ']).next().unwrap_or_default();
    is_in(protection.exact_types, &fold(start.trim_end()))
}
