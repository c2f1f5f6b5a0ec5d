//! The records of `wit/names.wit`, to and from those of the SQL crate.

use sqlmoat_sql::catalog::{Access, Account, Catalog, Function, Relation};
use sqlmoat_sql::placeholders::Placeholders;
use sqlmoat_sql::policy::StandIn;
use sqlmoat_sql::tree::Operand;
use sqlmoat_sql::{Tokens, guard};

use super::Source;
use crate::problem::{Problem, Result};
use crate::wit::types::Value;
use crate::wit::{name_types as wit, names};

impl guard::Engine for Source {
    type Error = Problem;

    fn parse(&self, sql: &str) -> Result<Option<Account>> {
        let found = names::parse(&self.connection, sql)?;
        Ok(found.map(|wit::Account { tables, table_functions, functions, writes }| Account {
            tables,
            table_functions,
            functions,
            writes,
        }))
    }
}

pub(super) fn catalog(known: wit::Known) -> Catalog {
    let relation = |wit::Relation { path, rank, access, shown, blocked, key, has_children, note }| {
        let access = match access {
            wit::Access::Open => Access::Open,
            wit::Access::Replaced => Access::Replaced,
            wit::Access::Gated => Access::Gated,
            wit::Access::Blocked => Access::Blocked,
            wit::Access::Closed => Access::Closed,
        };
        Relation { path, rank, access, shown, blocked, key, has_children, note }
    };
    let function = |wit::Function { name, gives_value, gives_table, written, harmful, telling }| Function {
        name,
        gives_value,
        gives_table,
        written,
        harmful,
        telling,
    };
    Catalog {
        relations: known.relations.into_iter().map(relation).collect(),
        functions: known.functions.into_iter().map(function).collect(),
    }
}

pub(super) fn stand_in(stand_in: StandIn, tokens: &Tokens<'_>, params: &[Value]) -> Result<wit::StandIn> {
    let StandIn { name, path, comparisons, named_columns_only } = stand_in;
    let placeholders = Placeholders::counted(tokens, params.len())?;
    let value = |operand| match operand {
        Operand::Whole(number) => Some(Value::Integer(number)),
        Operand::Text(text) => Some(Value::Text(text)),
        Operand::Placeholder(at) => {
            placeholders.all().iter().find(|(place, _)| *place == at).map(|(_, index)| params[*index].clone())
        }
    };
    let comparisons = comparisons.into_iter().filter_map(|asked| {
        let values = asked.operands.into_iter().map(value).collect::<Option<_>>()?;
        Some(wit::Comparison { column: asked.column, operator: asked.operator.into(), values })
    });
    Ok(wit::StandIn { name, path, comparisons: comparisons.collect(), named_columns_only })
}
