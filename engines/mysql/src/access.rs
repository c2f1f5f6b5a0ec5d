//! One call's access to the server.

use std::borrow::Cow;

use sqlmoat_catalog::Reader;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Account, Connection, Finish, Result, Rows};
use sqlmoat_sql::Tokens;
use sqlmoat_sql::dialect::MYSQL;
use sqlmoat_sql::placeholders::Placeholders;

use crate::mentions::schema_of;
use crate::pool::Request;

/// The server's own databases, which are listed only when asked for.
const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

pub(crate) struct Access {
    pub(crate) request: Request,
    /// The call's own scope, which for the catalog only filters.
    pub(crate) asked: Scope,
    /// The catalog's, if this call has asked for it.
    pub(crate) stamp: Option<String>,
}

impl Access {
    fn at_home(&self) -> Request {
        Request { database: self.request.pool.settings.database.clone(), ..self.request.clone() }
    }
}

fn with_reader<T>(request: &Request, work: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
    work(Reader { dialect: &MYSQL, ask: &|sql| request.ask(sql) })
}

/// The server knows only `?`, so the value of a `$1` is sent once for each use.
fn unnumbered(statement: &Statement) -> Result<Cow<'_, Statement>> {
    if statement.params.is_empty() || !statement.sql.contains('$') {
        return Ok(Cow::Borrowed(statement));
    }
    let tokens = Tokens::of_any_length(&statement.sql, &MYSQL)?;
    let (sql, params) = Placeholders::counted(&tokens, statement.params.len())?.unnumbered(&tokens, &statement.params);
    Ok(Cow::Owned(Statement { sql, params }))
}

/// None if the account may not see it.
fn ddl(request: &Request, table: &TableName) -> Result<Option<String>> {
    match request.ask(&format!("SHOW CREATE TABLE {}", MYSQL.quoted_path(sqlmoat_catalog::parts(table)))) {
        Ok(grid) => Ok(grid.rows().next().and_then(|row| row.text(1))),
        Err(Error::Invalid(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Connection for Access {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Mysql.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        let version: String = self.request.ask("SELECT VERSION()")?.rows().map(|row| row.name(0)).collect();
        let product = if version.contains("MariaDB") { "MariaDB" } else { "MySQL" };
        Ok(vec![Fact::new("engine", format!("{product} {}", version.split('-').next().unwrap_or_default()))])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        self.request.read(&*unnumbered(statement)?, limit)
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        self.request.write(&*unnumbered(statement)?, finish, limit)
    }

    fn account(&mut self, statement: &Statement) -> Result<Option<Account>> {
        self.request.account(&*unnumbered(statement)?, self.stamp.as_deref())
    }

    fn catalog_stamp(&mut self) -> Result<Option<String>> {
        self.stamp = self.request.stamp()?;
        Ok(self.stamp.clone())
    }

    fn current_scope(&mut self) -> Result<Scope> {
        with_reader(&self.request, |reader| reader.current_scope())
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        with_reader(&self.at_home(), |reader| reader.schemas())
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        let mut tables = with_reader(&self.at_home(), |reader| reader.tables(&self.asked))?;
        // A table of the current schema is listed with none.
        tables.retain(|table| self.asked.schema.is_some() || !SYSTEM_SCHEMAS.contains(&schema_of(&table.name)));
        Ok(tables)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let home = self.at_home();
        let mut described = with_reader(&home, |reader| reader.describe(&self.asked, names, depth))?;
        if depth == Depth::Full {
            // The catalog's tables do not hold it.
            for table in described.iter_mut().flatten() {
                table.ddl = ddl(&home, &table.entry.name)?;
            }
        }
        Ok(described)
    }
}
