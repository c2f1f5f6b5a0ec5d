//! Lets only a read through, and only the functions that read nothing but the statement's own tables.
//!
//! The words are those of DuckDB's own lexer, and each is judged wherever it stands. Behind this, the instance can
//! open no file that the agent may not read, and holds no other statement.

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, confirm_parameter_count, types};
use sqlmoat_duckdb::{Connection, FUNCTION, Kind, Statement, Token};

use crate::policy::Purpose;

/// What a query can start with.
const QUERIES: [&str; 13] = [
    "(",
    "desc",
    "describe",
    "from",
    "pivot",
    "pivot_longer",
    "pivot_wider",
    "select",
    "summarize",
    "table",
    "unpivot",
    "values",
    "with",
];

/// DuckDB's readers, whose calls go to ours.
pub const READERS: [&str; 10] = [
    "parquet_scan",
    "read_arrow",
    "read_csv",
    "read_csv_auto",
    "read_json",
    "read_json_auto",
    "read_ndjson",
    "read_ndjson_auto",
    "read_parquet",
    "read_xlsx",
];

/// The starts of the names of functions that open a path, run a string, or show or change the instance.
/// A test holds this list to all the table functions that the library has.
const WITHHELD_STARTS: [&str; 16] = [
    "add_grammar_",
    "arrow_scan",
    "create_external_",
    "deregister_external_",
    "destroy_external_",
    "disable_",
    "duckdb_",
    "enable_",
    "json_execute_",
    "json_serialize_plan",
    "parquet_",
    "pragma_",
    "read_",
    "register_external_",
    "remove_grammar_",
    "truncate_duckdb_",
];
const WITHHELD_NAMES: [&str; 12] = [
    "check_peg_parser",
    "checkpoint",
    "current_setting",
    "force_checkpoint",
    "glob",
    "query",
    "query_table",
    "seq_scan",
    "sniff_csv",
    "sql_auto_complete",
    "sql_tokenize",
    "which_secret",
];
const HARMLESS: [&str; 3] = ["duckdb_functions", "duckdb_keywords", FUNCTION];

/// These would say that there are no tables, since the instance holds none.
const CATALOGS: [&str; 10] = [
    "duckdb_columns",
    "duckdb_tables",
    "duckdb_views",
    "information_schema",
    "pg_catalog",
    "pg_class",
    "pg_settings",
    "pg_tables",
    "sqlite_master",
    "sqlite_schema",
];

pub(super) struct Admitted {
    pub(super) statement: Statement,
    pub(super) purpose: Purpose,
    /// Its words and quoted names, in lower case.
    pub(super) words: Vec<String>,
}

pub(super) fn admit(connection: &Connection, given: &types::Statement) -> Result<Admitted> {
    let tokens = connection.tokens(&given.sql)?;
    let sql = with_our_readers(&given.sql, &tokens, |_| true);
    let statement = one_statement(connection, &sql)?;
    let tokens = connection.tokens(&sql)?;
    let words: Vec<_> = tokens.iter().map(word).collect();
    let start = if statement.kind == Kind::Explain { explained(&words) } else { 0 };
    let kind = match tokens.get(start) {
        Some(first) if start > 0 => one_statement(connection, &sql[first.place.start..])?.kind,
        _ => statement.kind,
    };
    let is_query = words.get(start).is_some_and(|first| QUERIES.contains(&first.as_str()));
    // SHOW can stand in a subquery too.
    let is_label = |index: usize| index > 0 && [".", "as"].contains(&words[index - 1].as_str());
    if tokens.iter().enumerate().any(|(index, token)| token.text.eq_ignore_ascii_case("show") && !is_label(index)) {
        return Err(no_catalog());
    }
    if !is_query || !matches!(kind, Kind::Select | Kind::Compound) || may_copy(&tokens) {
        return Err(Error::NotARead("only queries and EXPLAIN run on files".into()));
    }
    judge(&tokens, &words)?;
    confirm_parameter_count(statement.placeholders.iter().copied().max().unwrap_or(0), given)?;
    let is_profile = words[..start].iter().any(|word| word.starts_with("analy"));
    Ok(Admitted { statement, purpose: if is_profile { Purpose::Profile } else { Purpose::Read }, words })
}

fn one_statement(connection: &Connection, sql: &str) -> Result<Statement> {
    let one = <[Statement; 1]>::try_from(connection.parse(sql)?);
    one.map(|[statement]| statement).map_err(|_| Error::Refused("send one statement at a time".into()))
}

fn no_catalog() -> Error {
    Error::Refused("SQL cannot list files; list_tables and describe_table show the catalog".into())
}

/// Empty for a string.
pub(crate) fn word(token: &Token<'_>) -> String {
    match token.text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        _ if token.is_string => String::new(),
        Some(name) => name.replace("\"\"", "\"").to_lowercase(),
        None => token.text.to_lowercase(),
    }
}

/// Where the statement starts that follows `EXPLAIN` and its options.
fn explained(words: &[String]) -> usize {
    let start = if words.get(1).is_some_and(|word| word.starts_with("analy")) { 2 } else { 1 };
    match &words[start.min(words.len())..] {
        [open, first, ..] if open == "(" && !QUERIES.contains(&first.as_str()) => {
            words.iter().position(|word| word == ")").map_or(words.len(), |close| close + 1)
        }
        _ => start,
    }
}

/// A query's `WITH` list can hold a `COPY ... TO`, which starts after a bracket.
fn may_copy(tokens: &[Token<'_>]) -> bool {
    let is = |token: &Token<'_>, text: &str| token.text.eq_ignore_ascii_case(text);
    let copy = tokens.windows(2).position(|pair| is(&pair[0], "(") && is(&pair[1], "copy"));
    copy.is_some_and(|at| tokens[at..].iter().any(|token| is(token, "to")))
}

fn judge(tokens: &[Token<'_>], words: &[String]) -> Result<()> {
    confirm_plain_calls(tokens)?;
    for (index, word) in words.iter().enumerate() {
        let is_called = words.get(index + 1).is_some_and(|next| next == "(");
        if CATALOGS.contains(&word.as_str()) {
            return Err(no_catalog());
        }
        // With a second argument it is also a macro that reads any view.
        let is_macro =
            word.starts_with("histogram") && word != "histogram_exact" && has_two_arguments(&words[index + 1..]);
        if is_called && (is_withheld(word) || is_macro) {
            return Err(Error::Refused(format!(
                "{word}() does not run on files; name a table or a path in FROM, or use read_csv, read_json, \
                 read_parquet or read_xlsx"
            )));
        }
    }
    Ok(())
}

/// Refuses SQL in which DuckDB could find a function's name that its tokens do not show.
pub(crate) fn confirm_plain_calls(tokens: &[Token<'_>]) -> Result<()> {
    for (index, token) in tokens.iter().enumerate() {
        // The parser reads these as spaces, and the lexer as letters.
        if !token.text.starts_with(['\'', '"']) && token.text.contains(is_odd_space) {
            return Err(Error::Refused("the SQL holds a space that is not ASCII outside its quotes; retype it".into()));
        }
        let is_called = tokens.get(index + 1).is_some_and(|next| next.text == "(");
        if is_called && (token.is_string || token.text.contains('\\')) {
            return Err(Error::Refused(format!("{} stands as a function's name; write the name plainly", token.text)));
        }
    }
    Ok(())
}

fn has_two_arguments(call: &[String]) -> bool {
    let mut depth = 0;
    for word in call {
        match word.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            "," if depth == 1 => return true,
            _ => {}
        }
        if depth <= 0 {
            break;
        }
    }
    false
}

fn is_odd_space(letter: char) -> bool {
    matches!(
        letter,
        '\u{a0}' | '\u{2000}'..='\u{200f}' | '\u{202f}' | '\u{205f}' | '\u{2060}' | '\u{3000}' | '\u{feff}'
    )
}

fn is_withheld(name: &str) -> bool {
    !HARMLESS.contains(&name)
        && (WITHHELD_NAMES.contains(&name) || WITHHELD_STARTS.iter().any(|start| name.starts_with(start)))
}

/// `is_ours` is given what follows a reader's name, and says whether to replace that call.
pub(crate) fn with_our_readers(sql: &str, tokens: &[Token<'_>], is_ours: impl Fn(&[Token<'_>]) -> bool) -> String {
    let mut rewritten = String::new();
    let mut copied = 0;
    for (index, token) in tokens.iter().enumerate() {
        let name = word(token);
        let (replacement, end) = match &tokens[index + 1..] {
            call if !READERS.contains(&name.as_str()) || !is_ours(call) => continue,
            // As a table's name, it is read by DuckDB's own reader, with all that the planner can push into that.
            [open, path, close, ..]
                if name == "read_parquet" && (open.text, close.text) == ("(", ")") && path.text.starts_with('\'') =>
            {
                (format!(" {} ", path.text), close.place.end)
            }
            [open, ..] if open.text == "(" => (FUNCTION.into(), token.place.end),
            _ => continue,
        };
        rewritten += &sql[copied..token.place.start];
        rewritten += &replacement;
        copied = end;
    }
    rewritten + &sql[copied..]
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use arrow_array::cast::AsArray;
    use sqlmoat_contract::Call;
    use sqlmoat_duckdb::Instance;

    use super::*;

    #[test]
    fn each_table_function_of_the_library_is_withheld_or_known_to_be_harmless() {
        sqlmoat_duckdb::load().unwrap();
        let call = Call::new(Duration::from_secs(60));
        let mut connection = Instance::new(&[]).unwrap().connect(None, &call).unwrap();
        let sql = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type LIKE 'table%' ORDER BY 1";
        let statement = one_statement(&connection, sql).unwrap();
        connection.start(&statement, &[]).unwrap();
        let names = connection.next_batch().unwrap().unwrap();
        let names = names.column(0).as_string::<i32>().iter().flatten();
        assert_eq!(
            names.filter(|name| !is_withheld(name)).collect::<Vec<_>>().join(" "),
            "duckdb_functions duckdb_keywords generate_series histogram histogram_values icu_calendar_names json_each \
             json_tree pg_timezone_names range read_file repeat repeat_row summary test_all_types test_vector_types unnest"
        );
    }
}
