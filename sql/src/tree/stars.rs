//! Whether a query would mean something else if its `*` stood for fewer columns.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, OrderByKind, Query, Select, SelectItem, SetExpr, SetOperator, SetQuantifier,
    TableFactor, Visit, Visitor,
};

use crate::{Kind, Tokens};

/// What depends on how many columns a `*` gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StarUse {
    /// Its columns are only passed on, or picked by name.
    ByName,
    /// As in `SELECT * FROM a UNION ALL SELECT * FROM b`, which holds if both lose the same columns.
    Stacked,
    /// As in `SELECT DISTINCT *`, `ORDER BY 2` or `FROM t AS u (a, b)`.
    Whole,
}

/// The most demanding use in the query. One that cannot be parsed may have any.
pub fn star_use(tokens: &Tokens<'_>) -> StarUse {
    let takes_columns_by_place_or_pattern = |at: usize| {
        let is_place = tokens.is(at, '#') && tokens.kind(at + 1) == Some(Kind::Number);
        is_place || (tokens.word(at) == "columns" && tokens.is(at + 1, '('))
    };
    let Some(statement) = super::statement(tokens) else { return StarUse::Whole };
    let mut finder = Finder { is_stacked: false };
    if statement.visit(&mut finder).is_break() || tokens.places().any(takes_columns_by_place_or_pattern) {
        StarUse::Whole
    } else if finder.is_stacked {
        StarUse::Stacked
    } else {
        StarUse::ByName
    }
}

/// It breaks off at a use of the whole.
struct Finder {
    is_stacked: bool,
}

fn stop_if(uses_whole: bool) -> ControlFlow<()> {
    if uses_whole { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Finder {
    fn visit_set_operations(&mut self, body: &SetExpr) -> ControlFlow<()> {
        let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { return ControlFlow::Continue(()) };
        if gives_star(body) {
            let keeps_every_row = matches!(set_quantifier, SetQuantifier::All | SetQuantifier::AllByName);
            stop_if(*op != SetOperator::Union || !keeps_every_row)?;
            self.is_stacked |= *set_quantifier == SetQuantifier::All;
        }
        self.visit_set_operations(left)?;
        self.visit_set_operations(right)
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        for defined in query.with.iter().flat_map(|with| &with.cte_tables) {
            stop_if(!defined.alias.columns.is_empty() && gives_star(&defined.query.body))?;
        }
        let sorts_by_place = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::All(_)) => true,
            Some(OrderByKind::Expressions(keys)) => keys.iter().any(|key| is_place(&key.expr)),
            None => false,
        };
        stop_if(sorts_by_place && gives_star(&query.body))?;
        self.visit_set_operations(&query.body)
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let compares_rows = match &select.distinct {
            Some(Distinct::On(keys)) => keys.iter().any(is_place),
            Some(Distinct::Distinct) => true,
            Some(Distinct::All) | None => false,
        };
        let groups_by_place = match &select.group_by {
            GroupByExpr::All(_) => true,
            GroupByExpr::Expressions(keys, _) => keys.iter().any(is_place),
        };
        stop_if(has_star(select) && (compares_rows || groups_by_place))
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        stop_if(match factor {
            TableFactor::Table { alias: Some(alias), args: None, .. }
            | TableFactor::NestedJoin { alias: Some(alias), .. } => !alias.columns.is_empty(),
            TableFactor::Derived { alias: Some(alias), subquery, .. } => {
                !alias.columns.is_empty() && gives_star(&subquery.body)
            }
            // It groups by every column that it does not name.
            TableFactor::Pivot { .. } => true,
            _ => false,
        })
    }
}

/// As in `ORDER BY 2`. ClickHouse writes `GROUP BY ALL` as if it were a name.
fn is_place(key: &Expr) -> bool {
    match key {
        Expr::Value(_) => true,
        Expr::Identifier(name) => name.value.eq_ignore_ascii_case("all"),
        _ => false,
    }
}

fn has_star(select: &Select) -> bool {
    let is_star = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
    select.projection.is_empty() || select.projection.iter().any(is_star)
}

fn gives_star(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => has_star(select),
        SetExpr::Query(query) => gives_star(&query.body),
        SetExpr::SetOperation { left, right, .. } => gives_star(left) || gives_star(right),
        SetExpr::Values(_) => false,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::DUCKDB;

    #[test]
    fn each_use_of_a_star_is_told_apart() {
        for (sql, expected) in [
            ("WITH c AS (SELECT * FROM t) SELECT DISTINCT a, count(*) FROM c GROUP BY 1 ORDER BY 2", StarUse::ByName),
            ("SELECT DISTINCT a FROM u WHERE EXISTS (SELECT * FROM t)", StarUse::ByName),
            ("SELECT DISTINCT ON (a) * FROM t, range(3) r(n) ORDER BY a", StarUse::ByName),
            ("SELECT a FROM t UNION SELECT a FROM (SELECT * FROM u)", StarUse::ByName),
            ("SELECT * FROM t UNION ALL BY NAME SELECT * FROM u", StarUse::ByName),
            ("SELECT * FROM t UNION ALL SELECT * FROM u", StarUse::Stacked),
            ("SELECT * FROM t UNION SELECT * FROM u UNION ALL SELECT * FROM v", StarUse::Whole),
            ("SELECT count(*) FROM (SELECT DISTINCT * FROM t)", StarUse::Whole),
            ("SELECT t.*, count(*) FROM t GROUP BY ALL", StarUse::Whole),
            ("FROM t ORDER BY 2 LIMIT 1", StarUse::Whole),
            ("SELECT b FROM t AS u(a, b)", StarUse::Whole),
            ("SELECT b FROM (SELECT * FROM t) AS u(a, b)", StarUse::Whole),
            ("WITH c(a, b) AS (SELECT * FROM t) SELECT b FROM c", StarUse::Whole),
            ("SELECT #2 FROM t", StarUse::Whole),
            ("SELECT a FROM t WHERE COLUMNS(*) IS NOT NULL", StarUse::Whole),
        ] {
            assert_eq!(star_use(&Tokens::of(sql, &DUCKDB).unwrap()), expected, "{sql}");
        }
    }
}
