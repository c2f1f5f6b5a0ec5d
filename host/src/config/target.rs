//! What a connection points at.

use std::ffi::OsStr;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use sqlmoat_files::{EXTENSIONS, is_data_file};

use super::faults::NOT_BUILT;

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

pub enum Target {
    Sample,
    Sqlite(PathBuf),
    Directory(PathBuf),
    /// The name is the one that the operator gave, which a symlink's target may not share.
    DataFile {
        path: PathBuf,
        name: String,
    },
    Flight(Box<sqlmoat_flight::Settings>),
    Saved,
}

impl Target {
    pub fn is_files(&self) -> bool {
        matches!(self, Self::Directory(_) | Self::DataFile { .. })
    }

    /// A relative path starts from `directory`.
    pub fn parse(location: &OsStr, directory: &Path) -> Result<Self, String> {
        // Only the scheme is shown, since the rest may hold a password.
        match location.to_str().and_then(|text| text.split_once("://")) {
            Some((scheme @ ("sqlite" | "file"), _)) => Err(format!("give the file's path, without {scheme}://")),
            Some((scheme, rest)) if scheme.starts_with("grpc") => {
                Ok(Self::Flight(Box::new(super::flight::from_url(scheme, rest)?)))
            }
            Some((scheme, _)) => Err(format!("{scheme}:// {NOT_BUILT}")),
            None if location.is_empty() => Err("is empty".into()),
            None => {
                let path = resolve(location.as_ref(), directory);
                Self::at(&path).map_err(|fault| format!("{}: {fault}", path.display()))
            }
        }
    }

    fn at(given: &Path) -> anyhow::Result<Self> {
        let (path, name) = (given.canonicalize()?, given.file_name().unwrap_or_default().to_string_lossy());
        if path.is_dir() {
            path.read_dir()?;
            return Ok(Self::Directory(path));
        }
        anyhow::ensure!(path.is_file(), "is not a plain file or a directory");
        let mut header = Vec::new();
        std::fs::File::open(&path)?.take(SQLITE_HEADER.len() as u64).read_to_end(&mut header)?;
        match header.as_slice() {
            SQLITE_HEADER => Ok(Self::Sqlite(path)),
            _ if is_data_file(&name) && !name.starts_with('.') => Ok(Self::DataFile { path, name: name.into() }),
            // SQLite writes nothing to a new database until it has a table.
            [] => Ok(Self::Sqlite(path)),
            _ => anyhow::bail!("is not a SQLite file, and a data file is no dotfile and ends in one of: {EXTENSIONS}"),
        }
    }

    pub fn takes_writes(&self) -> bool {
        matches!(self, Self::Sample | Self::Sqlite(_) | Self::Flight(_))
    }

    pub fn default_name(&self) -> String {
        let name = match self {
            Self::Sqlite(path) => path.file_stem(),
            Self::Directory(path) => path.file_name(),
            Self::DataFile { name, .. } => Path::new(name).file_prefix(),
            Self::Flight(settings) => Some(settings.address.host.as_ref()),
            Self::Sample | Self::Saved => None,
        };
        name.map_or("data".into(), |name| name.to_string_lossy().into())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sample => write!(out, "the built-in sample, in memory"),
            Self::Sqlite(path) => write!(out, "SQLite file {}", path.display()),
            Self::Directory(path) => write!(out, "the data files under {}", path.display()),
            Self::DataFile { path, .. } => write!(out, "the data file {}", path.display()),
            Self::Flight(settings) => write!(out, "Flight SQL server {}", settings.address),
            Self::Saved => write!(out, "results kept with save_as"),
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
