//! Makes a description of a real table one of its stand-in.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Protection, Statement, Table};

use super::quote;
use super::survey::Object;
use crate::session::Session;
use crate::statement::prepare;

/// `session` is one under the policy.
pub(crate) fn mark(session: &Session, mut table: Table) -> Result<Table> {
    let name = &table.entry.name.name;
    match session.survey().and_then(|survey| survey.find(name)) {
        Some(Object::Plain { .. }) => {}
        None | Some(Object::Blocked) => {
            table.columns.iter_mut().for_each(|column| column.protection = Some(Protection::Blocked));
            table.row_estimate = None;
        }
        Some(Object::View { .. }) => {
            let query = Statement { sql: format!("SELECT * FROM {}", quote(name)), params: Vec::new() };
            let compiled = prepare(session, &query)?;
            let shown: Vec<_> = compiled.column_names().collect();
            for column in table.columns.iter_mut().filter(|column| !shown.contains(&column.name.as_str())) {
                column.protection = Some(Protection::Blocked);
            }
        }
        Some(Object::Protected(protected)) => {
            for column in &mut table.columns {
                let shown = protected.shown.iter().find(|shown| shown.name == column.name);
                column.protect(shown.map_or(Some(Protection::Blocked), |shown| shown.mask.map(|_| Protection::Masked)));
            }
            // An estimate may come from the span of the key.
            table.row_estimate.take_if(|_| protected.filter.is_some() || protected.key_is_protected);
            table.notes.push(protected.note());
        }
    }
    Ok(table)
}
