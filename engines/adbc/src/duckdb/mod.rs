//! DuckDB. Each request has a connection of its own, so no temporary table or variable outlives it.

mod catalog;
mod connection;
mod database;
mod instance;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::{Depth, Error, Scope, Statement, Table, TableEntry, TableName, Value, Written};
use sqlmoat_contract::{Call, Finish, Result, Rows, locked};
use sqlmoat_sql::dialect::DUCKDB;
use sqlmoat_sql::script::first_word;
use sqlmoat_sql::{Dialect, is_in};

use self::catalog::KeptCatalog;
use self::database::Library;
use self::instance::{Instance, Session};
use crate::access::{Backend, Request};
use crate::granted_files::GrantedFiles;
use crate::query::{drain, returned};
use crate::{Product, Settings};

const ROW_CHANGES: [&str; 6] = ["delete", "insert", "merge", "truncate", "update", "with"];

pub(crate) struct Duckdb {
    instance: Arc<Instance>,
    scripted: bool,
    catalog: KeptCatalog,
    /// The connection of the operator's script.
    operator: Mutex<Option<Session>>,
}

impl Duckdb {
    /// Loads the library, and opens no database yet.
    pub(crate) fn new(settings: Arc<Settings>, granted: GrantedFiles) -> Result<Self> {
        let scripted = matches!(settings.product, Product::Duckdb { scripted: true, .. });
        Ok(Self {
            instance: Instance::new(Library::load(&settings)?, settings, granted),
            scripted,
            catalog: KeptCatalog::default(),
            operator: Mutex::default(),
        })
    }

    fn connect(&self, call: &Call, writes: bool) -> Result<Session> {
        let mut session = self.instance.connect(call, writes)?;
        if let Some(path) = &self.instance.settings.search_path {
            session.connection.execute(call, &format!("SET search_path = {}", DUCKDB.string(path)?))?;
        }
        Ok(session)
    }

    /// A file that is newer than the worker cannot be read, and would be described as broken. An error gets a new worker.
    fn confirm_fresh(&self) -> Result<()> {
        if self.instance.granted.is_outdated(&self.instance.settings) {
            Err(Error::Unavailable("the files changed during the call; send it again".into()))
        } else {
            Ok(())
        }
    }

    fn enter(&self, request: &Request, writes: bool) -> Result<Session> {
        let mut session = self.connect(&request.call, writes)?;
        let Scope { catalog, schema } = &request.scope;
        let name: Vec<_> = catalog.iter().chain(schema).map(|part| DUCKDB.quoted(part)).collect();
        if !name.is_empty() {
            session.connection.execute(&request.call, &format!("USE {}", name.join(".")))?;
        }
        if session.writable {
            let begin = if writes { "BEGIN TRANSACTION" } else { "BEGIN TRANSACTION READ ONLY" };
            session.connection.execute(&request.call, begin)?;
        }
        Ok(session)
    }
}

/// The driver runs every statement but the last as soon as it is given the text, so this comes first.
fn confirm_one_read(session: &mut Session, call: &Call, sql: &str) -> Result<()> {
    let word = first_word(sql);
    let is_single = !sql.trim_end_matches(|letter: char| letter == ';' || letter.is_whitespace()).contains(';');
    // `WITH` can hold a COPY, and `EXPLAIN ANALYZE` runs whatever follows it.
    let lower = sql.to_ascii_lowercase();
    let may_hide = ["attach", "copy", "export"]
        .iter()
        .any(|word| lower.split(|letter: char| !letter.is_ascii_alphabetic()).any(|own| own == *word));
    if is_single && !may_hide && is_read(&word) {
        return Ok(());
    }
    let query = ["explain", "analyze"]
        .iter()
        .fold(0, |at, word| lower[at..].trim_start().strip_prefix(word).map_or(at, |rest| lower.len() - rest.len()));
    let parse = "SELECT json_array_length(tree, 'statements') = 1 AND NOT contains(tree, '\"type\":\"COPY_QUERY_NODE\"'), \
        tree ->> 'error_type' = 'parser', tree ->> 'error_message' FROM (SELECT json_serialize_sql(CAST(? AS VARCHAR)) AS tree)";
    session.connection.start(call, &Statement { sql: parse.into(), params: vec![Value::Text(sql[query..].into())] })?;
    let mut verdict = Grid::default();
    verdict.push(drain(session, 1)?.1)?;
    match verdict.rows().next() {
        Some(row) if row.is_true(0) => Ok(()),
        Some(row) if row.is_true(1) => Err(Error::Invalid(format!("Parser Error: {}", row.name(2)))),
        _ => Err(Error::NotARead("only one statement that reads can run here".into())),
    }
}

fn is_read(word: &str) -> bool {
    word == "explain" || is_in(DUCKDB.statements.reads, word)
}

fn run(session: &mut Session, call: &Call, statement: &Statement, limit: u32) -> Result<Written> {
    session.connection.start(call, statement)?;
    let (count, batch) = drain(session, limit)?;
    let word = first_word(&statement.sql);
    let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
    Ok(match names.collect::<Vec<_>>().as_slice() {
        ["Count" | "Success"] if (word == "with" || !is_read(&word)) => {
            let mut grid = Grid::default();
            grid.push(batch)?;
            Written { affected: grid.rows().next().and_then(|row| row.name(0).parse().ok()), returned: None }
        }
        _ => Written { affected: ROW_CHANGES.contains(&word.as_str()).then_some(count), returned: returned(&batch)? },
    })
}

fn end(session: &mut Session, call: &Call, finish: Finish, affected: Option<u64>) -> Result<()> {
    let commits = finish.commits(affected);
    session.connection.execute(call, if commits == Ok(true) { "COMMIT" } else { "ROLLBACK" })?;
    commits.map(drop)
}

impl Backend for Duckdb {
    fn dialect(&self) -> Option<&'static Dialect> {
        Some(&DUCKDB)
    }

    /// A script can keep tables in memory, which no file shows.
    fn catalog_stamp(&self) -> Option<String> {
        (!self.scripted).then(|| format!("{:?}", self.instance.states()))
    }

    fn everything(&self, request: &Request) -> Result<Vec<TableEntry>> {
        self.catalog.entries(self.catalog_stamp(), &|sql| self.ask(request, sql)).map(Arc::unwrap_or_clone)
    }

    fn describe(&self, request: &Request, entries: &[&TableEntry], depth: Depth) -> Result<Vec<Result<Table>>> {
        self.catalog.describe(self.catalog_stamp(), &|sql| self.ask(request, sql), entries, depth)
    }

    fn add_files(&self, call: &Call, tables: &mut Vec<TableEntry>) -> Result<()> {
        let Library::WithFiles(files) = &self.instance.library else { return Ok(()) };
        self.confirm_fresh()?;
        let near = tables.iter().filter(|table| table.name.scope == Scope::DEFAULT);
        let taken: HashSet<_> = near.map(|table| table.name.name.to_ascii_lowercase()).collect();
        tables.extend(files.tables(call, &|name| taken.contains(&name.to_ascii_lowercase()))?);
        Ok(())
    }

    fn describe_files(
        &self,
        call: &Call,
        names: &[TableName],
        depth: Depth,
        tables: &mut [Result<Table>],
    ) -> Result<()> {
        let Library::WithFiles(files) = &self.instance.library else { return Ok(()) };
        let unknown = names.iter().zip(tables).filter(|(_, table)| matches!(table, Err(Error::NotFound(_))));
        let (names, tables): (Vec<_>, Vec<_>) = unknown.map(|(name, table)| (name.clone(), table)).unzip();
        let described = files.describe(call, &names, depth)?;
        if described.iter().any(Result::is_err) {
            self.confirm_fresh()?;
        }
        tables.into_iter().zip(described).for_each(|(table, described)| *table = described);
        Ok(())
    }

    fn read(&self, request: &Request, statement: &Statement, _limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let mut session = self.enter(request, false)?;
        confirm_one_read(&mut session, &request.call, &statement.sql)?;
        let started = session.connection.start(&request.call, statement);
        session.confirm_unchanged().and(started)?;
        Ok(Box::new(session))
    }

    fn write(&self, request: &Request, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        let mut session = self.enter(request, true)?;
        let written = run(&mut session, &request.call, statement, limit)?;
        end(&mut session, &request.call, finish, written.affected)?;
        Ok(written)
    }

    fn run_script(
        &self,
        request: &Request,
        statements: &[Statement],
        writes: Option<Finish>,
        limit: u32,
    ) -> Result<Written> {
        let mut session = self.enter(request, writes.is_some())?;
        let mut last = Written { affected: None, returned: None };
        let mut total = 0;
        for statement in statements {
            last = run(&mut session, &request.call, statement, limit)?;
            total += last.affected.unwrap_or(0);
        }
        if let Some(finish) = writes {
            end(&mut session, &request.call, finish, Some(total))?;
        }
        Ok(if writes == Some(Finish::RollBack) || total > 0 { Written { affected: Some(total), ..last } } else { last })
    }

    fn operate(&self, call: &Call, sql: &str) -> Result<Written> {
        /// As many as a script may publish in one statement.
        const MAX_ROWS: u32 = 10_000;
        if !self.scripted {
            return Err(Error::NotGranted("the script has ended".into()));
        }
        let mut kept = locked(&self.operator);
        let session = kept.take().map_or_else(|| self.connect(call, true), Ok)?;
        run(kept.insert(session), call, &Statement { sql: sql.into(), params: Vec::new() }, MAX_ROWS)
    }
}
