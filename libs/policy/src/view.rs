//! A view that reads something protected is read by its definition, with stand-ins in place of those tables.

use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_sql::catalog::{Access, Catalog, Relation};
use sqlmoat_sql::policy::{Replacement, replace_tables};
use sqlmoat_sql::tree::Tree;
use sqlmoat_sql::{Dialect, Tokens, fold, is_in};

use crate::Held;
use crate::facts::Facts;
use crate::functions::Written;
use crate::judge::Judged;
use crate::view_columns::{blocked_items, depends_on_blocked, is_star, needs_whole_rows, shorten_exclusions};

pub(crate) enum Reading {
    Untouched,
    Through(Body),
    Impossible(String),
}

pub(crate) struct Body {
    pub(crate) sql: String,
    /// Those that `sql` names by their inner names.
    pub(crate) reads: Vec<Arc<Judged>>,
    /// The view's columns that are made from blocked ones.
    pub(crate) lost: Vec<String>,
    /// The folded names of the masked columns that it reads.
    pub(crate) masked: Vec<String>,
    /// Whether `sql` gives every column of the view, in order, whatever it calls them.
    pub(crate) keeps_places: bool,
    /// The columns to which the view gives another type than `sql` does.
    pub(crate) converted: Vec<String>,
}

impl Held {
    pub(crate) fn read_view(&mut self, facts: &Facts) -> Result<Reading> {
        let impossible = |reason: &str| Ok(Reading::Impossible(reason.into()));
        let with_calls = format!("{} {}", facts.definition, facts.filled_by.join(" "));
        if facts.definition.is_empty() {
            return impossible("this account cannot see its definition");
        } else if !self.may_read_protected(&with_calls, Written::View)? {
            return Ok(Reading::Untouched);
        } else if self.calls_what_may_read_protected(&with_calls)? {
            return impossible("it calls a function that may");
        }
        let dialect = self.dialect()?;
        let Some(Definition { query, is_as_written, renames }) = Definition::of(&facts.definition, dialect) else {
            return impossible("its definition cannot be parsed");
        };
        let is_away_from_home = facts.rank.is_none() || self.scope != Scope::DEFAULT;
        if is_as_written && is_away_from_home && self.may_depend_on_schema(query)? {
            return impossible("it calls a function that could mean another one outside the view's own schema");
        }
        let tokens = Tokens::of_any_length(query, dialect)?;
        let Some(tree) = Tree::of(&tokens) else { return impossible("its definition cannot be parsed") };

        let relations = self.facts_named(&tokens.names())?;
        if tokens.has_after_in(|name| relations.iter().any(|other| fold(other.name()) == name)) {
            return impossible("it names a table after IN");
        }

        // In some parts of a recursive query, DuckDB takes such a name for the table.
        if tokens.places().any(|at| tokens.word(at) == "recursive") {
            let is_defined =
                |other: &&Arc<Facts>| tree.defined.iter().any(|at| tokens.name(*at) == Some(&fold(other.name())));
            for other in relations.iter().filter(is_defined).filter(|other| other.path != facts.path) {
                if self.judge(other)?.relation.access != Access::Open {
                    return impossible("a query of its WITH RECURSIVE has the name of a protected table");
                }
            }
        }

        let names: Vec<_> = tree
            .tables
            .iter()
            .filter(|table| !table.is_defined)
            .filter_map(|table| tokens.parts(table.places.clone()).pop())
            .collect();
        let mut candidates = Vec::new();
        for other in self.facts_named(&names)?.iter().filter(|other| other.path != facts.path) {
            candidates.push(self.judge(other)?);
        }
        let catalog = Catalog {
            relations: candidates.iter().map(|judged| judged.relation.clone()).collect(),
            functions: Vec::new(),
        };
        let mut is_open = catalog.relations.iter().all(|relation| relation.access == Access::Open);
        if facts.differs.is_some() {
            for other in &candidates {
                is_open &= !self.may_read_protected(&other.facts.filled_for_others.join(" "), Written::View)?;
            }
        }
        if is_open && self.parser_agrees(query, facts)? {
            return Ok(Reading::Untouched);
        }
        if let Some(reason) = &facts.differs {
            return impossible(reason);
        }
        let resolve = |parts: &[String]| {
            let at_home = is_as_written.then(|| beside(&catalog, facts, parts, dialect)).flatten();
            at_home.or_else(|| catalog.resolve(parts, dialect))
        };

        let mut reads = Vec::<Arc<Judged>>::new();
        let mut blocked = Vec::new();
        let replaced = replace_tables(&tokens, &tree, resolve, |table, relation| {
            let Some(relation) = relation else {
                return Err("it reads something that is not in the catalog".to_owned());
            };
            let judged = &candidates[catalog.relations.element_offset(relation).expect("it is one of them")];
            match relation.access {
                Access::Open => Ok(Replacement::Respelt(dialect.quoted_path(&relation.path))),
                Access::Blocked | Access::Closed => Err(format!("it reads {}, which is withheld", relation.name())),
                Access::Replaced | Access::Gated => {
                    let called = tokens.name(table.alias.unwrap_or(table.places.end - 1)).unwrap_or_default();
                    blocked.extend(relation.blocked.iter().map(|column| (called, fold(column))));
                    reads.push(judged.clone());
                    Ok(Replacement::Other(judged.inner_name.clone()))
                }
            }
        });
        let mut edits = match replaced {
            Ok(edits) => edits,
            Err(reason) => return Ok(Reading::Impossible(reason)),
        };

        let takes_all = tree.selects_all || tokens.places().any(|at| is_star(&tokens, at));
        let keeps_places = !takes_all || blocked.is_empty();
        let blanked = if keeps_places { blocked_items(&tokens, facts, &blocked) } else { Vec::new() };
        let excluded = shorten_exclusions(&tokens, &blocked, &mut edits);
        if !keeps_places && renames {
            return impossible("it renames columns of which some are withheld");
        } else if depends_on_blocked(&tokens, &blocked, &blanked, &excluded, &candidates) {
            return impossible("it needs a column that is withheld");
        } else if needs_whole_rows(&tokens, &tree, &blocked, &candidates) {
            return impossible("it needs a column that is withheld, since it uses whole rows or the places of columns");
        }
        let mut lost = Vec::new();
        for (index, (name, _)) in facts.columns.iter().enumerate() {
            if let Some((_, item)) = blanked.iter().find(|(place, _)| *place == index) {
                edits.replace(item.clone(), format!("NULL AS sqlmoat_lost_{index}"));
                lost.push(name.clone());
            } else if !keeps_places && blocked.iter().any(|(_, column)| *column == fold(name)) {
                lost.push(name.clone());
            }
        }
        let masked = reads.iter().flat_map(|read| {
            let own = read.columns.iter().filter(|column| column.mask.is_some()).map(|column| fold(&column.name));
            own.chain(read.body.iter().flat_map(|body| body.masked.clone()))
        });
        let masked = masked.collect();
        if has_clause(&tokens, "order") && !has_clause(&tokens, "fetch limit offset") {
            edits.insert(tokens.all().len(), self.protection()?.keeps_inner_order);
        }
        let converted = self.converted_columns(query, facts)?;
        let body = Body { sql: edits.apply(&tokens), masked, reads, lost, keeps_places, converted };
        if self.parser_agrees(&body.sql, facts)? {
            Ok(Reading::Through(body))
        } else {
            impossible("the engine finds a table in it that sqlmoat did not")
        }
    }

    fn converted_columns(&mut self, query: &str, view: &Facts) -> Result<Vec<String>> {
        let Some(types_of) = self.protection()?.types_of_query else { return Ok(Vec::new()) };
        let given = match self.ask(types_of(query)) {
            Ok(given) => given,
            // A view that cannot be read at all fails its trial.
            Err(Error::Invalid(_)) => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };
        let is_converted = |(name, type_name): &&(String, String)| {
            given.rows().any(|row| row.name(0) == *name && row.name(1) != *type_name)
        };
        Ok(view.columns.iter().filter(is_converted).map(|(name, _)| name.clone()).collect())
    }

    /// Whether the engine's own parser, if it has one, finds only open tables in a view's SQL.
    fn parser_agrees(&mut self, sql: &str, view: &Facts) -> Result<bool> {
        let dialect = self.dialect()?;
        let account = match self.parse(sql) {
            Ok(account) => account.unwrap_or_default(),
            Err(Error::Invalid(_)) => return Ok(false),
            Err(error) => return Err(error),
        };
        for parts in account.tables {
            let (name, qualifiers) = parts.split_last().expect("a name has a part");
            for other in self.facts_named(std::slice::from_ref(name))?.iter().filter(|other| other.path != view.path) {
                let relation = &self.judge(other)?.relation;
                let may_be_meant = qualifiers.iter().all(|part| relation.is_within(part));
                let is_hidden = qualifiers.is_empty() && defines(sql, name, dialect);
                if may_be_meant && relation.access != Access::Open && !is_hidden {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// Whether one of these words starts a clause of the whole query, and not of a subquery.
pub(crate) fn has_clause(tokens: &Tokens<'_>, words: &str) -> bool {
    tokens.level_from(0).any(|at| is_in(words, tokens.word(at)) && !tokens.is_label(at))
}

/// Whether a `WITH` of this SQL defines the name, and nothing else has it.
fn defines(sql: &str, name: &str, dialect: &'static Dialect) -> bool {
    let Ok(tokens) = Tokens::of_any_length(sql, dialect) else { return false };
    let Some(tree) = Tree::of(&tokens) else { return false };
    let name = fold(name);
    let mut uses = tree
        .tables
        .iter()
        .filter(|table| table.places.len() == 1 && tokens.name(table.places.start) == Some(&name))
        .peekable();
    uses.peek().is_some() && uses.all(|table| table.is_defined)
}

/// The relation of this name in the schema of `facts`.
pub(crate) fn beside<'c>(
    catalog: &'c Catalog,
    facts: &Facts,
    parts: &[String],
    dialect: &Dialect,
) -> Option<&'c Relation> {
    let missing = facts.path.len().checked_sub(parts.len())?;
    catalog.resolve(&[&facts.path[..missing], parts].concat(), dialect)
}

struct Definition<'a> {
    query: &'a str,
    /// If not, the engine has spelt its names for the present search path.
    is_as_written: bool,
    /// As in `CREATE VIEW v (a, b)`.
    renames: bool,
}

impl<'a> Definition<'a> {
    fn of(text: &'a str, dialect: &'static Dialect) -> Option<Self> {
        let tokens = Tokens::of_any_length(text, dialect).ok()?;
        let is_as_written = tokens.word(0) == "create";
        let start = if is_as_written { tokens.level_from(0).find(|at| tokens.word(*at) == "as")? + 1 } else { 0 };
        let renames = (0..start).any(|at| tokens.is(at, '('));
        (start < tokens.all().len()).then(|| Self {
            query: tokens.written(start..tokens.all().len()),
            is_as_written,
            renames,
        })
    }
}
