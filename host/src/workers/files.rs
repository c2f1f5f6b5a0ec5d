//! The files capability: how the host starts its worker.

mod saved;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use serde::{Deserialize, Serialize};
use sqlmoat_adbc::Product;
use sqlmoat_contract::Call;
use sqlmoat_contract::types::{Dialect, Error};
use sqlmoat_files::{Directories, LIBRARY_VARIABLES, Settings, lake_table_above};
use sqlmoat_worker::{Launch, WorkerSource};

pub use self::saved::SavedSource;
use crate::config::{AdbcTarget, Config, ConnectionConfig};
use crate::memory;
use crate::private::PrivateDirectory;
use crate::workers::life;

/// More threads than this gain a query little, and each takes memory.
const MAX_THREADS: usize = 8;

/// What a worker takes before it holds any data: the library's own tables, stacks and the allocators' reserves.
const OVERHEAD_BYTES: u64 = 128 << 20;

/// All that a worker is told.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub settings: Settings,
    /// A granted Parquet file. DuckDB opens the handle again by its path, which the system must allow.
    pub reopened: Option<PathBuf>,
}

/// A directory, which the worker reads through the handle opened here.
pub fn directory(path: &Path, connection: &ConnectionConfig, config: &Config) -> io::Result<WorkerSource> {
    let own_files = config
        .own_files
        .iter()
        .filter_map(|own| Some(own.strip_prefix(path).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/")));
    let root_name = path.file_name().unwrap_or_default().to_string_lossy().into();
    let settings = Settings { root_name, hidden: own_files.collect(), ..settings(connection, config) };
    let directory = Dir::open_ambient_dir(path, cap_std::ambient_authority())?.into_std_file();
    source(&Orders { settings, reopened: None }, Some(directory), config)
}

/// One file. The host opens it for each request, so the worker needs no directory.
pub fn single_file(
    path: &Path,
    name: &str,
    connection: &ConnectionConfig,
    config: &Config,
) -> io::Result<WorkerSource> {
    let folder = Dir::open_ambient_dir(path.parent().unwrap_or(path), cap_std::ambient_authority())?;
    let real_name = path.file_name().unwrap_or_default().to_owned();
    let name = name.to_owned();
    let reopened = name.to_ascii_lowercase().ends_with(".parquet").then(|| path.to_owned());
    Ok(source(&Orders { settings: settings(connection, config), reopened }, None, config)?.attaching(move |_| {
        match folder.open_with(&real_name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true)) {
            Ok(file) if file.metadata().is_ok_and(|metadata| metadata.is_file()) => {
                Ok(vec![(name.clone(), file.into_std())])
            }
            _ => Err(Error::Unavailable(format!("{name} is missing, unreadable or no longer a plain file"))),
        }
    }))
}

/// With no files of its own, for those that each request brings.
pub fn handed(config: &Config) -> io::Result<WorkerSource> {
    source(&Orders { settings: settings(&ConnectionConfig::saved(), config), reopened: None }, None, config)
}

/// Says who reads the directories that are granted to a DuckDB file. Only the shipped library can be given our tables.
pub fn grant_beside_database(
    target: &mut AdbcTarget,
    connection: &ConnectionConfig,
    config: &Config,
) -> io::Result<()> {
    if !matches!(target.settings.product, Product::Duckdb { scripted: false, .. }) || target.directories.is_empty() {
        return Ok(());
    }
    // The database has half of the memory.
    let memory = config.limits.worker_memory_bytes;
    let settings = Settings { working_bytes: memory / 8, cache_bytes: memory / 8, ..settings(connection, config) };
    let open = |granted: &[String]| {
        Directories::new(granted, &config.own_files, settings.clone(), &Call::new(config.limits.timeout))
    };
    target.settings.closes_directories = !open(&target.directories)?.are_open_to_duckdb();
    // The files of a Delta table and the like include deleted rows, so they are not offered as tables.
    let granted: Vec<_> =
        target.directories.iter().filter(|path| lake_table_above(path.as_ref()).is_none()).cloned().collect();
    if target.settings.library.is_none() && !granted.is_empty() {
        let tables = open(&granted)?;
        target.settings.closes_directories |= !tables.are_open_to_duckdb();
        target.settings.tables_in_files = Some(tables);
    }
    Ok(())
}

fn settings(connection: &ConnectionConfig, config: &Config) -> Settings {
    // The rest is for what DuckDB does not count: batches in flight, decoding, and stacks.
    let memory = config.limits.worker_memory_bytes;
    Settings {
        root_name: String::new(),
        hidden: Vec::new(),
        options: connection.per_file.clone(),
        policy: connection.policy.clone(),
        working_bytes: memory.saturating_sub(OVERHEAD_BYTES) / 2,
        cache_bytes: memory / 4,
        spill_bytes: config.limits.spill_bytes,
        threads: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS)),
    }
}

fn source(orders: &Orders, directory: Option<File>, config: &Config) -> io::Result<WorkerSource> {
    let mut environment = memory::worker_environment();
    environment.extend(LIBRARY_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))));
    environment.push(("TZ", "UTC".into()));
    let launch = Launch {
        engine: life::FILES,
        working_directory: Some("/".into()),
        exclusive: false,
        settings: serde_json::to_vec(orders)?,
        directory,
        memory_bytes: config.limits.worker_memory_bytes,
        environment,
    };
    Ok(WorkerSource::with_scratch(Dialect::Duckdb, launch, Some(|| Ok(Box::new(PrivateDirectory::new()?)))))
}
