//! What a statement can touch: the functions that it calls, and whatever stands where a table does.

use super::{Engine, Guard, Intent, Parsed};
use crate::catalog::{Access, Account, Catalog, Relation};
use crate::dialect::{OTHER_READER, Parser, Unlisted};
use crate::{Kind, Result, Tokens, fold, is_in, refuse};

/// Words of SQL's own that a bracket can follow.
const SYNTAX_WORDS: &str = "all and any array as between binary bit by case cast char character coalesce convert cube \
    datetime dec decimal distinct div double else enum escape except exclude exists extract filter float for from greatest \
    group grouping having in index int integer intersect interval is join key lateral least like limit map materialized \
    nchar not nullif numeric offset on or over overlay partition pivot position qualify regexp return rlike rollup row \
    select set sets some struct substring then time timestamp trim try_cast union unpivot using value values varbinary \
    varchar varying when where window xor";
/// No table can follow one of these.
const BEFORE_VALUES: &str = "and between by case distinct else having ilike like not on or select then when where";

/// Whether a bracket after this word is SQL's own, and no function's.
pub fn is_syntax_word(word: &str) -> bool {
    is_in(SYNTAX_WORDS, word)
}

/// The names that the guard and the policy need to know about.
#[derive(Debug, Default, PartialEq)]
pub struct Question {
    /// As the engine spells them.
    pub relations: Vec<String>,
    /// As the engine spells them.
    pub functions: Vec<String>,
}

impl Question {
    /// With no policy, most statements have none.
    pub fn of(tokens: &Tokens<'_>, guard: &Guard) -> Self {
        let reach = &tokens.dialect.reach;
        let has_policy = guard.safe.is_some();
        let is_listed =
            |name: &str| is_in(reach.harmless, name) || is_in(reach.describing, name) || is_syntax_word(name);
        let calls =
            tokens.calls().filter(|(_, name)| reach.functions_query.is_some() && (has_policy || !is_listed(name)));
        let packages = tokens.packages().filter(|_| has_policy);
        let passed = tokens.bare_names().filter(|(at, _)| has_policy || tokens.may_be_passed(*at));
        let mut functions: Vec<_> =
            calls.chain(passed).chain(packages).map(|(at, _)| tokens.all()[at].value.clone()).collect();
        functions.sort();
        functions.dedup();
        let mut relations = tokens.names();
        relations.retain(|name| has_policy || is_in(reach.system_names, &fold(name)));
        Self { relations, functions }
    }
}

/// The checks that need no parser. Under a policy the host repeats them.
pub fn check_words(tokens: &Tokens<'_>, guard: &Guard, intent: Intent, catalog: &Catalog) -> Result<()> {
    (tokens.dialect.reach.check)(tokens, guard, intent)?;
    for (at, name) in tokens.calls() {
        check_function(name, guard, intent, catalog)?;
        if catalog.function(name).is_some_and(|known| !known.gives_value) && may_be_table(tokens, at) {
            check_table_function(name, guard, catalog)?;
        }
    }
    for (_, name) in tokens.packages().filter(|(_, name)| catalog.function(name).is_some()) {
        check_function(name, guard, intent, catalog)?;
    }
    // Many built-in functions have the name of a common column, such as `hostname`, so their place must fit too.
    for (at, name) in tokens.bare_names() {
        if catalog.function(name).is_some_and(|known| known.written || (known.gives_value && tokens.may_be_passed(at)))
        {
            check_function(name, guard, intent, catalog)?;
        }
    }
    // Under a policy, the policy judges the relations.
    if guard.safe.is_some() {
        return Ok(());
    }
    for relation in &catalog.relations {
        let name = fold(relation.name());
        if relation.access == Access::Closed && !guard.allows(&name) && may_name(tokens, relation) {
            refuse!(Unsafe, "{name} can show secrets or other callers' SQL. The operator can allow it by name");
        }
    }
    Ok(())
}

/// Judges what a parser found.
pub fn check_account(account: &Account, guard: &Guard, intent: Intent, catalog: &Catalog) -> Result<()> {
    for name in account.functions.iter().chain(&account.table_functions) {
        check_function(name, guard, intent, catalog)?;
    }
    for name in &account.table_functions {
        check_table_function(name, guard, catalog)?;
    }
    account.tables.iter().try_for_each(|parts| check_table_name(parts, guard))
}

fn may_name(tokens: &Tokens<'_>, relation: &Relation) -> bool {
    let name = fold(relation.name());
    tokens.places().any(|at| tokens.name(at) == Some(&name) && (relation.rank.is_some() || tokens.follows(at, '.')))
}

fn check_function(name: &str, guard: &Guard, intent: Intent, catalog: &Catalog) -> Result<()> {
    let reach = &guard.dialect.reach;
    let known = catalog.function(name);
    let is_harmful = is_in(reach.harmful, name) || known.is_some_and(|known| known.harmful);
    if is_harmful && !guard.allows(name) {
        // Drawing from a sequence is a write like any other, but one that no rollback undoes.
        match (name, intent) {
            ("nextval", Intent::Write) => {}
            ("nextval", Intent::DryRun) => refuse!(
                Unsafe,
                "nextval() may have a side effect that a dry run cannot undo. The write itself may call it"
            ),
            _ => refuse!(
                Unsafe,
                "{name}() may have a side effect, or reach beyond the database's tables. The operator can allow it by name"
            ),
        }
    }
    let is_listed = is_in(reach.harmless, name) || is_in(reach.plain_table_functions, name) || is_syntax_word(name);
    let is_telling = match known {
        Some(known) => known.telling,
        None => !is_listed && (is_in(reach.describing, name) || reach.unlisted == Unlisted::Telling),
    };
    if (is_harmful || is_telling) && !guard.is_safe(name) {
        refuse!(Unsafe, "{name}() may read protected data. The operator can list it as safe");
    }
    Ok(())
}

/// Where no catalog lists the built-in functions, any name before a bracket is suspect.
pub(super) fn check_unlisted_functions(parsed: &Parsed<'_>, guard: &Guard, catalog: &Catalog) -> Result<()> {
    let tokens = &parsed.tokens;
    let reach = &guard.dialect.reach;
    if reach.unlisted != Unlisted::Harmful {
        return Ok(());
    }
    let only_defines = only_defines(tokens);
    for (at, name) in tokens.calls() {
        let is_known = is_in(reach.harmless, name) || is_in(reach.describing, name) || is_syntax_word(name);
        // A library's function is loaded in preference to a stored one of its name, which only an administrator can add.
        if is_known || catalog.function(name).is_some() || guard.lifts(name) {
            continue;
        }
        let names_columns = is_in(
            "as columns exists into references table unique",
            tokens.word_before(tokens.dotted_name_to(at).start),
        );
        if names_columns || (only_defines && is_part_of_index(tokens, at)) {
            continue;
        }
        if parsed.tree().is_none_or(|tree| tree.calls.contains(&at)) {
            refuse!(
                Unsafe,
                "the function {name}() does not exist, or is not known to be harmless. The operator can allow it by name"
            );
        }
    }
    Ok(())
}

/// Whether it is a `CREATE` or an `ALTER` with no query in it. Such a statement can call no library's function.
fn only_defines(tokens: &Tokens<'_>) -> bool {
    is_in("alter create", tokens.word(0)) && !tokens.places().any(|at| is_in("select values with", tokens.word(at)))
}

/// As both names are in `CREATE TABLE t (..., KEY by_name (name(10)))`.
fn is_part_of_index(tokens: &Tokens<'_>, at: usize) -> bool {
    let has_length = tokens.kind(at + 2) == Some(Kind::Number) && tokens.is(at + 3, ')');
    has_length || is_in("index key", tokens.word_before(at))
}

/// A parser is asked only if some token would be dangerous where a table stands.
pub(super) fn check_table_places<E: Engine>(
    parsed: &Parsed<'_>,
    guard: &Guard,
    intent: Intent,
    catalog: &Catalog,
    engine: &E,
) -> Result<(), E::Error> {
    let tokens = &parsed.tokens;
    let parser = tokens.dialect.reach.parser;
    if matches!(parser, Parser::NotNeeded) || tokens.word(tokens.after_explain()) == "pragma" {
        return Ok(());
    }
    let mut places = tokens.places().filter(|at| may_be_table(tokens, *at));
    let Some(doubt) = places.find_map(|at| check_as_if_table(tokens, at, guard, catalog).err()) else { return Ok(()) };
    match parsed.account(engine)? {
        Some(account) => Ok(check_account(&account, guard, intent, catalog)?),
        None => Err(doubt.into()),
    }
}

/// Whether a table could stand there. It is false only where the token before shows that a value comes next.
pub fn may_be_table(tokens: &Tokens<'_>, at: usize) -> bool {
    let before = tokens.dotted_name_to(at).start.wrapping_sub(1);
    match tokens.kind(before) {
        Some(Kind::Symbol(mark)) => !"=<>+-/%|".contains(mark),
        Some(Kind::Word) => tokens.is_label(before) || !is_in(BEFORE_VALUES, tokens.word(before)),
        _ => true,
    }
}

/// What would be wrong if the token there stood where a table does.
fn check_as_if_table(tokens: &Tokens<'_>, at: usize, guard: &Guard, catalog: &Catalog) -> Result<()> {
    let token = &tokens.all()[at];
    let reach = &tokens.dialect.reach;
    match token.kind {
        Kind::Symbol(_) | Kind::Number => Ok(()),
        Kind::Placeholder(_) if is_in("from join", tokens.word_before(at)) => {
            refuse!(Unsafe, "a parameter cannot name a table")
        }
        Kind::Placeholder(_) => Ok(()),
        _ if tokens.is(at + 1, '(') => {
            let name = token.folded.as_str();
            let is_no_table = match catalog.function(name) {
                Some(known) => !known.gives_table,
                None => is_syntax_word(name) || is_in(reach.harmless, name) || tokens.word_before(at) == "as",
            };
            if is_no_table { Ok(()) } else { check_table_function(name, guard, catalog) }
        }
        _ if tokens.is(at + 1, '.') => check_table_name(std::slice::from_ref(&token.value), guard),
        // An escape could spell any path.
        Kind::Text if tokens.written(at..at + 1).contains('\\') => check_table_name(&["\\".into()], guard),
        _ => check_table_name(&tokens.table_name(tokens.dotted_name_to(at)), guard),
    }
}

fn check_table_name(parts: &[String], guard: &Guard) -> Result<()> {
    let reach = &guard.dialect.reach;
    let folded: Vec<_> = parts.iter().map(|part| fold(part)).collect();
    let name = folded.join(".");
    let advice = match (reach.file_reader)(&folded) {
        None => return Ok(()),
        Some(reader) if guard.allows(reader) && (guard.is_safe(&name) || guard.is_safe(reader)) => return Ok(()),
        Some(reader) if guard.allows(reader) => {
            refuse!(Unsafe, "{name} may read protected data. The operator can list it as safe")
        }
        Some(OTHER_READER) if reach.file_advice.is_empty() => String::new(),
        Some(OTHER_READER) => format!(". {}", reach.file_advice),
        Some(reader) => format!(". {}", remedy(reader, reader, guard)),
    };
    refuse!(Unsafe, "{name} could be a file or URL on the server, not a table{advice}")
}

fn check_table_function(name: &str, guard: &Guard, catalog: &Catalog) -> Result<()> {
    let reach = &guard.dialect.reach;
    let own_name = name.rsplit('.').next().unwrap_or(name);
    let known = catalog.function(own_name);
    let is_plain = is_in(reach.plain_table_functions, own_name);
    let is_own_macro = guard.is_confined && known.is_some_and(|known| known.written);
    let stays_inside = is_plain || is_own_macro || is_in(reach.describing_table_functions, own_name);
    if !stays_inside && !guard.allows(own_name) {
        let remedy = remedy(name, "it by name", guard);
        refuse!(Unsafe, "the table function {name}() may reach the server's files or the network. {remedy}");
    }
    // The catalog has judged the body of one that a user wrote.
    if !is_plain && !known.is_some_and(|known| known.written) && !guard.is_safe(own_name) {
        refuse!(Unsafe, "{name}() may read protected data. The operator can list it as safe");
    }
    Ok(())
}

/// How the operator could let a function through.
fn remedy(function: &str, called: &str, guard: &Guard) -> String {
    if guard.is_confined && guard.directories.is_empty() && function.starts_with("read_") {
        "The operator can grant a directory with --allow-dir".into()
    } else {
        format!("The operator can allow {called}")
    }
}
