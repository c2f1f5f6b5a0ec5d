//! An open file for DuckDB's own Parquet reader, which takes only paths.

use sqlmoat_contract::Result;

use crate::Context;
use crate::error::in_file;
use crate::tree::Opened;

/// A file that the tree exposes, held open.
pub(crate) struct Held {
    /// Its path in the grant.
    pub(crate) name: String,
    /// What DuckDB opens. No link that is swapped in later can redirect it.
    pub(crate) path: String,
    pub(crate) opened: Opened,
}

impl Held {
    pub(crate) fn open(context: &Context, name: &str) -> Result<Self> {
        let opened = context.tree.open(name)?;
        let path = opened.path().map_err(|error| in_file(name, error))?;
        Ok(Self { name: name.into(), path, opened })
    }

    /// The path by which DuckDB judges whether it may be read. None if it has lost its name.
    pub(crate) fn real_path(&self) -> Option<String> {
        std::fs::canonicalize(&self.path).ok()?.into_os_string().into_string().ok()
    }
}
