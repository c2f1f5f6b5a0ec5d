//! Describes tables as the agent gets them.

use sqlmoat_contract::Result;
use sqlmoat_contract::policy::note;
use sqlmoat_contract::types::{Depth, Protection, Table, TableName};
use sqlmoat_sql::catalog::{Access, Catalog};
use sqlmoat_sql::policy::confirm_readable;

use crate::Held;
use crate::facts::Sort;
use crate::judge::Judged;

impl Held {
    /// Like [`Connection::describe`](sqlmoat_contract::Connection::describe).
    pub fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let mut tables = self.engine.describe(names, depth)?;
        if !self.keeper.has_rules() {
            return Ok(tables);
        }
        let dialect = self.dialect()?;
        let current = self.keeper.source.connect(&self.call, &self.home())?.current_scope()?;
        let own_names: Vec<_> = tables.iter().flatten().map(|table| table.entry.name.name.clone()).collect();
        self.confirm_fit(&own_names)?;
        let judged = self.judge_named(&own_names)?;
        let catalog =
            Catalog { relations: judged.iter().map(|judged| judged.relation.clone()).collect(), functions: Vec::new() };
        for table in tables.iter_mut().flatten() {
            let name = TableName { scope: table.entry.name.scope.or(&current), name: table.entry.name.name.clone() };
            let parts: Vec<_> = sqlmoat_catalog::parts(&name).map(String::from).collect();
            match catalog.resolve(&parts, dialect).and_then(|found| catalog.relations.element_offset(found)) {
                Some(index) => mark(table, &judged[index]),
                None => table.row_estimate = None,
            }
        }
        Ok(tables)
    }

    /// The scope that a description's names are shortened by. On SQLPad the catalog is the connection.
    fn home(&self) -> sqlmoat_contract::types::Scope {
        let catalog = self.scope.catalog.clone().filter(|_| self.keeper.settings.through_sqlpad);
        sqlmoat_contract::types::Scope { catalog, schema: None }
    }
}

fn mark(table: &mut Table, judged: &Judged) {
    let relation = &judged.relation;
    for column in &mut table.columns {
        let shown = judged.columns.iter().find(|shown| shown.name == column.name);
        column.protect(match relation.access {
            Access::Open | Access::Closed => None,
            Access::Blocked => Some(Protection::Blocked),
            Access::Replaced | Access::Gated => {
                shown.map_or(Some(Protection::Blocked), |shown| shown.mask.map(|_| Protection::Masked))
            }
        });
    }
    let counts_permitted_rows = match relation.access {
        Access::Open => true,
        Access::Replaced | Access::Gated => judged.facts.sort == Sort::Table && !judged.hides_rows(),
        Access::Blocked | Access::Closed => false,
    };
    if !counts_permitted_rows {
        table.row_estimate = None;
        // MySQL writes the next key into it.
        if let Some(ddl) = &mut table.ddl {
            *ddl = ddl.split(' ').filter(|part| !part.starts_with("AUTO_INCREMENT=")).collect::<Vec<_>>().join(" ");
        }
    }
    match (relation.access, confirm_readable(relation)) {
        (Access::Blocked, _) => {
            let columns = table.columns.iter().map(|column| (column.name.as_str(), column.protection));
            table.notes.push(note(relation.name(), columns, false));
        }
        (_, Err(refusal)) => table.notes.push(format!("it cannot be read. {}.", refusal.message)),
        (_, Ok(())) => table.notes.extend(relation.note.clone()),
    }
}
