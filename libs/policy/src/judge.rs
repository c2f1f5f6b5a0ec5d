//! Decides how each relation may be read.

use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_contract::policy::{self, ANY_TABLE, Mask, TableRules, Treatment, rule_names};
use sqlmoat_contract::types::{Error, Protection, Scope};
use sqlmoat_sql::catalog::{Access, Relation};
use sqlmoat_sql::dialect::Parser;
use sqlmoat_sql::{fold, is_in, mentions};

use crate::Held;
use crate::facts::{Facts, Sort};
use crate::filter::Filter;
use crate::functions::Written;
use crate::view::{Body, Reading};

const MAX_DEPTH: usize = 40;

const SWAYED_BY_SCHEMA: &str = "it calls a function whose meaning depends on the schema. \
    Leave out the schema and catalog arguments, and write the schema before the table's name";

impl Shown {
    /// With no gate, a mask is planned by the statistics of the real values, and an error could quote a hash's key.
    pub(crate) fn needs_gate(&self) -> bool {
        matches!(self.mask, Some(Mask::EmailDomain | Mask::Hash | Mask::Last4))
    }
}

/// A relation, and what its stand-in is made of.
pub(crate) struct Judged {
    /// If not, the order of its rows tells nothing, and only some of its columns need a gate.
    pub(crate) always_needs_gate: bool,
    /// Whether it is a view with rules on its columns, which its own query may sort by or fail on.
    pub(crate) is_ruled_view: bool,
    /// Whether it is a view that reads protected data on the operator's word. With no gate, the agent's conditions would
    /// also meet the rows that it leaves out.
    pub(crate) is_trusted_view: bool,
    /// Whether its gate leaves the rows as they come, since it is such a view and sorts them itself.
    pub(crate) keeps_order: bool,
    pub(crate) relation: Relation,
    pub(crate) facts: Arc<Facts>,
    /// The name of its stand-in, for views and filters that read it.
    pub(crate) inner_name: String,
    pub(crate) columns: Vec<Shown>,
    /// Read in place of the relation itself.
    pub(crate) body: Option<Body>,
    pub(crate) filter: Option<Filter>,
}

/// A column of a stand-in.
#[derive(Clone)]
pub(crate) struct Shown {
    pub(crate) name: String,
    pub(crate) type_name: String,
    pub(crate) mask: Option<Mask>,
}

pub(crate) fn borrowed(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

impl Judged {
    fn new(facts: &Arc<Facts>, access: Access) -> Self {
        let relation = Relation {
            path: facts.path.clone(),
            rank: facts.rank,
            access,
            shown: Vec::new(),
            blocked: Vec::new(),
            key: Vec::new(),
            has_children: !facts.children.is_empty(),
            note: None,
        };
        Self {
            relation,
            facts: facts.clone(),
            inner_name: String::new(),
            columns: Vec::new(),
            body: None,
            filter: None,
            always_needs_gate: false,
            is_ruled_view: false,
            is_trusted_view: false,
            keeps_order: false,
        }
    }

    fn closed(facts: &Arc<Facts>, reason: impl Into<Option<String>>) -> Self {
        let mut judged = Self::new(facts, Access::Closed);
        judged.relation.note = reason.into();
        judged
    }

    /// Whether merely reading this column could fail on a hidden row.
    pub(crate) fn may_fail_to_read(&self, column: &Shown) -> bool {
        self.filter.is_some() && self.facts.computed_on_read.contains(&column.name)
    }

    /// Whether merging its rows is sure to mix no hidden row with a permitted one, and to go by no protected column.
    pub(crate) fn can_be_merged(&self) -> bool {
        let (key, merging) = &self.facts.merged_by;
        self.facts.columns.iter().all(|(name, _)| {
            let is_as_stored = self.columns.iter().any(|column| column.name == *name && column.mask.is_none());
            let is_filtered_by = self.filter.as_ref().is_some_and(|filter| mentions(&filter.sql, name));
            let is_in_key = key.split(", ").any(|part| part.trim_matches('`') == name);
            (is_as_stored || !mentions(merging, name)) && (!is_filtered_by || is_in_key)
        })
    }

    /// Whether its rows, or those that it reads, are filtered.
    pub(crate) fn hides_rows(&self) -> bool {
        self.filter.is_some() || self.body.iter().flat_map(|body| &body.reads).any(|read| read.hides_rows())
    }
}

impl Held {
    pub(crate) fn judge_named(&mut self, names: &[String]) -> Result<Vec<Arc<Judged>>> {
        self.facts_named(names)?.iter().map(|facts| self.judge(facts)).collect()
    }

    pub(crate) fn judge(&mut self, facts: &Arc<Facts>) -> Result<Arc<Judged>> {
        if !self.keeper.has_rules() {
            let reach = &self.dialect()?.reach;
            let name = listed_name(facts);
            let is_listed = is_in(reach.schema_tables, &name) || is_in(reach.describing_tables, &name);
            let is_closed = facts.sort == Sort::Secret || (facts.sort == Sort::System && !is_listed);
            return Ok(Arc::new(Judged::new(facts, if is_closed { Access::Closed } else { Access::Open })));
        }
        let snapshot = self.snapshot()?;
        let known = snapshot.known().judged.get(&facts.path).cloned();
        if let Some(judged) = known.or_else(|| self.judged.get(&facts.path).cloned()) {
            return Ok(judged);
        }
        if self.judging.contains(&facts.path) || self.judging.len() > MAX_DEPTH {
            return Ok(Arc::new(Judged::closed(facts, Some("it is defined in terms of itself".into()))));
        }
        self.judging.push(facts.path.clone());
        let judged = self.judge_anew(facts);
        self.judging.pop();
        let judged = Arc::new(judged?);
        if judged.relation.access == Access::Closed && judged.relation.note.is_some() {
            self.judged.insert(facts.path.clone(), judged.clone());
            return Ok(judged);
        }
        // Another call may have been quicker, and its verdict may be in use.
        Ok(snapshot.known().judged.entry(facts.path.clone()).or_insert(judged).clone())
    }

    /// Whether the operator says that it shows nothing protected, and has no rule on it.
    pub(crate) fn is_trusted(&self, facts: &Facts) -> bool {
        self.keeper.policy().is_safe(&borrowed(&facts.path)) && self.rules_of(facts).is_none()
    }

    /// Whether the relation itself shows nothing protected. A view may still read something that does.
    pub(crate) fn is_plain(&mut self, facts: &Facts) -> Result<bool> {
        let is_known = match facts.sort {
            Sort::Table => self.child_with_own_rules(facts).is_none() && facts.filled_by.is_empty(),
            Sort::View => !facts.definition.is_empty(),
            Sort::System => {
                is_in(self.dialect()?.reach.schema_tables, &listed_name(facts)) && self.statistics(facts)?.is_empty()
            }
            Sort::Secret | Sort::Opaque => false,
        };
        Ok(is_known && !facts.is_one_of_several && self.rules_of(facts).is_none())
    }

    /// Its own rules and its parents'.
    pub(crate) fn rules_of(&self, facts: &Facts) -> Option<TableRules> {
        // `*.name` is not meant for the engine's own tables.
        let is_system = matches!(facts.sort, Sort::System | Sort::Secret);
        let mut columns: Vec<_> = facts.columns.iter().filter(|_| !is_system).map(|(name, _)| name.as_str()).collect();
        columns.extend(self.unseen_protected(facts).into_iter().map(String::as_str));
        let paths = [&facts.path].into_iter().chain(&facts.parents);
        let mut all = paths.filter_map(|path| self.keeper.policy().rules_for(&borrowed(path), &columns));
        let mut rules = all.next()?;
        all.for_each(|more| rules.add(&more));
        Some(rules)
    }

    /// The names in rules such as `*.ssn` that this table may have, although the catalog does not show them to the account.
    fn unseen_protected(&self, facts: &Facts) -> Vec<&String> {
        let Some(rules) = self.keeper.policy().tables.get(ANY_TABLE) else { return Vec::new() };
        if !facts.is_partly_seen || facts.sort != Sort::Table {
            return Vec::new();
        }
        let is_seen = |name: &String| facts.columns.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        rules.columns.keys().filter(|name| !is_seen(name)).collect()
    }

    /// Reading a parent would read that child's rows without its rules.
    fn child_with_own_rules<'f>(&self, facts: &'f Facts) -> Option<&'f Vec<String>> {
        let own: Vec<_> = [&facts.path]
            .into_iter()
            .chain(&facts.parents)
            .flat_map(|path| rule_names(&borrowed(path)).collect::<Vec<_>>())
            .collect();
        let is_new =
            |name: String| name != ANY_TABLE && self.keeper.policy().tables.contains_key(&name) && !own.contains(&name);
        facts.children.iter().find(|path| rule_names(&borrowed(path)).any(is_new))
    }

    fn statistics(&mut self, facts: &Facts) -> Result<Vec<String>> {
        let counting = self.protection()?.statistics;
        let columns = facts.columns.iter().map(|(name, _)| name.to_ascii_lowercase());
        Ok(columns.filter(|name| facts.sort == Sort::System && is_in(counting, name)).collect())
    }

    fn judge_anew(&mut self, facts: &Arc<Facts>) -> Result<Judged> {
        let dialect = self.dialect()?;
        let is_safe = self.keeper.policy().is_safe(&borrowed(&facts.path));
        let own_rules = self.rules_of(facts);
        let has_named_rule = self.keeper.policy().rules_for(&borrowed(&facts.path), &[]).is_some();
        let mut rules = own_rules.clone().unwrap_or_default();
        if rules.blocked {
            return Ok(Judged::new(facts, Access::Blocked));
        }
        if facts.is_one_of_several {
            let reason = "a nested schema has a table of the same name, and the two cannot be told apart";
            return Ok(Judged::closed(facts, reason.to_owned()));
        }
        if self.scope != Scope::DEFAULT && self.is_swayed_by_schema(facts, &rules, is_safe)? {
            return Ok(Judged::closed(facts, SWAYED_BY_SCHEMA.to_owned()));
        }
        let mut body = None;
        match facts.sort {
            _ if is_safe => {}
            Sort::Table => {
                if let Some(child) = self.child_with_own_rules(facts) {
                    let reason =
                        format!("{} has rules that it lacks. The operator can put them on it", child.join("."));
                    return Ok(Judged::closed(facts, reason));
                }
                for query in facts.filled_by.iter().filter(|_| !has_named_rule) {
                    if self.may_read_protected(query, Written::View)? {
                        let reason = "a materialized view or row security decides its rows. The operator can give it rules, or list it as safe";
                        return Ok(Judged::closed(facts, reason.to_owned()));
                    }
                }
                for (column, call) in self.computing_calls(facts)? {
                    let is_safe = self.keeper.policy().is_safe(&[borrowed(&facts.path), vec![&column]].concat());
                    if !is_safe && self.may_read_protected(&call, Written::View)? {
                        rules.columns.entry(column.to_ascii_lowercase()).or_insert(Treatment::Block);
                    }
                }
            }
            Sort::View => match self.read_view(facts)? {
                Reading::Untouched => {}
                Reading::Through(rewritten) => body = Some(rewritten),
                Reading::Impossible(reason) => {
                    return Ok(Judged::closed(facts, format!("{reason}. The operator can list it as safe")));
                }
            },
            Sort::System if is_in(dialect.reach.schema_tables, &listed_name(facts)) => {
                rules.columns.extend(self.statistics(facts)?.into_iter().map(|name| (name, Treatment::Block)))
            }
            // By giving it a rule, the operator has said what in it is protected.
            Sort::Opaque if has_named_rule => {}
            Sort::System | Sort::Secret | Sort::Opaque => return Ok(Judged::closed(facts, None)),
        }
        // An engine with no parser to ask reports the tables behind a view, which are not the agent's doing.
        let hides_what_it_reads = facts.sort != Sort::Table
            && (is_safe || facts.sort == Sort::System)
            && matches!(dialect.reach.parser, Parser::NotNeeded);
        let has_rules = !rules.columns.is_empty() || rules.rows.is_some();
        // ClickHouse lists no columns for a view with parameters, which is held as a function is.
        let is_trusted_view = !facts.columns.is_empty() && self.is_trusted_view(facts)?;
        if body.is_none() && !has_rules && !hides_what_it_reads && !is_trusted_view {
            return Ok(Judged::new(facts, Access::Open));
        }
        self.with_stand_in(facts, &rules, body, is_trusted_view)
    }

    /// Whether the call's schema could change which rows a filter permits, or a safe view shows.
    fn is_swayed_by_schema(&mut self, facts: &Facts, rules: &TableRules, is_safe: bool) -> Result<bool> {
        let mut texts = Vec::from_iter(&rules.rows);
        if facts.sort == Sort::View && (is_safe || rules.rows.is_some()) {
            texts.push(&facts.definition);
        }
        let is_filtered_by = |column: &String| rules.rows.as_ref().is_some_and(|filter| mentions(filter, column));
        texts.extend(facts.derived.iter().filter(|(column, _)| is_filtered_by(column)).map(|(_, sql)| sql));
        for text in texts {
            if self.may_depend_on_schema(text)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn with_stand_in(
        &mut self,
        facts: &Arc<Facts>,
        rules: &TableRules,
        body: Option<Body>,
        is_trusted_view: bool,
    ) -> Result<Judged> {
        let protection = self.protection()?;
        let treatments = self.treatments(facts, rules, body.as_ref());
        let mut judged = Judged::new(facts, Access::Replaced);
        for ((name, type_name), treatment) in facts.columns.iter().zip(&treatments) {
            let mask = match treatment {
                Some(Treatment::Block) => {
                    judged.relation.blocked.push(name.clone());
                    continue;
                }
                Some(Treatment::Mask(mask)) => Some(*mask),
                None => None,
            };
            judged.relation.shown.push(name.clone());
            judged.columns.push(Shown { name: name.clone(), type_name: type_name.clone(), mask });
        }
        if judged.columns.is_empty() {
            return Ok(Judged::new(facts, Access::Blocked));
        }
        let mut protected = facts.columns.iter().zip(&treatments).filter(|(_, rule)| rule.is_some());
        if protected.any(|((name, _), _)| may_read_column(&facts.bounded_by, name)) {
            let reason = "a protected column decides which rows this partition holds. Query its parent";
            return Ok(Judged::closed(facts, reason.to_owned()));
        }
        let is_as_stored =
            |name: &String| judged.columns.iter().any(|column| column.name == *name && column.mask.is_none());
        // A column that is not seen may be in the key, or in an index that is not seen either.
        let may_hide_order = !self.unseen_protected(facts).is_empty();
        if !may_hide_order && facts.key.iter().all(|name| is_as_stored(name) && !facts.unlisted.contains(name)) {
            judged.relation.key = facts.key.clone();
        }

        // A rule such as `*.ssn` has already been applied to the tables that a body reads.
        let named_rules = self.keeper.policy().rules_for(&borrowed(&facts.path), &[]).unwrap_or_default();
        let own_columns = if body.is_some() { &named_rules.columns } else { &rules.columns };
        judged.is_ruled_view = facts.sort == Sort::View && !own_columns.is_empty();
        judged.is_trusted_view = is_trusted_view;
        if judged.is_trusted_view && !judged.is_ruled_view && rules.rows.is_none() {
            judged.keeps_order = facts.definition.is_empty() || self.asks_for_order(&facts.definition)?;
        }
        // A merged stand-in could give rows in a protected order.
        judged.always_needs_gate = rules.rows.is_some()
            || judged.is_ruled_view
            || judged.is_trusted_view
            || may_hide_order
            || has_telling_order(facts, &treatments);
        let has_telling_mask = protection.gated.is_some() && judged.columns.iter().any(Shown::needs_gate);
        if judged.always_needs_gate || has_telling_mask {
            judged.relation.access = Access::Gated;
            if protection.gated.is_none() {
                return Ok(Judged::closed(
                    facts,
                    "this server's SQL cannot keep a query away from its hidden rows".to_owned(),
                ));
            }
        }
        if let Some(text) = &rules.rows {
            match self.read_filter(facts, text)? {
                Ok(filter) => judged.filter = Some(filter),
                Err(reason) => return Ok(Judged::closed(facts, format!("its row filter {reason}"))),
            }
        }
        judged.body = body;
        judged.relation.note = note(&judged, &treatments);
        judged.inner_name = {
            let snapshot = self.snapshot()?;
            let mut known = snapshot.known();
            known.next_number += 1;
            format!("sqlmoat_inner_{}", known.next_number)
        };
        match self.try_alone(&judged) {
            Ok(()) => Ok(judged),
            // The engine's own message could show the filter.
            Err(Error::Invalid(_)) if judged.filter.is_some() => {
                Ok(Judged::closed(facts, "its row filter could not be checked on the server".to_owned()))
            }
            Err(Error::Invalid(_) | Error::Refused(_)) if judged.body.is_some() => {
                let reason = "it needs a column that is withheld, or a table that this account cannot read. Query its tables instead";
                Ok(Judged::closed(facts, reason.to_owned()))
            }
            Err(Error::Refused(reason)) => Ok(Judged::closed(facts, reason)),
            Err(error) => Err(error),
        }
    }

    /// What happens to each column. One that is computed from a protected one is blocked, unless it is safe.
    fn treatments(&self, facts: &Facts, rules: &TableRules, body: Option<&Body>) -> Vec<Option<Treatment>> {
        let named_rules = self.keeper.policy().rules_for(&borrowed(&facts.path), &[]).unwrap_or_default();
        let treatment = |name: &String| match body {
            Some(body) if body.lost.contains(name) => Some(Treatment::Block),
            // `*.ssn` has masked it already.
            Some(body) if named_rules.treatment(name).is_none() && body.masked.contains(&fold(name)) => {
                rules.treatment(name).filter(|treatment| *treatment == Treatment::Block)
            }
            _ => rules.treatment(name),
        };
        let mut treatments: Vec<_> = facts.columns.iter().map(|(name, _)| treatment(name)).collect();
        loop {
            let protected: Vec<_> = facts
                .columns
                .iter()
                .zip(&treatments)
                .filter(|(_, rule)| rule.is_some())
                .map(|((name, _), _)| name)
                .chain(self.unseen_protected(facts))
                .collect();
            let is_derived = |name: &String| {
                let is_safe = self.keeper.policy().is_safe(&[borrowed(&facts.path), vec![name]].concat());
                let mut sources = facts.derived.iter().filter(|(column, _)| column == name);
                // With no key to fetch it by, it would be computed for hidden rows too.
                let meets_hidden_rows =
                    rules.rows.is_some() && facts.key.is_empty() && facts.computed_on_read.contains(name);
                !is_safe
                    && (meets_hidden_rows || sources.any(|(_, sql)| protected.iter().any(|other| mentions(sql, other))))
            };
            match facts.columns.iter().zip(&treatments).position(|((name, _), rule)| rule.is_none() && is_derived(name))
            {
                Some(index) => treatments[index] = Some(Treatment::Block),
                None => return treatments,
            }
        }
    }

    /// Every rule must name something, since a table or column that is gone may live on under another name.
    /// `also_needed` are looked up in the same query.
    pub(crate) fn confirm_fit(&mut self, also_needed: &[String]) -> Result<()> {
        let snapshot = self.snapshot()?;
        if snapshot.known().policy_fits {
            return Ok(());
        }
        let keeper = self.keeper.clone();
        let named = || keeper.policy().tables.iter().filter(|(name, _)| *name != ANY_TABLE);
        // Any dot may part a schema from a table, or be in a table's name.
        let endings = |name: &String| rule_names(&name.split('.').collect::<Vec<_>>()).collect::<Vec<_>>();
        let names: Vec<_> = named().flat_map(|(name, _)| endings(name)).chain(also_needed.iter().cloned()).collect();
        let all = self.facts_named(&names)?;
        let mut faults = Vec::new();
        for (name, rules) in named() {
            let meant: Vec<_> =
                all.iter().filter(|facts| rule_names(&borrowed(&facts.path)).any(|own| own == *name)).collect();
            if !meant.is_empty() {
                let columns = meant.iter().flat_map(|facts| &facts.columns).map(|(name, _)| name);
                faults.extend(rules.missing_columns(name, columns));
            } else if !keeper.settings.file_rules.contains(name) {
                faults.push(format!("there is no table {name}"));
            }
        }
        if !faults.is_empty() {
            return Err(policy::misfit(&faults));
        }
        snapshot.known().policy_fits = true;
        Ok(())
    }
}

/// As a dialect's lists of system tables name it.
fn listed_name(facts: &Facts) -> String {
    fold(&format!("{}.{}", facts.schema(), facts.name()))
}

/// An index of protected columns alone can give no other column, and so no order.
fn has_telling_order(facts: &Facts, treatments: &[Option<Treatment>]) -> bool {
    let names_one = |sql: &String, is_wanted: fn(Option<Treatment>) -> bool| {
        facts.columns.iter().zip(treatments).any(|((name, _), rule)| is_wanted(*rule) && may_read_column(sql, name))
    };
    let is_protected = |sql: &&String| names_one(sql, |rule| rule.is_some());
    let gives_value = |sql: &String| {
        names_one(sql, |rule| !matches!(rule, Some(Treatment::Block | Treatment::Mask(Mask::Null | Mask::Redact))))
    };
    facts.stored_by.iter().any(|sql| is_protected(&sql))
        || facts.indexed_by.iter().filter(is_protected).any(gives_value)
}

/// In an index or a check, `f(people.*)` reads the whole row.
fn may_read_column(sql: &str, column: &str) -> bool {
    sql == "*" || sql.contains(".*") || mentions(sql, column)
}

fn note(judged: &Judged, treatments: &[Option<Treatment>]) -> Option<String> {
    let mut notes = Vec::new();
    if judged.filter.is_some() || treatments.iter().any(Option::is_some) {
        let columns = judged
            .facts
            .columns
            .iter()
            .zip(treatments)
            .map(|((name, _), rule)| (name.as_str(), rule.map(Protection::from)));
        notes.push(policy::note(judged.facts.name(), columns, judged.filter.is_some()));
    }
    if judged.facts.is_materialized && judged.body.is_some() {
        notes.push(format!(
            "{} is computed from its tables as they are now, not as of its last refresh.",
            judged.facts.name()
        ));
    }
    for read in judged.body.iter().flat_map(|body| &body.reads) {
        notes.extend(read.relation.note.clone().filter(|note| !notes.contains(note)));
    }
    (!notes.is_empty()).then(|| notes.join(" "))
}
