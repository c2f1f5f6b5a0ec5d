//! What a connection points at.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use sqlmoat_adbc::Product;
use sqlmoat_config::paths::{SQLITE_HEADER, read_header, resolve};
use sqlmoat_contract::types::Dialect;
use sqlmoat_files::{EXTENSIONS, is_data_file, lake_table_above};

use super::adbc::AdbcTarget;
use super::server::{self, Server};

#[derive(Clone)]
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
    Adbc(Box<AdbcTarget>),
    Server(Box<dyn Server>),
    Sqlpad(Box<sqlmoat_sqlpad::Settings>),
    Saved,
}

impl Target {
    pub fn is_files(&self) -> bool {
        matches!(self, Self::Directory(_) | Self::DataFile { .. })
    }

    /// A relative path starts from `directory`.
    pub fn parse(location: &OsStr, directory: &Path) -> Result<Self, String> {
        let url = location.to_str().and_then(|text| text.split_once("://"));
        if let Some(server) = url.and_then(|(scheme, rest)| server::from_url(scheme, rest, directory)) {
            return server.map(Self::Server);
        }
        // Only the scheme is shown, since the rest may hold a password.
        match url {
            Some((scheme @ ("sqlite" | "duckdb" | "file"), _)) => {
                Err(format!("give the file's path, without {scheme}://"))
            }
            Some((scheme, rest)) if scheme.starts_with("grpc") => {
                Ok(Self::Flight(Box::new(super::flight::from_url(scheme, rest)?)))
            }
            Some((scheme, rest)) if scheme.starts_with("sqlpad+") => {
                Ok(Self::Sqlpad(super::sqlpad::from_url(&format!("{}://{rest}", &scheme["sqlpad+".len()..]))?.into()))
            }
            Some(("chdb", path)) => Ok(Self::Adbc(AdbcTarget::chdb(path, directory))),
            Some((scheme, _)) => Err(format!("{scheme}:// is not known; name its ADBC driver in a configuration file")),
            None if location.is_empty() => Err("is empty".into()),
            None => {
                let path = resolve(location.as_ref(), directory);
                Self::at(&path).map_err(|fault| format!("{}: {fault}", path.display()))
            }
        }
    }

    fn at(given: &Path) -> anyhow::Result<Self> {
        let path = given.canonicalize()?;
        let name = given.file_name().unwrap_or_default().to_string_lossy();
        if let Some(format) = lake_table_above(&path) {
            anyhow::bail!("is part of {format} table, whose files include deleted rows; it is not supported");
        }
        if path.is_dir() {
            path.read_dir()?;
            return Ok(Self::Directory(path));
        }
        anyhow::ensure!(path.is_file(), "is not a plain file or a directory");
        match read_header(&path)?.as_slice() {
            SQLITE_HEADER => Ok(Self::Sqlite(path)),
            [_, _, _, _, _, _, _, _, b'D', b'U', b'C', b'K', ..] if !is_data_file(&name) => {
                Ok(Self::Adbc(AdbcTarget::duckdb(path)))
            }
            _ if is_data_file(&name) && !name.starts_with('.') => Ok(Self::DataFile { path, name: name.into() }),
            // SQLite writes nothing to a new database until it has a table.
            [] => Ok(Self::Sqlite(path)),
            _ => anyhow::bail!(
                "is not a SQLite or DuckDB file, and a data file is no dotfile and ends in one of: {EXTENSIONS}"
            ),
        }
    }

    /// Whether it grants `directory`, or a part of it.
    pub fn overlaps(&self, directory: &Path) -> bool {
        let granted = match self {
            Self::Directory(path) => std::slice::from_ref(path),
            Self::Adbc(target) => &target.settings.directories,
            _ => &[],
        };
        granted.iter().any(|granted| directory.starts_with(granted) || granted.starts_with(directory))
    }

    pub fn takes_writes(&self) -> bool {
        matches!(
            self,
            Self::Sample | Self::Sqlite(_) | Self::Flight(_) | Self::Adbc(_) | Self::Server(_) | Self::Sqlpad(_)
        )
    }

    /// As far as it is known without asking a server.
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sample | Self::Sqlite(_) => Dialect::Sqlite,
            Self::Directory(_) | Self::DataFile { .. } | Self::Saved => Dialect::Duckdb,
            Self::Flight(settings) => settings.dialect.unwrap_or(Dialect::Generic),
            Self::Adbc(target) => target.settings.product.dialect(),
            Self::Server(server) => server.dialect(),
            Self::Sqlpad(_) => Dialect::Generic,
        }
    }

    pub fn product(&self) -> &'static str {
        match self {
            Self::Sample | Self::Sqlite(_) => "SQLite",
            Self::Directory(_) | Self::DataFile { .. } | Self::Saved => "DuckDB",
            Self::Flight(_) => "Flight SQL",
            Self::Adbc(target) => target.settings.product.name(),
            Self::Server(server) => server.product(),
            Self::Sqlpad(_) => "SQLPad",
        }
    }

    pub fn default_name(&self) -> String {
        let name = match self {
            Self::Sqlite(path) => path.file_stem(),
            Self::Directory(path) => path.file_name(),
            Self::DataFile { name, .. } => Path::new(name).file_prefix(),
            Self::Flight(settings) => Some(settings.address.host.as_ref()),
            Self::Adbc(target) => Some(target.default_name.as_ref()),
            Self::Sqlpad(settings) => {
                settings.only.as_deref().or(settings.base_url.split(['/', ':']).nth(3)).map(OsStr::new)
            }
            Self::Server(server) => return server.host(),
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
            Self::Adbc(target) => match &target.settings.product {
                Product::Duckdb { path, .. } => write!(out, "DuckDB file {}", path.display()),
                Product::Chdb { path: Some(path) } => write!(out, "chDB in {}", path.display()),
                Product::Chdb { path: None } => write!(out, "chDB, with temporary databases"),
                Product::Other { driver, .. } => write!(out, "ADBC driver {driver}"),
            },
            Self::Server(server) => write!(out, "{} server {}", server.product(), server.host()),
            Self::Sqlpad(settings) => write!(out, "SQLPad at {}", settings.base_url),
            Self::Saved => write!(out, "results kept with save_as"),
        }
    }
}
