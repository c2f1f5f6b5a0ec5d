//! What a statement can touch: the functions that it calls, and whatever stands where a table does.
//!
//! In doubt a place is taken to be a table's, since that can only refuse more.

use super::lexer::Kind;
use super::words::{
    AFTER_TABLES, BEFORE_NAMES, SAFE_TABLE_FUNCTIONS, SPARK_FORMATS, SQLITE_PRAGMAS, TAKE_FROM, harm_of, is_in,
    reader_of,
};
use super::{Tokens, clickhouse, postgresql, unwalled};
use crate::guard::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::Dialect;

pub const UNKNOWN_TABLE_FUNCTION: &str = "Refused: the table function";

/// What is known within one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// A comma here comes before another table.
    in_tables: bool,
    /// A comma here comes before another row of `VALUES`, if a bracket follows.
    in_values: bool,
    /// As in `extract(year FROM day)`.
    from_takes_value: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Anything,
    Table,
    /// A table that is written to, which a list of columns may follow.
    Target,
}

/// What stands where a table may.
pub(super) struct Reached {
    pub(super) parts: Vec<String>,
    pub(super) is_function: bool,
}

pub(super) fn check(tokens: &Tokens, guard: &Guard, intent: Intent) -> Result<Vec<Reached>> {
    let mut reached = Vec::new();
    check_calls(tokens, guard, intent)?;
    match guard.traits.dialect {
        Dialect::Clickhouse => clickhouse::check(tokens, guard)?,
        Dialect::Postgresql => postgresql::check(tokens, guard)?,
        Dialect::Sqlite | Dialect::Generic => unwalled::check(tokens, guard, intent)?,
        _ => {}
    }
    let (mut outer, mut level, mut expect) = (Vec::new(), Level::default(), Expect::Anything);
    // Only after DELETE and MERGE does USING bring tables.
    let mut using_takes_tables = false;
    for at in 0..tokens.0.len() {
        let (word, before) = (tokens.word(at), tokens.word(at.wrapping_sub(1)));
        let expected = std::mem::replace(&mut expect, Expect::Anything);
        level.in_values &= word.is_empty();
        match (&tokens.0[at].kind, word) {
            (Kind::Symbol('(' | '[' | '{'), _) => {
                let is_own_function = !tokens.is(at.wrapping_sub(2), '.')
                    && !["as", "into", "table"].contains(&tokens.word(at.wrapping_sub(2)));
                let in_tables = expected == Expect::Table;
                outer.push(level);
                level = Level {
                    in_tables,
                    in_values: false,
                    from_takes_value: TAKE_FROM.contains(&before) && is_own_function,
                };
                expect = if in_tables { Expect::Table } else { Expect::Anything };
            }
            (Kind::Symbol(')' | ']' | '}'), _) => level = outer.pop().unwrap_or(level),
            (Kind::Symbol(','), _) if level.in_tables && !(level.in_values && tokens.is(at + 1, '(')) => {
                expect = Expect::Table
            }
            (_, "from")
                if level.from_takes_value
                    || (before == "distinct" && ["is", "not"].contains(&tokens.word(at.wrapping_sub(2)))) => {}
            (_, "from") => (level.in_tables, expect) = (true, Expect::Table),
            (_, "using") if matches!(tokens.kind(at + 1), Some(Kind::Text(_))) => {
                bail!("Refused: USING a script runs a program on the server.")
            }
            (_, "in") if tokens.1 == Dialect::Sqlite && !tokens.is(at + 1, '(') => expect = Expect::Table,
            (_, "using") if using_takes_tables => (level.in_tables, expect) = (true, Expect::Table),
            (_, "delete" | "merge") if intent != Intent::Read && expected == Expect::Anything => {
                using_takes_tables = true
            }
            (_, "into" | "update") if intent != Intent::Read && expected == Expect::Anything => expect = Expect::Target,
            (_, "table")
                if intent != Intent::Read
                    && ["create", "replace", "alter", "drop", "temp", "temporary", "external"].contains(&before) =>
            {
                expect = Expect::Target;
            }
            // After a table these start a clause. Elsewhere they start a statement, whose table comes next.
            (_, "pivot" | "pivot_wider" | "unpivot" | "pivot_longer")
                if level.in_tables && expected == Expect::Anything => {}
            (_, "pivot" | "pivot_wider" | "unpivot" | "pivot_longer") if guard.traits.dialect == Dialect::Duckdb => {
                (level.in_tables, expect) = (false, Expect::Table);
            }
            (_, "join") if before == "array" && guard.traits.dialect == Dialect::Clickhouse => level.in_tables = false,
            (_, "desc") if !starts_statement(tokens, at) => {}
            (_, "call") if !starts_statement(tokens, at) && expected == Expect::Anything => {}
            (_, "call") if expected == Expect::Anything => expect = Expect::Table,
            (_, "join" | "lateral" | "table" | "describe" | "desc" | "show" | "summarize")
                if guard.traits.dialect == Dialect::Duckdb || !tokens.is(at + 1, '.') =>
            {
                expect = Expect::Table;
            }
            (_, "only") if expected != Expect::Anything && !tokens.is(at + 1, '.') => expect = expected,
            (_, "values") if expected == Expect::Table && tokens.is(at + 1, '(') => level.in_values = true,
            (_, "with")
                if expected == Expect::Table && !tokens.is(at + 1, '.') && tokens.is(at.wrapping_sub(1), '(') =>
            {
                level = Level::default()
            }
            _ if ends_tables(tokens, at, guard) => level = Level::default(),
            // DuckDB lets an alias come first, as in `a: t`.
            (Kind::Word(_) | Kind::Quoted(_) | Kind::Text(_), _)
                if expected == Expect::Table && tokens.is(at + 1, ':') =>
            {
                expect = expected
            }
            (Kind::Symbol(':'), _) => expect = expected,
            _ if expected != Expect::Anything => reached.extend(check_table(tokens, at, expected, guard)?),
            _ => {}
        }
    }
    Ok(reached)
}

/// Outside DuckDB a column or table can have such a name, so there it must stand where no name could.
fn ends_tables(tokens: &Tokens, at: usize, guard: &Guard) -> bool {
    let (word, before) = (tokens.word(at), at.wrapping_sub(1));
    if !AFTER_TABLES.contains(&word) || tokens.word(before) == "as" || tokens.is(before, '.') {
        return false;
    }
    let name_could_stand = match tokens.kind(before) {
        Some(Kind::Symbol('(')) => word != "select" || tokens.is(at + 1, '.'),
        Some(Kind::Symbol(symbol)) => !")]".contains(*symbol),
        Some(Kind::Word(before)) => BEFORE_NAMES.contains(&before.as_str()),
        _ => false,
    };
    // As an alias without AS it is followed by what no clause starts with.
    let is_alias = tokens.is(at + 1, ',')
        || ["on", "using"].contains(&tokens.word(at + 1))
        || tokens.is(tokens.after_brackets(at + 1), ',') && word != "select";
    guard.traits.dialect == Dialect::Duckdb || !(name_could_stand || is_alias)
}

fn starts_statement(tokens: &Tokens, at: usize) -> bool {
    let before = at.wrapping_sub(1);
    let prefixes = ["as", "explain", "analyze", "analyse", "describe", "desc", "show", "summarize"];
    // `ORDER BY f(x) DESC` also follows a bracket, but no table follows it.
    let table_follows = matches!(tokens.kind(at + 1), Some(Kind::Text(_) | Kind::Quoted(_)))
        || tokens.is(at + 2, '.')
        || tokens.word(at) == "call";
    at == 0
        || tokens.is(before, '(')
        || prefixes.contains(&tokens.word(before))
        || (tokens.is(before, ')') && table_follows)
}

fn check_calls(tokens: &Tokens, guard: &Guard, intent: Intent) -> Result<()> {
    let calls = (0..tokens.0.len()).filter(|at| tokens.is(at + 1, '(')).filter_map(|at| tokens.name(at));
    // Drawing from a sequence is a write like any other, but one that no rollback undoes.
    let is_allowed = |name: &str| guard.allows(name) || (name == "nextval" && intent == Intent::Write);
    match calls.filter(|name| !is_allowed(name)).find_map(|name| Some((name, harm_of(name)?))) {
        Some((name, harm)) => bail!("Refused: {name}() {harm}. {}", remedy(name, "it by name", guard)),
        None => Ok(()),
    }
}

/// Checks the name, path or function call that starts at `at`.
fn check_table(tokens: &Tokens, mut at: usize, expected: Expect, guard: &Guard) -> Result<Option<Reached>> {
    let (mut parts, mut is_text) = (Vec::new(), false);
    loop {
        match tokens.kind(at) {
            Some(Kind::Word(part) | Kind::Quoted(part)) => parts.push(part.clone()),
            Some(Kind::Text(part)) => {
                is_text = true;
                parts.push(part.to_lowercase());
            }
            Some(Kind::Placeholder(_)) => bail!("Refused: a parameter cannot name a table."),
            _ => return Ok((!parts.is_empty()).then_some(Reached { parts, is_function: false })),
        }
        if !tokens.is(at + 1, '.') {
            break;
        }
        at += 2;
    }
    let name = parts.join(".");
    if expected == Expect::Table && tokens.is(at + 1, '(') {
        return check_table_function(&name, guard).map(|()| Some(Reached { parts, is_function: true }));
    }
    let has_path_marks = parts.iter().any(|part| part.contains(['/', '\\', '.', '*']));
    let (first, last) = (parts[0].as_str(), parts[parts.len() - 1].as_str());
    let reader = name.split(['.', '?']).skip(1).find_map(reader_of);
    let (is_path, reader) = match guard.traits.dialect {
        // DuckDB joins the parts with dots, and reads the file of that name if there is no such table.
        Dialect::Duckdb => (parts.len() > 1 && reader_of(last.split('?').next().unwrap_or(last)).is_some(), reader),
        Dialect::Postgresql => return Ok(Some(Reached { parts, is_function: false })),
        Dialect::Clickhouse => (parts.len() > 1 && reader_of(last).is_some(), None),
        _ if parts.len() == 2 && SPARK_FORMATS.contains(&first) => (true, reader_of(first)),
        _ => (false, reader),
    };
    if (is_text || has_path_marks || is_path) && !reader.is_some_and(|reader| guard.allows(reader)) {
        let advice =
            reader.filter(|reader| *reader != "read_other").map(|reader| format!(" {}", remedy(reader, reader, guard)));
        let advice =
            advice.or((guard.traits.dialect == Dialect::Clickhouse).then(|| " Read a file with file('path').".into()));
        bail!("Refused: {name} could be a file or URL on the server, not a table.{}", advice.unwrap_or_default());
    }
    Ok(Some(Reached { parts, is_function: false }))
}

fn check_table_function(name: &str, guard: &Guard) -> Result<()> {
    let own_name = name.trim_start_matches("system.").trim_start_matches("main.");
    let is_safe = match guard.traits.dialect {
        Dialect::Postgresql => true,
        Dialect::Sqlite => {
            is_in("generate_series json_each json_tree", name)
                || name.strip_prefix("pragma_").is_some_and(|pragma| is_in(SQLITE_PRAGMAS, pragma))
        }
        Dialect::Clickhouse => is_in(clickhouse::SAFE_TABLE_FUNCTIONS, name) || clickhouse::is_reader(name),
        _ => SAFE_TABLE_FUNCTIONS.contains(&own_name),
    };
    if !is_safe && !guard.allows(name) {
        let remedy = remedy(name, "it by name", guard);
        bail!("{UNKNOWN_TABLE_FUNCTION} {name}() may reach the server's files or the network. {remedy}");
    }
    Ok(())
}

/// How the operator could let a function through.
fn remedy(function: &str, called: &str, guard: &Guard) -> String {
    if guard.own_duckdb && guard.directories.is_empty() && function.starts_with("read_") {
        "The operator can grant a directory with --allow-dir.".into()
    } else {
        format!("The operator can allow {called}.")
    }
}
