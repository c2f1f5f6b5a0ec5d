//! The agent's statement, as the host is to get it.

use std::collections::HashSet;

use super::{RENAMED, RESERVED, Replacement, asks_for_schema, confirm_readable, replace_tables};
use crate::catalog::{Access, Catalog, Relation};
use crate::dialect::{Case, Protection};
use crate::guard::Parsed;
use crate::tree::{Comparison, TableUse, Tree};
use crate::{Edits, Kind, Refusal, Result, Tokens, fold, is_in, refuse};

/// A statement under a policy.
#[derive(Debug, Default)]
pub struct Rewritten {
    /// Its text.
    pub sql: String,
    /// The stand-ins that it names, beyond those that have their table's own name.
    pub stand_ins: Vec<StandIn>,
    /// What is withheld from the tables that it reads.
    pub notes: Vec<String>,
    /// The blocked columns that it may name, each as `table.column`.
    pub blocked: Vec<String>,
}

/// One use of a protected table.
#[derive(Debug, PartialEq)]
pub struct StandIn {
    /// What the statement calls it.
    pub name: String,
    /// The table.
    pub path: Vec<String>,
    /// What the statement asks of every row anyway, so that the host may pick rows by it first.
    pub comparisons: Vec<Comparison>,
    /// Whether the statement needs only the columns whose names are among its words.
    pub named_columns_only: bool,
}

/// Stand-ins are numbered from `first_number`, so that a batch's statements can share a list.
pub fn rewrite(parsed: &Parsed<'_>, catalog: &Catalog, first_number: usize) -> Result<Rewritten> {
    let tokens = &parsed.tokens;
    let Some(protection) = &tokens.dialect.policy else {
        refuse!(Unsafe, "a data policy cannot be held on a server whose dialect is not known");
    };
    let is_reserved = |at: &usize| {
        tokens.kind(*at) != Some(Kind::Text) && tokens.name(*at).is_some_and(|name| name.starts_with(RESERVED))
    };
    if tokens.places().any(|at| is_reserved(&at)) {
        refuse!(Unsafe, "under a data policy no name can start with {RESERVED}");
    }
    let with_hides_tables = super::with_hides_tables(tokens);
    let mut rewriter =
        Rewriter { tokens, catalog, protection, with_hides_tables, first_number, done: Rewritten::default() };
    let has_full_catalog = protection.relations_query.is_some();
    let is_untouched = has_full_catalog && catalog.relations.iter().all(|relation| relation.access == Access::Open);
    if asks_for_schema(tokens) {
        return Ok(Rewritten { sql: tokens.sql.into(), ..Rewritten::default() });
    }
    // sqlparser takes the table in `x IN t` for a value.
    let is_protected = |name: &str| catalog.named(name).any(|relation| relation.access != Access::Open);
    let mut edits = if is_untouched {
        Edits::default()
    } else if let Some(tree) = parsed.tree().filter(|_| !has_full_catalog || !tokens.has_after_in(is_protected)) {
        rewriter.by_tree(tree)?
    } else if has_full_catalog {
        rewriter.by_words()?
    } else {
        refuse!(Unsafe, "under a data policy this server runs only SQL that sqlmoat can parse. Write it more plainly")
    };
    // The host's WITH list can stand only before a query.
    if tokens.word(0) == "summarize" && tokens.dotted_name_to(tokens.all().len() - 1).start == 1 {
        edits.insert(1, "FROM");
    }
    Ok(Rewritten { sql: edits.apply(tokens), ..rewriter.done })
}

struct Rewriter<'a> {
    tokens: &'a Tokens<'a>,
    catalog: &'a Catalog,
    protection: &'a Protection,
    with_hides_tables: bool,
    first_number: usize,
    done: Rewritten,
}

impl Rewriter<'_> {
    fn by_tree(&mut self, tree: &Tree) -> Result<Edits> {
        let tokens = self.tokens;
        let catalog = self.catalog;
        let mut regrouped = Vec::new();
        let replacement = |table: &TableUse, relation: Option<&Relation>| {
            let Some(relation) = relation else {
                if self.protection.relations_query.is_none() {
                    refuse!(NotFound, "there is no table {}", tokens.parts(table.places.clone()).join("."));
                }
                return Ok(Replacement::Nothing);
            };
            if !self.read(relation)? {
                return Ok(Replacement::Nothing);
            }
            self.confirm_unambiguous(tree, table, relation)?;
            regrouped.extend(self.grouped_columns(table, relation));
            Ok::<_, Refusal>(self.replacement(tree, table, relation))
        };
        let mut edits = replace_tables(tokens, tree, |parts| catalog.resolve(parts, tokens.dialect), replacement)?;
        for (at, columns) in regrouped {
            edits.insert(at, columns);
        }
        self.rename_defined(tree, &mut edits)?;
        Ok(edits)
    }

    /// With no tree, every word that could name a protected table is taken to name it.
    fn by_words(&mut self) -> Result<Edits> {
        let tokens = self.tokens;
        let catalog = self.catalog;
        let mut edits = Edits::default();
        let mut renamed = Vec::<(&Relation, String)>::new();
        let aliases: HashSet<_> =
            tokens.places().filter(|at| tokens.word_before(*at) == "as").map(|at| tokens.name(at)).collect();
        for at in tokens.places().filter(|at| tokens.name(*at).is_some()) {
            let name = tokens.dotted_name_to(at);
            let Some(relation) = catalog.resolve(&tokens.parts(name.clone()), tokens.dialect) else { continue };
            let starts_query = tokens.is(at + 2, '(') || is_in("materialized not", tokens.word(at + 2));
            if relation.access != Access::Open && tokens.word(at + 1) == "as" && starts_query {
                refuse!(Unsafe, "{} is a protected table, so give the WITH query another name", relation.name());
            }
            let stands_as_table = is_in("from join", tokens.word_before(name.start));
            let is_column = catalog.relations.iter().any(|other| other.shown.contains(&tokens.all()[at].value));
            let is_alias = aliases.contains(&tokens.name(at));
            let is_other = tokens.kind(at) == Some(Kind::Text) || is_alias || is_column;
            let only_qualifies = name.len() == 1 && tokens.is(at + 1, '.');
            // The host has the last word on what is passed over here.
            if (name.len() == 1 && is_other && !stands_as_table && !only_qualifies)
                || (only_qualifies && !relation.has_stand_in())
            {
                continue;
            }
            if !self.read(relation)? {
                continue;
            }
            if tokens.word_before(name.start) == "only" && relation.has_children {
                refuse!(Unsafe, "under a data policy {} is read with its children. Leave out ONLY", relation.name());
            }
            if self.is_hidden_by_with(relation) {
                edits.replace(name.start..at, "");
                continue;
            }
            let known = renamed.iter().find(|(known, _)| *known == relation).map(|(_, name)| name.clone());
            let stand_in = known.unwrap_or_else(|| self.add_stand_in(relation, Vec::new(), false));
            renamed.push((relation, stand_in.clone()));
            edits.replace(name, stand_in);
        }
        Ok(edits)
    }

    /// Refuses what cannot be read, and notes what is withheld. Returns whether it has a stand-in.
    fn read(&mut self, relation: &Relation) -> Result<bool> {
        confirm_readable(relation)?;
        if let Some(note) = relation.note.as_ref().filter(|note| !self.done.notes.contains(note)) {
            self.done.notes.push(note.clone());
        }
        for column in &relation.blocked {
            let name = format!("{}.{column}", relation.name());
            if self.mentions(self.tokens.places(), column) && !self.done.blocked.contains(&name) {
                self.done.blocked.push(name);
            }
        }
        Ok(relation.has_stand_in())
    }

    fn mentions(&self, mut places: std::ops::Range<usize>, name: &str) -> bool {
        let name = fold(name);
        places.any(|at| self.tokens.name(at) == Some(&name))
    }

    /// Whether its name alone means it, so that the host's stand-in of that name takes its place.
    fn is_hidden_by_with(&self, relation: &Relation) -> bool {
        self.with_hides_tables && self.catalog.resolve(&[relation.name().into()], self.tokens.dialect) == Some(relation)
    }

    fn replacement(&mut self, tree: &Tree, table: &TableUse, relation: &Relation) -> Replacement {
        let mut comparisons = Vec::new();
        let mut named_columns_only = false;
        if relation.access == Access::Gated {
            for asked in &table.comparisons {
                let column = relation.shown.iter().find(|shown| self.is_column(shown, &asked.column));
                comparisons.extend(column.map(|column| Comparison { column: column.clone(), ..asked.clone() }));
            }
            named_columns_only = self.needs_only_named_columns(tree, table, relation);
        }
        if comparisons.is_empty() && !named_columns_only && self.is_hidden_by_with(relation) {
            return Replacement::Respelt(self.tokens.written(table.places.end - 1..table.places.end).into());
        }
        let stand_in = self.add_stand_in(relation, comparisons, named_columns_only);
        if self.would_clash_as_alias(tree, relation) {
            Replacement::Respelt(stand_in)
        } else {
            Replacement::Other(stand_in)
        }
    }

    /// Whether the table's name is also a column's alias, and so had better not become the stand-in's. ClickHouse keeps
    /// both kinds of alias in one list.
    fn would_clash_as_alias(&self, tree: &Tree, relation: &Relation) -> bool {
        let tokens = self.tokens;
        let name = fold(relation.name());
        if !self.protection.aliases_hide_tables {
            return false;
        }
        let tables: HashSet<_> = tree.tables.iter().flat_map(|table| table.places.clone()).collect();
        let mut others =
            tokens.places().filter(|at| tokens.name(*at) == Some(&name) && !tables.contains(at)).peekable();
        others.peek().is_some() && others.all(|at| !tokens.is(at + 1, '.'))
    }

    /// Refuses a name that the engine could take for an alias beside it.
    fn confirm_unambiguous(&self, tree: &Tree, table: &TableUse, relation: &Relation) -> Result<()> {
        let others = tree.tables.iter().filter(|other| other.places != table.places).filter_map(|other| other.alias);
        let mut aliases = others.chain(tree.subquery_aliases.iter().copied());
        let is_alias = aliases.any(|at| self.tokens.all()[at].value == relation.name() && at < table.places.start);
        let is_defined_later =
            tree.defined.iter().any(|at| self.tokens.all()[*at].value == relation.name() && *at > table.places.start);
        if self.protection.aliases_hide_tables && table.places.len() == 1 && (is_alias || is_defined_later) {
            refuse!(Unsafe, "{} is a protected table, so give the other table or query another alias", relation.name());
        }
        Ok(())
    }

    fn is_column(&self, own: &str, written: &str) -> bool {
        match self.tokens.dialect.case {
            Case::Ignored => own.eq_ignore_ascii_case(written),
            Case::FoldedDown | Case::Kept | Case::UpToServer => own == written,
        }
    }

    fn add_stand_in(&mut self, relation: &Relation, comparisons: Vec<Comparison>, named_columns_only: bool) -> String {
        // The table's name is there for whoever reads the audit log.
        let label: String =
            fold(relation.name()).chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect();
        let name = format!("{RESERVED}{}_{label:.40}", self.first_number + self.done.stand_ins.len());
        self.done.stand_ins.push(StandIn {
            name: name.clone(),
            path: relation.path.clone(),
            comparisons,
            named_columns_only,
        });
        name
    }

    /// False if anything could take columns without naming them: a `*`, a whole row, a natural join or a pivot.
    fn needs_only_named_columns(&self, tree: &Tree, table: &TableUse, relation: &Relation) -> bool {
        let tokens = self.tokens;
        let counts_rows =
            |at: usize| tokens.word(at.wrapping_sub(2)) == "count" && tokens.follows(at, '(') && tokens.is(at + 1, ')');
        let stars = tokens.places().filter(|at| tokens.is(*at, '*') && !counts_rows(*at)).count();
        let takes_all = |at: usize| tokens.is(at, '#') || is_in("columns natural pivot unpivot", tokens.word(at));
        let called = tokens.name(table.alias.unwrap_or(table.places.end - 1));
        let takes_row = |at: usize| match tokens.name(at + 2).filter(|_| tokens.is(at + 1, '.')) {
            Some(member) => !relation.shown.iter().chain(&relation.blocked).any(|column| fold(column) == member),
            None => tree.lone_names.contains(&at),
        };
        table.is_plain
            && !tree.selects_all
            && stars == tree.products
            && !tokens.places().any(|at| takes_all(at) || (tokens.name(at) == called && takes_row(at)))
    }

    /// An engine knows that a table's key decides its other columns, but not a stand-in's. So they are grouped by too.
    fn grouped_columns(&self, table: &TableUse, relation: &Relation) -> Option<(usize, String)> {
        let grouping = table.grouping.as_ref().filter(|_| self.protection.groups_by_key)?;
        let is_grouped = |column: &String| grouping.columns.iter().any(|grouped| self.is_column(column, grouped));
        if relation.key.is_empty() || !relation.key.iter().all(is_grouped) {
            return None;
        }
        let tokens = self.tokens;
        let is_star = |at: usize| tokens.is(at, '*') && (tokens.is(at + 1, ',') || tokens.word(at + 1) == "from");
        let takes_all = grouping.uses[0].clone().any(is_star);
        let is_used =
            |column: &&String| takes_all || grouping.uses.iter().any(|places| self.mentions(places.clone(), column));
        let called = table.alias.unwrap_or(table.places.end - 1);
        let added = relation.shown.iter().filter(|column| !is_grouped(column)).filter(is_used);
        let added =
            added.map(|column| format!("{}.{},", tokens.written(called..called + 1), tokens.dialect.quoted(column)));
        Some((grouping.start, added.collect()))
    }

    /// The host's list already has the protected tables' names.
    fn rename_defined(&self, tree: &Tree, edits: &mut Edits) -> Result<()> {
        let tokens = self.tokens;
        let new_name = |at: usize| {
            let name = tokens.name(at)?;
            let index = self
                .catalog
                .relations
                .iter()
                .position(|other| other.access != Access::Open && fold(other.name()) == name)?;
            Some(format!("{RENAMED}{index}"))
        };
        for &at in &tree.defined {
            new_name(at).into_iter().for_each(|name| edits.replace(at..at + 1, name));
        }
        for table in tree.tables.iter().filter(|table| table.is_defined) {
            let Some(name) = new_name(table.places.start) else { continue };
            let own = tokens.written(table.places.clone());
            let is_as_defined = |at: &usize| tokens.all()[*at].value == tokens.all()[table.places.start].value;
            if tokens.dialect.case == Case::UpToServer && !tree.defined.iter().any(is_as_defined) {
                refuse!(Unsafe, "{own} could be the protected table, so give the WITH query another name");
            }
            edits.replace(table.places.clone(), if table.alias.is_some() { name } else { format!("{name} AS {own}") });
        }
        Ok(())
    }
}
