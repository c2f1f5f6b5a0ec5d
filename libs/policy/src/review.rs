//! What a policy makes of a whole database, for the operator. It holds filters and the engine's own errors, so none
//! of it may reach the agent.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_catalog::Grid;
use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::policy::{ANY_TABLE, Mask, TableRules, Treatment, rule_names};
use sqlmoat_contract::types::{Depth, Dialect, Error, Scope, Statement, TableName, Value};
use sqlmoat_contract::{Call, Result};
use sqlmoat_sql::catalog::{Access, Account};
use sqlmoat_sql::dialect::{OTHER_READER, Unlisted};
use sqlmoat_sql::guard::{self, Guard, Intent, Parsed, Question};
use sqlmoat_sql::policy::rewrite;
use sqlmoat_sql::{Tokens, is_in, mentions};

use crate::Held;
use crate::facts::{Facts, Sort};
use crate::judge::{Judged, borrowed};
use crate::stand_in::Narrowing;

/// Functions that SQL can call, on the engines whose own list must be asked by name.
const ROUTINES: &str = "SELECT DISTINCT routine_name FROM information_schema.routines
    WHERE routine_schema NOT IN ('information_schema', 'pg_catalog', 'sys')
        AND coalesce(routine_type, '') <> 'PROCEDURE' AND coalesce(data_type, '') <> 'trigger'";

/// A database under its policy. A relation is named by its schema and its own name.
#[derive(Default)]
pub struct Review {
    /// The path and the columns of every relation, for telling a wrong name.
    pub relations: Vec<(Vec<String>, Vec<String>)>,
    /// The names of the database's own functions, for the same.
    pub functions: Vec<String>,
    /// The relations with rules of their own.
    pub protected: Vec<Reviewed>,
    /// What no rule blocks and the agent still cannot use, each with the reason.
    pub unreachable: Vec<(String, String)>,
    /// Each entry of `safe`, and what it lets through. None if it matches nothing.
    pub safe: Vec<(String, Option<Exposure>)>,
}

/// One protected relation, as the agent gets it.
#[derive(Default)]
pub struct Reviewed {
    /// Its name.
    pub name: String,
    /// Whether all of it is blocked.
    pub is_blocked: bool,
    /// The columns that a rule blocks.
    pub blocked: Vec<String>,
    /// The columns that a rule masks.
    pub masked: Vec<(String, Mask)>,
    /// The columns that are blocked for being computed from protected ones.
    pub derived: Vec<String>,
    /// Its filter, with `$1` for the policy's first claim, and how that fared.
    pub filter: Option<(String, FilterTrial)>,
    /// The partitions and inherited tables that follow its rules.
    pub partitions: Vec<String>,
    /// The views that read it through the policy.
    pub views: Vec<String>,
}

/// How a row filter fared on the server.
pub enum FilterTrial {
    /// It ran on every row, and permits this many.
    Permits(String),
    /// It compiles, but a claim of its is NULL, so running it would show nothing.
    OnlyCompiled,
    /// It compiles, but the time ran out before the last row.
    TooSlow,
    /// The reason ends the sentence "the row filter ...".
    Wrong(String),
}

/// What an entry of `safe` lets through.
pub enum Exposure {
    /// Each protected relation that it may read, with what is protected in that.
    Of(Vec<(String, Vec<String>)>),
    /// The catalog does not show what it reads.
    Unknown,
}

/// A relation and the rules that hold for it.
type Ruled = (Arc<Facts>, TableRules);

impl Held {
    /// Judges every relation and function, and runs each filter for at most `filter_time`. A claim that is NULL is
    /// taken for one that is not known.
    pub fn review(&mut self, filter_time: Duration) -> Result<Review> {
        let all = self.every_relation()?;
        let ruled: Vec<Ruled> = all.iter().filter_map(|facts| Some((facts.clone(), self.rules_of(facts)?))).collect();
        let mut review = Review { functions: self.own_functions()?, ..Review::default() };
        let mut followers = Vec::new();
        for facts in &all {
            review.relations.push((facts.path.clone(), facts.columns.iter().map(|(name, _)| name.clone()).collect()));
            let judged = match self.judge(facts) {
                Ok(judged) => Some(judged),
                Err(stopped @ (Error::Timeout | Error::Cancelled)) => return Err(stopped),
                Err(error) => {
                    review.unreachable.push((shown(&facts.path), error.reason().into()));
                    None
                }
            };
            let is_follower = !self.has_named_rule(&facts.path)
                && (facts.parents.iter().any(|parent| ruled.iter().any(|(other, _)| other.path == *parent))
                    || judged.as_ref().is_some_and(|judged| judged.body.is_some()));
            if let Some(rules) = self.rules_of(facts).filter(|_| !is_follower) {
                review.protected.push(self.reviewed(facts, &rules, judged.as_deref(), filter_time)?);
            }
            let Some(judged) = judged else { continue };
            if judged.relation.access == Access::Closed {
                review.unreachable.push((shown(&facts.path), why_closed(&judged)));
            } else {
                followers.push(judged);
            }
        }
        add_followers(&mut review.protected, &followers);
        self.add_ruled_files(&mut review)?;
        self.add_closed_functions(&mut review)?;
        for entry in self.keeper.policy().safe.clone() {
            let exposure = self.exposure(&entry, &all, &ruled)?;
            review.safe.push((entry, exposure));
        }
        Ok(review)
    }

    /// The operator's read as it would be sent, or the refusal that it would meet. With it come the blocked columns
    /// that it may name. The guest takes the same steps.
    pub fn rehearse(&mut self, statement: &Statement) -> Result<(Statement, Vec<String>)> {
        let dialect = self.dialect()?;
        let qualifier = self.engine.qualifier()?;
        let mut sql = statement.sql.clone();
        if qualifier != Scope::DEFAULT {
            let parsed = Parsed::new(Tokens::of_any_length(&statement.sql, dialect)?);
            sql = guard::qualify(&parsed, &[qualifier.catalog, qualifier.schema])?;
        }
        let parsed = Parsed::new(Tokens::of_any_length(&sql, dialect)?);
        let guard = Guard { safe: Some(self.keeper.policy().safe.clone()), ..Guard::new(dialect) };
        guard.check_kind(&parsed, Intent::Read, &Asked(RefCell::new(&mut *self)))?;
        let params = statement.params.clone();
        if !self.keeper.has_rules() {
            return Ok((Statement { sql: sql.clone(), params }, Vec::new()));
        }
        let catalog = self.look_up(&Question::of(&parsed.tokens, &guard))?;
        let rewritten = rewrite(&parsed, &catalog, 1)?;
        let mut declared = Vec::new();
        for sqlmoat_sql::policy::StandIn { name, path, named_columns_only, .. } in rewritten.stand_ins {
            declared.push(StandIn { name, path, comparisons: Vec::new(), named_columns_only });
        }
        let sent = self
            .protect(&Statement { sql: rewritten.sql, params }, Intent::Read, &declared)
            .map_err(|error| blaming(&rewritten.blocked, error))?;
        Ok((sent.statement, rewritten.blocked))
    }

    /// The engine holds their rules itself, and describes a file only if they fit it.
    fn add_ruled_files(&mut self, review: &mut Review) -> Result<()> {
        for rule in self.keeper.settings.file_rules.clone().into_iter().filter(|rule| rule != ANY_TABLE) {
            let name = TableName::bare(rule.strip_prefix("main.").unwrap_or(&rule).to_owned());
            match self.engine.describe(&[name], Depth::Outline)?.remove(0) {
                Ok(table) => {
                    review.relations.push((vec![rule], table.columns.into_iter().map(|column| column.name).collect()))
                }
                Err(Error::Blocked(_)) => review.relations.push((vec![rule], Vec::new())),
                Err(error) => review.unreachable.push((rule, error.reason().into())),
            }
        }
        Ok(())
    }

    /// What the catalog lists, and whatever else the policy names.
    fn every_relation(&mut self) -> Result<Vec<Arc<Facts>>> {
        let mut listed: BTreeSet<_> = self.engine.tables()?.into_iter().map(|entry| entry.name.name).collect();
        if self.engine.traits()?.dialect == Dialect::Postgresql {
            listed.extend(self.first_column("SELECT sequencename::text FROM pg_catalog.pg_sequences")?);
        }
        let policy = self.keeper.policy();
        let written: Vec<_> =
            policy.tables.keys().chain(&policy.safe).filter(|name| *name != ANY_TABLE).cloned().collect();
        for name in &written {
            // Any dot may part a schema from a table, or a table from a column.
            let parts: Vec<_> = name.split('.').collect();
            listed.extend(rule_names(&parts).chain(rule_names(&parts[..parts.len() - 1])));
        }
        let mut all = self.facts_named(&Vec::from_iter(listed))?;
        all.retain(|facts| {
            !matches!(facts.sort, Sort::System | Sort::Secret)
                || rule_names(&borrowed(&facts.path)).any(|name| written.contains(&name))
        });
        Ok(all)
    }

    fn first_column(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.ask(sql.into())?.rows().map(|row| row.name(0)).collect())
    }

    fn has_named_rule(&self, path: &[String]) -> bool {
        self.keeper.policy().rules_for(&borrowed(path), &[]).is_some()
    }

    fn reviewed(
        &mut self,
        facts: &Facts,
        rules: &TableRules,
        judged: Option<&Judged>,
        filter_time: Duration,
    ) -> Result<Reviewed> {
        let mut reviewed = Reviewed { name: shown(&facts.path), is_blocked: rules.blocked, ..Reviewed::default() };
        if rules.blocked {
            return Ok(reviewed);
        }
        let is_left_out = |name: &String| {
            judged.is_some_and(|judged| {
                judged.relation.access == Access::Blocked || judged.relation.blocked.contains(name)
            })
        };
        for (name, _) in &facts.columns {
            match rules.treatment(name) {
                Some(Treatment::Block) => reviewed.blocked.push(name.clone()),
                _ if is_left_out(name) => reviewed.derived.push(name.clone()),
                Some(Treatment::Mask(mask)) => reviewed.masked.push((name.clone(), mask)),
                None => {}
            }
        }
        if let Some(text) = &rules.rows {
            let mut trial = self.try_filter(facts, text, filter_time)?;
            let is_held = judged.is_some_and(|judged| judged.relation.access != Access::Closed);
            if !is_held && !matches!(trial, FilterTrial::Wrong(_)) {
                trial = FilterTrial::Wrong("cannot be held, so that nothing can be read there".into());
            }
            reviewed.filter = Some((text.clone(), trial));
        }
        Ok(reviewed)
    }

    fn try_filter(&mut self, facts: &Facts, text: &str, time: Duration) -> Result<FilterTrial> {
        let filter = match self.read_filter(facts, text)? {
            Ok(filter) => filter,
            Err(reason) => return Ok(FilterTrial::Wrong(reason)),
        };
        let mut definitions = self.definitions()?;
        for read in &filter.reads {
            definitions.add(&read.inner_name, read, Narrowing::for_reader(&filter.sql));
        }
        let head =
            if definitions.real.is_empty() { String::new() } else { format!("WITH {} ", definitions.real.join(", ")) };
        // Such a form hides the rows on which the filter fails, and those are what is looked for.
        let hides_failures = self.protection()?.tried.is_some() && !filter.may_fail;
        let condition = if hides_failures { format!("({text}\n)") } else { filter.sql };
        let rest = format!("FROM {} WHERE {condition}", self.dialect()?.quoted_path(&facts.path));

        let empty = self.bound(&format!("{head}SELECT 1 AS n {rest} LIMIT 0"))?;
        if let Err(error) = self.run_apart(&empty, time) {
            let unclaimed = Statement { params: vec![Value::Null; empty.params.len()], ..empty };
            let is_claim = !unclaimed.params.is_empty() && self.run_apart(&unclaimed, time).is_ok();
            let fault = if is_claim { "does not take its claim's value" } else { "does not compile" };
            return Ok(FilterTrial::Wrong(format!("{fault}: {}", error.reason())));
        }
        if empty.params.contains(&Value::Null) {
            return Ok(FilterTrial::OnlyCompiled);
        }
        let count = self.bound(&format!("{head}SELECT count(*) AS n {rest}"))?;
        Ok(match self.run_apart(&count, time) {
            Ok(grid) => FilterTrial::Permits(grid.rows().map(|row| row.name(0)).collect()),
            Err(Error::Timeout) => FilterTrial::TooSlow,
            Err(error) => FilterTrial::Wrong(format!("fails on some row: {}", error.reason())),
        })
    }

    /// With a time limit of its own, so that one large table does not end the review.
    fn run_apart(&self, statement: &Statement, time: Duration) -> Result<Grid> {
        let call = Call::claiming(self.call.claims().clone(), time);
        let mut engine = self.keeper.source.connect(&call, &self.scope)?;
        Grid::collect(engine.read(statement, None)?)
    }

    fn own_functions(&mut self) -> Result<Vec<String>> {
        let mut names = match self.dialect()?.reach.functions_query {
            None => Vec::new(),
            Some(query) if query.contains("{names}") => self.first_column(ROUTINES)?,
            Some(query) => {
                self.ask(query.into())?.rows().filter(|row| row.name(1) == "written").map(|row| row.name(0)).collect()
            }
        };
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Those that the guard would refuse with no policy too are left out.
    fn add_closed_functions(&mut self, review: &mut Review) -> Result<()> {
        for function in self.judge_functions(&review.functions)? {
            let settings = &self.keeper.settings;
            let ran_before = !function.harmful || settings.allowed.contains(&function.name);
            if function.telling && ran_before && !settings.policy.safe.contains(&function.name) {
                let reason = "it may read protected data. The operator can list it as safe";
                review.unreachable.push((format!("{}()", function.name), reason.into()));
            }
        }
        Ok(())
    }

    fn exposure(&mut self, entry: &str, all: &[Arc<Facts>], ruled: &[Ruled]) -> Result<Option<Exposure>> {
        let is_meant = |path: &[&str]| rule_names(path).any(|name| name == entry);
        let mut is_found = false;
        let mut reached = Vec::new();
        for facts in all {
            let path = borrowed(&facts.path);
            if is_meant(&path) {
                is_found = true;
                if facts.sort == Sort::Table {
                    let children = ruled.iter().filter(|(child, _)| facts.children.contains(&child.path));
                    reached.extend(children.filter(|(child, _)| self.has_named_rule(&child.path)).map(protected_parts));
                } else if facts.sort == Sort::View && !facts.definition.is_empty() {
                    reached.extend(self.reached_by(&facts.definition, ruled, &facts.path)?);
                } else {
                    return Ok(Some(Exposure::Unknown));
                }
            }
            for (column, _) in
                facts.columns.iter().filter(|(column, _)| is_meant(&[&path[..], &[column.as_str()]].concat()))
            {
                is_found = true;
                reached.extend(self.sources_of(facts, column));
            }
        }
        let function = self.judge_functions(&[entry.into()])?.pop();
        match function {
            Some(function) if function.written => reached.extend(self.reached_by(&format!("{entry}()"), ruled, &[])?),
            Some(_) => return Ok(Some(Exposure::Unknown)),
            None if is_found => {}
            None => return Ok(self.is_known_to_guard(entry)?.then_some(Exposure::Unknown)),
        }
        Ok(Some(Exposure::Of(reached)))
    }

    /// The protected relations that `sql` may read, but for the one at `own`.
    fn reached_by(&mut self, sql: &str, ruled: &[Ruled], own: &[String]) -> Result<Vec<(String, Vec<String>)>> {
        let mut reached = Vec::new();
        for one in ruled.iter().filter(|(facts, _)| facts.path != own) {
            if self.may_reach(sql, one.0.name())? {
                reached.push(protected_parts(one));
            }
        }
        Ok(reached)
    }

    /// The protected columns that a column is computed from, by way of other computed columns too.
    fn sources_of(&self, facts: &Facts, column: &String) -> Option<(String, Vec<String>)> {
        let rules = self.rules_of(facts)?;
        let mut sources = vec![column];
        let mut next = 0;
        while let Some(computed) = sources.get(next).copied() {
            for (_, sql) in facts.derived.iter().filter(|(name, _)| name == computed) {
                for (name, _) in &facts.columns {
                    if mentions(sql, name) && !sources.contains(&name) {
                        sources.push(name);
                    }
                }
            }
            next += 1;
        }
        let protected: Vec<_> =
            sources.into_iter().skip(1).filter(|name| rules.treatment(name).is_some()).cloned().collect();
        (!protected.is_empty()).then(|| (shown(&facts.path), protected))
    }

    /// Whether it can be a file, a setting or a built-in function that no catalog lists.
    fn is_known_to_guard(&mut self, entry: &str) -> Result<bool> {
        let reach = &self.dialect()?.reach;
        let is_table_function = self.engine.traits()?.dialect == Dialect::Clickhouse
            && self.first_column("SELECT lower(name) FROM system.table_functions")?.iter().any(|name| name == entry);
        Ok(is_table_function
            || self.keeper.settings.allowed.iter().any(|name| name == entry)
            || is_in(reach.harmful, entry)
            || is_in(reach.describing, entry)
            || (reach.file_reader)(&[entry.into()]).is_some_and(|reader| reader != OTHER_READER)
            || reach.unlisted == Unlisted::Telling)
    }
}

/// An engine knows a blocked column only as one that is missing.
pub fn blaming(blocked: &[String], error: Error) -> Error {
    match error {
        Error::Invalid(reason) if !blocked.is_empty() => {
            Error::Blocked(format!("{} is blocked by policy. {reason}", blocked.join(", ")))
        }
        other => other,
    }
}

/// The engine's parser, as the guard asks for it.
struct Asked<'h>(RefCell<&'h mut Held>);

impl guard::Engine for Asked<'_> {
    type Error = Error;

    fn parse(&self, sql: &str) -> Result<Option<Account>> {
        self.0.borrow_mut().parse(sql)
    }
}

fn shown(path: &[String]) -> String {
    path[path.len().saturating_sub(2)..].join(".")
}

fn why_closed(judged: &Judged) -> String {
    let unseen = "it is a sequence, or the catalog does not show what it reads. The operator can list it as safe";
    judged.relation.note.clone().unwrap_or_else(|| unseen.into())
}

fn protected_parts((facts, rules): &Ruled) -> (String, Vec<String>) {
    if rules.blocked {
        return (shown(&facts.path), vec!["every column".into()]);
    }
    let columns = facts.columns.iter().map(|(name, _)| name).filter(|name| rules.treatment(name).is_some());
    (shown(&facts.path), columns.cloned().chain(rules.rows.as_ref().map(|_| "hidden rows".into())).collect())
}

fn add_followers(protected: &mut [Reviewed], others: &[Arc<Judged>]) {
    for other in others {
        let parents: Vec<_> = other.facts.parents.iter().map(|path| shown(path)).collect();
        let mut read = BTreeSet::new();
        add_read(other, &mut read);
        if parents.is_empty() && read.is_empty() {
            continue;
        }
        for table in protected.iter_mut() {
            if parents.contains(&table.name) {
                table.partitions.push(shown(&other.facts.path));
            } else if read.contains(&table.name) {
                table.views.push(shown(&other.facts.path));
            }
        }
    }
}

/// The protected relations behind a view, and their parents.
fn add_read(view: &Judged, names: &mut BTreeSet<String>) {
    for read in view.body.iter().flat_map(|body| &body.reads) {
        if names.insert(shown(&read.facts.path)) {
            names.extend(read.facts.parents.iter().map(|path| shown(path)));
            add_read(read, names);
        }
    }
}
