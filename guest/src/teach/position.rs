//! Says where in the SQL an error is.

use sqlmoat_sql::Dialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, TokenWithSpan};

/// Not every dialect has had its depth checked, but this little cannot be too deep.
const MAX_PARSED_BYTES: usize = 4000;

/// Also takes out the engine's echo of the SQL, whose caret means nothing on one line.
pub(super) fn locate(
    sql: &str,
    dialect: &Dialect,
    tokens: &[TokenWithSpan],
    foreign: Option<&TokenWithSpan>,
    message: String,
) -> String {
    let (reason, echo) = message.split_once("\nLINE ").unwrap_or((&message, ""));
    let hints = echo.lines().skip(2).filter(|line| !line.trim().is_empty());
    let place = if reason.contains("yntax error") {
        under_caret(sql, echo).or_else(|| near(sql, dialect, tokens, foreign, reason))
    } else {
        None
    };
    let place = place.map(|place| format!("at line {}, column {}", place.line, place.column));
    let reason = if echo.is_empty() { vec![reason] } else { reason.lines().filter(|line| !line.is_empty()).collect() };
    reason.into_iter().chain(place.as_deref()).chain(hints).collect::<Vec<_>>().join(" ")
}

/// DuckDB and PostgreSQL may shorten the line that they echo.
fn under_caret(sql: &str, echo: &str) -> Option<Location> {
    let (shown, caret) = echo.split_once('\n')?;
    let line: usize = shown.split_once(':')?.0.parse().ok()?;
    let from: String = shown.chars().skip(caret.find('^')?.checked_sub("LINE ".len())?).collect();
    let own = sql.lines().nth(line.checked_sub(1)?)?;
    let at = own.rfind(from.trim_end_matches("..."))?;
    Some(Location::new(line as u64, own[..at].chars().count() as u64 + 1))
}

/// Where the token that the engine names stands. Of several, it is the one nearest to where our own parser stops,
/// or else the first after another dialect's syntax, which that parser takes.
fn near(
    sql: &str,
    dialect: &Dialect,
    tokens: &[TokenWithSpan],
    foreign: Option<&TokenWithSpan>,
    reason: &str,
) -> Option<Location> {
    let (named, _) = reason.split_once("near \"")?.1.rsplit_once('"')?;
    let places: Vec<_> =
        tokens.iter().filter(|token| token.token.to_string() == named).map(|token| token.span.start).collect();
    if let [only] = places[..] {
        return Some(only);
    }
    match parser_stop(sql, dialect) {
        Some(stop) => {
            places.into_iter().min_by_key(|place| (place.line.abs_diff(stop.line), place.column.abs_diff(stop.column)))
        }
        None => foreign.and_then(|word| places.into_iter().find(|place| *place >= word.span.start)),
    }
}

fn parser_stop(sql: &str, dialect: &Dialect) -> Option<Location> {
    if sql.len() >= MAX_PARSED_BYTES {
        return None;
    }
    let stopped = Parser::parse_sql((dialect.grammars)()[0], sql).err()?.to_string();
    let (line, column) = stopped.rsplit_once("Line: ")?.1.split_once(", Column: ")?;
    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
}
