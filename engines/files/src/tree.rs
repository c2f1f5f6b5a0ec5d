//! The only way to a file: beneath a directory handle, or handed over already open.
//!
//! cap-std keeps a path from leaving the directory. A symlink inside it could still lead to a
//! dotfile, so a path is resolved, checked, and then opened part by part with no symlink allowed.
//! A symlink that is swapped in after the check makes that open fail.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use sqlmoat_contract::Result;
use sqlmoat_contract::policy::ANY_TABLE;
use sqlmoat_contract::types::Error;

use crate::error::in_file;
use crate::format::{is_data_file, why_left_out};
use crate::{Settings, os};

/// Paths in a tree are relative, with `/` between their parts. The root's is empty.
#[derive(Clone)]
pub(crate) enum Tree {
    Directory(Arc<Root>),
    Handed(Arc<[(String, Arc<File>)]>),
}

pub(crate) struct Root {
    dir: Dir,
    /// Further directories, each of which stands at the top as a folder of this name.
    mounts: Vec<(String, Dir)>,
    hidden: Vec<String>,
    /// The columns that are protected in every table. A folder such as `ssn=123` would show a value by its name.
    protected_keys: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Children {
    pub(crate) files: Vec<String>,
    pub(crate) folders: Vec<String>,
    /// Files whose names suggest data of a kind that is not read. They can be named, and never opened.
    pub(crate) left_out: Vec<String>,
}

impl Tree {
    pub(crate) fn handed(files: Vec<(String, File)>) -> Self {
        Self::Handed(files.into_iter().map(|(name, file)| (name, Arc::new(file))).collect())
    }

    pub(crate) fn open(&self, path: &str) -> Result<Opened> {
        let file = match self {
            Self::Directory(root) => Arc::new(root.open(path)?),
            Self::Handed(files) => files.iter().find(|(name, _)| name == path).ok_or_else(|| missing(path))?.1.clone(),
        };
        Ok(Opened { version: Version::of(&file).map_err(|error| in_file(path, error))?, file, position: 0 })
    }

    /// The paths of the data files and the folders directly in `folder`, sorted.
    pub(crate) fn children(&self, folder: &str) -> Result<Children> {
        let mut children = match self {
            Self::Directory(root) => root.children(folder)?,
            Self::Handed(files) if folder.is_empty() => {
                Children { files: files.iter().map(|(name, _)| name.clone()).collect(), ..Children::default() }
            }
            Self::Handed(_) => return Err(missing(folder)),
        };
        children.files.sort();
        children.folders.sort();
        children.left_out.sort();
        Ok(children)
    }

    /// Where `path` really is, with no symlink left in it.
    pub(crate) fn resolve(&self, path: &str) -> Result<String> {
        match self {
            Self::Directory(root) => root.resolve(path),
            Self::Handed(_) => Ok(path.into()),
        }
    }

    /// Whether there is such a folder, even a hidden one.
    pub(crate) fn has_folder(&self, path: &str) -> bool {
        let Self::Directory(root) = self else { return false };
        let (dir, _, rest) = root.place(path);
        dir.is_dir(rest)
    }
}

fn missing(path: &str) -> Error {
    Error::NotFound(format!("there is no table or file {path}"))
}

/// The same words whether or not anything is there.
pub(crate) fn outside(path: &str) -> Error {
    Error::NotGranted(format!("{path} is outside the grant; name a table, or a path relative to the granted directory"))
}

impl Root {
    pub(crate) fn new(directory: File, hidden: Vec<String>) -> Self {
        Self { dir: Dir::from_std_file(directory), mounts: Vec::new(), hidden, protected_keys: Vec::new() }
    }

    /// Without what the settings hide.
    pub(crate) fn under(directory: File, settings: &Settings) -> Self {
        let shared_rules = settings.policy.tables.get(ANY_TABLE);
        let protected_keys = shared_rules.iter().flat_map(|rules| rules.columns.keys().cloned()).collect();
        Self { protected_keys, ..Self::new(directory, settings.hidden.clone()) }
    }

    pub(crate) fn mount(&mut self, name: String, directory: File) {
        self.mounts.push((name, Dir::from_std_file(directory)));
    }

    /// The directory that `path` starts in, that directory's own path, and the rest.
    fn place<'p>(&self, path: &'p str) -> (&Dir, &'p str, &'p str) {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        self.mounts.iter().find(|(name, _)| name == first).map_or((&self.dir, "", path), |(_, dir)| (dir, first, rest))
    }

    fn exposes(&self, path: &str) -> bool {
        // On Windows these would be another separator, and a file's other streams.
        let is_odd = cfg!(windows) && path.contains(['\\', ':']);
        let is_hidden = self.hidden.iter().any(|hidden| hidden.eq_ignore_ascii_case(path));
        let is_protected = |key: &str| {
            let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy();
            self.protected_keys.iter().any(|own| own.eq_ignore_ascii_case(&key))
        };
        let shows_value = |part: &str| part.split_once('=').is_some_and(|(key, _)| is_protected(key));
        !(is_odd || is_hidden || path.split('/').any(|part| part.starts_with('.') || shows_value(part)))
    }

    /// Where `path` really is, with no symlink left in it.
    fn resolve(&self, path: &str) -> Result<String> {
        if !self.exposes(path) {
            return Err(outside(path));
        }
        let (dir, top, rest) = self.place(path);
        let named = if rest.is_empty() { "." } else { rest };
        // Resolving may open the file, which for a named pipe would wait for a writer.
        let found = dir.metadata(named).map_err(|error| explain(path, error))?;
        if !found.is_file() && !found.is_dir() {
            return Err(missing(path));
        }
        let real = dir.canonicalize(named).map_err(|error| explain(path, error))?;
        let real =
            real.to_str().map(|real| if real == "." { "" } else { real }.replace(std::path::MAIN_SEPARATOR, "/"));
        let real = real.map(|real| format!("{top}/{real}").trim_matches('/').to_owned());
        real.filter(|real| self.exposes(real)).ok_or_else(|| outside(path))
    }

    fn descend(&self, folder: &str) -> io::Result<Dir> {
        let (top, _, rest) = self.place(folder);
        rest.split('/')
            .filter(|part| !part.is_empty())
            .try_fold(top.try_clone()?, |dir, part| dir.open_dir_nofollow(part))
    }

    fn open(&self, path: &str) -> Result<File> {
        let real = self.resolve(path)?;
        if !is_data_file(&real) {
            return Err(outside(path));
        }
        let (folder, name) = real.rsplit_once('/').unwrap_or(("", &real));
        let opened = self.descend(folder).and_then(|dir| {
            dir.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))
        });
        let file = opened.map_err(|error| explain(path, error))?.into_std();
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) { Ok(file) } else { Err(missing(path)) }
    }

    fn children(&self, folder: &str) -> Result<Children> {
        let entries = self
            .descend(&self.resolve(folder)?)
            .and_then(|dir| dir.entries())
            .map_err(|error| explain(folder, error))?;
        let mut children = Children::default();
        if folder.is_empty() {
            children.folders.extend(self.mounts.iter().map(|(name, _)| name.clone()));
        }
        for entry in entries.flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
            let path = if folder.is_empty() { name.clone() } else { format!("{folder}/{name}") };
            // Excel keeps a lock file named `~$…` beside an open workbook.
            if !self.exposes(&path) || name.starts_with("~$") {
                continue;
            }
            if kind.is_dir() {
                children.folders.push(path);
            } else if is_data_file(&name) && (kind.is_file() || self.open(&path).is_ok()) {
                children.files.push(path);
            } else if kind.is_file() && why_left_out(&name).is_some() {
                children.left_out.push(path);
            }
        }
        Ok(children)
    }
}

fn explain(path: &str, error: io::Error) -> Error {
    match (error.kind(), error.raw_os_error()) {
        (io::ErrorKind::NotFound | io::ErrorKind::NotADirectory, _) => missing(path),
        // This is how cap-std reports an escape.
        (io::ErrorKind::PermissionDenied, None) => outside(path),
        _ => in_file(path, error),
    }
}

/// Tells one state of a file from another.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) struct Version {
    pub(crate) length: u64,
    pub(crate) inode: (u64, u64),
    modified: SystemTime,
    changed: Duration,
    links: u64,
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            length: metadata.len(),
            inode: os::identity(file, &metadata)?,
            modified: metadata.modified()?,
            changed: os::changed(&metadata),
            links: os::links(&metadata),
        })
    }

    /// Whether any later change will show. Within one tick of the file system's clock it might not.
    pub(crate) fn is_settled(&self) -> bool {
        let tick = if self.changed.subsec_nanos() == 0 { Duration::from_secs(3) } else { Duration::from_millis(50) };
        SystemTime::UNIX_EPOCH + self.changed + tick < SystemTime::now()
    }
}

/// An open file with a position of its own, since handed files are shared.
#[derive(Clone)]
pub(crate) struct Opened {
    file: Arc<File>,
    pub(crate) version: Version,
    position: u64,
}

impl Opened {
    pub(crate) fn read_range(&self, range: std::ops::Range<u64>) -> io::Result<Vec<u8>> {
        if range.start > range.end || range.end > self.version.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        Self { position: range.start, ..self.clone() }.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Enough of its first bytes to tell its format by.
    pub(crate) fn start(&self) -> io::Result<Vec<u8>> {
        self.read_range(0..self.version.length.min(64))
    }

    /// A path that leads to this very file while it is open.
    pub(crate) fn path(&self) -> io::Result<String> {
        os::path_of(&self.file)
    }

    /// A file that is replaced or unlinked loses a link, which sets its change time, and it still reads whole.
    /// Otherwise that time is the one sign of a write that restored the others.
    pub(crate) fn confirm_unchanged(&self) -> io::Result<()> {
        let first = self.version;
        let now = Version::of(&self.file)?;
        let is_written = (now.length, now.modified) != (first.length, first.modified);
        if is_written || (now.links == first.links && now.changed != first.changed) {
            return Err(io::Error::other("the file changed while it was being read; run the query again"));
        }
        Ok(())
    }
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = os::read_at(&self.file, buffer, self.position)?;
        self.position += length as u64;
        self.confirm_unchanged().map(|()| length)
    }
}

impl Seek for Opened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.version.length.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
