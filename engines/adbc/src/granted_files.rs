//! What the system lets an engine touch.
//!
//! Landlock cannot leave a dotfile out of a directory, so each file is granted by itself. One that
//! appears later makes the worker stale.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;
use sqlmoat_worker::{MACHINE, Reach};
use walkdir::{DirEntry, WalkDir};

use crate::{Product, Settings};

const MAX_ENTRIES: usize = 200_000;
/// For looking up a name and checking a certificate.
const NETWORK: [&str; 14] = [
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/nsswitch.conf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/lib",
    "/lib64",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
];

/// Each readable file, with its inode.
#[derive(Clone)]
pub(crate) struct GrantedFiles(Arc<HashSet<(PathBuf, Inode)>>);

impl GrantedFiles {
    pub(crate) fn survey(settings: &Settings) -> Result<Self> {
        let mut paths = settings.files.clone();
        if !settings.writable {
            paths.extend(databases(settings).flat_map(|path| [path.to_owned(), path.with_added_extension("wal")]));
        }
        let is_shown = |entry: &DirEntry| {
            let is_dotted = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            !is_dotted && !settings.hidden.iter().any(|hidden| hidden == entry.path())
        };
        let entries = settings.directories.iter().flat_map(|top| WalkDir::new(top).into_iter().filter_entry(is_shown));
        for (count, entry) in entries.flatten().enumerate() {
            if count == MAX_ENTRIES {
                return Err(Error::Unavailable(format!(
                    "the granted directories hold more than {MAX_ENTRIES} files; grant smaller ones"
                )));
            }
            if entry.file_type().is_file() {
                paths.push(entry.into_path());
            }
        }
        Ok(Self(Arc::new(paths.into_iter().filter_map(|path| inode(&path).map(|inode| (path, inode))).collect())))
    }

    /// Whether there are files now that it lacks.
    pub(crate) fn is_outdated(&self, settings: &Settings) -> bool {
        Self::survey(settings).is_ok_and(|now| !self.0.is_superset(&now.0))
    }

    /// The directories and files for DuckDB's own settings. Where the system must leave a directory open for
    /// the database's log, only those settings can keep a dotfile out, and they can only by naming each file.
    pub(crate) fn for_duckdb(&self, settings: &Settings) -> [Vec<PathBuf>; 2] {
        if settings.closes_directories {
            let is_apart = |file: &&PathBuf| {
                let real = file.canonicalize().unwrap_or_else(|_| file.to_path_buf());
                databases(settings).any(|database| database == *file)
                    || !settings.directories.iter().any(|directory| real.starts_with(directory))
            };
            return [Vec::new(), settings.files.iter().filter(is_apart).cloned().collect()];
        }
        let is_open = |directory: &PathBuf| {
            let mut parents = databases(settings).filter_map(Path::parent);
            settings.writable && parents.any(|parent| directory.starts_with(parent) || parent.starts_with(directory))
        };
        let (open, confined): (Vec<_>, Vec<_>) = settings.directories.iter().cloned().partition(is_open);
        let named =
            self.0.iter().map(|(path, _)| path).filter(|path| open.iter().any(|directory| path.starts_with(directory)));
        [confined, named.chain(&settings.files).cloned().collect()]
    }

    /// None for what cannot be confined.
    pub(crate) fn reach(&self, settings: &Settings) -> Option<Reach<'static>> {
        let mut reach = Reach {
            read: self.0.iter().map(|(path, _)| path.clone()).chain(MACHINE.map(Into::into)).collect(),
            list: settings.directories.clone(),
            write: vec![settings.private.clone()],
            ports: settings.ports.clone(),
            ..Reach::default()
        };
        if !settings.ports.is_empty() {
            reach.read.extend(NETWORK.map(Into::into));
        }
        match &settings.product {
            Product::Duckdb { scripted: true, .. } | Product::Other { .. } => return None,
            // DuckDB makes and removes its log beside the file.
            Product::Duckdb { .. } if settings.writable => {
                reach.write.extend(databases(settings).filter_map(Path::parent).map(Into::into))
            }
            Product::Duckdb { .. } => {}
            Product::Chdb { path } => reach.write.extend(path.clone()),
        }
        Some(reach)
    }
}

pub(crate) fn databases(settings: &Settings) -> impl Iterator<Item = &Path> {
    let files = match &settings.product {
        Product::Duckdb { path, attached, .. } => Some([path].into_iter().chain(attached)),
        _ => None,
    };
    files.into_iter().flatten().map(PathBuf::as_path)
}

/// Changes when the file is replaced. A freed inode's number is soon used again, so its birth counts too.
pub(crate) type Inode = (u64, Option<SystemTime>);

pub(crate) fn inode(path: &Path) -> Option<Inode> {
    let found = path.metadata().ok()?;
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&found);
    #[cfg(windows)]
    let number = 0;
    Some((number, found.created().ok()))
}
