//! How this dialect writes what another calls by some name. A hint is right for the call that was made, or absent.

use sqlmoat_sql::dialect::GENERIC;
use sqlmoat_sql::{Dialect, is_in};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::text_of;

/// Each with its other spellings.
const UNITS: [&str; 12] = [
    "year years yy yyyy",
    "quarter quarters qq",
    "month months mm",
    "week weeks wk ww isoweek",
    "day days dd",
    "hour hours hh",
    "minute minutes mi",
    "second seconds ss",
    "millisecond milliseconds ms microsecond microseconds",
    "dow dayofweek weekday dw isodow",
    "doy dayofyear dy",
    "epoch decade century isoyear",
];

pub(super) fn of(name: &str, tokens: &[TokenWithSpan], dialect: &Dialect) -> Option<String> {
    if is_in(dialect.errors.overloaded, name) {
        return Some(format!("{name} exists, but not for arguments of these types. CAST them."));
    }
    let entries = || include_str!("spellings.txt").split("\n= ").skip(1);
    let names = |entry: &'static str| entry.lines().next().unwrap_or_default();
    let takes_unit =
        entries().flat_map(|entry| names(entry).split(' ')).any(|own| own.starts_with(&format!("{name}/")));
    let unit = if takes_unit { unit_of(name, tokens) } else { None };
    let key = match unit {
        Some(unit) => format!("{name}/{unit}"),
        None => name.into(),
    };

    let entry = entries().find(|entry| is_in(names(entry), &key))?;
    let mut examples = entry.lines().skip(1).filter_map(|line| line.split_once(": "));
    let is_own =
        |dialects: &str| is_in(dialects, dialect.name) || (dialects == "others" && dialect.name != GENERIC.name);
    let (_, example) = examples.find(|(dialects, _)| is_own(dialects))?;
    let by_unit = unit.map(|unit| format!(" by {unit}")).unwrap_or_default();
    Some(format!("For {name}{by_unit}, this dialect writes: {example}"))
}

/// The unit of time in the first use of `name`. A string counts before a word, which may be a column.
fn unit_of(name: &str, tokens: &[TokenWithSpan]) -> Option<&'static str> {
    let start = tokens.iter().position(|token| text_of(token) == name)?;
    let mut depth = 0;
    let mut quoted = Vec::new();
    let mut plain = Vec::new();
    for (at, token) in tokens[start + 1..].iter().enumerate() {
        match &token.token {
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            Token::SingleQuotedString(text) if depth <= 1 => quoted.extend(text.split(' ').map(str::to_lowercase)),
            Token::Word(word) if depth <= 1 => plain.push(word.value.to_lowercase()),
            _ => {}
        }
        // An interval has no brackets, but a number and then its unit.
        if depth <= 0 && at > 0 {
            break;
        }
    }
    let spellings = quoted.iter().chain(&plain).find_map(|word| UNITS.into_iter().find(|unit| is_in(unit, word)))?;
    spellings.split(' ').next()
}
