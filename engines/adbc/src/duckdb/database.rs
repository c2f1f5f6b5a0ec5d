//! Opens the database, with its settings locked.
//!
//! With a granted directory that is done through the shipped library's own interface, by which our readers supply
//! tables. Otherwise it is done through ADBC, which any release of DuckDB has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use adbc_core::{Database as _, Driver as _};
use adbc_driver_manager::{ManagedDatabase, ManagedDriver};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_files::Beside;
use sqlmoat_sql::dialect::DUCKDB;

use super::connection::Connection;
use crate::granted_files::GrantedFiles;
use crate::query::unreachable;
use crate::{Product, Settings, driver};

pub(super) enum Library {
    Driver(ManagedDriver),
    WithFiles(Arc<Beside>),
}

pub(super) enum Database {
    Driver(ManagedDatabase),
    WithFiles(sqlmoat_duckdb::Instance, Arc<Beside>),
}

impl Library {
    pub(super) fn load(settings: &Settings) -> Result<Self> {
        let Some(directories) = settings.tables_in_files.clone() else {
            return driver::load(settings).map(Self::Driver);
        };
        sqlmoat_duckdb::load()?;
        let unopened = |error| Error::Unavailable(format!("a granted directory cannot be opened ({error})"));
        Beside::new(directories).map(Self::WithFiles).map_err(unopened)
    }

    pub(super) fn open(
        &self,
        settings: &Settings,
        granted: &GrantedFiles,
        call: &Call,
        writable: bool,
    ) -> Result<Database> {
        let Product::Duckdb { path, setup, scripted, .. } = &settings.product else {
            unreachable!("it is made for no other")
        };
        let mut options = vec![
            ("access_mode", if writable { "READ_WRITE" } else { "READ_ONLY" }.into()),
            ("arrow_lossless_conversion", "true".into()),
            // The rest is for what DuckDB does not count.
            ("memory_limit", format!("{}B", settings.memory_bytes / 2)),
            ("temp_directory", settings.private.join("spill").to_string_lossy().into()),
        ];
        // As an option at the start, DuckDB shows it and does not hold to it.
        let mut statements = vec![format!("SET max_temp_directory_size = '{}B'", settings.spill_bytes)];
        statements.extend(setup.iter().cloned());
        if !scripted {
            let off = ["autoinstall_known_extensions", "autoload_known_extensions", "allow_persistent_secrets"];
            options.extend(off.map(|name| (name, String::from("false"))));
            let [directories, files] = granted.for_duckdb(settings);
            statements.extend([
                format!("SET allowed_directories = [{}]", list(&directories)?),
                format!("SET allowed_paths = [{}]", list(&files)?),
                "SET enable_external_access = false".into(),
                "SET lock_configuration = true".into(),
            ]);
        }
        let set_up = |database: Database| {
            let mut connection = database.connect(call)?;
            statements.iter().try_for_each(|sql| connection.execute(call, sql)).map(|()| database)
        };
        let opened = self.start(path, options).and_then(set_up);
        opened.map_err(|error| call.check().err().unwrap_or_else(|| unreachable(settings, error.reason())))
    }

    fn start(&self, path: &Path, mut options: Vec<(&str, String)>) -> Result<Database> {
        let path = path.to_string_lossy();
        match self {
            Self::Driver(driver) => {
                options.push(("path", path.into()));
                let options = options.into_iter().map(|(name, value)| (name.into(), value.into()));
                let database = driver.clone().new_database_with_opts(options);
                database.map(Database::Driver).map_err(|error| Error::Unavailable(error.message))
            }
            Self::WithFiles(beside) => {
                // It goes by path, and the path of a descriptor soon means another file.
                options.push(("enable_external_file_cache", "false".into()));
                Ok(Database::WithFiles(sqlmoat_duckdb::Instance::open(&path, &options)?, beside.clone()))
            }
        }
    }
}

fn list(paths: &[PathBuf]) -> Result<String> {
    let strings = paths.iter().map(|path| DUCKDB.string(&path.to_string_lossy()));
    Ok(strings.collect::<Result<Vec<_>, _>>()?.join(", "))
}

impl Database {
    pub(super) fn connect(&self, call: &Call) -> Result<Connection> {
        Ok(match self {
            Self::Driver(database) => {
                Connection::Driver(None, database.new_connection().map_err(|error| Error::Unavailable(error.message))?)
            }
            Self::WithFiles(instance, beside) => Connection::WithFiles(beside.connect(instance, call)?, call.clone()),
        })
    }
}
