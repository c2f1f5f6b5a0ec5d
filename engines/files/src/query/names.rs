//! The tables of one statement, loaded as DuckDB's binder comes upon their names.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use sqlmoat_contract::types::{Error, Protection};
use sqlmoat_contract::{Result, locked};
use sqlmoat_duckdb::{Arguments, FUNCTION, Replacement, Table, Tables};

use super::arguments::Request;
use crate::Context;
use crate::catalog::{Catalog, Location, last_part};
use crate::engine::Paths;
use crate::error::in_file;
use crate::format::{FileName, Format};
use crate::policy::{self, Permitted, Purpose};
use crate::tables::{self, Effort, Loaded};

pub(crate) struct Names {
    context: Context,
    effort: Effort,
    found: Mutex<Found>,
}

pub(crate) struct Found {
    pub(crate) purpose: Purpose,
    /// The files that the instance may read.
    pub(crate) allowed: Arc<Paths>,
    /// Whether it may read all the others too.
    pub(crate) allows_all: bool,
    /// The files that it would have to be allowed, to read each Parquet table itself.
    pub(crate) needed: Paths,
    pub(crate) tables: Vec<(Request, Loaded)>,
    /// Each blocked column, after its table.
    pub(crate) blocked: Vec<(String, String)>,
}

impl Names {
    pub(crate) fn new(context: &Context, effort: Effort) -> Arc<Self> {
        let found = Found {
            purpose: Purpose::Read,
            allowed: Arc::default(),
            allows_all: false,
            needed: Paths::new(),
            tables: Vec::new(),
            blocked: Vec::new(),
        };
        Arc::new(Self { context: context.clone(), effort, found: found.into() })
    }

    pub(crate) fn found(&self) -> MutexGuard<'_, Found> {
        locked(&self.found)
    }

    /// Gives the table's number. One that is named twice is loaded once, so both see the same rows.
    fn load(&self, found: &mut Found, request: Request) -> Result<usize> {
        if let Some(number) = found.tables.iter().position(|(known, _)| *known == request) {
            return Ok(number);
        }
        let name = request.names[0].join(".");
        let loaded = match tables::saved(&self.context, &name).filter(|_| request.names.len() == 1) {
            Some(saved) => saved?,
            None => {
                let catalog = Catalog::new(&self.context);
                let location = locate(&catalog, &request)?;
                let Permitted { loaded, marked } =
                    policy::load(&self.context, &catalog, &location, self.effort, found.purpose)?;
                let blocked =
                    marked.into_iter().flatten().filter(|column| column.protection == Some(Protection::Blocked));
                found.blocked.extend(blocked.map(|column| (name.clone(), column.name)));
                loaded
            }
        };
        found.tables.push((request, loaded));
        Ok(found.tables.len() - 1)
    }
}

impl Tables for Names {
    fn replace(&self, name: &[String]) -> Result<Option<Replacement>> {
        let found = &mut *self.found();
        let number = self.load(found, Request::of_name(name))?;
        let mut sql = format!("FROM {FUNCTION}({number})");
        if let Some(parquet) = &found.tables[number].1.parquet
            && let Some(paths) = parquet.files.iter().map(|file| file.real_path()).collect::<Option<Paths>>()
        {
            if found.allows_all || found.allowed.is_superset(&paths) {
                sql = parquet.sql.clone();
            }
            found.needed.extend(paths);
        }
        Ok(Some(Replacement { sql, alias: alias(name) }))
    }

    fn open(&self, arguments: Arguments) -> Result<Table> {
        let found = &mut *self.found();
        let number = match arguments.positional.first().and_then(|first| first.as_u64()) {
            Some(number) if number < found.tables.len() as u64 => number as usize,
            _ => self.load(found, Request::of_call(arguments)?)?,
        };
        Ok(found.tables[number].1.table.clone())
    }
}

/// The files that a statement will probably need: the unprotected Parquet files at the top whose names it holds.
pub(crate) fn foresee(context: &Context, sql: &str) -> Paths {
    let words: HashSet<_> = sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let names = Names::new(context, Effort::Sample);
    for path in context.tree.children("").unwrap_or_default().files {
        if FileName::parse(&path).is_some_and(|name| name.format == Format::Parquet && words.contains(name.stem)) {
            // If the statement does read it, it meets the same error.
            let _ = names.replace(&[path]);
        }
    }
    std::mem::take(&mut names.found().needed)
}

fn locate(catalog: &Catalog<'_>, request: &Request) -> Result<Location> {
    let locate = |parts: &Vec<String>| catalog.locate(&parts.iter().map(String::as_str).collect::<Vec<_>>());
    let (first, others) = request.names.split_first().ok_or_else(|| Error::Invalid("no file is named".into()))?;
    let mut location = locate(first)?;
    for other in others {
        let other = locate(other)?;
        if other.format != location.format {
            return Err(in_file(
                &location.label,
                format!("{} differs in format, so they are not one table", other.label),
            ));
        }
        location.paths.extend(other.paths);
        location.partitioned = true;
    }
    if !others.is_empty() {
        location.label += " and the others";
    }
    Ok(Location { options: request.options()?, ..location })
}

/// As in DuckDB, the columns of `'sub/sales.csv'` are qualified by `sales`.
pub(crate) fn alias(name: &[String]) -> String {
    let whole = name.join(".");
    let last = name.last().map_or("", String::as_str);
    FileName::parse(&whole).map_or(last, |file| last_part(file.stem)).into()
}
