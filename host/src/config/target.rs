//! What a connection points at.

use std::ffi::OsStr;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::faults::NOT_BUILT;

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

pub enum Target {
    Sample,
    Sqlite(PathBuf),
}

impl Target {
    /// A relative path starts from `directory`.
    pub fn parse(location: &OsStr, directory: &Path) -> Result<Self, String> {
        // Only the scheme is shown, since the rest may hold a password.
        match location.to_str().and_then(|text| text.split_once("://")) {
            Some((scheme @ ("sqlite" | "file"), _)) => Err(format!("give the file's path, without {scheme}://")),
            Some((scheme, _)) => Err(format!("{scheme}:// {NOT_BUILT}")),
            None if location.is_empty() => Err("is empty".into()),
            None => {
                let path = resolve(location.as_ref(), directory);
                Self::at(&path).map_err(|fault| format!("{}: {fault}", path.display()))
            }
        }
    }

    fn at(path: &Path) -> anyhow::Result<Self> {
        let path = path.canonicalize()?;
        anyhow::ensure!(path.is_file(), "is not a SQLite file");
        let mut header = Vec::new();
        std::fs::File::open(&path)?.take(SQLITE_HEADER.len() as u64).read_to_end(&mut header)?;
        // SQLite writes nothing to a new database until it has a table.
        anyhow::ensure!(header.is_empty() || header == SQLITE_HEADER, "is not a SQLite file");
        Ok(Self::Sqlite(path))
    }

    pub fn default_name(&self) -> String {
        match self {
            Self::Sample => "shop".into(),
            Self::Sqlite(path) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sample => write!(out, "the built-in sample, in memory"),
            Self::Sqlite(path) => write!(out, "SQLite file {}", path.display()),
        }
    }
}

/// MCP clients start a server without a shell, so nothing else expands `~`.
pub fn resolve(path: &Path, directory: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => directory.join(path),
    }
}
