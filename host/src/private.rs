//! Directories for a worker's own files.
//!
//! Each is locked while its server runs, so that a later server can remove one that a killed server left.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "sqlmoat-private-";
/// One that is newer may be about to be locked.
const SETTLED: Duration = Duration::from_secs(5);

pub struct PrivateDirectory {
    directory: TempDir,
    _lock: Option<File>,
}

impl PrivateDirectory {
    pub fn new() -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix(PREFIX).tempdir_in(&parent)?;
        // Windows cannot open a directory so, and there none is ever found abandoned.
        let lock = if cfg!(unix) {
            let file = File::open(directory.path())?;
            file.lock()?;
            Some(file)
        } else {
            None
        };
        let siblings =
            fs::read_dir(parent)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
        for entry in siblings {
            let _ = remove_if_abandoned(&entry.path());
        }
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

impl AsRef<Path> for PrivateDirectory {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.is_dir()
        && found.modified()?.elapsed().is_ok_and(|age| age > SETTLED)
        && File::open(path)?.try_lock().is_ok()
    {
        fs::remove_dir_all(path)?;
    }
    Ok(())
}
