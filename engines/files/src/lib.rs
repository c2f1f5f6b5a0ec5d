//! The files capability: SQL over granted data files, on DuckDB.
//!
//! `tree` is the only way to a file. `catalog` turns a name into files, `tables` turns files into a
//! table, with `text` for the formats that have no types, and `policy` puts a stand-in in its place.
//! `query` runs the SQL, on one of the instances that `engine` keeps. `beside` gives the same tables to a DuckDB file.

mod beside;
mod cache;
mod catalog;
mod describe;
mod engine;
mod error;
mod format;
mod held;
mod options;
mod os;
mod policy;
mod query;
mod tables;
mod text;
mod tree;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::{Depth, Dialect, Fact, Statement, Table, TableEntry, TableName, Traits};
use sqlmoat_contract::{Call, Connection, Result, Rows};
pub use sqlmoat_duckdb::{LIBRARY_VARIABLES, give_back, load as load_engine};

pub use crate::beside::{Beside, Directories, Joined};
use crate::cache::Cache;
use crate::catalog::Catalog;
pub use crate::catalog::lake::lake_table_above;
use crate::engine::Engine;
pub use crate::format::{EXTENSIONS, is_data_file};
pub use crate::options::{FileOptions, Pattern};
pub use crate::query::admit::READERS;
use crate::tree::{Root, Tree};

/// Starts the name of a handed file that is one of the caller's saved results.
pub const SAVED_PREFIX: &str = "saved/";

/// What the operator chose for one connection.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The granted directory's own name, which as a table means all its files.
    pub root_name: String,
    /// Paths within it that are never exposed.
    pub hidden: Vec<String>,
    /// Options for the files that a pattern matches. The first match counts.
    pub options: Vec<(Pattern, FileOptions)>,
    /// What is withheld from its tables.
    pub policy: Policy,
    /// Memory for sorts, joins and aggregates. Beyond it they spill.
    pub working_bytes: u64,
    /// Memory for parsed files.
    pub cache_bytes: u64,
    /// Disk for spilling.
    pub spill_bytes: u64,
    /// How many threads one query may use.
    pub threads: usize,
}

/// The engine for one connection.
pub struct Files {
    directory: Option<Tree>,
    shared: Arc<Shared>,
}

struct Shared {
    settings: Settings,
    cache: Cache,
    engine: Arc<Engine>,
}

impl Shared {
    fn new(settings: Settings, scratch: PathBuf) -> Arc<Self> {
        let cache = Cache::new(settings.cache_bytes);
        let engine = Engine::new(&settings, scratch);
        Arc::new(Self { settings, cache, engine })
    }
}

impl Files {
    /// With no directory, each call can read only the files that it is handed. Queries spill into `scratch`.
    ///
    /// [`load_engine`] must have been called.
    pub fn new(settings: Settings, directory: Option<File>, scratch: PathBuf) -> io::Result<Self> {
        let directory = directory.map(|directory| Tree::Directory(Arc::new(Root::under(directory, &settings))));
        Ok(Self { directory, shared: Shared::new(settings, scratch) })
    }

    /// Gives one call its access.
    pub fn connect(&self, call: &Call, handed: Vec<(String, File)>) -> Box<dyn Connection> {
        let mut saved = Vec::new();
        let mut granted = Vec::new();
        for (name, file) in handed {
            match name.strip_prefix(SAVED_PREFIX) {
                Some(name) => saved.push((name.to_owned(), file)),
                None => granted.push((name, file)),
            }
        }
        let tree = self.directory.clone().unwrap_or_else(|| Tree::handed(granted));
        Box::new(Context { tree, saved: Tree::handed(saved), shared: self.shared.clone(), call: call.clone() })
    }
}

/// The name by which a rule means each listed table of a granted directory. It reads no file's contents.
pub fn rule_names(directory: File, root_name: &str, call: &Call, tables: &[TableName]) -> Vec<Result<String>> {
    let tree = Tree::Directory(Arc::new(Root::new(directory, Vec::new())));
    let catalog = Catalog::of(&tree, root_name, call);
    tables.iter().map(|table| policy::rule_name(&catalog, table)).collect()
}

/// All that one call works with.
#[derive(Clone)]
struct Context {
    tree: Tree,
    /// The caller's saved results that the request names.
    saved: Tree,
    shared: Arc<Shared>,
    call: Call,
}

impl Connection for Context {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Duckdb.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        Ok(vec![Fact::new("engine", format!("DuckDB {}", sqlmoat_duckdb::version()?))])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        Ok(Box::new(query::run(self, statement, limit)?))
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        describe::list(self, &|_| false)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let mut tables = describe::describe(self, names, depth)?;
        for (table, name) in tables.iter_mut().zip(names) {
            if let Some(saved) = tables::saved(self, &name.name) {
                *table = saved.map(|saved| Table::new(TableEntry { name: name.clone(), view: false }, saved.columns()));
            }
        }
        Ok(tables)
    }
}
