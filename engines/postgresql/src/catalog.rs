//! Runs the catalog's queries.

use sqlmoat_catalog::{Grid, Reader};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Statement;
use sqlmoat_sql::dialect::POSTGRESQL;

use crate::read;
use crate::transaction::Request;
use crate::wall::Wall;

fn ask(request: &Request, sql: &str) -> Result<Grid> {
    let statement = Statement { sql: sql.into(), params: Vec::new() };
    Grid::collect(Box::new(read::start(request, &statement, None, &Wall::NONE)?))
}

pub(crate) fn with_reader<T>(request: &Request, work: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
    work(Reader { dialect: &POSTGRESQL, ask: &|sql| ask(request, sql) })
}
