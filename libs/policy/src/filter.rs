//! A row filter, with each table in it named so that no query of the agent's can supply another.

use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_sql::catalog::{Access, Catalog, Relation};
use sqlmoat_sql::policy::{Replacement, replace_tables};
use sqlmoat_sql::tree::Tree;
use sqlmoat_sql::{Edits, Tokens, is_in};

use crate::claims::{self, ClaimEdits};
use crate::facts::{Facts, Sort};
use crate::judge::Judged;
use crate::view::beside;
use crate::{Held, may_fail};

pub(crate) struct Filter {
    /// A condition in brackets, with `$1` for the policy's first claim.
    pub(crate) sql: String,
    /// The views that `sql` names by their inner names.
    pub(crate) reads: Vec<Arc<Judged>>,
    /// Whether some row's values could make it fail.
    pub(crate) may_fail: bool,
    /// The policy's claims that it compares with a column of whole numbers.
    pub(crate) whole_claims: Vec<usize>,
}

impl Held {
    /// A subquery sees another table's real columns, and the rows that its filter permits. The inner error ends
    /// the sentence "its row filter ...", and shows nothing of the filter.
    pub(crate) fn read_filter(&mut self, facts: &Facts, text: &str) -> Result<Result<Filter, String>> {
        let dialect = self.dialect()?;
        let protection = self.protection()?;
        let query = format!("SELECT 1 WHERE ({text}\n)");
        let tokens = match Tokens::of_any_length(&query, dialect) {
            Ok(tokens) if tokens.after_brackets(may_fail::START) == tokens.all().len() => tokens,
            _ => return Ok(Err("is not one condition that sqlmoat can read".into())),
        };
        let condition = may_fail::START..tokens.all().len();
        let may_fail = may_fail::by_form(&tokens, protection) || may_fail::by_columns(&tokens, facts, protection);
        let mut claim_edits = ClaimEdits::default();
        let whole_claims = claims::fit(&tokens, facts, protection, &mut claim_edits);
        let mut filter = Filter { sql: String::new(), reads: Vec::new(), may_fail, whole_claims };
        if tokens.has_after_in(|_| true) {
            return Ok(Err("has a name after IN, where it needs a subquery".into()));
        }
        let may_name_table = |at: usize| is_in("select table", tokens.word(at));
        let has_from = |at: usize| tokens.word(at) == "from" && tokens.follows(at, '(');
        if !condition.clone().any(|at| may_name_table(at) || has_from(at)) {
            filter.sql = condition_sql(&tokens, Edits::default(), claim_edits);
            // An engine with such a form also casts where none is written, so it is always used.
            if let Some(tried) = protection.tried {
                return Ok(Ok(hiding_failures(filter, tried, &tokens)));
            }
            return Ok(Ok(filter));
        }
        let Some(tree) = Tree::of(&tokens) else { return Ok(Err("has a subquery that sqlmoat cannot parse".into())) };

        let names: Vec<_> = tree.tables.iter().filter_map(|table| tokens.parts(table.places.clone()).pop()).collect();
        let candidates = self.facts_named(&names)?;
        let catalog =
            Catalog { relations: candidates.iter().map(|facts| named(facts)).collect(), functions: Vec::new() };
        let has_parent_elsewhere =
            facts.parents.iter().any(|parent| !parent.starts_with(&facts.path[..facts.path.len() - 1]));
        // The search path is the agent's to choose, so it has no say.
        let resolve = |parts: &[String]| {
            let mut elsewhere = catalog
                .named(parts.last()?)
                .filter(|other| parts[..parts.len() - 1].iter().all(|part| other.is_within(part)));
            // A partition in another schema has its parent's filter, which may mean a table beside either.
            let at_home = beside(&catalog, facts, parts, dialect).filter(|_| !has_parent_elsewhere);
            at_home.or_else(|| elsewhere.next().filter(|_| elsewhere.next().is_none()))
        };
        let mut failure = None;
        let replaced = replace_tables(&tokens, &tree, resolve, |_, relation| {
            let relation = relation.ok_or("names a table that is missing, or that needs its schema")?;
            let other = &candidates[catalog.relations.element_offset(relation).expect("it is one of them")];
            filter.may_fail |= may_fail::by_columns(&tokens, other, protection);
            filter.whole_claims.extend(claims::fit(&tokens, other, protection, &mut claim_edits));
            self.in_filter(facts, other, &mut filter).unwrap_or_else(|error| {
                failure = Some(error);
                Err("could not be read")
            })
        });
        match (failure, replaced) {
            (Some(error), _) => Err(error),
            (_, Err(reason)) => Ok(Err(reason.into())),
            (_, Ok(edits)) => {
                filter.may_fail |= protection.tried.is_some();
                Ok(Ok(Filter { sql: condition_sql(&tokens, edits, claim_edits), ..filter }))
            }
        }
    }

    fn in_filter(
        &mut self,
        own: &Facts,
        other: &Arc<Facts>,
        filter: &mut Filter,
    ) -> Result<Result<Replacement, &'static str>> {
        let real = self.dialect()?.quoted_path(&other.path);
        let has_filter = self.rules_of(other).is_some_and(|rules| rules.rows.is_some());
        if other.path == own.path || own.parents.contains(&other.path) || (!has_filter && other.sort != Sort::View) {
            return Ok(Ok(Replacement::Respelt(real)));
        }
        let judged = self.judge(other)?;
        Ok(match (&judged.filter, judged.relation.access) {
            (_, Access::Open) => Ok(Replacement::Respelt(real)),
            (_, Access::Blocked | Access::Closed) => Err("reads something that is withheld, or that reads it back"),
            (Some(inner), _) if judged.body.is_none() => {
                filter.reads.extend(inner.reads.iter().cloned());
                filter.may_fail |= inner.may_fail;
                filter.whole_claims.extend(&inner.whole_claims);
                Ok(Replacement::Other(format!("(SELECT * FROM {real} WHERE {})", inner.sql)))
            }
            _ => {
                filter.may_fail = true;
                filter.reads.push(judged.clone());
                Ok(Replacement::Other(judged.inner_name.clone()))
            }
        })
    }
}

/// The condition in its brackets, with the edits made.
fn condition_sql(tokens: &Tokens<'_>, mut edits: Edits, claim_edits: ClaimEdits) -> String {
    claim_edits.add_to(&mut edits);
    edits.replace(0..may_fail::START, "");
    edits.apply(tokens)
}

/// Enough of a relation to resolve a name.
fn named(facts: &Facts) -> Relation {
    let (shown, blocked, key) = Default::default();
    Relation {
        path: facts.path.clone(),
        rank: facts.rank,
        access: Access::Open,
        shown,
        blocked,
        key,
        has_children: false,
        note: None,
    }
}

/// The form that hides a row on which the filter fails takes no function whose value changes from call to call.
fn hiding_failures(filter: Filter, tried: fn(&str) -> String, tokens: &Tokens<'_>) -> Filter {
    if tokens.calls().any(|(_, name)| is_in("error gen_random_uuid nextval random uuid*", name)) {
        Filter { may_fail: true, ..filter }
    } else {
        Filter { sql: tried(&filter.sql), may_fail: false, ..filter }
    }
}
