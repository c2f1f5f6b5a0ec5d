//! What one `SELECT` asks of the tables in its own `FROM`.

use std::ops::Range;

use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, JoinOperator, Select, SelectItem, TableFactor, UnaryOperator, Value,
};

use super::{TableUse, place, places};
use crate::dialect::DoubleQuotes;
use crate::{Kind, Tokens, fold};

/// A column compared with constants, such as `id = 7`.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// As the engine spells it.
    pub column: String,
    /// `=`, `<`, `<=`, `>` or `>=`.
    pub operator: &'static str,
    /// With `=`, the column equals any of them. Otherwise there is one.
    pub operands: Vec<Operand>,
}

/// A constant.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A whole number.
    Whole(i64),
    /// A string.
    Text(String),
    /// The parameter of the placeholder at this place.
    Placeholder(usize),
}

/// A `GROUP BY` of plain expressions.
#[derive(Clone)]
pub struct Grouping {
    /// The columns in it that may be this table's.
    pub columns: Vec<String>,
    /// The place of its first expression.
    pub start: usize,
    /// Where the grouped rows are used: the select list, and all from `GROUP BY` to the query's end.
    pub uses: [Range<usize>; 2],
}

/// A column's name, with the table's name or alias before it if there is one.
type Reference = (Option<String>, String);

/// The tables that the `FROM` names directly, with what is asked of each.
pub(super) fn direct_tables(tokens: &Tokens<'_>, select: &Select) -> Vec<TableUse> {
    use JoinOperator::*;
    let asked = comparisons(tokens, select);
    let grouped = grouping(tokens, select);
    let mut tables = Vec::new();
    for from in &select.from {
        let joins = || from.joins.iter().map(|join| &join.join_operator);
        let keeps_left_rows =
            joins().all(|join| matches!(join, Join(_) | Inner(_) | CrossJoin(_) | Left(_) | LeftOuter(_)));
        let joined =
            from.joins.iter().map(|join| (&join.relation, matches!(join.join_operator, Left(_) | LeftOuter(_))));
        for (factor, is_optional) in [(&from.relation, false)].into_iter().chain(joined) {
            let TableFactor::Table { name, alias, args: None, sample, .. } = factor else { continue };
            let Some(places) = places(name) else { continue };
            let is_plain = sample.is_none() && alias.as_ref().is_none_or(|alias| alias.columns.is_empty());
            let called = alias.as_ref().map_or(tokens.all()[places.end - 1].value.as_str(), |alias| &alias.name.value);
            let is_own = |table: &Option<String>| table.as_ref().is_none_or(|table| table == called);
            let mut table = TableUse { places, is_plain, ..TableUse::default() };
            if is_plain && keeps_left_rows && !is_optional {
                table.comparisons =
                    asked.iter().filter(|(table, _)| is_own(table)).map(|(_, asked)| asked.clone()).collect();
            }
            if let Some((references, grouping)) = grouped.as_ref().filter(|_| is_plain) {
                let columns = references.iter().filter(|(table, _)| is_own(table)).map(|(_, column)| column.clone());
                table.grouping = Some(Grouping { columns: columns.collect(), ..grouping.clone() });
            }
            tables.push(table);
        }
    }
    tables
}

fn reference(tokens: &Tokens<'_>, expression: &Expr) -> Option<Reference> {
    let (table, column) = match expression {
        Expr::Identifier(column) => (None, column),
        Expr::CompoundIdentifier(parts) if parts.len() == 2 => (Some(parts[0].value.clone()), &parts[1]),
        _ => return None,
    };
    let at = place(column)?;
    let may_be_text =
        tokens.dialect.lexis.double_quotes != DoubleQuotes::Name && tokens.written(at..at + 1).starts_with('"');
    (!may_be_text).then(|| (table, column.value.clone()))
}

fn comparisons(tokens: &Tokens<'_>, select: &Select) -> Vec<(Option<String>, Comparison)> {
    // Engines differ on how tightly these bind, so an AND beside them may not be the outermost.
    if tokens.places().any(|at| tokens.is(at, '|') || tokens.word(at) == "xor") || !select.connect_by.is_empty() {
        return Vec::new();
    }
    // In ClickHouse an alias hides a column.
    let is_alias = |name: &str| {
        let name = fold(name);
        let is_given =
            |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { alias, .. } if fold(&alias.value) == name);
        select.projection.iter().any(is_given)
            || tokens.places().any(|at| tokens.word_before(at) == "as" && tokens.name(at) == Some(&name))
    };
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(&select.selection);
    while let Some(condition) = pending.pop() {
        let mut add = |column: &Expr, operator: &'static str, operands: &[&Expr]| {
            let operands = operands.iter().map(|operand| constant(tokens, operand)).collect();
            if let (Some((table, column)), Some(operands)) = (reference(tokens, column), operands)
                && (table.is_some() || !is_alias(&column))
            {
                found.push((table, Comparison { column, operator, operands }));
            }
        };
        match condition {
            Expr::Nested(inner) => pending.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([&**right, &**left]),
            Expr::BinaryOp { left, op, right } => {
                let (operator, mirrored) = match op {
                    BinaryOperator::Eq => ("=", "="),
                    BinaryOperator::Lt => ("<", ">"),
                    BinaryOperator::LtEq => ("<=", ">="),
                    BinaryOperator::Gt => (">", "<"),
                    BinaryOperator::GtEq => (">=", "<="),
                    _ => continue,
                };
                add(left, operator, &[right]);
                add(right, mirrored, &[left]);
            }
            Expr::InList { expr, list, negated: false } if !list.is_empty() => add(expr, "=", &Vec::from_iter(list)),
            Expr::Between { expr, negated: false, low, high } => {
                add(expr, ">=", &[low]);
                add(expr, "<=", &[high]);
            }
            _ => {}
        }
    }
    found
}

fn constant(tokens: &Tokens<'_>, expression: &Expr) -> Option<Operand> {
    let (sign, value) = match expression {
        Expr::Nested(inner) => return constant(tokens, inner),
        Expr::Value(value) => ("", value),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
            Expr::Value(value) => ("-", value),
            _ => return None,
        },
        _ => return None,
    };
    let at = (value.span.start.column as usize).checked_sub(1)?;
    let written = tokens.written(at..at + 1);
    // Only a plain string has the text that our lexer gives, and one that follows would be joined to it.
    let is_plain = written.starts_with('\'') && !written.contains('\\') && tokens.kind(at + 1) != Some(Kind::Text);
    match (&value.value, sign) {
        (Value::Number(..), _) => format!("{sign}{written}").parse().ok().map(Operand::Whole),
        (Value::SingleQuotedString(_), "") if is_plain => Some(Operand::Text(tokens.text(at)?.into())),
        (Value::Placeholder(_), "") => Some(Operand::Placeholder(at)),
        _ => None,
    }
}

fn grouping(tokens: &Tokens<'_>, select: &Select) -> Option<(Vec<Reference>, Grouping)> {
    let GroupByExpr::Expressions(expressions, modifiers) = &select.group_by else { return None };
    let is_plain = |expression: &Expr| !matches!(expression, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_));
    if expressions.is_empty() || !modifiers.is_empty() || !expressions.iter().all(is_plain) {
        return None;
    }
    let meant = |expression: &Expr| match constant(tokens, expression) {
        Some(Operand::Whole(number)) => match select.projection.get(usize::try_from(number).ok()?.checked_sub(1)?)? {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => reference(tokens, expr),
            _ => None,
        },
        _ => reference(tokens, expression),
    };
    let first = (select.select_token.0.span.start.column as usize).checked_sub(1)?;
    let level: Vec<_> = tokens.level_from(first).collect();
    let find = |word: &str| level.iter().copied().find(|at| tokens.word(*at) == word && !tokens.is_label(*at));
    let group = level.iter().copied().find(|at| tokens.word(*at) == "group" && tokens.word(at + 1) == "by")?;
    let uses = [first..find("from")?, group..tokens.after_brackets(*level.last()?).max(level.last()? + 1)];
    Some((expressions.iter().filter_map(meant).collect(), Grouping { columns: Vec::new(), start: group + 2, uses }))
}
