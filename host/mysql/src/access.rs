//! One call's access to the server.

use sqlmoat_catalog::{MYSQL, answers, assemble, find_all, listing};
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Account, Connection, Result, Rows};

use crate::mentions::schema_of;
use crate::pool::Request;

/// The server's own databases, which are listed only when asked for.
const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

pub(crate) struct Access {
    pub(crate) request: Request,
    /// The call's own scope, which for the catalog only filters.
    pub(crate) asked: Scope,
}

impl Access {
    fn at_home(&self) -> Request {
        Request { database: self.request.pool.settings.database.clone(), ..self.request.clone() }
    }
}

fn scope_of(request: &Request) -> Result<Scope> {
    Ok(request.ask(MYSQL.current)?.scopes().pop().unwrap_or(Scope::DEFAULT))
}

/// None if the account may not see it.
fn ddl(request: &Request, table: &TableName) -> Result<Option<String>> {
    let [schema, name] = [schema_of(table), &table.name].map(|name| name.replace('`', "``"));
    match request.ask(&format!("SHOW CREATE TABLE `{schema}`.`{name}`")) {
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
        self.request.read(statement, limit)
    }

    fn write(&mut self, statement: &Statement, dry_run: bool, limit: u32) -> Result<Written> {
        self.request.write(statement, dry_run, limit)
    }

    fn account(&mut self, statement: &Statement) -> Result<Option<Account>> {
        self.request.account(statement)
    }

    fn current_scope(&mut self) -> Result<Scope> {
        scope_of(&self.request)
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        Ok(self.at_home().ask(MYSQL.schemas)?.scopes())
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        let home = self.at_home();
        let (mut all, current) = (home.ask(MYSQL.tables)?.entries(), scope_of(&home)?);
        if self.asked.schema.is_none() {
            all.retain(|table| table.name.scope == current || !SYSTEM_SCHEMAS.contains(&schema_of(&table.name)));
        }
        Ok(listing(all, &self.asked, &current))
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let home = self.at_home();
        let (all, current) = (home.ask(MYSQL.tables)?.entries(), scope_of(&home)?);
        let found = find_all(&all, names, &self.asked, &current);
        let entries: Vec<_> = found.iter().flatten().copied().collect();
        let grids = MYSQL.describing(&entries, depth).iter().map(|sql| home.ask(sql)).collect::<Result<Vec<_>>>()?;
        let mut described = assemble(&entries, &grids);
        if depth == Depth::Full {
            // The catalog's tables do not hold it.
            for table in described.iter_mut().flatten() {
                table.ddl = ddl(&home, &table.entry.name)?;
            }
        }
        Ok(answers(found, described, &current))
    }
}
