//! Where the library is. The binary holds it compressed, and unpacks it the first time that it is needed.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

static ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/duckdb.tgz"));

/// The variables that say where it is unpacked, and so the ones that a worker must keep.
pub const LIBRARY_VARIABLES: [&str; 5] = ["HOME", "LOCALAPPDATA", "TEMP", "TMPDIR", "XDG_CACHE_HOME"];

/// The library's file: beside the binary if a package put it there, and otherwise in the user's cache.
pub fn library() -> Result<PathBuf> {
    let name = format!("{DLL_PREFIX}duckdb-{}{DLL_SUFFIX}", env!("DUCKDB_BUILD"));
    if let Some(beside) = std::env::current_exe().ok().map(|own| own.with_file_name(&name)).filter(|at| at.is_file()) {
        return Ok(beside);
    }
    let mut faults = Vec::new();
    for directory in cache_directories() {
        match unpack_once(&directory, &name) {
            Ok(path) => return Ok(path),
            Err(fault) => faults.push(format!("{}: {fault}", directory.display())),
        }
    }
    Err(Error::Unavailable(format!(
        "DuckDB's library cannot be unpacked ({}). Set XDG_CACHE_HOME to a directory that can be written",
        faults.join("; ")
    )))
}

/// The second is for a user who has no home to write in.
fn cache_directories() -> impl Iterator<Item = PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let cache = named.chain(std::env::home_dir().map(|home| home.join(".cache"))).find(|path| path.is_absolute());
    let temporary = std::env::temp_dir().join(format!("sqlmoat-duckdb-{}", user()));
    cache.map(|cache| cache.join("sqlmoat").join("duckdb")).into_iter().chain([temporary])
}

fn unpack_once(directory: &Path, name: &str) -> io::Result<PathBuf> {
    make_private(directory)?;
    let path = directory.join(name);
    if path.is_file() {
        return Ok(path);
    }
    // Several workers may start at once, and any may be killed halfway.
    let lock = File::create(directory.join("lock"))?;
    lock.lock()?;
    if !path.is_file() {
        let partial = directory.join("partial");
        unpack(&partial)?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

fn unpack(to: &Path) -> io::Result<()> {
    let wanted = Path::new("package").join(format!("{DLL_PREFIX}duckdb{DLL_SUFFIX}"));
    for entry in tar::Archive::new(GzDecoder::new(ARCHIVE)).entries()? {
        let mut entry = entry?;
        if entry.path()? == wanted {
            let mut file = io::BufWriter::with_capacity(1 << 20, File::create(to)?);
            io::copy(&mut entry, &mut file)?;
            return file.into_inner()?.sync_all();
        }
    }
    Err(io::Error::other("the package holds no library"))
}

/// Whoever can write in the directory can run code in the worker, before it is confined.
#[cfg(unix)]
fn make_private(directory: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let found = directory.symlink_metadata()?;
    if found.is_dir() && found.uid() == user() && found.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::Error::other("it is not this user's alone"))
    }
}

#[cfg(unix)]
fn user() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Both directories are within the user's own profile.
#[cfg(windows)]
fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).create(directory)
}

#[cfg(windows)]
fn user() -> u32 {
    0
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_library_that_others_could_have_put_there_is_not_used() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("library"), "").unwrap();
        fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o700)).unwrap();
        assert!(unpack_once(directory.path(), "library").is_ok());
        fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(unpack_once(directory.path(), "library").unwrap_err().to_string(), "it is not this user's alone");
    }
}
