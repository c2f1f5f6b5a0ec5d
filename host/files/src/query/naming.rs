//! Makes names match in any letter case, and gives a result's columns the names that were written.
//!
//! DataFusion matches names exactly and refuses repeated ones. So every name in the statement and in
//! its tables is folded to lower case, computed and repeated columns get an alias, and both are undone
//! in the result.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{Column, TableReference};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{self, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, Expr, Ident, Select, SelectFlavor, SelectItem, SetExpr, TableFactor, VisitMut, VisitorMut,
};

#[derive(Default)]
pub(super) struct Naming {
    /// For a folded name, how the result spells it. Aliases are entered before tables' columns.
    written: HashMap<String, String>,
    mentioned: HashSet<String>,
    has_wildcard: bool,
    /// Each table's name as it was typed.
    tables: Vec<Vec<String>>,
    nested_columns: HashSet<String>,
    /// The members of structs, which cannot be renamed, by their folded names.
    members: HashMap<String, String>,
    aliases_made: usize,
}

impl Naming {
    pub(super) fn fold(statement: &mut ast::Statement) -> Self {
        let mut naming = Self::default();
        if let ast::Statement::Query(query) = statement
            && let Some(select) = first_select(&mut query.body)
        {
            naming.alias_columns(select, true);
        }
        let ControlFlow::Continue(()) = statement.visit(&mut naming);
        naming
    }

    /// Gives an alias to each repeated column and, in the `outermost` list, to each computed one.
    fn alias_columns(&mut self, select: &mut Select, outermost: bool) {
        // DataFusion would read `FROM t` as selecting no column.
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            (select.flavor, select.projection) =
                (SelectFlavor::Standard, vec![SelectItem::Wildcard(Default::default())]);
        }
        let wildcard = select
            .projection
            .iter()
            .any(|item| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)));
        self.has_wildcard |= wildcard;
        let mut seen = HashSet::new();
        for item in &mut select.projection {
            let (expr, name, unnamed) = match &*item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    self.written.entry(alias.value.to_lowercase()).or_insert_with(|| alias.value.clone());
                    (expr, alias.value.clone(), false)
                }
                SelectItem::UnnamedExpr(expr @ Expr::Identifier(column)) => (expr, column.value.clone(), wildcard),
                SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(parts)) => {
                    let name = parts.last().map(|part| part.value.clone()).unwrap_or_default();
                    (expr, name, wildcard)
                }
                // An unnested struct becomes several columns, which an alias would hide.
                SelectItem::UnnamedExpr(Expr::Function(call))
                    if call.name.to_string().eq_ignore_ascii_case("unnest") =>
                {
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => (expr, expr.to_string(), true),
                _ => continue,
            };
            if !seen.insert(name.to_lowercase()) || (unnamed && outermost) {
                self.aliases_made += 1;
                let alias = format!("{}#{}", name.to_lowercase(), self.aliases_made);
                self.written.insert(alias.clone(), name);
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::with_quote('"', alias) };
            }
        }
    }

    /// The ways in which the table with these folded parts was typed.
    pub(super) fn table_spellings(&self, folded: &[String]) -> Vec<Vec<String>> {
        let matches = |typed: &&Vec<String>| typed.iter().map(|part| part.to_lowercase()).eq(folded.iter().cloned());
        self.tables.iter().filter(matches).cloned().collect()
    }

    /// A view of `table` whose columns have folded names. Those that then collide are numbered.
    pub(super) fn fold_columns(
        &mut self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
    ) -> Result<Arc<dyn TableProvider>> {
        let schema = table.schema();
        let mut folded: Vec<_> = schema.fields().iter().map(|field| field.name().to_lowercase()).collect();
        crate::text::make_distinct(&mut folded);
        for (field, folded) in schema.fields().iter().zip(&folded) {
            if *folded == field.name().to_lowercase() {
                self.written.entry(folded.clone()).or_insert_with(|| field.name().clone());
            }
            if field.data_type().is_nested() {
                self.nested_columns.insert(folded.clone());
                self.learn_members(field.data_type());
            }
        }
        if schema.fields().iter().map(|field| field.name()).eq(&folded) {
            return Ok(table);
        }
        let renamed = |(field, folded): (&FieldRef, String)| {
            logical_expr::Expr::Column(Column::new_unqualified(field.name())).alias(folded)
        };
        let scan = LogicalPlanBuilder::scan(name.clone(), provider_as_source(table), None)?;
        Ok(Arc::new(ViewTable::new(scan.project(schema.fields().iter().zip(folded).map(renamed))?.build()?, None)))
    }

    fn learn_members(&mut self, data_type: &DataType) {
        match data_type {
            DataType::Struct(fields) => {
                for field in fields {
                    self.members.entry(field.name().to_lowercase()).or_insert_with(|| field.name().clone());
                    self.learn_members(field.data_type());
                }
            }
            DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => {
                self.learn_members(item.data_type())
            }
            _ => {}
        }
    }

    /// Gives `address.city` the member's own spelling, now that the tables are known.
    pub(super) fn respell_members(&self, statement: &mut ast::Statement) {
        let respell = |part: &mut Ident| {
            if let Some(member) = self.members.get(&part.value) {
                part.value = member.clone();
            }
        };
        let ControlFlow::Continue(()) = ast::visit_expressions_mut(statement, |expr| {
            match expr {
                Expr::CompoundIdentifier(parts) => {
                    // In an unnested list the struct has an alias, which no table knows.
                    let column = parts.iter().position(|part| self.nested_columns.contains(&part.value));
                    let is_member = |index, part: &Ident| {
                        column.map_or(!self.written.contains_key(&part.value), |column| index > column)
                    };
                    parts
                        .iter_mut()
                        .enumerate()
                        .skip(1)
                        .filter(|(index, part)| is_member(*index, part))
                        .for_each(|(_, part)| respell(part));
                }
                Expr::CompoundFieldAccess { access_chain, .. } => {
                    for access in access_chain {
                        match access {
                            AccessExpr::Dot(Expr::Identifier(part)) if !self.nested_columns.contains(&part.value) => {
                                respell(part)
                            }
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
            ControlFlow::<Infallible>::Continue(())
        });
    }

    pub(super) fn as_written(&self, folded: &str) -> String {
        self.written.get(folded).map_or(folded, String::as_str).to_owned()
    }

    pub(super) fn uses(&self, column: &str) -> bool {
        self.has_wildcard || self.mentioned.contains(&column.to_lowercase())
    }
}

fn first_select(body: &mut SetExpr) -> Option<&mut Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::Query(query) => first_select(&mut query.body),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

impl VisitorMut for Naming {
    type Break = Infallible;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        self.alias_columns(select, false);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, args: None, .. } = factor {
            self.tables.push(name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())).collect());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<Infallible> {
        name.value = name.value.to_lowercase();
        self.mentioned.insert(name.value.clone());
        ControlFlow::Continue(())
    }
}
