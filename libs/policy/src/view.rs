//! A view that reads something protected is read by its definition, with stand-ins in place of those tables.

use std::ops::Range;
use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_sql::catalog::{Access, Catalog, Relation};
use sqlmoat_sql::guard::is_syntax_word;
use sqlmoat_sql::policy::{Replacement, replace_tables};
use sqlmoat_sql::tree::Tree;
use sqlmoat_sql::{Dialect, Kind, Tokens, fold, is_in};

use crate::Held;
use crate::facts::Facts;
use crate::functions::Written;
use crate::judge::Judged;

/// With these alone, a column of the select list has no say in which rows there are.
const ROW_FUNCTIONS: &str =
    "concat concat_ws date_part initcap lcase left length lower md5 replace right substr ucase upper";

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

        let is_star = |at: usize| {
            tokens.is(at, '*')
                && (tokens.is(at + 1, ',') || is_in("except exclude from rename replace", tokens.word(at + 1)))
        };
        let takes_all = tree.selects_all || tokens.places().any(|at| is_star(at) || tokens.word(at) == "columns");
        let keeps_places = !takes_all || blocked.is_empty();
        let blanked = if keeps_places { blocked_items(&tokens, facts, &blocked) } else { Vec::new() };
        if !keeps_places && renames {
            return impossible("it renames columns of which some are withheld");
        } else if depends_on_blocked(&tokens, &blocked, &blanked, &candidates) {
            return impossible("it needs a column that is withheld");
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
        if is_sorted_with_no_limit(&tokens) {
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

fn is_sorted_with_no_limit(tokens: &Tokens<'_>) -> bool {
    let has = |words: &str| tokens.level_from(0).any(|at| is_in(words, tokens.word(at)) && !tokens.is_label(at));
    has("order") && !has("fetch limit offset")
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

/// What a table is called in a view, and one of its blocked columns, both folded.
type Blocked<'a> = (&'a str, String);

fn names_blocked(tokens: &Tokens<'_>, at: usize, blocked: &[Blocked<'_>]) -> bool {
    let table = tokens.follows(at, '.').then(|| tokens.name(at.wrapping_sub(2))).flatten();
    let is_meant =
        |(called, column): &Blocked<'_>| tokens.name(at) == Some(column) && table.is_none_or(|table| table == *called);
    let is_other = tokens.word_before(at) == "as" || tokens.is(at + 1, '(') || tokens.is(at + 1, '.');
    !is_other && tokens.kind(at) != Some(Kind::Text) && blocked.iter().any(is_meant)
}

/// The items of the select list that name a blocked column and can be left out, each after its place in the list.
fn blocked_items(tokens: &Tokens<'_>, facts: &Facts, blocked: &[Blocked<'_>]) -> Vec<(usize, Range<usize>)> {
    let is_of_one_row = |at: usize| match tokens.name(at).filter(|_| tokens.is(at + 1, '(')) {
        Some(function) => is_in(ROW_FUNCTIONS, function) || is_syntax_word(function),
        None => true,
    };
    let can_go = |item: &Range<usize>| {
        item.clone().any(|at| names_blocked(tokens, at, blocked)) && item.clone().all(is_of_one_row)
    };
    let items = select_list(tokens).filter(|items| items.len() == facts.columns.len()).unwrap_or_default();
    items.into_iter().enumerate().filter(|(_, item)| can_go(item)).collect()
}

/// Whether the rest of a view names a blocked column or an item that is left out, or joins by one. The engine might
/// not fail on that, but find another column of the name, and so give other rows.
fn depends_on_blocked(
    tokens: &Tokens<'_>,
    blocked: &[Blocked<'_>],
    blanked: &[(usize, Range<usize>)],
    relations: &[Arc<Judged>],
) -> bool {
    let holders = |name: &String| {
        relations.iter().filter(|other| other.facts.columns.iter().any(|(column, _)| fold(column) == *name)).count()
    };
    let is_relation = |at: usize| {
        let is_named = relations.iter().any(|other| tokens.name(at) == Some(&fold(other.facts.name())));
        is_named && is_in("from join", tokens.word_before(tokens.dotted_name_to(at).start))
    };
    let names_blanked = |at: usize| {
        let is_alone = !tokens.is_label(at) && !tokens.is(at + 1, '.') && tokens.kind(at) != Some(Kind::Text);
        is_alone
            && blanked.iter().any(|(_, item)| tokens.name(at).is_some() && tokens.name(at) == tokens.name(item.end - 1))
    };
    let mut rest = tokens.places().filter(|at| !blanked.iter().any(|(_, item)| item.contains(at)) && !is_relation(*at));
    rest.any(|at| match tokens.word(at) {
        "natural" => blocked.iter().any(|(_, column)| holders(column) > 1),
        _ => names_blocked(tokens, at, blocked) || names_blanked(at),
    })
}

/// None if an item could have a say in which rows there are, as under `DISTINCT` or `ORDER BY 2`.
fn select_list(tokens: &Tokens<'_>) -> Option<Vec<Range<usize>>> {
    let level: Vec<_> = tokens.level_from(0).collect();
    let is_keyword = |at: usize, words: &str| is_in(words, tokens.word(at)) && !tokens.is_label(at);
    let select = level.iter().copied().find(|at| is_keyword(*at, "select"))?;
    let from = level
        .iter()
        .copied()
        .find(|at| *at > select && is_keyword(*at, "from") && tokens.word_before(*at) != "distinct")?;
    let is_by_place = |at: usize| {
        let starts_item = tokens.word_before(at) == "by" || tokens.follows(at, ',');
        at > from && starts_item && (tokens.kind(at) == Some(Kind::Number) || tokens.word(at) == "all")
    };
    if is_keyword(select + 1, "all distinct distinctrow")
        || level.iter().any(|at| is_keyword(*at, "except intersect union") || is_by_place(*at))
    {
        return None;
    }
    let commas = level.iter().copied().filter(|at| (select..from).contains(at) && tokens.is(*at, ','));
    let bounds: Vec<_> = [select].into_iter().chain(commas).chain([from]).collect();
    Some(bounds.windows(2).map(|pair| pair[0] + 1..pair[1]).collect())
}
