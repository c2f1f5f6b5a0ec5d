//! Tells whether a file has changed, without reading it.

use std::path::PathBuf;
use std::time::SystemTime;

/// A file as it was at one moment. Links are followed, since Kubernetes changes a mounted file by moving one.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    pub path: PathBuf,
    /// None if it is missing.
    state: Option<State>,
}

#[derive(Clone, PartialEq)]
struct State {
    is_plain_file: bool,
    bytes: u64,
    modified: Option<SystemTime>,
    /// The device and the inode.
    identity: Option<(u64, u64)>,
    /// When the inode last changed, which no copying program can set back.
    touched: (i64, i64),
}

impl Stamp {
    pub fn of(path: PathBuf) -> Self {
        let state = path.metadata().ok().map(|found| {
            #[cfg(unix)]
            let (identity, touched) = {
                use std::os::unix::fs::MetadataExt;
                (Some((found.dev(), found.ino())), (found.ctime(), found.ctime_nsec()))
            };
            #[cfg(not(unix))]
            let (identity, touched) = Default::default();
            let is_plain_file = found.is_file();
            let bytes = found.len();
            let modified = found.modified().ok();
            State { is_plain_file, bytes, modified, identity, touched }
        });
        Self { path, state }
    }

    pub fn again(&self) -> Self {
        Self::of(self.path.clone())
    }

    /// A pipe, for one, gives its text only once.
    pub fn can_be_read_again(&self) -> bool {
        self.state.as_ref().is_none_or(|state| state.is_plain_file)
    }

    /// Whatever has been written to it since.
    pub fn is_same_file(&self, other: &Self) -> bool {
        let identity = |stamp: &Self| stamp.state.as_ref()?.identity;
        identity(self).is_some() && identity(self) == identity(other)
    }
}
