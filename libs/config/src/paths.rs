//! The paths that an operator writes, and what kind of file is at one.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// How every SQLite file starts, unless it is empty.
pub const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

/// A relative path starts from `directory`. MCP clients start a server without a shell, so nothing else expands `~`.
pub fn resolve(path: &Path, directory: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => directory.join(path),
    }
}

/// The start of a file, as long as [`SQLITE_HEADER`] at most.
pub fn read_header(path: &Path) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    std::fs::File::open(path)?.take(SQLITE_HEADER.len() as u64).read_to_end(&mut header)?;
    Ok(header)
}
