//! Finds and loads a driver's library.

use std::path::PathBuf;

use adbc_core::LOAD_FLAG_DEFAULT;
use adbc_core::options::AdbcVersion;
use adbc_driver_manager::ManagedDriver;
use adbc_driver_manager::search::DriverLibrary;
use libloading::Library;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use crate::{Product, Settings};

/// The variables by which ADBC and the system's loader search, and so the ones that a worker keeps.
pub const SEARCH_VARIABLES: [&str; 6] =
    ["ADBC_DRIVER_PATH", "CONDA_PREFIX", "DYLD_LIBRARY_PATH", "HOME", "LD_LIBRARY_PATH", "XDG_CONFIG_HOME"];

/// The name that finds the driver, and its library.
pub(crate) fn find(settings: &Settings) -> Result<(PathBuf, Library)> {
    let search = |name: &PathBuf| {
        DriverLibrary::search(name, LOAD_FLAG_DEFAULT, Some(own_directories())).map(|hit| (name.clone(), hit.library))
    };
    let name: PathBuf = match (&settings.library, &settings.product) {
        (Some(library), _) => library.clone(),
        (_, Product::Duckdb { .. }) => "duckdb".into(),
        (_, Product::Chdb { .. }) => "chdb".into(),
        (_, Product::Other { driver, .. }) => driver.into(),
    };
    let file = libloading::library_filename(&name);
    let beside = own_directories().into_iter().map(|at| at.join(&file)).find(|path| path.is_file());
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

pub(crate) fn unusable(settings: &Settings, reason: &str) -> Error {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let (system, libc) = match std::env::consts::OS {
        "macos" => ("darwin", ""),
        "windows" => ("win32", ""),
        _ => ("linux", "-gnu"),
    };
    let (command, library, variable) = match &settings.product {
        Product::Duckdb { .. } => (format!("npm install @duckdb/node-bindings-{system}-{arch}"), "duckdb", "DUCKDB"),
        Product::Chdb { .. } => {
            (format!("npm install @chdb/lib-{system}-{arch}{libc}@26.7.3-stable.1"), "chdb", "CHDB")
        }
        Product::Other { driver, .. } => {
            return Error::Unavailable(format!(
                "the driver {driver} cannot be loaded ({reason}). Give its library's path"
            ));
        }
    };
    let library = libloading::library_filename(library);
    Error::Unavailable(format!(
        "the {} driver cannot be loaded ({reason}). Run `{command}`, then put its {} beside sqlmoat or name it in SQLMOAT_{variable}_LIBRARY",
        settings.product.name(),
        library.display()
    ))
}
