//! One remote caller's links to the files that it exported.
//!
//! A link is looked for only among its caller's own. It also holds a secret, since all who share a token are one caller.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sqlmoat_contract::locked;
use sqlmoat_contract::mcp::Failure;

use super::Exports;

pub const SCHEME: &str = "sqlmoat-export://";

/// A reply is held whole in memory, so a larger file is read in parts.
const PART_BYTES: u64 = 4 << 20;

/// Past this, the oldest link stops working.
const MAX_LINKS: usize = 1000;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Default)]
pub struct Links(Mutex<VecDeque<Link>>);

#[derive(Clone)]
pub struct Link {
    pub uri: String,
    pub name: String,
    pub bytes: u64,
    exports: Arc<Exports>,
    path: String,
    /// With the length, this tells the file from a later one of the same name, which may be another's.
    modified: SystemTime,
}

pub enum Contents {
    Text(String),
    Bytes(Vec<u8>),
}

impl Links {
    pub fn add(&self, exports: &Arc<Exports>, path: &str) -> io::Result<Link> {
        let found = exports.open(path)?.metadata()?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let name = path.rsplit('/').next().unwrap_or(path);
        let link = Link {
            uri: format!("{SCHEME}{:032x}/{}", u128::from_le_bytes(secret), utf8_percent_encode(name, ESCAPED)),
            name: name.into(),
            bytes: found.len(),
            exports: exports.clone(),
            path: path.into(),
            modified: found.modified()?,
        };
        let mut links = self.links();
        links.truncate(MAX_LINKS - 1);
        links.push_front(link.clone());
        Ok(link)
    }

    /// Gives the media type too. A part, counted from 1, is asked for with `?part=N`.
    pub fn read(&self, uri: &str) -> Result<(Contents, &'static str), Failure> {
        let unknown = || Failure::NotFound("There is no such export, or its link has expired. Export it again.".into());
        let (whole, part) = uri.split_once("?part=").map_or((uri, None), |(whole, part)| (whole, Some(part)));
        let link = self.links().iter().find(|link| link.uri == whole).cloned().ok_or_else(unknown)?;
        let number = match part.map(str::parse) {
            None if link.parts() == 1 => 1,
            Some(Ok(number)) if (1..=link.parts()).contains(&number) => number,
            _ => return Err(Failure::Invalid(link.how_to_read())),
        };
        let bytes = link.read_part(number).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => unknown(),
            _ => Failure::Failed(format!("The export cannot be read: {error}")),
        })?;
        // A part may end within a character, so it is never text.
        let contents = if part.is_none() && !link.is_binary() {
            String::from_utf8(bytes).map_or_else(|error| Contents::Bytes(error.into_bytes()), Contents::Text)
        } else {
            Contents::Bytes(bytes)
        };
        Ok((contents, link.media_type()))
    }

    fn links(&self) -> MutexGuard<'_, VecDeque<Link>> {
        locked(&self.0)
    }
}

impl Link {
    pub fn media_type(&self) -> &'static str {
        match self.extension().as_str() {
            "csv" => "text/csv",
            "json" => "application/json",
            "parquet" => "application/vnd.apache.parquet",
            "xlsx" => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            _ => "application/x-ndjson",
        }
    }

    pub fn how_to_read(&self) -> String {
        match self.parts() {
            1 => format!("Read the file as the resource {}", self.uri),
            parts => format!("Read the file in {parts} parts, from the resource {}?part=1 to ?part={parts}", self.uri),
        }
    }

    fn is_binary(&self) -> bool {
        ["parquet", "xlsx"].contains(&self.extension().as_str())
    }

    fn extension(&self) -> String {
        self.name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase()
    }

    fn parts(&self) -> u64 {
        self.bytes.div_ceil(PART_BYTES).max(1)
    }

    fn read_part(&self, number: u64) -> io::Result<Vec<u8>> {
        let mut file = self.exports.open(&self.path)?;
        let found = file.metadata()?;
        if (found.len(), found.modified()?) != (self.bytes, self.modified) {
            return Err(io::ErrorKind::NotFound.into());
        }
        file.seek(SeekFrom::Start((number - 1) * PART_BYTES))?;
        let mut bytes = Vec::new();
        file.take(PART_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    }
}
