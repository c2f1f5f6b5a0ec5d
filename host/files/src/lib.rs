//! The files capability: SQL over granted data files, on DataFusion.
//!
//! `tree` is the only way to a file. `catalog` turns a name into files, `tables` turns files into a
//! table, with `text` for the formats that have no types, and `query` runs the SQL.

mod cache;
mod catalog;
mod describe;
mod error;
mod format;
mod options;
mod os;
mod policy;
mod query;
mod tables;
mod text;
mod tree;

use std::fs::File;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::{Depth, Dialect, Fact, Statement, Table, TableEntry, TableName, Traits};
use sqlmoat_contract::{Call, Connection, Result, Rows};

use crate::cache::Cache;
use crate::catalog::Catalog;
pub use crate::format::{EXTENSIONS, is_data_file};
pub use crate::options::{FileOptions, Pattern};
use crate::query::Engine;
pub use crate::query::ScratchSupply;
use crate::tree::{Root, Tree};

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
    root: Option<Arc<Root>>,
    shared: Arc<Shared>,
}

struct Shared {
    settings: Settings,
    cache: Cache,
    engine: Engine,
}

impl Files {
    /// With no directory, each call can read only the files that it is handed.
    pub fn new(settings: Settings, directory: Option<File>, scratch: ScratchSupply) -> Result<Self> {
        let root = directory.map(|directory| Arc::new(Root::new(directory, settings.hidden.clone())));
        let (cache, engine) = (Cache::new(settings.cache_bytes), Engine::new(&settings, scratch)?);
        Ok(Self { root, shared: Arc::new(Shared { settings, cache, engine }) })
    }

    /// Gives one call its access.
    pub fn connect(&self, call: &Call, handed: Vec<(String, File)>) -> Box<dyn Connection> {
        let tree = self.root.clone().map_or_else(|| Tree::handed(handed), Tree::Directory);
        Box::new(Context { tree, shared: self.shared.clone(), call: call.clone() })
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
    shared: Arc<Shared>,
    call: Call,
}

impl Connection for Context {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Datafusion.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        Ok(vec![Fact { name: "engine".into(), value: format!("DataFusion {}", datafusion::DATAFUSION_VERSION) }])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        Ok(Box::new(query::run(self, statement, limit)?))
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        describe::list(self)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        describe::describe(self, names, depth)
    }
}
