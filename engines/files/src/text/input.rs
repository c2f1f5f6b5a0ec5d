//! A text file as a stream of UTF-8, taken a block at a time.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::json;
use sqlmoat_contract::Result;
use sqlmoat_contract::ipc::MAX_ROW_BYTES;
use sqlmoat_contract::types::Error;

use super::origin::Origin;
use crate::error::{at_line, in_file};
use crate::format::recognise;
use crate::options::Encoding;

/// It takes one byte, so that each offset stays as it is.
pub(super) const SUBSTITUTE: char = '\x1a';

pub(super) struct Input {
    reader: Box<dyn Read + Send>,
    block_bytes: usize,
    last_line: Option<usize>,
    /// What has been read and not yet taken.
    pub(super) ahead: Text,
    pub(super) ended: bool,
}

/// A stretch of a file.
pub(super) struct Text {
    pub(super) origin: Arc<Origin>,
    pub(super) bytes: Vec<u8>,
    first_line: usize,
}

impl Input {
    /// Reads the first block of a file that should be text.
    pub(super) fn decode(
        origin: Origin,
        bytes: Box<dyn Read + Send>,
        encoding: Option<Encoding>,
        block_bytes: usize,
    ) -> Result<Self> {
        let encoding = encoding.map(|encoding| encoding.0).filter(|encoding| *encoding != encoding_rs::UTF_8);
        let text = DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes);
        let mut input = Self::new(origin, Box::new(text), block_bytes);
        input.read_more()?;
        match recognise(&input.ahead.bytes) {
            Some(truth) => Err(in_file(&input.ahead.origin.name, format!("this is {truth}"))),
            None => Ok(input),
        }
    }

    pub(super) fn new(origin: Origin, reader: Box<dyn Read + Send>, block_bytes: usize) -> Self {
        let ahead = Text { origin: Arc::new(origin), bytes: Vec::new(), first_line: 1 };
        Self { reader, block_bytes, last_line: None, ahead, ended: false }
    }

    /// Reads a block more, or twice as much when one record is longer than that.
    pub(super) fn read_more(&mut self) -> Result<()> {
        let ahead = &mut self.ahead;
        if self.ended {
            return Ok(());
        } else if ahead.bytes.len() > MAX_ROW_BYTES {
            return Err(
                ahead.fault(0, format!("the record that starts here does not end within {} MiB", MAX_ROW_BYTES >> 20))
            );
        }
        let wanted = self.block_bytes.max(ahead.bytes.len());
        ahead.bytes.reserve_exact(wanted);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut ahead.bytes);
        self.ended = read.map_err(|error| in_file(&ahead.origin.name, error))? < wanted;
        self.cut_at_last_line();
        Ok(())
    }

    /// Reads on until more than `bytes` lie ahead, or all that is left.
    pub(super) fn look_ahead(&mut self, bytes: usize) -> Result<()> {
        while !self.ended && self.ahead.bytes.len() <= bytes {
            self.read_more()?;
        }
        Ok(())
    }

    pub(super) fn take(&mut self, length: usize) -> Text {
        let first_line = self.ahead.line_at(length);
        let bytes = self.ahead.bytes.split_off(length);
        let rest = Text { origin: self.ahead.origin.clone(), bytes, first_line };
        std::mem::replace(&mut self.ahead, rest)
    }

    pub(super) fn skip_past_line(&mut self, line: usize) -> Result<()> {
        loop {
            let end = self.ahead.end_of_line(line);
            self.take(end.unwrap_or(self.ahead.bytes.len()));
            if end.is_some() || self.ended {
                return Ok(());
            }
            self.read_more()?;
        }
    }

    /// Makes the file seem to end with this line.
    pub(super) fn stop_after_line(&mut self, line: usize) {
        self.last_line = Some(line);
        self.cut_at_last_line();
    }

    fn cut_at_last_line(&mut self) {
        if let Some(end) = self.last_line.and_then(|line| self.ahead.end_of_line(line)) {
            self.ahead.bytes.truncate(end);
            self.ended = true;
        }
    }
}

impl Text {
    /// Old Macs end lines with a carriage return alone. One at the very end may be half of Windows' ending.
    fn line_ending(&self) -> u8 {
        let has = |byte| memchr::memchr(byte, &self.bytes);
        if has(b'\n').is_none() && has(b'\r').is_some_and(|at| at + 1 < self.bytes.len()) { b'\r' } else { b'\n' }
    }

    pub(super) fn line_at(&self, offset: usize) -> usize {
        self.first_line + memchr::memchr_iter(self.line_ending(), &self.bytes[..offset]).count()
    }

    /// Where the next line starts, if that has been read.
    fn end_of_line(&self, line: usize) -> Option<usize> {
        let Some(lines_before) = line.checked_sub(self.first_line) else { return Some(0) };
        memchr::memchr_iter(self.line_ending(), &self.bytes).nth(lines_before).map(|at| at + 1)
    }

    /// Such as `sales.csv, line 4`.
    pub(super) fn place(&self, offset: usize) -> String {
        format!("{}, line {}", self.origin.name, self.line_at(offset))
    }

    pub(super) fn fault(&self, offset: usize, fault: impl std::fmt::Display) -> Error {
        at_line(&self.origin.name, self.line_at(offset), fault)
    }

    pub(super) fn as_str(&self) -> Result<&str> {
        self.start_as_str(self.bytes.len())
    }

    /// As [`Self::start_as_str`], with [`SUBSTITUTE`] for each byte that is not UTF-8.
    pub(super) fn start_with_substitutes(&self, length: usize) -> Result<Cow<'_, str>> {
        self.start_as_str(0)?;
        if let Ok(text) = str::from_utf8(&self.bytes[..length]) {
            return Ok(text.into());
        }
        let mut text = String::with_capacity(length);
        for chunk in self.bytes[..length].utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().iter().map(|_| SUBSTITUTE));
        }
        Ok(text.into())
    }

    pub(super) fn start_as_str(&self, length: usize) -> Result<&str> {
        let not_utf8 = |offset, example: &str| {
            let sql = self.origin.sql(json!({"encoding": example}));
            self.fault(offset, format!("this is not UTF-8; name its encoding, as in {sql}"))
        };
        // UTF-16 with no byte-order mark can be valid UTF-8, with a NUL after each letter.
        if self.first_line == 1 && self.bytes.iter().take(4).any(|byte| *byte == 0) {
            return Err(not_utf8(0, "utf-16le"));
        }
        str::from_utf8(&self.bytes[..length]).map_err(|error| not_utf8(error.valid_up_to(), "windows-1252"))
    }
}
