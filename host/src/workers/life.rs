//! The whole life of a worker process.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_contract::{Call, Connection, Result};
use sqlmoat_files::Files;
use sqlmoat_worker::{Attachments, Engine, MACHINE, Protections, Reach, Start};

use crate::workers::files::Orders;

pub const FILES: &str = "files";
pub const ADBC: &str = "adbc";
pub const SQLITE: &str = "sqlite";

pub fn run(engine: &OsStr) -> io::Result<()> {
    let start = |start: Start| match engine.to_str() {
        Some(ADBC) => start_adbc(start),
        Some(SQLITE) => start_sqlite(start),
        _ => start_files(start),
    };
    sqlmoat_worker::serve(start, crate::memory::give_back)
}

fn settings<T: DeserializeOwned>(start: &Start) -> Result<T> {
    serde_json::from_slice(&start.settings).map_err(|error| Error::Unavailable(error.to_string()))
}

fn start_adbc(start: Start) -> Result<(Box<dyn Engine>, Protections)> {
    let mut settings: sqlmoat_adbc::Settings = settings(&start)?;
    // Workers that run side by side must not spill to the same files.
    settings.private = start.scratch.unwrap_or(settings.private);
    sqlmoat_adbc::start(settings, start.unconfined)
}

fn start_sqlite(start: Start) -> Result<(Box<dyn Engine>, Protections)> {
    let engine = crate::workers::sqlite::SqliteEngine::new(settings(&start)?);
    Ok((Box::new(engine), start.unconfined.confine(None)))
}

fn start_files(start: Start) -> Result<(Box<dyn Engine>, Protections)> {
    let Orders { settings, reopened } = settings(&start)?;
    sqlmoat_files::load_engine()?;
    let scratch = start.scratch.ok_or_else(|| Error::Unavailable("the worker has no directory to spill to".into()))?;
    let reopened = reopened.map(|path| {
        let file = if path.is_file() { File::open(&path).ok() } else { None };
        (file, path)
    });
    let reach = Reach {
        handle: start.directory.as_ref(),
        read: MACHINE.map(PathBuf::from).into_iter().chain(reopened.iter().map(|(_, path)| path.clone())).collect(),
        write: vec![scratch.clone()],
        ..Reach::default()
    };
    let protections = start.unconfined.confine(Some(&reach));
    let files =
        Files::new(settings, start.directory, scratch).map_err(|error| Error::Unavailable(error.to_string()))?;
    Ok((Box::new(FilesEngine { files, reopened }), protections))
}

struct FilesEngine {
    files: Files,
    /// The one file that the system lets it open, and the path that this had at the start.
    reopened: Option<(Option<File>, PathBuf)>,
}

impl Engine for FilesEngine {
    fn connect(&self, call: &Call, _: &Scope, handed: Attachments) -> Result<Box<dyn Connection>> {
        Ok(self.files.connect(call, handed))
    }

    #[cfg(target_os = "linux")]
    fn is_stale(&self) -> bool {
        use std::os::unix::fs::MetadataExt;
        let identity = |found: io::Result<std::fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
        let is_replaced = |(first, path): &(Option<File>, PathBuf)| {
            first.as_ref().and_then(|first| identity(first.metadata())) != identity(path.metadata())
        };
        self.reopened.as_ref().is_some_and(is_replaced)
    }
}
