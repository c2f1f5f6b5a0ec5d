//! Puts the stand-ins before a statement, and refuses what could get around them.
//!
//! It checks twice, and uses no syntax tree of ours. First every word is judged wherever it stands. Then the engine
//! is asked what the statement reads, so that a mistake of our lexer's is not enough for a leak.

use std::sync::Arc;

use sqlmoat_catalog::parts;
use sqlmoat_contract::Result;
use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::types::{Error, Statement, Value};
use sqlmoat_sql::catalog::{Access, Account, Catalog, Relation};
use sqlmoat_sql::dialect::{OTHER_READER, Parser};
use sqlmoat_sql::guard::{self, Guard, Intent, Question, may_be_table};
use sqlmoat_sql::placeholders::Placeholders;
use sqlmoat_sql::policy::{RENAMED, RESERVED, Summary, asks_for_schema, confirm_readable, with_hides_tables};
use sqlmoat_sql::{Kind, Tokens, fold, is_in, refuse};

use crate::Held;
use crate::failure::{Sent, Trial};
use crate::harmless::summary_columns;
use crate::head::Head;
use crate::judge::Judged;
use crate::spelling::NAME_IT_PLAINLY;
use crate::stand_in::{Definitions, FilterTrialSql, Narrowing};

/// The guest's rewriting adds to the agent's 256 KiB.
const MAX_SQL_BYTES: usize = 1 << 20;

const TELLING_PLAN: &str = "this query's plan would tell of protected data. Run the query instead";

impl Held {
    pub(crate) fn protect(&mut self, statement: &Statement, intent: Intent, declared: &[StandIn]) -> Result<Sent> {
        if statement.sql.len() > MAX_SQL_BYTES {
            refuse!(Unsafe, "the SQL is too long");
        }
        let dialect = self.dialect()?;
        let written = Tokens::of_any_length(&statement.sql, dialect)?;
        let numbered = Placeholders::counted(&written, statement.params.len())?.numbered(&written);
        let tokens = if numbered == statement.sql { written } else { Tokens::of_any_length(&numbered, dialect)? };

        let mut guard = self.guard()?;
        let mut question = Question::of(&tokens, &guard);
        let used: Vec<_> = declared.iter().filter(|stand_in| question.relations.contains(&stand_in.name)).collect();
        question.relations.extend(used.iter().filter_map(|stand_in| stand_in.path.last().cloned()));
        let catalog = self.look_up(&question)?;
        let judged = self.judge_named(&question.relations)?;
        if intent == Intent::Read && asks_for_schema(&tokens) {
            guard::check_words(&tokens, &guard, intent, &catalog)?;
            check_paths(&tokens, &guard)?;
            return self.sent(statement.clone());
        }

        let mut head = Head::of(&tokens, intent)?;
        let mut definitions = self.definitions()?;
        let own_write_errors = self.protection()?.own_write_errors.filter(|_| intent != Intent::Read);
        definitions.is_strict = own_write_errors.is_some();
        head.ordering = self.define_summarised(&tokens, &statement.params, &used, &judged, &mut definitions)?;
        head.moved = define_declared(&tokens, &used, &judged, &mut definitions)?;
        let hidden = self.hide_tables(&tokens, &catalog, &judged, &mut definitions)?;
        guard.reads_stand_in = !definitions.empty.is_empty();
        guard::check_words(&tokens, &guard, intent, &catalog)?;
        self.confirm_hooks(tokens.sql)?;
        let trusted_function = self.confirm_trusted_calls(&tokens, &catalog, &used)?;
        confirm_stars(&tokens, &definitions)?;
        self.confirm_whole_claims(&definitions.whole_claims)?;
        if intent != Intent::Read {
            self.confirm_write(&tokens, &judged)?;
            if !definitions.empty.is_empty() && !head.is_within_write(&tokens) && !self.protection()?.with_starts_writes
            {
                refuse!(Unsafe, "on this engine the only write that can read a protected table is INSERT ... SELECT");
            }
        }
        if trusted_function.is_some() && (head.prefix == "explain" || has_inner_plan(&tokens)) {
            refuse!(Unsafe, "{TELLING_PLAN}");
        }
        let prefix = self.prefix(&tokens, &head, &definitions)?;

        let is_described = match dialect.reach.parser {
            Parser::Engines { .. } => self.confirm_by_parser(&tokens, &guard, intent, &hidden)?,
            Parser::NotNeeded | Parser::Ours => {
                let sql = head.compose(&tokens, Some(""), &definitions.empty.join(", "));
                self.confirm_by_trial(&Statement { sql, params: statement.params.clone() })?
            }
        };
        if !is_described && !with_hides_tables(&tokens) {
            confirm_none_named(&tokens, &catalog)?;
        }
        // A PIVOT that finds its own columns is several statements, which can have no parameters.
        let is_several =
            !is_described && intent == Intent::Read && matches!(dialect.reach.parser, Parser::Engines { .. });
        let as_constants = self.takes_no_parameters()? || is_several;
        let mut params = statement.params.clone();
        let list = self.bind(&definitions.real.join(", "), &mut params, as_constants)?;
        let sql = self.whole(head.compose(&tokens, prefix, &list))?;
        let mut sent = self.sent(Statement { sql, params })?;
        for FilterTrialSql { subject, sql, may_fail } in definitions.filter_trials {
            sent.trials.push(Trial { subject, statement: self.bound(&sql)?, may_fail });
        }
        sent.shown_errors = own_write_errors.filter(|_| definitions.has_gate);
        sent.trusted_function = trusted_function;
        sent.try_filters_that_may_fail()?;
        Ok(sent)
    }

    fn guard(&mut self) -> Result<Guard> {
        let dialect = self.dialect()?;
        let settings = &self.keeper.settings;
        Ok(Guard {
            is_confined: settings.is_confined,
            allowed: settings.allowed.clone(),
            safe: Some([&settings.policy.safe[..], &settings.readers].concat()),
            directories: settings.directories.clone(),
            hosts: settings.hosts.clone(),
            ..Guard::new(dialect)
        })
    }

    /// Gives a summary's table a stand-in with no gate, if it needs none. Returns the ordering that it then must have.
    fn define_summarised(
        &mut self,
        tokens: &Tokens<'_>,
        params: &[Value],
        used: &[&StandIn],
        judged: &[Arc<Judged>],
        definitions: &mut Definitions,
    ) -> Result<Option<(usize, String)>> {
        let (Some(summary), [stand_in]) = (Summary::of(tokens), used) else { return Ok(None) };
        let is_meant =
            |table: &&Arc<Judged>| table.relation.path == stand_in.path && table.relation.access == Access::Gated;
        let Some(table) = judged.iter().find(is_meant).filter(|_| tokens.name(summary.table) == Some(&stand_in.name))
        else {
            return Ok(None);
        };
        let Some(columns) = summary_columns(self.protection()?, table, &summary, tokens, params) else {
            return Ok(None);
        };
        definitions.add(&stand_in.name, table, Narrowing { summed: Some(&columns), ..Narrowing::default() });
        Ok(summary.ordering)
    }

    /// Gives each word that could name a protected table a stand-in of that name, and refuses it after a schema.
    /// Returns the folded names that now mean a stand-in.
    fn hide_tables(
        &mut self,
        tokens: &Tokens<'_>,
        catalog: &Catalog,
        judged: &[Arc<Judged>],
        definitions: &mut Definitions,
    ) -> Result<Vec<String>> {
        let with_hides_tables = self.protection()?.with_hides_tables;
        let mut hidden = Vec::new();
        for at in tokens.places() {
            let Some(name) = tokens.as_name(at) else { continue };
            let mut suspects = catalog.named(&name.value).filter(|relation| relation.access != Access::Open).peekable();
            if suspects.peek().is_none() {
                continue;
            }
            if tokens.follows(at, '.') {
                if let Some(relation) = suspects.find(|relation| may_qualify(tokens, at, relation)) {
                    confirm_readable(relation)?;
                    refuse!(Unsafe, "under a data policy, {} cannot have its schema before it here", relation.name());
                }
                continue;
            }
            let is_no_table = !stands_alone_as_table(tokens, at);
            if is_no_table || !with_hides_tables || !suspects.any(|relation| relation.rank.is_some()) {
                continue;
            }
            let Some(meant) = catalog.resolve(std::slice::from_ref(&name.value), tokens.dialect) else { continue };
            let meant =
                judged.iter().find(|judged| judged.relation.path == meant.path).expect("both come from the same names");
            match meant.relation.access {
                Access::Blocked | Access::Closed => definitions.hide(meant.relation.name()),
                Access::Replaced | Access::Gated => {
                    definitions.add(meant.relation.name(), meant, Narrowing::for_reader(tokens.sql));
                    hidden.push(name.folded.clone());
                }
                // Another table of this name is protected, and we may be wrong about which the engine takes.
                Access::Open => {
                    definitions.pin(meant);
                    hidden.push(name.folded.clone());
                }
            }
        }
        Ok(hidden)
    }

    /// What is written before the query, if not what the agent wrote. A plan could show what a stand-in hides.
    fn prefix(&mut self, tokens: &Tokens<'_>, head: &Head, definitions: &Definitions) -> Result<Option<&'static str>> {
        let explain = self.protection()?.explain;
        let has_inner_plan = has_inner_plan(tokens);
        let is_plain = tokens.written(0..head.start).eq_ignore_ascii_case("explain");
        match head.prefix.as_str() {
            _ if definitions.empty.is_empty() => Ok(None),
            "" | "summarize" if !has_inner_plan => Ok(None),
            "desc" | "describe" if explain.is_some() && !has_inner_plan => Ok(None),
            "explain" if explain.is_some() && is_plain && !definitions.has_gate && !has_inner_plan => Ok(explain),
            "explain" if explain.is_some() && !definitions.has_gate => {
                refuse!(Unsafe, "a query that reads a protected table can have only a plain EXPLAIN, with no options")
            }
            _ => refuse!(Unsafe, "{TELLING_PLAN}"),
        }
    }

    /// Returns whether the engine's parser could describe the statement.
    fn confirm_by_parser(
        &mut self,
        tokens: &Tokens<'_>,
        guard: &Guard,
        intent: Intent,
        hidden: &[String],
    ) -> Result<bool> {
        let Some(account) = self.parse(&guard::text_to_parse(tokens)?)? else {
            check_paths(tokens, guard)?;
            return Ok(false);
        };
        let Account { tables, table_functions, functions, .. } = &account;
        let relations = tables.iter().filter_map(|parts| parts.last().cloned()).collect();
        // An operator is a function too, with no letters in its name.
        let is_named = |name: &&String| name.contains(char::is_alphabetic);
        let functions = functions.iter().chain(table_functions).filter(is_named).cloned().collect();
        let catalog = self.look_up(&Question { relations, functions })?;
        guard::check_account(&account, guard, intent, &catalog)?;
        for (name, qualifiers) in tables.iter().filter_map(|parts| parts.split_last()) {
            let may_be_meant = |relation: &&Relation| match qualifiers {
                [] => relation.rank.is_some() && !hidden.contains(&fold(name)),
                _ => qualifiers.iter().all(|part| relation.is_within(part)),
            };
            catalog.named(name).filter(may_be_meant).try_for_each(confirm_open)?;
        }
        Ok(true)
    }

    /// In the trial no stand-in has a table behind it, so whatever the engine reports is read past them.
    /// Returns whether the engine could say.
    fn confirm_by_trial(&mut self, trial: &Statement) -> Result<bool> {
        let Some(account) = self.engine.account(trial)? else { return Ok(false) };
        let paths: Vec<Vec<String>> =
            account.tables.iter().map(|table| parts(table).map(Into::into).collect()).collect();
        let names: Vec<_> = account.tables.iter().map(|table| table.name.clone()).collect();
        let judged = self.judge_named(&names)?;
        let is_read = |relation: &&Relation| paths.iter().any(|path| relation.path.ends_with(path));
        judged.iter().map(|judged| &judged.relation).filter(is_read).try_for_each(confirm_open)?;
        Ok(true)
    }
}

fn has_inner_plan(tokens: &Tokens<'_>) -> bool {
    (1..tokens.all().len()).any(|at| tokens.word(at) == "explain" && !tokens.is_label(at))
}

/// For a statement that the engine cannot describe, and whose `WITH` list may not reach all of it.
fn confirm_none_named(tokens: &Tokens<'_>, catalog: &Catalog) -> Result<()> {
    for at in tokens.places().filter(|at| stands_alone_as_table(tokens, *at)) {
        let Some(name) = tokens.as_name(at) else { continue };
        let mut named = catalog.named(&name.value);
        if let Some(relation) = named.find(|relation| relation.access != Access::Open && relation.rank.is_some()) {
            confirm_readable(relation)?;
            refuse!(
                Unsafe,
                "here {} could be the protected table itself. If it is a column, write its table's alias before it",
                relation.name()
            );
        }
    }
    Ok(())
}

/// Whether the token there could be a table's name with no schema.
fn stands_alone_as_table(tokens: &Tokens<'_>, at: usize) -> bool {
    !tokens.is(at + 1, '.') && !tokens.is_label(at) && may_be_table(tokens, at)
}

fn confirm_open(relation: &Relation) -> Result<()> {
    confirm_readable(relation)?;
    if relation.has_stand_in() {
        refuse!(Unsafe, "the engine says that this would read {} past the policy. {NAME_IT_PLAINLY}", relation.name());
    }
    Ok(())
}

/// A stand-in cannot keep a column out of `*`.
fn confirm_stars(tokens: &Tokens<'_>, definitions: &Definitions) -> Result<()> {
    let takes_all = |at: usize| tokens.is(at, '*') && (tokens.is(at + 1, ',') || tokens.word(at + 1) == "from");
    if let Some(column) = definitions.unlisted.first().filter(|_| tokens.places().any(takes_all)) {
        refuse!(Unsafe, "* leaves out {column}, so under a data policy a query that names it must list its columns");
    }
    Ok(())
}

/// Returns the places of the words that have moved into them.
fn define_declared(
    tokens: &Tokens<'_>,
    used: &[&StandIn],
    judged: &[Arc<Judged>],
    definitions: &mut Definitions,
) -> Result<Vec<usize>> {
    let mut moved = Vec::new();
    let words: Vec<_> = tokens.places().filter_map(|at| tokens.name(at)).map(String::from).collect();
    for word in words.iter().filter(|word| word.starts_with(RESERVED) && !word.starts_with(RENAMED)) {
        if !used.iter().any(|stand_in| stand_in.name == *word) {
            refuse!(Unsafe, "under a data policy no name can start with {RESERVED}. Pass such text as a parameter");
        }
    }
    // The last that was declared counts.
    for stand_in in used.iter().rev() {
        let Some(table) =
            judged.iter().find(|judged| judged.relation.path == stand_in.path && judged.relation.has_stand_in())
        else {
            return Err(Error::NotFound(format!("there is no stand-in for {}", stand_in.path.join("."))));
        };
        let modifier = modifier_of(tokens, &stand_in.name).filter(|_| table.body.is_none());
        if let Some(at) = modifier.filter(|_| !table.can_be_merged()) {
            let word = tokens.word(at).to_uppercase();
            refuse!(
                Unsafe,
                "with {word}, protected data would decide which rows there are. Use argMax or LIMIT 1 BY instead"
            );
        }
        moved.extend(modifier);
        let narrowing = Narrowing {
            modifier: modifier.map_or("", |at| tokens.word(at)),
            reader: tokens.sql,
            comparisons: &stand_in.comparisons,
            words: stand_in.named_columns_only.then_some(&words),
            summed: None,
        };
        definitions.add(&stand_in.name, table, narrowing);
    }
    Ok(moved)
}

/// The place of a word such as `FINAL` after the only use of this stand-in, and after its alias if it has one.
fn modifier_of(tokens: &Tokens<'_>, name: &str) -> Option<usize> {
    let mut uses = tokens.places().filter(|at| tokens.name(*at) == Some(name) && !tokens.is(at + 1, '.'));
    let (Some(table), None) = (uses.next(), uses.next()) else { return None };
    let alias = table + 1 + usize::from(tokens.word(table + 1) == "as");
    let has_alias = !is_in("join prewhere where", tokens.word(alias));
    [Some(table + 1), has_alias.then_some(alias + 1)].into_iter().flatten().find(|at| tokens.is_table_modifier(*at))
}

/// Whether what comes before the dot could lead to this relation. In `city.city` it is only a table's alias.
fn may_qualify(tokens: &Tokens<'_>, at: usize, relation: &Relation) -> bool {
    let name = tokens.dotted_name_to(at);
    // MySQL reads `.t` as a table of the current schema.
    let is_cut_short = match name.len() {
        1 => {
            !tokens.is(at.wrapping_sub(2), ')')
                && !tokens.is(at.wrapping_sub(2), ']')
                && !tokens.is(at.wrapping_sub(2), '}')
        }
        _ => tokens.follows(name.start, '.') || is_in("from join straight_join table", tokens.word(name.start)),
    };
    let qualifiers = tokens.parts(name.start..at);
    is_cut_short || (name.len() > 1 && qualifiers.iter().all(|part| part.is_empty() || relation.is_within(part)))
}

/// With no parser's word for it, whatever ends like a data file could be read as one, the database's own too.
fn check_paths(tokens: &Tokens<'_>, guard: &Guard) -> Result<()> {
    for at in
        tokens.places().filter(|at| tokens.name(*at).is_some() && may_be_table(tokens, *at) && !tokens.is(at + 1, '.'))
    {
        let folded: Vec<_> = tokens.parts(tokens.dotted_name_to(at)).iter().map(|part| fold(part)).collect();
        let is_text = tokens.kind(at) == Some(Kind::Text);
        let is_spelt_out = is_text
            && (tokens.kind(at + 1) == Some(Kind::Text) || tokens.written(at..at + 1).to_lowercase().starts_with("e'"));
        let is_file = (tokens.dialect.reach.file_reader)(&folded).is_some_and(|reader| reader != OTHER_READER);
        if is_spelt_out || (is_file && !guard.safe.iter().flatten().any(|safe| *safe == folded.join("."))) {
            refuse!(
                Unsafe,
                "{} could be a file, which may hold protected data. Pass such text as a parameter",
                folded.join(".")
            );
        }
    }
    Ok(())
}
