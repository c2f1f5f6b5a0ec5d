//! What sort of statement this is, and what is nested in it.

use super::Tokens;
use super::lexer::Kind;
use super::words::{QUERY_STARTS, READ_PRAGMAS, SESSION_STARTS, SQLITE_PRAGMAS, WRITE_STARTS, is_in};
use crate::guard::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::{Dialect, Scope};

const DDL_STARTS: &[&str] = &["create", "alter", "drop"];

/// Words that can follow `WITH` where it starts no list of queries.
const OTHER_WITHS: &[&str] = &["cube", "data", "local", "no", "ordinality", "rollup", "ties", "time"];

/// Parts of a write that reach beyond the database, or leave something in a session that others use next.
const RISKY_OBJECTS: &str = "aggregate cast catalog database default dictionary event extension external foreign function \
    group language named operator policy procedure publication role routine rule secret server subscription system \
    tablespace temp temporary trigger user virtual";
const CLICKHOUSE_WRITES: [&str; 3] = ["exchange", "optimize", "rename"];
const RISKY_CLAUSES: &[&str] = &["location", "directory", "options", "tblproperties"];

pub(super) fn check(tokens: &Tokens, guard: &Guard, intent: Intent) -> Result<()> {
    let start = main_start(tokens, 0)?;
    match (tokens.word(start), intent) {
        (word, _) if SESSION_STARTS.contains(&word) => bail!(
            "Refused: {} would change a session that other calls use. Each statement stands alone, and takes catalog and schema as arguments.",
            word.to_uppercase()
        ),
        (_, Intent::Read) => check_read(tokens, start),
        (word, _) if WRITE_STARTS.contains(&word) => check_write(tokens, start, guard),
        (word, _) if tokens.1 == Dialect::Clickhouse && CLICKHOUSE_WRITES.contains(&word) => Ok(()),
        (word, Intent::Write) if guard.allows(word) => Ok(()),
        (word, _) if check_read(tokens, start).is_err() => {
            bail!(
                "Refused: {} can reach beyond the database, and cannot be rolled back. The operator can allow it by name.",
                word.to_uppercase()
            )
        }
        _ => Ok(()),
    }
}

/// Whether this is a statement that only `execute_statement` would take.
pub fn writes(sql: &str, guard: &Guard) -> Result<bool> {
    let tokens = Tokens::of(sql, guard)?;
    Ok(check_read(&tokens, main_start(&tokens, 0)?).is_err())
}

/// The word that says what the statement does, which for any plan is `explain`.
pub fn main_word(sql: &str, guard: &Guard) -> Result<String> {
    let tokens = Tokens::of(sql, guard)?;
    Ok(tokens.word(if tokens.word(0) == "explain" { 0 } else { main_start(&tokens, 0)? }).into())
}

/// Whether this creates, alters or drops something.
pub fn changes_schema(sql: &str, guard: &Guard) -> bool {
    Tokens::of(sql, guard).is_ok_and(|tokens| DDL_STARTS.contains(&tokens.word(0)))
}

/// The scope that a `USE` statement names, with a name that stands alone as the schema.
pub fn used_scope(sql: &str, guard: &Guard) -> Option<Scope> {
    let tokens = Tokens::of(sql, guard).ok().filter(|tokens| tokens.word(0) == "use")?;
    let name = |at| tokens.name(at).map(str::to_owned);
    match tokens.0.len() {
        2 => Some(Scope { catalog: None, schema: Some(name(1)?) }),
        4 if tokens.is(2, '.') => Some(Scope { catalog: Some(name(1)?), schema: Some(name(3)?) }),
        _ => None,
    }
}

/// Looks past brackets, `EXPLAIN` and `WITH` to the word that says what the statement does.
fn main_start(tokens: &Tokens, mut at: usize) -> Result<usize> {
    loop {
        at = match tokens.word(at) {
            _ if tokens.is(at, '(') => at + 1,
            // Its `WITH` also names values, and holds nothing but queries.
            "explain" | "with" if tokens.1 == Dialect::Clickhouse => {
                let mut at = at + 1;
                while at < tokens.0.len() && !["from", "insert", "select"].contains(&tokens.word(at)) {
                    at = tokens.after_brackets(at).max(at + 1);
                }
                return Ok(at);
            }
            "explain" if tokens.is(at + 1, '(') && is_explain_option(tokens.word(at + 2)) => {
                tokens.after_brackets(at + 1)
            }
            "explain" => (at + 1..).find(|at| !is_explain_option(tokens.word(*at))).unwrap_or(at + 1),
            "with" => named_queries(tokens, at)?.1,
            _ => return Ok(at),
        };
    }
}

fn is_explain_option(word: &str) -> bool {
    is_in(
        "analyse analyze buffers codegen cost costs extended format formatted indent plan query settings summary timing tree verbose",
        word,
    )
}

/// Where each query of a `WITH` starts, and where the statement that uses them does.
fn named_queries(tokens: &Tokens, with: usize) -> Result<(Vec<usize>, usize)> {
    let is_recursive =
        tokens.word(with + 1) == "recursive" && tokens.word(with + 2) != "as" && !tokens.is(with + 2, '(');
    let (mut starts, mut at) = (Vec::new(), with + 1 + usize::from(is_recursive));
    loop {
        at = tokens.after_brackets(at + 1);
        if (tokens.word(at), tokens.word(at + 1)) == ("using", "key") {
            at = tokens.after_brackets(at + 2);
        }
        at = (at..).find(|at| !["as", "not", "materialized"].contains(&tokens.word(*at))).unwrap_or(at);
        if !tokens.is(at, '(') {
            bail!("SQL error: expected WITH name AS (query).");
        }
        starts.push(at + 1);
        at = tokens.after_brackets(at);
        if !tokens.is(at, ',') {
            return Ok((starts, at));
        }
        at += 1;
    }
}

fn check_read(tokens: &Tokens, start: usize) -> Result<()> {
    let pragmas = if tokens.1 == Dialect::Sqlite { SQLITE_PRAGMAS } else { READ_PRAGMAS };
    match tokens.word(start) {
        "pragma"
            if is_in(pragmas, tokens.name(start + 1).unwrap_or_default())
                && tokens.after_brackets(start + 2) == tokens.0.len() => {}
        "pragma" => {
            bail!("Refused: this pragma may change something. These only read: {}.", pragmas.replace(' ', ", "))
        }
        // What is called is checked like any table function.
        "call" if tokens.1 != Dialect::Postgresql => {}
        "exists" if tokens.1 == Dialect::Clickhouse => {}
        _ => expect_query(tokens, start)?,
    }
    for at in 0..tokens.0.len() {
        let (before, after) = (tokens.word(at.wrapping_sub(1)), tokens.word(at + 1));
        let is_name = tokens.is(at.wrapping_sub(1), '.');
        let opens =
            tokens.is(at.wrapping_sub(1), '(') || ["describe", "desc", "show", "summarize", "query"].contains(&before);
        let hidden_write = match tokens.word(at) {
            "with"
                if !is_name
                    && tokens.1 != Dialect::Clickhouse
                    && (opens || at == 0 || !OTHER_WITHS.contains(&after)) =>
            {
                let (bodies, main) = named_queries(tokens, at)?;
                bodies
                    .into_iter()
                    .chain([main])
                    .try_for_each(|start| expect_query(tokens, main_start(tokens, start)?))?;
                false
            }
            "into" => !is_name && !is_unpivot_target(tokens, at),
            "returning" => !is_name,
            "insert" => ["overwrite", "or"].contains(&after),
            "delete" => opens && after == "from",
            "update" => opens && (at..tokens.0.len()).any(|later| tokens.word(later) == "set"),
            _ => false,
        };
        if hidden_write {
            bail!("Refused: {} makes this a write, and only reads run here.", tokens.word(at).to_uppercase());
        }
    }
    Ok(())
}

fn expect_query(tokens: &Tokens, start: usize) -> Result<()> {
    match tokens.word(start) {
        word if QUERY_STARTS.contains(&word) => Ok(()),
        "" => bail!("SQL error: expected a query, which starts with a word such as SELECT."),
        word => bail!("Refused: {} is not a read, and only reads run here.", word.to_uppercase()),
    }
}

/// `UNPIVOT … INTO NAME a VALUE b` names columns, not a table.
fn is_unpivot_target(tokens: &Tokens, into: usize) -> bool {
    tokens.word(into + 1) == "name"
        && ["value", "values"].contains(&tokens.word(into + 3))
        && !["insert", "merge"].contains(&tokens.word(into.wrapping_sub(1)))
}

fn check_write(tokens: &Tokens, start: usize, guard: &Guard) -> Result<()> {
    let is_ddl = DDL_STARTS.contains(&tokens.word(start));
    let modifiers =
        ["or", "replace", "global", "local", "persistent", "unbounded", "constraint", "trusted", "procedural"];
    let object = (start + 1..).map(|at| tokens.word(at)).find(|word| !modifiers.contains(word)).filter(|_| is_ddl);
    let takes_text = |at: usize| match tokens.word(at) {
        "options" | "tblproperties" => tokens.is(at + 1, '(') && is_ddl,
        "directory" => ["overwrite", "local"].contains(&tokens.word(at.wrapping_sub(1))),
        _ => matches!(tokens.kind(at + 1), Some(Kind::Text(_))),
    };
    let clauses = (start..tokens.0.len())
        .filter(|at| RISKY_CLAUSES.contains(&tokens.word(*at)) && takes_text(*at))
        .map(|at| tokens.word(at));
    match object
        // A database of ClickHouse's is a schema.
        .filter(|object| is_in(RISKY_OBJECTS, object) && (*object, tokens.1) != ("database", Dialect::Clickhouse))
        .into_iter()
        .chain(clauses)
        .find(|word| !guard.allows(word))
    {
        Some(word) => bail!(
            "Refused: {} reaches beyond this database's own tables. The operator can allow it by name.",
            word.to_uppercase()
        ),
        None => Ok(()),
    }
}
