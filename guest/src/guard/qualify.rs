//! Writes a call's catalog and schema into its table names, for servers where all callers share one session.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{ObjectName, Query, Spanned, Statement, TableFactor, Visit, Visitor};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Location;

use super::{size, syntax};
use crate::names::quoted_for;
use crate::problem::{Result, bail};
use crate::wit::types::{Dialect, Scope};

/// The rest of the text stays as it was written.
pub(super) fn qualify(sql: &str, scope: &Scope, dialect: Dialect) -> Result<String> {
    use Statement::*;
    let parsed = Parser::new(syntax::grammar(dialect)).with_recursion_limit(size::MAX_RECURSION).try_with_sql(sql);
    let mut names = Unqualified::default();
    match parsed.and_then(|mut parser| parser.parse_statement()) {
        Ok(
            statement @ (Query(_)
            | Explain { .. }
            | ExplainTable { .. }
            | Insert(_)
            | Update { .. }
            | Delete(_)
            | CreateTable(_)),
        ) => {
            let ControlFlow::Continue(()) = statement.visit(&mut names);
        }
        _ => bail!(
            "Refused: on this server a catalog or schema can be applied only to plain queries and row changes. Qualify the names yourself."
        ),
    }
    let prefix = |part: &Option<String>| part.as_ref().map(|name| quoted_for(name, dialect) + ".");
    let mut sql = sql.to_owned();
    names.found.sort();
    for (start, parts) in names.found.into_iter().rev() {
        let schema = match (parts, prefix(&scope.schema)) {
            (1, None) => bail!("Refused: on this server a catalog needs a schema with it."),
            (1, schema) => schema,
            _ => None,
        };
        let line: usize = sql.split_inclusive('\n').take(start.line as usize - 1).map(str::len).sum();
        let column: usize = sql[line..].chars().take(start.column as usize - 1).map(char::len_utf8).sum();
        sql.insert_str(
            line + column,
            &[Some(" ".into()), prefix(&scope.catalog), schema].into_iter().flatten().collect::<String>(),
        );
    }
    Ok(sql)
}

#[derive(Default)]
struct Unqualified {
    /// Where each name starts, and how many parts it has.
    found: Vec<(Location, usize)>,
    /// For each open query: the names that its `WITH` defines, and from where each can be used.
    defined: Vec<Vec<(String, Location)>>,
    function: Option<Location>,
}

impl Visitor for Unqualified {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        let defined = query.with.iter().flat_map(|with| {
            let usable_from = |named: &sqlparser::ast::Cte| {
                if with.recursive { Location::empty() } else { named.closing_paren_token.0.span.end }
            };
            with.cte_tables.iter().map(move |named| (named.alias.name.value.to_lowercase(), usable_from(named)))
        });
        self.defined.push(defined.collect());
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Infallible> {
        self.defined.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, args: Some(_), .. } = factor {
            self.function = Some(name.span().start);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Infallible> {
        let (start, first) = (name.span().start, name.0[0].as_ident().map(|part| part.value.to_lowercase()));
        let is_defined = name.0.len() == 1
            && self.defined.iter().flatten().any(|(defined, from)| Some(defined) == first.as_ref() && *from <= start);
        if name.0.len() < 3 && !is_defined && self.function != Some(start) && start != Location::empty() {
            self.found.push((start, name.0.len()));
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_qualified_and_nothing_else_is() {
        let scope = Scope { catalog: Some("c".into()), schema: Some("s`. x".into()) };
        let sql = "WITH t AS (SELECT 'é' FROM t)\nSELECT 'é' FROM t, range(3), a.u, x.y.z, (SELECT 1 FROM`v`)";
        let qualified = "WITH t AS (SELECT 'é' FROM  `c`.`s``. x`.t)\nSELECT 'é' FROM t, range(3),  `c`.a.u, x.y.z, (SELECT 1 FROM `c`.`s``. x`.`v`)";
        assert_eq!(qualify(sql, &scope, Dialect::Spark).unwrap(), qualified);
    }
}
