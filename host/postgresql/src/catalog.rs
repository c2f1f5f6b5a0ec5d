//! Runs the catalog's queries.

use sqlmoat_catalog::{Grid, POSTGRESQL, answers, assemble, find_all, listing};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Depth, Scope, Statement, Table, TableEntry, TableName};

use crate::read;
use crate::transaction::Request;
use crate::wall::Wall;

fn ask(request: &Request, sql: &str) -> Result<Grid> {
    let statement = Statement { sql: sql.into(), params: Vec::new() };
    Grid::collect(Box::new(read::start(request, &statement, None, &Wall::NONE)?))
}

pub(crate) fn current_scope(request: &Request) -> Result<Scope> {
    Ok(ask(request, POSTGRESQL.current)?.scopes().pop().unwrap_or(Scope::DEFAULT))
}

pub(crate) fn schemas(home: &Request) -> Result<Vec<Scope>> {
    let mut schemas = ask(home, POSTGRESQL.schemas)?.scopes();
    schemas.sort_by(|a, b| a.schema.cmp(&b.schema));
    Ok(schemas)
}

/// `asked` is the call's own scope, which only filters.
pub(crate) fn tables(home: &Request, asked: &Scope) -> Result<Vec<TableEntry>> {
    Ok(listing(ask(home, POSTGRESQL.tables)?.entries(), asked, &current_scope(home)?))
}

pub(crate) fn describe(home: &Request, asked: &Scope, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
    let (all, current) = (ask(home, POSTGRESQL.tables)?.entries(), current_scope(home)?);
    let found = find_all(&all, names, asked, &current);
    let entries: Vec<_> = found.iter().flatten().copied().collect();
    let grids = POSTGRESQL.describing(&entries, depth).iter().map(|sql| ask(home, sql)).collect::<Result<Vec<_>>>()?;
    Ok(answers(found, assemble(&entries, &grids), &current))
}
