//! The whole life of a worker process.

use std::ffi::OsStr;
use std::io;

use serde::de::DeserializeOwned;
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_contract::{Call, Connection, Result};
use sqlmoat_files::Files;
use sqlmoat_worker::{Attachments, Engine, Protections, Reach, Start};

pub const FILES: &str = "files";
pub const ADBC: &str = "adbc";

pub fn run(engine: &OsStr) -> io::Result<()> {
    let start = |start: Start| match engine == ADBC {
        true => sqlmoat_adbc::start(settings(&start)?, start.unconfined),
        false => start_files(start),
    };
    sqlmoat_worker::serve(start, crate::memory::give_back)
}

fn settings<T: DeserializeOwned>(start: &Start) -> Result<T> {
    serde_json::from_slice(&start.settings).map_err(|error| Error::Unavailable(error.to_string()))
}

fn start_files(start: Start) -> Result<(Box<dyn Engine>, Protections)> {
    let (settings, reach) = (settings(&start)?, Reach { handle: start.directory.as_ref(), ..Reach::default() });
    let protections = start.unconfined.confine(Some(&reach));
    let files = Files::new(settings, start.directory, Box::new(move || start.scratch.create()))?;
    Ok((Box::new(FilesEngine(files)), protections))
}

struct FilesEngine(Files);

impl Engine for FilesEngine {
    fn connect(&self, call: &Call, _: &Scope, handed: Attachments) -> Result<Box<dyn Connection>> {
        Ok(self.0.connect(call, handed))
    }
}
