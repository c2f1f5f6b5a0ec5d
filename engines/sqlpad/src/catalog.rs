//! A connection's tables, from the database's own catalog.
//!
//! SQLPad's account of a schema leaves out PostgreSQL's arrays and partitioned tables, fails on a SQLite name that
//! needs quotes, and is cut like any result.

use sqlmoat_catalog::{Grid, assemble};
use sqlmoat_contract::types::{Depth, Dialect, Error, Table, TableEntry};
use sqlmoat_contract::{Result, Rows};
use sqlmoat_sql::dialect::CatalogQueries;
use sqlmoat_sql::sqlpad::{Place, SQLITE_CATALOG, unsplittable};

use crate::api::Api;
use crate::connections::Known;
use crate::values::JsonRows;
use crate::{batches, statement};

/// More would make a request too long for SQLPad.
const MAX_NAMES: usize = 1000;

/// A subquery keeps its order only if it has a limit.
const ALL_ROWS: &str = "LIMIT 2147483647";

/// How each of these queries starts.
pub(crate) const OPENING: &str = "WITH sqlmoat_rows";

pub(crate) struct Catalog<'a> {
    api: &'a Api,
    known: &'a Known,
    queries: &'static CatalogQueries,
}

impl<'a> Catalog<'a> {
    /// None for a driver whose catalog is not known.
    pub(crate) fn of(api: &'a Api, known: &'a Known) -> Option<Self> {
        let queries = match known.dialect {
            Dialect::Sqlite => &SQLITE_CATALOG,
            Dialect::Postgresql | Dialect::Mysql => known.dialect.facts().catalog.as_ref()?,
            _ => return None,
        };
        Some(Self { api, known, queries })
    }

    /// As in SQLPad's own account, the system's tables are left out.
    pub(crate) fn entries(&self) -> Result<Vec<TableEntry>> {
        let own = match self.known.dialect {
            Dialect::Mysql => "c1 NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')",
            _ => "c1 NOT IN ('information_schema', 'pg_catalog')",
        };
        Ok(self.ask(self.queries.tables, 4, own)?.entries())
    }

    /// One answer for each entry. A broken view fails the query that names it, so the list is halved until it is alone.
    pub(crate) fn describe(&self, entries: &[&TableEntry], depth: Depth) -> Result<Vec<Result<Table>>> {
        match (entries.len(), (1..=MAX_NAMES).contains(&entries.len()).then(|| self.describe_at_once(entries, depth))) {
            (0, _) => Ok(Vec::new()),
            (1, Some(Err(error @ (Error::Invalid(_) | Error::Refused(_))))) => Ok(vec![Err(error)]),
            (count, None | Some(Err(Error::Invalid(_) | Error::Refused(_)))) => {
                let (first, second) = entries.split_at(count / 2);
                Ok([self.describe(first, depth)?, self.describe(second, depth)?].concat())
            }
            (_, Some(outcome)) => outcome,
        }
    }

    fn describe_at_once(&self, entries: &[&TableEntry], depth: Depth) -> Result<Vec<Result<Table>>> {
        let dialect = self.known.dialect.facts();
        let names =
            entries.iter().map(|entry| dialect.string(&entry.name.name)).collect::<Result<Vec<_>, _>>()?.join(", ");
        let CatalogQueries { columns, constraints, details, indexes, .. } = self.queries;
        let wanted: &[_] = match depth {
            Depth::Outline => &[(columns, 9), (constraints, 9)],
            Depth::Commented => &[(columns, 9), (constraints, 9), (details, 6)],
            Depth::Full => &[(columns, 9), (constraints, 9), (details, 6), (indexes, 8)],
        };
        let grids =
            wanted.iter().map(|(sql, width)| self.ask(&without_hint(sql).replace("{names}", &names), *width, "1 = 1"));
        Ok(assemble(entries, &grids.collect::<Result<Vec<_>>>()?))
    }

    /// The whole result, a page at a time. SQLPad needs a name for each column, and the first is left empty, since
    /// here a catalog is a connection.
    fn ask(&self, sql: &str, width: usize, condition: &str) -> Result<Grid> {
        let columns = (1..width).map(|index| format!("c{index}")).collect::<Vec<_>>().join(", ");
        // Otherwise PostgreSQL plans for each page anew, and may give the rows in another order.
        let manner = if self.known.dialect == Dialect::Postgresql { "MATERIALIZED" } else { "" };
        let mut grid = Grid::default();
        let mut taken = 0;
        loop {
            let page = format!(
                "{OPENING}(c0, {columns}) AS {manner} ({sql} {ALL_ROWS})
                SELECT NULL AS c0, {columns} FROM sqlmoat_rows WHERE {condition} {ALL_ROWS} OFFSET {taken}"
            );
            let ended =
                statement::run(self.api, self.known, &unsplittable(&page, self.known.dialect.facts(), Place::Alone)?)?;
            let rows = batches::rows(self.api, &ended)?;
            let is_last = ended["incomplete"] != true || rows.is_empty();
            taken += rows.len();
            let mut rows = JsonRows::new(&ended, rows);
            while let Some(batch) = rows.next_batch()? {
                grid.push(batch)?;
            }
            if is_last {
                return Ok(grid);
            }
        }
    }
}

/// MySQL heeds none in a subquery, and our lexer takes none.
fn without_hint(sql: &str) -> String {
    let parts = sql.split_once("/*+").and_then(|(before, rest)| Some((before, rest.split_once("*/")?.1)));
    parts.map_or(sql.into(), |(before, after)| format!("{before}{after}"))
}
