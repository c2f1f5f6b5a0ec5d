//! An open file for DuckDB's own Parquet reader, which takes only paths.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::fs::{Dir, OpenOptions};
use sqlmoat_contract::Result;

use crate::error::in_file;
use crate::tree::Opened;
use crate::{Context, os};

/// Where the files of a [`Tree`](crate::tree::Tree) are. It checks nothing itself.
#[derive(Clone)]
pub(crate) enum Handles {
    Beneath(Arc<Dir>),
    Handed(Arc<[(String, File)]>),
}

/// A file that the tree exposes, held open.
pub(crate) struct Held {
    /// Its path in the grant.
    pub(crate) name: String,
    /// What DuckDB opens. No link that is swapped in later can redirect it.
    pub(crate) path: String,
    pub(crate) opened: Opened,
    _file: File,
}

impl Handles {
    pub(crate) fn beneath(directory: File) -> Self {
        Self::Beneath(Arc::new(Dir::from_std_file(directory)))
    }

    pub(crate) fn handed(files: &[(String, File)]) -> Self {
        Self::Handed(files.iter().filter_map(|(name, file)| Some((name.clone(), file.try_clone().ok()?))).collect())
    }

    fn open(&self, name: &str) -> io::Result<File> {
        match self {
            Self::Beneath(dir) => Ok(dir.open_with(name, OpenOptions::new().read(true).nonblock(true))?.into_std()),
            Self::Handed(files) => {
                files.iter().find(|(own, _)| own == name).ok_or(io::ErrorKind::NotFound)?.1.try_clone()
            }
        }
    }
}

impl Held {
    pub(crate) fn open(context: &Context, name: &str) -> Result<Self> {
        let opened = context.tree.open(name)?;
        let same_file = context.handles.open(name).ok().filter(|file| {
            file.metadata()
                .and_then(|metadata| os::identity(file, &metadata))
                .is_ok_and(|id| id == opened.version.inode)
        });
        let file =
            same_file.ok_or_else(|| in_file(name, "the file changed while it was being read; run the query again"))?;
        let path = os::path_of(&file).map_err(|error| in_file(name, error))?;
        Ok(Self { name: name.into(), path, opened, _file: file })
    }

    /// The path by which DuckDB judges whether it may be read. None if it has lost its name.
    pub(crate) fn real_path(&self) -> Option<String> {
        std::fs::canonicalize(&self.path).ok()?.into_os_string().into_string().ok()
    }

    pub(crate) fn confirm_unchanged(&self) -> Result<()> {
        // Each read checks it.
        self.opened.clone().read(&mut []).map(drop).map_err(|error| in_file(&self.name, error))
    }
}
