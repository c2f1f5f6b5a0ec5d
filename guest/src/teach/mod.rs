//! Adds to an error what the next call needs.

mod names;
mod position;

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::guard::is_in;
use crate::problem::Problem;
use crate::search::nearest;
use crate::source::Source;
use crate::wit::settings::{self, Engine, Profile};
use crate::wit::types::Dialect;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Function,
    Ambiguous,
    Table,
    Column,
}

/// What each engine writes before the name at fault, in lower case. The first that is found counts.
const SIGNS: [(Fault, &[&str]); 4] = [
    (
        Fault::Function,
        &["no such function: ", "function with name ", "invalid function ", "unknown function: ", ": function "],
    ),
    (Fault::Ambiguous, &["ambiguous column name: ", "column reference ", "ambiguous reference to unqualified field "]),
    (
        Fault::Table,
        &[
            "no such table: ",
            "no table or file ",
            "no table ",
            "table with name ",
            ": relation ",
            "table expression identifier ",
            ": table '",
        ],
    ),
    (
        Fault::Column,
        &["no such column: ", "no field named ", "expression identifier ", "function identifier ", ": column "],
    ),
];
const SYNTAX_SIGNS: [&str; 4] = ["yntax", "Expected", "unrecognized token", "error: TOP"];
const OWN_SUGGESTIONS: [&str; 4] = ["Did you mean", "Maybe you meant", "Perhaps you meant", "Candidate bindings"];
/// Words that are another dialect's syntax, so that no error names them.
const FOREIGN_SYNTAX: &str = ":: extract fetch ilike interval left position right rlike rownum top within";
const CATALOG_TOOLS: &str = "list_tables and describe_table show the catalog.";
const STATEMENTS: &str = "alter create delete describe drop explain insert select update values with";

pub fn improve(source: &Source, sql: &str, Problem(message): Problem) -> Problem {
    let Ok(dialect) = source.connection.traits().map(|traits| traits.dialect) else { return Problem(message) };
    let mut tokens = Vec::new();
    let _ = Tokenizer::new(&GenericDialect {}, sql).tokenize_with_location_into_buf(&mut tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if message.starts_with("Refused") {
        return Problem(refusal(source, &tokens, message));
    }
    let mut message = position::locate(sql, dialect, &tokens, foreign_words(&tokens, dialect).next(), message);
    let own_suggestion = OWN_SUGGESTIONS.iter().filter_map(|sign| message.find(sign)).min();
    let advice = match fault(&message) {
        Some((Fault::Function, name)) => spelling(&name.to_lowercase(), dialect)
            .inspect(|_| message.truncate(own_suggestion.unwrap_or(message.len()))),
        Some(_) if own_suggestion.is_some() => None,
        Some((Fault::Table, name)) => names::for_table(source, &name),
        Some((Fault::Column, name)) => {
            names::for_column(source, &tokens, &name).or_else(|| foreign_syntax(&tokens, dialect))
        }
        Some((Fault::Ambiguous, name)) => names::for_ambiguous(source, &tokens, &name),
        None if SYNTAX_SIGNS.iter().any(|sign| message.contains(sign)) => match tokens.first().map(text_of) {
            Some(first) if is_in("desc describe show", &first) => Some(CATALOG_TOOLS.into()),
            _ => foreign_syntax(&tokens, dialect),
        },
        // A condition is no guard: an engine may divide first.
        None if message.contains(" by zero") => Some("Write x / nullif(y, 0) to get NULL instead.".into()),
        None => None,
    };
    advised(message, advice)
}

/// For a table that was named in an argument.
pub fn about_table(source: &Source, name: &str, Problem(message): Problem) -> Problem {
    let advice = message.starts_with("Not found").then(|| names::for_table(source, name)).flatten();
    advised(message, advice)
}

fn advised(message: String, advice: Option<String>) -> Problem {
    let Some(advice) = advice else { return Problem(message) };
    let reason = message.split(" list_tables shows").next().unwrap_or(&message);
    Problem(format!("{}. {advice}", reason.trim_end().trim_end_matches(['.', '!'])))
}

fn fault(message: &str) -> Option<(Fault, String)> {
    let lower = message.to_ascii_lowercase();
    let mut signs = SIGNS.iter().flat_map(|(fault, signs)| signs.iter().map(move |sign| (*fault, *sign)));
    let (fault, rest) = signs.find_map(|(fault, sign)| Some((fault, &message[lower.find(sign)? + sign.len()..])))?;
    let name = match rest.strip_prefix(['"', '\'', '`']) {
        Some(quoted) => quoted.split(&rest[..1]).next(),
        None => rest.split([' ', '(', '\'', '\n']).next(),
    };
    // PostgreSQL starts other errors with the same words.
    let is_other = ["must appear", "is not unique", "already exists", "violates", "is of type"]
        .iter()
        .any(|other| rest.contains(other));
    Some((fault, name?.trim_end_matches('.').rsplit('.').next()?.into())).filter(|_| !is_other)
}

fn text_of(token: &TokenWithSpan) -> String {
    if let Token::Word(word) = &token.token { word.value.to_lowercase() } else { token.token.to_string() }
}

fn foreign_words(tokens: &[TokenWithSpan], dialect: Dialect) -> impl Iterator<Item = &TokenWithSpan> {
    let is_foreign = move |pair: &&[TokenWithSpan]| {
        let (word, is_call) = (text_of(&pair[0]), pair[1].token == Token::LParen);
        is_in(FOREIGN_SYNTAX, &word)
            && (dialect == Dialect::Sqlite || is_in("top rownum", &word))
            && (is_call || !is_in("left position right", &word))
    };
    tokens.windows(2).filter(is_foreign).map(|pair| &pair[0])
}

fn foreign_syntax(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<String> {
    foreign_words(tokens, dialect).find_map(|word| spelling(&text_of(word), dialect))
}

fn spelling(name: &str, dialect: Dialect) -> Option<String> {
    let own = format!("{dialect:?}").trim_start_matches("Dialect::").to_lowercase();
    let entry = include_str!("spellings.txt")
        .split("\n= ")
        .skip(1)
        .find(|entry| is_in(entry.lines().next().unwrap_or_default(), name))?;
    let mut examples = entry.lines().skip(1).filter_map(|line| line.split_once(": "));
    let (_, example) = examples
        .find(|(dialects, _)| is_in(dialects, &own) || *dialects == "others")
        .filter(|_| dialect != Dialect::Generic)?;
    Some(format!("For {name}, this dialect writes: {example}"))
}

fn refusal(source: &Source, tokens: &[TokenWithSpan], message: String) -> String {
    let first = tokens.first().map(text_of).unwrap_or_default();
    let is_slip = |meant: &&str| first.len() > 3 && strsim::osa_distance(&first, meant) == 1;
    if let Some(meant) = nearest(&first, STATEMENTS.split(' ')).into_iter().find(is_slip) {
        return format!(
            "SQL error: no statement starts with {}. Did you mean {}?",
            first.to_uppercase(),
            meant.to_uppercase()
        );
    }
    let instead = match (source.grant.writable, source.grant.engine) {
        _ if message.contains("is blocked by policy") => "list_tables marks what is blocked; the rest can be read.",
        _ if !message.contains("only reads run here") || settings::presented() != Profile::Native => return message,
        (true, _) => "Send it to execute_statement.",
        (_, Engine::Files | Engine::Saved) => "Use SELECT or WITH.",
        (_, Engine::Sqlpad) => "Use SELECT, or ask the operator for --allow-sql-writes.",
        _ => "Use SELECT, or ask the operator to allow writes.",
    };
    format!("{message} {instead}")
}
