//! A sum or a count of a table whose rows a join repeats, as an order's total is for each of its lines.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, DuplicateTreatment, Expr, FunctionArguments, GroupByExpr, JoinConstraint, JoinOperator,
    visit_expressions,
};

use super::scope::{Scope, Stored, call, items};
use crate::names::Writer;
use crate::render::{clip, one_line};
use crate::wit::types::{ForeignKey, Table};

const MAX_QUOTED_BYTES: usize = 80;

/// A declared key that the query joins by. Both tables are places in the scope.
struct Join {
    child: usize,
    parent: usize,
    /// Whether a parent's row can have several children.
    is_many: bool,
    /// Whether the child's own key is this one and more, so that it only pairs two things.
    is_pairing: bool,
}

pub fn note(scope: &Scope<'_>, expression: &Expr) -> Option<String> {
    let Expr::Function(function) = expression else { return None };
    let (name, arguments) = call(function);
    let is_distinct = matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
    let is_total = (name == "sum" || name == "count") && !is_distinct && function.over.is_none();
    if !is_total || scope.relations.len() < 2 {
        return None;
    }
    let mut totalled = Vec::new();
    add_tables(scope, arguments.first()?, &mut totalled)?;
    let first = *totalled.first()?;

    let grouped = grouped_columns(scope);
    // `count(a.id) ... GROUP BY a.name` is a usual way to count each one's children.
    if name == "count" && grouped.iter().any(|column| totalled.contains(&column.place)) {
        return None;
    }
    let joins = joins(scope);
    let many = repeating_join(&joins, totalled)?;
    if is_one_for_each_group(scope, many, &joins, &grouped) {
        return None;
    }
    let writer = Writer(scope.context.dialect);
    let [own, other] = [first, many.child].map(|place| scope.table(place).map(|table| writer.table(&table.entry.name)));
    let own = own?;
    let other = other?;
    let quoted = clip(one_line(&expression.to_string()), MAX_QUOTED_BYTES);
    Some(format!(
        "{quoted} takes a row of {own} once for each row of {other} that it joins. To take it once, aggregate before the join or use EXISTS."
    ))
}

/// Adds the places of the tables whose values the expression is made of. None if it has any other.
fn add_tables(scope: &Scope<'_>, expression: &Expr, tables: &mut Vec<usize>) -> Option<()> {
    let parts: Vec<&Expr> = match expression {
        Expr::Value(_) => Vec::new(),
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } | Expr::Cast { expr: inner, .. } => vec![inner],
        Expr::BinaryOp { left, right, .. } => vec![left, right],
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter().map(|case| &case.result).chain(else_result.as_deref()).collect()
        }
        Expr::Function(function) => call(function).1,
        column => {
            tables.push(scope.stored(column)?.place);
            Vec::new()
        }
    };
    parts.into_iter().try_for_each(|part| add_tables(scope, part, tables))
}

/// Goes out from these tables, until a step gives several rows for one.
fn repeating_join(joins: &[Join], mut reached: Vec<usize>) -> Option<&Join> {
    loop {
        let leads_out = |join: &&Join| reached.contains(&join.child) != reached.contains(&join.parent);
        let gives_many = |join: &Join| join.is_many && reached.contains(&join.parent);
        // The steps that give one row come first, since they may reach a table that another seems to repeat.
        let Some(step) = joins.iter().filter(leads_out).find(|join| !gives_many(join)) else {
            return joins.iter().find(leads_out);
        };
        reached.extend([step.child, step.parent]);
    }
}

/// Whether the grouping or the conditions may leave only one of the children.
fn is_one_for_each_group(scope: &Scope<'_>, many: &Join, joins: &[Join], grouped: &[Stored]) -> bool {
    let is_childs_key = |own: &Stored| own.place == many.child && own.table.primary_key == [own.column().name.clone()];
    let is_beyond = |place: usize| {
        place != many.parent
            && (place == many.child || joins.iter().any(|join| (join.child, join.parent) == (many.child, place)))
    };
    let mut pinned = Vec::new();
    for (left, right) in equalities(scope) {
        if matches!(right, Expr::Value(_)) {
            pinned.extend(scope.stored(left));
        }
    }
    grouped.iter().chain(&pinned).any(|column| is_childs_key(column) || (many.is_pairing && is_beyond(column.place)))
}

fn grouped_columns(scope: &Scope<'_>) -> Vec<Stored> {
    let keys: Vec<&Expr> = match &scope.select.group_by {
        GroupByExpr::Expressions(keys, _) => keys.iter().collect(),
        GroupByExpr::All(_) => {
            items(&scope.select).map(|(item, _)| item).filter(|item| !matches!(item, Expr::Function(_))).collect()
        }
    };
    let mut columns = Vec::new();
    for key in keys {
        let written = key.to_string();
        let is_meant = |(place, (_, name)): &(usize, (&Expr, Option<&str>))| {
            written == (place + 1).to_string() || *name == Some(&written)
        };
        let key = items(&scope.select).enumerate().find(is_meant).map_or(key, |(_, (item, _))| item);
        let _ = visit_expressions(key, |part| {
            columns.extend(scope.stored(part));
            ControlFlow::<()>::Continue(())
        });
    }
    columns
}

fn constraints<'s>(scope: &'s Scope<'_>) -> impl Iterator<Item = &'s JoinConstraint> {
    use JoinOperator::*;
    scope.select.from.iter().flat_map(|from| &from.joins).filter_map(|join| match &join.join_operator {
        Join(own) | Inner(own) | Left(own) | LeftOuter(own) | Right(own) | RightOuter(own) | FullOuter(own) => {
            Some(own)
        }
        _ => None,
    })
}

/// The two sides of each `=` that every row must meet.
fn equalities<'s>(scope: &'s Scope<'_>) -> Vec<(&'s Expr, &'s Expr)> {
    let mut pending = Vec::from_iter(&scope.select.selection);
    pending.extend(
        constraints(scope)
            .filter_map(|own| if let JoinConstraint::On(condition) = own { Some(condition) } else { None }),
    );
    let mut found = Vec::new();
    while let Some(condition) = pending.pop() {
        match condition {
            Expr::Nested(inner) => pending.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([&**left, &**right]),
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                found.extend([(&**left, &**right), (&**right, &**left)])
            }
            _ => {}
        }
    }
    found
}

fn joins(scope: &Scope<'_>) -> Vec<Join> {
    let equal: Vec<_> =
        equalities(scope).into_iter().filter_map(|(left, right)| scope.stored(left).zip(scope.stored(right))).collect();
    let shared =
        constraints(scope).flat_map(|own| if let JoinConstraint::Using(names) = own { &names[..] } else { &[] });
    let shared: Vec<_> = shared.filter_map(|name| Some(name.0.last()?.as_ident()?.value.as_str())).collect();
    let is_joined = |child: usize, own: &str, parent: usize, theirs: &str| {
        let is = |stored: &Stored, place: usize, name: &str| {
            stored.place == place && stored.column().name.eq_ignore_ascii_case(name)
        };
        equal.iter().any(|(left, right)| is(left, child, own) && is(right, parent, theirs))
            || shared.iter().any(|name| name.eq_ignore_ascii_case(own) && name.eq_ignore_ascii_case(theirs))
    };

    let tables: Vec<_> = (0..scope.relations.len()).filter_map(|place| Some((place, scope.table(place)?))).collect();
    let mut joins = Vec::new();
    for (child, table) in &tables {
        for key in &table.foreign_keys {
            for (parent, target) in tables.iter().filter(|(parent, _)| parent != child) {
                let mut pairs = key.columns.iter().zip(&key.target_columns).peekable();
                let is_target = target.entry.name.name.eq_ignore_ascii_case(&key.target.name) && pairs.peek().is_some();
                if is_target && pairs.all(|(own, theirs)| is_joined(*child, own, *parent, theirs)) {
                    joins.push(join(*child, *parent, table, key));
                }
            }
        }
    }
    joins
}

fn join(child: usize, parent: usize, table: &Table, key: &ForeignKey) -> Join {
    let unique = table.constraints.iter().filter(|rule| rule.kind == "UNIQUE").map(|rule| &rule.columns);
    let keys: Vec<_> = unique.chain([&table.primary_key]).filter(|own| !own.is_empty()).collect();
    let is_within = |few: &[String], many: &[String]| few.iter().all(|column| many.contains(column));
    Join {
        child,
        parent,
        is_many: !keys.iter().any(|own| is_within(own, &key.columns)),
        is_pairing: keys.is_empty() || keys.iter().any(|own| is_within(&key.columns, own)),
    }
}
