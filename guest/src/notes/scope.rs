//! What the names in one `SELECT` mean, as far as its `FROM` and the catalog show.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use sqlmoat_sql::Dialect;
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName, Query, Select, SelectItem, SetExpr,
    Statement, TableFactor, Visit, Visitor, visit_relations,
};

use crate::source::Source;
use crate::wit::types::{self, Column, Depth, Table, TableName};

const MAX_TABLES: usize = 30;

/// What all the parts of a statement share.
pub struct Context<'a> {
    source: &'a Source,
    pub dialect: &'static Dialect,
    /// The queries of every `WITH`, by name in lower case. One that is no plain `SELECT` is None.
    defined: HashMap<String, Option<Rc<Select>>>,
    named: Vec<TableName>,
    hurried: OnceCell<Option<Source>>,
    described: OnceCell<Vec<Option<Rc<Table>>>>,
}

pub struct Scope<'a> {
    pub context: &'a Context<'a>,
    pub select: Rc<Select>,
    /// What its `FROM` reads, each with the name that it has there.
    pub relations: Vec<(String, Relation)>,
}

pub enum Relation {
    Named(TableName),
    Query(Rc<Select>),
    Other,
}

/// A column of the table at some place in a scope's `relations`.
pub struct Stored {
    pub place: usize,
    pub table: Rc<Table>,
    index: usize,
}

impl Stored {
    pub fn column(&self) -> &Column {
        &self.table.columns[self.index]
    }
}

impl<'a> Context<'a> {
    pub fn new(source: &'a Source, dialect: &'static Dialect, tree: &Statement) -> Self {
        let mut definitions = Definitions::default();
        let mut named = Vec::new();
        let _ = tree.visit(&mut definitions);
        let _ = visit_relations(tree, |name| {
            let is_new =
                |name: &TableName| !named.contains(name) && !definitions.0.contains_key(&name.name.to_lowercase());
            let name = table_name(name).filter(is_new);
            named.extend(name);
            ControlFlow::<()>::Continue(())
        });
        named.truncate(MAX_TABLES);
        Self { source, dialect, defined: definitions.0, named, hurried: OnceCell::new(), described: OnceCell::new() }
    }

    /// The same source, for work that is given up after a small part of the call's time.
    pub fn hurried(&self) -> Option<&Source> {
        self.hurried.get_or_init(|| self.source.hurried().ok()).as_ref()
    }

    /// The catalog is asked once, and only if a note needs it.
    fn table(&self, name: &TableName) -> Option<Rc<Table>> {
        let described = self.described.get_or_init(|| {
            let tables = self.hurried().and_then(|source| source.catalog.describe(&self.named, Depth::Outline).ok());
            tables.into_iter().flatten().map(|table| table.ok().map(Rc::new)).collect()
        });
        described.get(self.named.iter().position(|own| own == name)?)?.clone()
    }
}

impl<'a> Scope<'a> {
    pub fn of(select: Rc<Select>, context: &'a Context<'a>) -> Self {
        let mut relations = Vec::new();
        for from in &select.from {
            let factors = [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation));
            relations.extend(factors.map(|factor| relation(factor, context)));
        }
        Self { context, select, relations }
    }

    pub fn table(&self, place: usize) -> Option<Rc<Table>> {
        match &self.relations[place].1 {
            Relation::Named(name) => self.context.table(name),
            Relation::Query(_) | Relation::Other => None,
        }
    }

    /// The table's column that the expression is, if it is just that.
    pub fn stored(&self, expression: &Expr) -> Option<Stored> {
        let (places, name) = self.candidates(expression)?;
        let mut holders = places.into_iter().filter_map(|place| self.stored_in(place, name));
        holders.next().filter(|_| holders.next().is_none())
    }

    pub fn stored_in(&self, place: usize, name: &str) -> Option<Stored> {
        let table = self.table(place)?;
        let index = table.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))?;
        Some(Stored { place, table, index })
    }

    /// The item of a subquery that the expression names, with that subquery's scope.
    pub fn computed(&self, expression: &Expr) -> Option<(Scope<'a>, Expr)> {
        let (places, name) = self.candidates(expression)?;
        places.into_iter().find_map(|place| {
            let Relation::Query(select) = &self.relations[place].1 else { return None };
            let (item, _) = items(select).find(|(_, own)| own.is_some_and(|own| own.eq_ignore_ascii_case(name)))?;
            Some((Scope::of(select.clone(), self.context), item.clone()))
        })
    }

    /// The places of the relations that a column could be of, and its name.
    fn candidates<'e>(&self, expression: &'e Expr) -> Option<(Vec<usize>, &'e str)> {
        let (qualifier, name) = reference(expression)?;
        let fits = |place: &usize| qualifier.is_none_or(|called| self.relations[*place].0.eq_ignore_ascii_case(called));
        Some(((0..self.relations.len()).filter(fits).collect(), name))
    }
}

/// A column's name, after its table's if that is given.
pub fn reference(expression: &Expr) -> Option<(Option<&str>, &str)> {
    match expression {
        Expr::Nested(inner) => reference(inner),
        Expr::Identifier(name) => Some((None, &name.value)),
        Expr::CompoundIdentifier(parts) => match parts.as_slice() {
            [.., table, name] => Some((Some(&table.value), &name.value)),
            _ => None,
        },
        _ => None,
    }
}

/// Each expression of a select list, with its name if it has one.
pub fn items(select: &Select) -> impl Iterator<Item = (&Expr, Option<&str>)> {
    select.projection.iter().filter_map(|item| match item {
        SelectItem::UnnamedExpr(expr) => Some((expr, reference(expr).map(|(_, name)| name))),
        SelectItem::ExprWithAlias { expr, alias } => Some((expr, Some(alias.value.as_str()))),
        _ => None,
    })
}

/// A call's name in lower case, and those of its arguments that are expressions.
pub fn call(function: &Function) -> (String, Vec<&Expr>) {
    let mut arguments = Vec::new();
    if let FunctionArguments::List(list) = &function.args {
        for argument in &list.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) = argument {
                arguments.push(expression);
            }
        }
    }
    (function.name.to_string().to_lowercase(), arguments)
}

pub fn plain_select(query: &Query) -> Option<Rc<Select>> {
    if let SetExpr::Select(select) = &*query.body { Some(Rc::new((**select).clone())) } else { None }
}

fn table_name(name: &ObjectName) -> Option<TableName> {
    let mut parts = name.0.iter().rev().map(|part| part.as_ident().map(|part| part.value.clone()));
    let name = parts.next()??;
    let schema = parts.next().flatten();
    let catalog = parts.next().flatten();
    Some(TableName { scope: types::Scope { catalog, schema }, name })
}

fn relation(factor: &TableFactor, context: &Context<'_>) -> (String, Relation) {
    let (name, alias) = match factor {
        TableFactor::Table { name, alias, args: None, .. } => (table_name(name), alias),
        TableFactor::Derived { alias, .. } => (None, alias),
        _ => return (String::new(), Relation::Other),
    };
    let called = alias.as_ref().map(|alias| alias.name.value.clone()).or(name.as_ref().map(|name| name.name.clone()));
    let relation = match (name, factor) {
        // Its columns have other names here.
        _ if alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) => Relation::Other,
        (Some(name), _) => match context.defined.get(&name.name.to_lowercase()) {
            Some(select) => select.clone().map_or(Relation::Other, Relation::Query),
            None => Relation::Named(name),
        },
        (None, TableFactor::Derived { subquery, .. }) => {
            plain_select(subquery).map_or(Relation::Other, Relation::Query)
        }
        (None, _) => Relation::Other,
    };
    (called.unwrap_or_default(), relation)
}

#[derive(Default)]
struct Definitions(HashMap<String, Option<Rc<Select>>>);

impl Visitor for Definitions {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        for defined in query.with.iter().flat_map(|with| &with.cte_tables) {
            let select = if defined.alias.columns.is_empty() { plain_select(&defined.query) } else { None };
            self.0.insert(defined.alias.name.value.to_lowercase(), select);
        }
        ControlFlow::Continue(())
    }
}

/// Calls `look` for each expression that is in a `SELECT`, the outer ones first.
pub fn each_expression<'a>(tree: &Statement, context: &'a Context<'a>, look: impl FnMut(&Scope<'a>, &Expr)) {
    let _ = tree.visit(&mut Walk { context, scopes: Vec::new(), look });
}

struct Walk<'a, Look> {
    context: &'a Context<'a>,
    /// None for the `ORDER BY` of a union.
    scopes: Vec<Option<Scope<'a>>>,
    look: Look,
}

impl<'a, Look: FnMut(&Scope<'a>, &Expr)> Visitor for Walk<'a, Look> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.scopes.push(plain_select(query).map(|select| Scope::of(select, self.context)));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.scopes.push(Some(Scope::of(Rc::new(select.clone()), self.context)));
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &Select) -> ControlFlow<()> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if let Some(Some(scope)) = self.scopes.last() {
            (self.look)(scope, expression);
        }
        ControlFlow::Continue(())
    }
}
