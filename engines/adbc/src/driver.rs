//! Finds and loads a driver's library.

use std::path::{Path, PathBuf};

use adbc_core::LOAD_FLAG_DEFAULT;
use adbc_core::options::AdbcVersion;
use adbc_driver_manager::ManagedDriver;
use adbc_driver_manager::search::DriverLibrary;
use libloading::Library;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use crate::{Product, Settings};

/// The variables by which ADBC and the system's loader search and DuckDB is unpacked, and so the ones that a worker keeps.
pub const SEARCH_VARIABLES: [&str; 10] = {
    let [home, local, temp, temporary, cache] = sqlmoat_duckdb::LIBRARY_VARIABLES;
    [
        "ADBC_DRIVER_PATH",
        "CONDA_PREFIX",
        "DYLD_LIBRARY_PATH",
        "LD_LIBRARY_PATH",
        "XDG_CONFIG_HOME",
        home,
        local,
        temp,
        temporary,
        cache,
    ]
};

/// The name that finds the driver, and its library.
pub(crate) fn find(settings: &Settings) -> Result<(PathBuf, Library)> {
    let search = |name: &PathBuf| {
        DriverLibrary::search(name, LOAD_FLAG_DEFAULT, Some(own_directories())).map(|hit| (name.clone(), hit.library))
    };
    let name: PathBuf = match (&settings.library, &settings.product) {
        (Some(library), _) => library.clone(),
        (_, Product::Duckdb { .. }) => sqlmoat_duckdb::library()?,
        (_, Product::Chdb { .. }) => "chdb".into(),
        (_, Product::Other { driver, .. }) => driver.into(),
    };
    let file = libloading::library_filename(&name);
    let installed =
        (name == Path::new("chdb")).then(|| chdb_home().join("node_modules").join(chdb_package()).join("libchdb.so"));
    let beside = own_directories().into_iter().map(|at| at.join(&file)).chain(installed).find(|path| path.is_file());
    search(&beside.unwrap_or(name)).map_err(|error| unusable(settings, &error.message))
}

pub(crate) fn load(settings: &Settings) -> Result<ManagedDriver> {
    let (name, _library) = find(settings)?;
    let entrypoint = match &settings.product {
        Product::Duckdb { .. } => Some(b"duckdb_adbc_init".as_slice()),
        Product::Other { entrypoint, .. } => entrypoint.as_ref().map(String::as_bytes),
        _ => None,
    };
    let at =
        |version| ManagedDriver::load_from_name(&name, entrypoint, version, LOAD_FLAG_DEFAULT, Some(own_directories()));
    // Only the newer version can cancel.
    at(AdbcVersion::V110).or_else(|_| at(AdbcVersion::V100)).map_err(|error| unusable(settings, &error.message))
}

/// Beside the binary, and where its Python or conda environment keeps drivers.
fn own_directories() -> Vec<PathBuf> {
    let Some(home) = std::env::current_exe().ok().and_then(|binary| Some(binary.parent()?.to_owned())) else {
        return Vec::new();
    };
    let conda = std::env::var_os("CONDA_PREFIX").map(|prefix| PathBuf::from(prefix).join("lib"));
    [home.join("../etc/adbc/drivers"), home].into_iter().chain(conda).collect()
}

/// Where the command that an error prints puts chDB.
fn chdb_home() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(".local/share/sqlmoat")
}

fn chdb_package() -> String {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    if cfg!(target_os = "macos") { format!("@chdb/lib-darwin-{arch}") } else { format!("@chdb/lib-linux-{arch}-gnu") }
}

pub(crate) fn unusable(settings: &Settings, reason: &str) -> Error {
    let (name, advice) = match &settings.product {
        Product::Other { driver, .. } => (format!("driver {driver}"), "Give its library's path".into()),
        Product::Duckdb { .. } => {
            ("DuckDB driver".into(), "Without SQLMOAT_DUCKDB_LIBRARY, the one that ships with sqlmoat is used".into())
        }
        Product::Chdb { .. } => {
            let install =
                format!("npm install --prefix '{}' {}@26.7.3-stable.1", chdb_home().display(), chdb_package());
            let unset = if settings.library.is_some() { ", and unset SQLMOAT_CHDB_LIBRARY" } else { "" };
            ("ClickHouse driver".into(), format!("Run `{install}`{unset}"))
        }
    };
    Error::Unavailable(format!("the {name} cannot be loaded ({reason}). {advice}"))
}
