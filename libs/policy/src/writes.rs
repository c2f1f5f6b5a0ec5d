//! Under a policy, a write runs only on a table that no rule touches.

use std::sync::Arc;

use sqlmoat_catalog::Grid;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;
use sqlmoat_sql::catalog::Access;
use sqlmoat_sql::{Tokens, fold, is_in, refuse};

use crate::Held;
use crate::facts::{Sort, path_of, related, with_names};
use crate::functions::Written;
use crate::judge::Judged;

/// Any of these within a write could be another statement.
const VERBS: &str = "alter attach call copy create delete drop export insert merge truncate update";

impl Held {
    pub(crate) fn confirm_write(&mut self, tokens: &Tokens<'_>, judged: &[Arc<Judged>]) -> Result<()> {
        let is_verb = |at: &usize| {
            // `ON CONFLICT DO UPDATE` and `ON DUPLICATE KEY UPDATE` change the same table.
            is_in(VERBS, tokens.word(*at)) && !tokens.is_label(*at) && !is_in("do key", tokens.word_before(*at))
        };
        let [verb] = tokens.places().filter(is_verb).collect::<Vec<_>>()[..] else {
            refuse!(
                Unsafe,
                "under a data policy a write is one INSERT, UPDATE or DELETE. Quote any name that is such a word"
            );
        };
        // Every name up to there may be a target, since some engines change several tables at once.
        let ends = match tokens.word(verb) {
            "insert" => "default from select set table value values with",
            "update" => "set",
            "delete" => "returning where",
            _ => refuse!(Unsafe, "under a data policy only INSERT, UPDATE and DELETE can write"),
        };
        let is_insert = tokens.word(verb) == "insert";
        let is_end =
            |at: &usize| (is_in(ends, tokens.word(*at)) && !tokens.is_label(*at)) || (is_insert && tokens.is(*at, '('));
        let end = tokens.level_from(verb + 2).find(is_end).unwrap_or(tokens.all().len());
        let mut has_target = false;
        for at in verb + 1..end {
            let Some(name) = tokens.name(at).filter(|_| !tokens.is(at + 1, '.')) else { continue };
            if name.starts_with(sqlmoat_sql::policy::RESERVED) {
                refuse!(
                    Unsafe,
                    "under a data policy a protected table cannot be changed, or stand among a write's targets. Read it in a subquery"
                );
            }
            let qualifiers = tokens.parts(tokens.dotted_name_to(at).start..at);
            let may_be_meant = |judged: &&Arc<Judged>| {
                let relation = &judged.relation;
                let is_reached = if qualifiers.is_empty() {
                    relation.rank.is_some()
                } else {
                    qualifiers.iter().all(|part| relation.is_within(part))
                };
                fold(relation.name()) == name && is_reached
            };
            for target in judged.iter().filter(may_be_meant) {
                self.confirm_untouched(target)?;
                has_target = true;
            }
        }
        if !has_target {
            refuse!(NotFound, "the write names no table that is in the catalog");
        }
        Ok(())
    }

    fn confirm_untouched(&mut self, target: &Judged) -> Result<()> {
        let name = target.facts.name();
        if target.relation.access != Access::Open || target.facts.sort != Sort::Table {
            refuse!(Unsafe, "under a data policy only tables with no rule can be changed, and {name} is not one");
        }
        let ties = self.ties(name)?;
        for row in ties.rows().filter(|row| path_of(*row) == target.facts.path) {
            if row.name(3) == "trigger" {
                refuse!(Unsafe, "under a data policy {name} cannot be changed, since it has a trigger");
            }
            if row.name(3) == "unseen triggers" {
                if !self.is_trusted(&target.facts) {
                    refuse!(
                        Unsafe,
                        "under a data policy {name} cannot be changed, since this account cannot see whether it has a trigger. \
                         The operator can grant the account TRIGGER on it, or list it as safe"
                    );
                }
                continue;
            }
            if row.name(3) == "runs" {
                if self.may_read_protected(&row.name(4), Written::View)? {
                    refuse!(
                        Unsafe,
                        "under a data policy {name} cannot be changed, since a default or check may read protected data"
                    );
                }
                continue;
            }
            let path = related(row);
            let tied = self.judge_named(&path[path.len() - 1..])?;
            if tied.iter().any(|other| other.facts.path == path && other.relation.access != Access::Open)
                || self.feeds_filter(&path)?
            {
                refuse!(
                    Unsafe,
                    "under a data policy {name} cannot be changed, since a foreign key or a sequence ties it to a protected table"
                );
            }
        }
        for path in [&target.facts.path].into_iter().chain(&target.facts.parents).chain(&target.facts.children) {
            if self.feeds_filter(path)? {
                refuse!(
                    Unsafe,
                    "under a data policy {name} cannot be changed, since it helps to decide which protected data is shown"
                );
            }
        }
        Ok(())
    }

    fn ties(&mut self, name: &str) -> Result<Grid> {
        let dialect = self.dialect()?;
        let mut outcome = Err(Error::Refused("under a data policy this server is read-only".into()));
        for query in self.protection()?.ties_queries {
            outcome = self.ask(with_names(query, &[name.into()], dialect));
            if !matches!(outcome, Err(Error::Invalid(_))) {
                break;
            }
        }
        outcome
    }

    /// Whether changing this table could change what the agent learns of protected data.
    fn feeds_filter(&mut self, path: &[String]) -> Result<bool> {
        for text in self.deciding_texts()? {
            if self.may_reach(&text, &path[path.len() - 1])? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The SQL that decides what is shown of protected data: filters, the views and row security of relations that have
    /// rules, and the safe views and functions that read any.
    fn deciding_texts(&mut self) -> Result<Vec<String>> {
        let keeper = self.keeper.clone();
        let policy = keeper.policy();
        let last_part = |name: &String| name.rsplit('.').next().unwrap_or_default().to_owned();
        let mut texts: Vec<_> = policy.tables.values().filter_map(|rules| rules.rows.clone()).collect();
        for facts in self.facts_named(&policy.tables.keys().map(last_part).collect::<Vec<_>>())? {
            if self.rules_of(&facts).is_some_and(|rules| !rules.blocked) {
                texts.extend(facts.filled_by.iter().cloned());
                texts.extend((facts.sort == Sort::View).then(|| facts.definition.clone()));
            }
        }
        let safe: Vec<_> = policy.safe.iter().map(last_part).collect();
        for view in self.facts_named(&safe)?.iter().filter(|facts| facts.sort == Sort::View) {
            if self.may_read_protected(&view.definition, Written::View)? {
                texts.push(view.definition.clone());
            }
        }
        for function in self.judge_functions(&safe)?.iter().filter(|function| function.written && function.telling) {
            texts.push(format!("{}()", function.name));
        }
        Ok(texts)
    }
}
