//! Adds to an error what the next call needs.

mod elsewhere;
mod names;
mod position;
mod spelling;

use sqlmoat_sql::{Dialect, is_in, mentions};
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::catalog::Catalog;
use crate::problem::{Problem, ProblemKind};
use crate::search::nearest;
use crate::wit::settings::{self, Engine, Grant, Profile};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Function,
    Ambiguous,
    Table,
    Column,
}

const CATALOG_TOOLS: &str = "list_tables and describe_table show the catalog.";
const STATEMENTS: &str = "alter create delete describe drop explain insert select update values with";

pub fn improve(catalog: &Catalog, grant: &Grant, sql: &str, problem: Problem) -> Problem {
    let Ok(dialect) = catalog.dialect() else { return problem };
    let mut tokens = Vec::new();
    let _ = Tokenizer::new(&GenericDialect {}, sql).tokenize_with_location_into_buf(&mut tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let missing = match problem.kind {
        ProblemKind::NotFound => missing_table(&tokens, &problem.message),
        ProblemKind::Invalid => {
            fault(&problem.message, dialect).filter(|(fault, _)| *fault == Fault::Table).map(|(_, name)| name)
        }
        _ => None,
    };
    if let Some(advice) = missing.as_ref().and_then(|name| elsewhere::for_table(grant, name)) {
        return problem.advised(Some(advice));
    }
    match problem.kind {
        ProblemKind::Refused | ProblemKind::NotARead => refusal(grant, &tokens, problem),
        ProblemKind::Blocked => {
            problem.advised(Some("list_tables marks what is blocked; the rest can be read.".into()))
        }
        ProblemKind::Invalid => invalid(catalog, dialect, sql, &tokens, problem),
        ProblemKind::NotFound => problem.advised(missing.and_then(|name| names::for_table(catalog, &name))),
        ProblemKind::Unavailable | ProblemKind::Other => problem,
    }
}

/// For a table that was named in an argument.
pub fn about_table(catalog: &Catalog, name: &str, problem: Problem) -> Problem {
    let advice = if problem.kind == ProblemKind::NotFound { names::for_table(catalog, name) } else { None };
    problem.advised(advice)
}

/// Reads the engine's own words.
fn invalid(catalog: &Catalog, dialect: &Dialect, sql: &str, tokens: &[TokenWithSpan], problem: Problem) -> Problem {
    let mut message = position::locate(sql, dialect, tokens, foreign_words(tokens, dialect).next(), problem.message);
    let own_suggestion = dialect.errors.suggestions.iter().filter_map(|sign| message.find(sign)).min();
    let is_syntax_error = dialect.errors.syntax.iter().any(|sign| message.to_ascii_lowercase().contains(sign));
    let advice = match fault(&message, dialect) {
        Some((Fault::Function, name)) => {
            let name = name.to_lowercase();
            let suggested = message.split_off(own_suggestion.unwrap_or(message.len()));
            let advice = spelling::of(&name, tokens, dialect);
            // An engine suggests its nearest function however far that is.
            let words = suggested.split(|letter: char| !letter.is_alphanumeric() && letter != '_').skip(3);
            if advice.is_none() && !nearest(&name, words).is_empty() {
                message += &suggested;
            }
            advice
        }
        _ if dialect.errors.label.iter().any(|sign| message.to_ascii_lowercase().contains(sign)) => {
            names::for_label(catalog, tokens, &message)
        }
        Some(_) if own_suggestion.is_some() => None,
        Some((Fault::Table, name)) => names::for_table(catalog, &name),
        Some((Fault::Column, name)) => {
            names::for_column(catalog, tokens, &name).or_else(|| foreign_syntax(tokens, dialect))
        }
        Some((Fault::Ambiguous, name)) => names::for_ambiguous(catalog, tokens, &name),
        None if is_syntax_error => match tokens.first().map(text_of) {
            Some(first) if is_in("desc describe show", &first) => Some(CATALOG_TOOLS.into()),
            _ => foreign_syntax(tokens, dialect),
        },
        // A condition is no guard: an engine may divide first.
        None if message.contains(" by zero") => Some("Write x / nullif(y, 0) to get NULL instead.".into()),
        None => None,
    };
    Problem { message, ..problem }.advised(advice)
}

fn fault(message: &str, dialect: &Dialect) -> Option<(Fault, String)> {
    let lower = message.to_ascii_lowercase();
    let errors = &dialect.errors;
    let signs = [
        (Fault::Function, errors.function),
        (Fault::Ambiguous, errors.ambiguous),
        (Fault::Table, errors.table),
        (Fault::Column, errors.column),
    ];
    let mut signs = signs.into_iter().flat_map(|(fault, signs)| signs.iter().map(move |sign| (fault, *sign)));
    let (fault, rest) = signs.find_map(|(fault, sign)| Some((fault, &message[lower.find(sign)? + sign.len()..])))?;
    let name = match rest.strip_prefix(['"', '\'', '`']) {
        Some(quoted) => quoted.split(&rest[..1]).next(),
        None => rest.split([' ', '(', '\'', '\n']).next(),
    };
    if errors.unrelated.iter().any(|other| rest.contains(other)) {
        return None;
    }
    Some((fault, name?.trim_end_matches('.').rsplit('.').next()?.into()))
}

/// The name that stands where a table may, and that the message repeats.
fn missing_table(tokens: &[TokenWithSpan], message: &str) -> Option<String> {
    let named = tokens.windows(2).filter(|pair| is_in("from join , .", &text_of(&pair[0]))).filter_map(|pair| {
        match &pair[1].token {
            Token::Word(word) => Some(word.value.clone()),
            Token::SingleQuotedString(text) => Some(text.clone()),
            _ => None,
        }
    });
    named.filter(|name| mentions(message, name)).max_by_key(|name| message.rfind(name.as_str()))
}

fn text_of(token: &TokenWithSpan) -> String {
    if let Token::Word(word) = &token.token { word.value.to_lowercase() } else { token.token.to_string() }
}

fn foreign_words<'t>(tokens: &'t [TokenWithSpan], dialect: &Dialect) -> impl Iterator<Item = &'t TokenWithSpan> {
    let is_foreign = move |pair: &&[TokenWithSpan]| {
        let word = text_of(&pair[0]);
        let is_call = pair[1].token == Token::LParen;
        is_in(dialect.spelling.foreign_syntax, &word) && (is_call || !is_in("left position right", &word))
    };
    tokens.windows(2).filter(is_foreign).map(|pair| &pair[0])
}

fn foreign_syntax(tokens: &[TokenWithSpan], dialect: &Dialect) -> Option<String> {
    foreign_words(tokens, dialect).find_map(|word| spelling::of(&text_of(word), tokens, dialect))
}

fn refusal(grant: &Grant, tokens: &[TokenWithSpan], problem: Problem) -> Problem {
    let first = tokens.first().map(text_of).unwrap_or_default();
    let is_slip = |meant: &&str| first.len() > 3 && strsim::osa_distance(&first, meant) == 1;
    if let Some(meant) = nearest(&first, STATEMENTS.split(' ')).into_iter().find(is_slip) {
        let first = first.to_uppercase();
        let meant = meant.to_uppercase();
        return Problem::new(format!("SQL error: no statement starts with {first}. Did you mean {meant}?"));
    }
    let instead = match (grant.writable, grant.engine) {
        _ if problem.kind != ProblemKind::NotARead || settings::presented() != Profile::Native => return problem,
        (true, _) => "Send it to execute_statement.",
        (_, Engine::Files | Engine::Saved) => "Use SELECT or WITH.",
        (_, Engine::Sqlpad) => "Use SELECT, or ask the operator for --allow-sql-writes.",
        _ => "Use SELECT, or ask the operator to allow writes.",
    };
    problem.advised(Some(instead.into()))
}
