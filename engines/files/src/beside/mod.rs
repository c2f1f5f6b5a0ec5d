//! The files of granted directories, as tables beside those of a DuckDB file.
//!
//! The statement runs on the database's own instance, which asks here for each name that its catalog does not have.

mod directories;
mod joined;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use sqlmoat_contract::types::{Depth, Error, Table, TableEntry, TableName};
use sqlmoat_contract::{Call, Result};
use sqlmoat_duckdb::Instance;

pub use self::directories::Directories;
pub use self::joined::Joined;
use crate::catalog::Catalog;
use crate::tree::Tree;
use crate::{Context, Shared, describe};

/// The engine for one connection's directories.
pub struct Beside {
    directories: Directories,
    tree: Tree,
    shared: Arc<Shared>,
    /// Where a relative path starts.
    start: PathBuf,
}

impl Beside {
    /// Opens the directories. [`load_engine`](crate::load_engine) must have been called.
    pub fn new(directories: Directories) -> io::Result<Arc<Self>> {
        // Nothing that runs on its own instances spills.
        let shared = Shared::new(directories.settings.clone(), PathBuf::new());
        Ok(Arc::new(Self { tree: directories.open()?, directories, shared, start: std::env::current_dir()? }))
    }

    /// A connection to the database on which the files are tables too.
    pub fn connect(self: &Arc<Self>, database: &Instance, call: &Call) -> Result<Joined> {
        Joined::new(self, database, call)
    }

    /// `is_taken` says which names mean a table of the database.
    pub fn tables(&self, call: &Call, is_taken: &dyn Fn(&str) -> bool) -> Result<Vec<TableEntry>> {
        describe::list(&self.context(call), is_taken)
    }

    /// One answer for each name, in order.
    pub fn describe(&self, call: &Call, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let context = self.context(call);
        let in_tree = |name: &TableName| TableName {
            name: self.in_tree(&context, &name.name).unwrap_or_else(|| name.name.clone()),
            scope: name.scope.clone(),
        };
        let mut tables = describe::describe(&context, &names.iter().map(in_tree).collect::<Vec<_>>(), depth)?;
        for (table, name) in tables.iter_mut().zip(names) {
            if let Ok(table) = table {
                table.entry.name = name.clone();
            }
        }
        Ok(tables)
    }

    fn context(&self, call: &Call) -> Context {
        Context {
            tree: self.tree.clone(),
            saved: Tree::handed(Vec::new()),
            shared: self.shared.clone(),
            call: call.clone(),
        }
    }

    /// What the tree calls a table or a path. None for a path that is outside the directories.
    fn in_tree(&self, context: &Context, name: &str) -> Option<String> {
        if !name.contains(['/', '.', '*']) {
            return Some(name.into());
        }
        let path = self.directories.path_in_tree(&self.start.join(name))?;
        // A listed name starts at the top, wherever other paths do.
        let is_missing = |name: &str| matches!(Catalog::new(context).locate(&[name]), Err(Error::NotFound(_)));
        let is_listed = path != name && !name.starts_with(['/', '.']) && is_missing(&path);
        Some(if is_listed { name.into() } else { path })
    }
}
