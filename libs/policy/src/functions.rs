//! Judges functions by what the catalog says of them, and what a user wrote by every word in it.

use std::collections::HashSet;

use sqlmoat_contract::Result;
use sqlmoat_sql::catalog::Function;
use sqlmoat_sql::dialect::Unlisted;
use sqlmoat_sql::guard::is_syntax_word;
use sqlmoat_sql::{Dialect, Tokens, fold, is_in, may_be_alike, mentions, refuse};

use crate::Held;
use crate::facts::{Facts, Sort, with_names};
use crate::words::{Words, builds_sql, may_be_called, may_give_table};

/// A view may read the files that its author chose. A function's caller could choose others.
const FILE_READERS: &str = "file parquet_scan read_*";

/// ClickHouse's functions that read another table.
const TABLE_LOOK_UPS: &str = "dict* joinget*";

const WRITING_WORDS: [&str; 8] = ["alter", "copy", "delete", "drop", "insert", "merge", "truncate", "update"];

/// Built-in functions that give the call's schema.
const SCHEMA_FUNCTIONS: &str = "current_catalog current_database current_schema* currentdatabase database search_path";

/// What some SQL leads to.
#[derive(Default)]
pub(crate) struct Reached {
    /// It, and the SQL of each view and function on the way.
    pub(crate) texts: HashSet<String>,
    /// The folded names of the functions on the way that a user wrote.
    pub(crate) user_functions: HashSet<String>,
}

/// A row of `Reach::functions_query`.
#[derive(Clone)]
pub(crate) struct Listed {
    sort: String,
    gives_table: bool,
    body: String,
}

/// SQL that the database's owner wrote.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Written {
    View,
    Function,
}

impl Held {
    pub(crate) fn judge_functions(&mut self, names: &[String]) -> Result<Vec<Function>> {
        let reach = &self.dialect()?.reach;
        let mut functions = Vec::new();
        for (name, overloads) in self.listed(names)? {
            let is_described = is_in(reach.describing, &name);
            let is_cleared = is_in(reach.harmless, &name);
            let mut function =
                Function { written: overloads.iter().all(|one| one.sort == "written"), name, ..Function::default() };
            for one in &overloads {
                function.gives_table |= one.gives_table;
                function.gives_value |= !one.gives_table;
                if one.sort == "written" && self.keeper.has_rules() {
                    function.telling |= self.may_read_protected(&one.body, Written::Function)?;
                } else if one.sort != "written" && !one.gives_table && !is_cleared {
                    function.harmful |= one.sort == "impure" && !is_described;
                    function.telling |= one.sort != "pure" || is_described;
                }
            }
            functions.push(function);
        }
        Ok(functions)
    }

    /// Whether a user's function among these may do what no rollback undoes, such as setting a sequence, at any depth.
    pub fn may_outlast_rollback(&mut self, names: &[String]) -> Result<bool> {
        let harmful = self.dialect()?.reach.harmful;
        let mut pending = names.to_vec();
        let mut seen = HashSet::new();
        while !pending.is_empty() {
            let overloads = self.listed(&pending)?.into_iter().flat_map(|(_, overloads)| overloads);
            let written: Vec<_> =
                overloads.filter(|one| one.sort == "written" && seen.insert(one.body.clone())).collect();
            pending = written.iter().flat_map(|one| Words::of(&one.body).called).collect();
            if written.iter().any(|one| mentions(&one.body, "execute"))
                || pending.iter().any(|name| is_in(harmful, &fold(name)))
                || self.judge_functions(&pending)?.iter().any(|function| function.harmful)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each column that a user's function or a look-up in another table computes, with that call or that table.
    pub(crate) fn computing_calls(&mut self, facts: &Facts) -> Result<Vec<(String, String)>> {
        let mut calls = Vec::new();
        for (column, sql) in &facts.derived {
            let is_unlisted = facts.unlisted.contains(column);
            calls.extend(self.look_ups_in(sql, is_unlisted)?.into_iter().map(|call| (column.clone(), call)));
        }
        Ok(calls)
    }

    /// A plain default such as `hostName()` is only a value that was stored, unlike that of a column that `*` leaves out.
    fn look_ups_in(&mut self, sql: &str, is_unlisted: bool) -> Result<Vec<String>> {
        let dialect = self.dialect()?;
        let words = Words::of(sql);
        let called = self.called_in(sql, &words, false)?;
        let mut found = Vec::new();
        for (name, overloads) in self.listed(&called)? {
            let looks_up = is_in(dialect.reach.describing, &name) && (is_unlisted || is_in(TABLE_LOOK_UPS, &name));
            if looks_up || has_written(&overloads) {
                let spelt = called.iter().filter(|called| fold(called) == name);
                found.extend(spelt.map(|called| format!("{}()", dialect.quoted(called))));
            }
        }
        found.extend(self.hooks_shown_in(sql)?);
        // ClickHouse reads a table in `x IN db.t`, and lists that with the database's name.
        if mentions(sql, "in") && !words.qualifiers.is_empty() {
            let tables = self.facts_named(&words.all)?;
            let named = tables.iter().filter(|table| words.qualifiers.iter().any(|word| word == table.schema()));
            found.extend(named.map(|table| dialect.quoted_path(&table.path)));
        }
        Ok(found)
    }

    /// Refuses SQL that may call, with no sign of it, a function that may read protected data.
    pub(crate) fn confirm_hooks(&mut self, sql: &str) -> Result<()> {
        for (sign, call) in self.hooks()? {
            if fold(sql).contains(&fold(&sign)) && self.may_read_protected(&call, Written::Function)? {
                refuse!(
                    Unsafe,
                    "an operator, cast, domain or redefined built-in may read protected data, by {call}. \
                     The operator can list that function as safe"
                );
            }
        }
        Ok(())
    }

    /// The calls of the hooks whose sign is in `text`. One with no sign is judged for every statement.
    fn hooks_shown_in(&mut self, text: &str) -> Result<Vec<String>> {
        let shown = self.hooks()?.into_iter().filter(|(sign, _)| !sign.is_empty() && text.contains(sign));
        Ok(shown.map(|(_, call)| call).collect())
    }

    fn hooks(&mut self) -> Result<Vec<(String, String)>> {
        let snapshot = self.snapshot()?;
        if snapshot.known().hooks.is_none() {
            self.list(&[])?;
        }
        Ok(snapshot.known().hooks.clone().unwrap_or_default())
    }

    /// Whether any word of `text` names something protected, or a view or function with such a word, at any depth.
    pub(crate) fn may_read_protected(&mut self, text: &str, written: Written) -> Result<bool> {
        self.search(text, written, true)
    }

    /// The same for the functions that a view calls, leaving out the relations that it names itself.
    pub(crate) fn calls_what_may_read_protected(&mut self, text: &str) -> Result<bool> {
        self.search(text, Written::View, false)
    }

    /// Whether `text` may read the table of this name, through views and functions too.
    pub(crate) fn may_reach(&mut self, text: &str, table: &str) -> Result<bool> {
        let reached = self.reached_from(text)?;
        let names_it = |text: &String| Words::of(text).all.iter().any(|word| fold(word) == fold(table));
        Ok(reached.texts.iter().any(|text| mentions(text, table) || names_it(text) || mentions(text, "execute")))
    }

    /// Whether the call's schema could change what `text` means. The name of a user's function, and each name in its
    /// body, is looked up there.
    pub(crate) fn may_depend_on_schema(&mut self, text: &str) -> Result<bool> {
        let reached = self.reached_from(text)?;
        let asks_for_schema =
            |text: &String| Words::of(text).all.iter().any(|word| is_in(SCHEMA_FUNCTIONS, &fold(word)));
        Ok(!reached.user_functions.is_empty() || reached.texts.iter().any(asks_for_schema))
    }

    /// Follows views, and functions that are called by name, as `row.f` or by an operator.
    pub(crate) fn reached_from(&mut self, text: &str) -> Result<Reached> {
        let has_dot_calls = self.dialect()?.reach.dot_calls;
        let mut reached = Reached::default();
        let mut pending = vec![text.to_owned()];
        while let Some(text) = pending.pop() {
            if !reached.texts.insert(text.clone()) {
                continue;
            }
            let words = Words::of(&text);
            for view in self.facts_named(&words.all)?.iter().filter(|facts| facts.sort == Sort::View) {
                pending.push(view.definition.clone());
                // ClickHouse lists no columns for a view that is called with parameters.
                if view.columns.is_empty() {
                    reached.user_functions.insert(fold(view.name()));
                }
            }
            pending.extend(self.hooks_shown_in(&text)?);
            let called = self.called_in(&text, &words, has_dot_calls)?;
            for (name, overloads) in self.listed(&called)? {
                if has_written(&overloads) {
                    reached.user_functions.insert(name);
                }
                pending.extend(overloads.into_iter().map(|one| one.body));
            }
        }
        Ok(reached)
    }

    fn search(&mut self, text: &str, written: Written, mut follows_relations: bool) -> Result<bool> {
        let dialect = self.dialect()?;
        let keeper = self.keeper.clone();
        let mut pending = vec![(text.to_owned(), written)];
        let mut seen = HashSet::new();
        while let Some((text, written)) = pending.pop() {
            let words = Words::of(&text);
            if written == Written::Function && (builds_sql(&text) || may_write(&text)) {
                return Ok(true);
            }
            let relations = if follows_relations { self.facts_named(&words.all)? } else { Vec::new() };
            for facts in relations {
                let is_system = matches!(facts.sort, Sort::System | Sort::Secret);
                // A safe view is safe only behind its gate, which a function or another view would go around.
                let is_trusted = self.is_trusted(&facts) && facts.sort != Sort::View;
                if (is_system && facts.rank.is_none() && !mentions(&text, facts.schema())) || is_trusted {
                    continue;
                } else if !self.is_plain(&facts)? {
                    return Ok(true);
                } else if facts.sort == Sort::View && seen.insert(facts.definition.clone()) {
                    pending.push((facts.definition.clone(), Written::View));
                    pending.extend(facts.filled_by.iter().map(|call| (call.clone(), Written::View)));
                }
                let calls = self.computing_calls(&facts)?.into_iter().map(|(_, call)| call);
                let texts = calls.chain(facts.filled_for_others.iter().cloned());
                pending.extend(texts.filter(|text| seen.insert(text.clone())).map(|text| (text, Written::View)));
            }
            follows_relations = true;
            for body in self.hooks_shown_in(&text)? {
                if seen.insert(body.clone()) {
                    pending.push((body, Written::Function));
                }
            }
            let called = self.called_in(&text, &words, dialect.reach.dot_calls && written == Written::Function)?;
            let listed = self.listed(&called)?;
            for name in called.iter().map(|name| fold(name)).filter(|name| !keeper.policy().safe.contains(name)) {
                let overloads = listed.iter().find(|(listed, _)| *listed == name).map_or(&[][..], |(_, all)| all);
                if is_telling_call(&name, overloads, &text, written, dialect) {
                    return Ok(true);
                }
                let bodies = overloads.iter().filter(|one| one.sort == "written" && seen.insert(one.body.clone()));
                pending.extend(bodies.map(|one| (one.body.clone(), Written::Function)));
            }
        }
        Ok(false)
    }

    /// The names in `text` that may call a function.
    fn called_in(&mut self, text: &str, words: &Words, has_dot_calls: bool) -> Result<Vec<String>> {
        let dialect = self.dialect()?;
        let mut called = if has_dot_calls { words.called_or_dotted(text) } else { words.called.clone() };
        if dialect.reach.has_packages {
            let packages = self.listed(&words.qualifiers)?.into_iter().filter(|(_, all)| has_written(all));
            called.extend(packages.map(|(name, _)| name));
        }
        if dialect.reach.passes_functions {
            let tokens = Tokens::of_any_length(text, dialect).ok();
            for (name, overloads) in self.listed(&words.all)? {
                let is_passed =
                    |tokens: &Tokens<'_>| tokens.bare_names().any(|(at, own)| own == name && tokens.may_be_passed(at));
                let gives_value = overloads.iter().any(|one| !one.gives_table);
                if has_written(&overloads) || (gives_value && tokens.as_ref().is_none_or(is_passed)) {
                    called.push(name);
                }
            }
        }
        Ok(called)
    }

    /// The functions that have these names, by folded name.
    fn listed(&mut self, names: &[String]) -> Result<Vec<(String, Vec<Listed>)>> {
        if names.is_empty() || self.dialect()?.reach.functions_query.is_none() {
            return Ok(Vec::new());
        }
        let snapshot = self.snapshot()?;
        // Each spelling is asked about, since the catalog is searched for the exact one.
        let missing: Vec<_> = {
            let known = snapshot.known();
            names
                .iter()
                .filter(|name| !known.has_every_function && !known.functions.contains_key(*name))
                .cloned()
                .collect()
        };
        if !missing.is_empty() {
            self.list(&missing)?;
        }
        let known = snapshot.known();
        let mut found = Vec::<(String, Vec<Listed>)>::new();
        for name in names {
            let folded = fold(name);
            let overloads =
                known.functions.get(if known.has_every_function { &folded } else { name }).cloned().unwrap_or_default();
            match found.iter_mut().find(|(other, _)| *other == folded) {
                Some((_, all)) => all.extend(overloads),
                None if overloads.is_empty() => {}
                None => found.push((folded, overloads)),
            }
        }
        Ok(found)
    }

    fn list(&mut self, names: &[String]) -> Result<()> {
        let dialect = self.dialect()?;
        let snapshot = self.snapshot()?;
        let Some(query) = dialect.reach.functions_query.filter(|query| !names.is_empty() || query.contains("'hook'"))
        else {
            snapshot.known().hooks.get_or_insert_default();
            return Ok(());
        };
        let grid = self.ask(with_names(query, names, dialect))?;
        let (mut by_name, mut hooks) = (std::collections::HashMap::<_, Vec<_>>::new(), Vec::new());
        for row in grid.rows() {
            match row.name(1) {
                sort if sort == "hook" => hooks.push((row.name(0), row.name(3))),
                sort => {
                    let listed = Listed { sort, gives_table: row.name(2) == "table", body: row.name(3) };
                    by_name.entry(fold(&row.name(0))).or_default().push(listed);
                }
            }
        }
        let mut known = snapshot.known();
        known.hooks = Some(hooks);
        if query.contains("{names}") {
            for name in names {
                let alike = by_name.iter().filter(|(listed, _)| may_be_alike(listed, &fold(name)));
                known.functions.insert(name.clone(), alike.flat_map(|(_, overloads)| overloads.clone()).collect());
            }
        } else {
            known.functions = by_name;
            known.has_every_function = true;
        }
        Ok(())
    }
}

/// Whether a user wrote any of the functions of one name.
fn has_written(overloads: &[Listed]) -> bool {
    overloads.iter().any(|one| one.sort == "written")
}

/// A write can set off triggers, defaults and cascades, which the function's own text does not show.
fn may_write(text: &str) -> bool {
    let folded = text.strip_prefix("CREATE OR REPLACE").unwrap_or(text).to_ascii_lowercase();
    let is_statement = |after: &str| !after.starts_with('_') && !after.trim_start().starts_with('(');
    let replaces_rows = mentions(&folded, "replace") && folded.split("replace").skip(1).any(is_statement);
    replaces_rows || WRITING_WORDS.iter().any(|word| mentions(text, word))
}

/// For a call in `text`, leaving aside the bodies that users wrote.
fn is_telling_call(name: &str, overloads: &[Listed], text: &str, written: Written, dialect: &'static Dialect) -> bool {
    let reach = &dialect.reach;
    let is_reader = written == Written::View && is_in(FILE_READERS, name);
    if is_in(reach.harmless, name) || is_in(reach.plain_table_functions, name) || is_syntax_word(name) || is_reader {
        return false;
    }
    let gives_value = overloads.iter().any(|one| !one.gives_table);
    let is_telling = |one: &Listed| match one.sort.as_str() {
        "written" => false,
        // DuckDB's `histogram` is both an aggregate and a macro that reads any table.
        _ if one.gives_table => !gives_value || may_give_table(name, text, dialect),
        sort => sort != "pure",
    };
    let is_telling_unlisted = || match reach.unlisted {
        Unlisted::Harmless => false,
        Unlisted::Telling => true,
        // A view can call a function that the catalog does not show to this account.
        Unlisted::Harmful => may_be_called(name, text, dialect),
    };
    is_in(reach.harmful, name)
        || is_in(reach.describing, name)
        || overloads.iter().any(is_telling)
        || (overloads.is_empty() && is_telling_unlisted())
}
