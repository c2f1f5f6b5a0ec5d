//! The export directory: new data files only, under one quota.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use sqlmoat_contract::sink_types::FileKind;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, locked};

use super::background::Background;
use super::columnar::{self, Container};
use super::quota::{Metered, Quota, Share};
use super::staged::Staged;
use super::{Encoder, Sink, not_stored, xlsx};

const MAX_PARTS: usize = 4;
const MAX_PART_BYTES: usize = 200;

/// Each file counts as at least this much, so that tiny ones cannot be made without end.
const FILE_OVERHEAD_BYTES: usize = 16 << 10;

pub struct Exports {
    path: PathBuf,
    dir: Dir,
    quota: Arc<Quota>,
    /// What this server has written. Removing a file gives its share back.
    written: Mutex<Vec<(String, [Share; 2])>>,
}

impl Exports {
    pub fn new(path: &Path, quota_bytes: u64) -> io::Result<Arc<Self>> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Arc::new(Self {
            path: path.into(),
            dir,
            quota: Quota::new(quota_bytes, "exports"),
            written: Mutex::default(),
        }))
    }

    /// The path is within the caller's `folder`, if it has one.
    pub fn create(self: &Arc<Self>, folder: Option<&str>, path: &str, kind: FileKind) -> Result<Sink> {
        let path = self.relative(path, &kind)?;
        let path = folder.map_or(path.clone(), |folder| format!("{folder}/{path}"));
        // The link at the end is what guarantees this. Checking now spares the work.
        match self.folder_of(&path, false).and_then(|(folder, name)| folder.symlink_metadata(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(_) => return Err(outside()),
            Ok(_) => return Err(exists(&path)),
        }
        self.written().retain(|(path, _)| self.dir.exists(path));
        let mut overhead = self.quota.share();
        overhead.grow(FILE_OVERHEAD_BYTES)?;

        let (file, staged) = Staged::new(&self.path).map_err(not_stored)?;
        let file = Metered { file, share: self.quota.share() };
        let encoder: Box<dyn Encoder> = match kind {
            FileKind::Text => Box::new(file),
            FileKind::Parquet(columns) => columnar::encoder(file, Container::Parquet, columns)?,
            FileKind::Xlsx => xlsx::encoder(file)?,
        };
        let exports = self.clone();
        let publish = move |file: Metered| {
            file.file.sync_all().map_err(not_stored)?;
            let (folder, name) = exports.folder_of(&path, true).map_err(not_stored)?;
            staged.link(&folder, name).map_err(|error| {
                if error.kind() == io::ErrorKind::AlreadyExists { exists(&path) } else { not_stored(error) }
            })?;
            exports.written().push((path.clone(), [file.share, overhead]));
            Ok(path)
        };
        Ok(Sink(Some((Background::start(encoder)?, Box::new(publish)))))
    }

    /// To read. It follows no symlink, and does not wait if a pipe has taken the file's place.
    pub(super) fn open(&self, path: &str) -> io::Result<std::fs::File> {
        let (folder, name) = self.folder_of(path, false)?;
        Ok(folder.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?.into_std())
    }

    /// An absolute path without the export directory's own, if it starts with that.
    pub fn within<'p>(&self, path: &'p str) -> &'p str {
        let spellings = [std::path::absolute(&self.path), self.path.canonicalize()];
        let inside = spellings.iter().flatten().find_map(|own| Path::new(path).strip_prefix(own).ok()?.to_str());
        inside.unwrap_or(path)
    }

    fn relative(&self, path: &str, kind: &FileKind) -> Result<String> {
        let path = path.trim_start_matches("./");
        let is_plain = |part: &str| {
            (1..=MAX_PART_BYTES).contains(&part.len())
                && !part.starts_with(['.', '~', '-'])
                && !part.contains(|letter: char| letter.is_control() || "\\:".contains(letter))
        };
        if !path.split('/').all(is_plain) || path.split('/').count() > MAX_PARTS {
            return Err(outside());
        }
        let extensions: &[&str] = match kind {
            FileKind::Text => &["csv", "json", "jsonl", "ndjson"],
            FileKind::Parquet(_) => &["parquet"],
            FileKind::Xlsx => &["xlsx"],
        };
        match path.rsplit_once('.') {
            Some((_, extension)) if extensions.contains(&extension.to_ascii_lowercase().as_str()) => Ok(path.into()),
            _ => Err(Error::NotGranted("only data files can be exported".into())),
        }
    }

    /// Follows no symlink.
    fn folder_of<'p>(&self, path: &'p str, create: bool) -> io::Result<(Dir, &'p str)> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut folder = self.dir.try_clone()?;
        for part in folders.split('/').filter(|part| !part.is_empty()) {
            if create {
                folder.create_dir_all(part)?;
            }
            folder = folder.open_dir_nofollow(part)?;
        }
        Ok((folder, name))
    }

    fn written(&self) -> MutexGuard<'_, Vec<(String, [Share; 2])>> {
        locked(&self.written)
    }
}

fn outside() -> Error {
    Error::NotGranted(
        "the path must be a plain one within the export directory, such as sales.csv or 2024/sales.csv".into(),
    )
}

fn exists(path: &str) -> Error {
    Error::Refused(format!("{path} exists, and an export never replaces a file; choose another name"))
}
