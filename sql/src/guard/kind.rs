//! What sort of statement this is, and whether another sort is nested in it.

use super::{Engine, Guard, Intent, Parsed};
use crate::{Kind, Result, Tokens, is_in, refuse};

/// Statements whose effect would outlive the call and reach the next caller.
const SESSION_VERBS: &str = "abort begin commit deallocate declare end execute prepare reset rollback set start use";
const DDL_VERBS: &str = "alter create drop";
/// Words that change rows, in whatever part of a statement they stand.
const ROW_VERBS: &str = "delete insert into merge truncate update";
/// Other statements that some engine lets stand within a query.
const REACHING_VERBS: &str = "attach call checkpoint copy detach export grant install load pragma revoke vacuum";

pub(super) fn check<E: Engine>(parsed: &Parsed<'_>, guard: &Guard, intent: Intent, engine: &E) -> Result<(), E::Error> {
    let tokens = &parsed.tokens;
    let start = first_word(tokens);
    let word = tokens.word(start);
    let statements = &tokens.dialect.statements;
    let shown = word.to_uppercase();
    if is_in(SESSION_VERBS, word) {
        refuse!(
            Unsafe,
            "{shown} would change a session that other calls use. \
             Each statement stands alone, and takes catalog and schema as arguments"
        );
    }
    match intent {
        Intent::Read => check_read(parsed, start, engine),
        Intent::Write if guard.allows(word) => Ok(()),
        _ if word == "pragma" => check_read(parsed, start, engine),
        _ if is_in(statements.writes, word) || is_in(statements.reads, word) => Ok(check_write(parsed, start, guard)?),
        _ => refuse!(
            Unsafe,
            "{shown} can reach beyond the database, and cannot be rolled back. The operator can allow it by name"
        ),
    }
}

/// Whether the statement would pass as a read.
pub fn is_read<E: Engine>(parsed: &Parsed<'_>, engine: &E) -> bool {
    check_read(parsed, first_word(&parsed.tokens), engine).is_ok()
}

/// The word that says what the statement does, which for any plan is `explain`.
pub fn main_word<'a>(tokens: &'a Tokens<'_>) -> &'a str {
    let start = if tokens.word(0) == "explain" { 0 } else { first_word(tokens) };
    if tokens.word(start) != "with" {
        return tokens.word(start);
    }
    let statements = &tokens.dialect.statements;
    let is_verb = |word: &&str| is_in(statements.reads, word) || is_in(statements.writes, word);
    let mut after_brackets = tokens.level_from(start).filter(|at| tokens.follows(*at, ')')).map(|at| tokens.word(at));
    after_brackets.find(is_verb).unwrap_or("select")
}

/// The statements whose rows an engine counts.
pub const ROW_CHANGES: &str = "delete insert merge replace update";

/// As in `WITH gone AS (DELETE ...) SELECT ...`, where an engine counts only the rows of the outer statement.
pub fn has_nested_write(tokens: &Tokens<'_>) -> bool {
    let outermost: Vec<_> = tokens.level_from(0).collect();
    let is_write = |at| is_in(ROW_CHANGES, tokens.word(at)) && tokens.word_before(at) != "for";
    tokens.places().any(|at| is_write(at) && !tokens.is(at + 1, '(') && outermost.binary_search(&at).is_err())
}

/// Whether this creates, alters or drops something.
pub fn changes_schema(tokens: &Tokens<'_>) -> bool {
    is_in(DDL_VERBS, tokens.word(0))
}

/// The catalog and the schema that a `USE` statement names. A name that stands alone is the schema.
pub fn used_scope(tokens: &Tokens<'_>) -> Option<[Option<String>; 2]> {
    let name = |at| tokens.name(at).map(str::to_owned);
    match tokens.all().len() {
        _ if tokens.word(0) != "use" => None,
        2 => Some([None, Some(name(1)?)]),
        4 if tokens.is(2, '.') => Some([Some(name(1)?), Some(name(3)?)]),
        _ => None,
    }
}

/// Looks past `EXPLAIN` and brackets.
fn first_word(tokens: &Tokens<'_>) -> usize {
    let start = tokens.after_explain();
    (start..).find(|at| !tokens.is(*at, '(')).unwrap_or(start)
}

fn check_read<E: Engine>(parsed: &Parsed<'_>, start: usize, engine: &E) -> Result<(), E::Error> {
    let tokens = &parsed.tokens;
    match tokens.word(start) {
        "" => refuse!(Invalid, "expected a query, which starts with a word such as SELECT"),
        word if !is_in(tokens.dialect.statements.reads, word) => {
            refuse!(NotARead, "{} is not a read, and only reads run here", word.to_uppercase())
        }
        "pragma" => return Ok(check_pragma(tokens, start)?),
        _ => {}
    }
    let is_suspect = |at: &usize| {
        let word = tokens.word(*at);
        let is_function = is_in("insert merge truncate", word) && tokens.is(at + 1, '(');
        let is_verb = is_in(ROW_VERBS, word) || is_in(DDL_VERBS, word) || is_in(REACHING_VERBS, word);
        is_verb && !is_function && !tokens.is_label(*at) && (tokens.word_before(*at), word) != ("show", "create")
    };
    let Some(suspect) = (start + 1..tokens.all().len()).find(is_suspect) else { return Ok(()) };
    let word = tokens.word(suspect).to_uppercase();
    match parsed.account(engine)? {
        Some(account) if !account.writes => Ok(()),
        Some(_) => refuse!(NotARead, "{word} makes this a write, and only reads run here"),
        None => refuse!(NotARead, "{word} may make this a write, and only reads run here. Quote it if it is a name"),
    }
}

fn check_pragma(tokens: &Tokens<'_>, start: usize) -> Result<()> {
    let pragmas = tokens.dialect.statements.pragmas;
    let end = tokens.all().len();
    let has_plain_argument = (start + 3..end).all(|at| !tokens.is(at, '('));
    if !is_in(pragmas, tokens.name(start + 1).unwrap_or_default())
        || tokens.after_brackets(start + 2) != end
        || !has_plain_argument
    {
        let listed: Vec<_> = pragmas.split_whitespace().collect();
        refuse!(Unsafe, "this pragma may change something. These only read: {}", listed.join(", "));
    }
    Ok(())
}

fn check_write(parsed: &Parsed<'_>, start: usize, guard: &Guard) -> Result<()> {
    const MODIFIERS: &str = "constraint global local or persistent procedural replace trusted unbounded";
    let tokens = &parsed.tokens;
    let is_ddl = is_in(DDL_VERBS, tokens.word(start));
    let mut risky = Vec::new();
    if is_ddl {
        let object = (start + 1..).map(|at| tokens.word(at)).find(|word| !is_in(MODIFIERS, word));
        risky.extend(object.filter(|object| !is_in(tokens.dialect.statements.plain_objects, object)));
    }
    for at in start + 1..tokens.all().len() {
        let word = tokens.word(at);
        let is_risky = match word {
            "options" | "tblproperties" => is_ddl && tokens.is(at + 1, '('),
            "directory" => is_in("local overwrite", tokens.word_before(at)),
            "location" => tokens.kind(at + 1) == Some(Kind::Text),
            "temp" | "temporary" => {
                tokens.word_before(at) == "into" && tokens.name(at + 1).is_some() && tokens.word(start) != "insert"
            }
            // A statement within another starts beside a bracket.
            _ => {
                is_in(REACHING_VERBS, word)
                    && (tokens.follows(at, '(') || tokens.follows(at, ')'))
                    && parsed.tree().is_none()
            }
        };
        if is_risky {
            risky.push(word);
        }
    }
    match risky.into_iter().find(|word| !guard.allows(word)) {
        Some(word) => refuse!(
            Unsafe,
            "{} reaches beyond this database's own tables. The operator can allow it by name",
            word.to_uppercase()
        ),
        None => Ok(()),
    }
}
