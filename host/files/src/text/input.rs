//! A text file as a stream of UTF-8, taken a block at a time.

use std::io::{BufReader, Read};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use sqlmoat_contract::Result;
use sqlmoat_contract::ipc::MAX_ROW_BYTES;
use sqlmoat_contract::types::Error;

use crate::error::{at_line, in_file};
use crate::format::{Compression, FileName};
use crate::options::FileOptions;
use crate::tree::Tree;

pub(super) struct Input {
    reader: Box<dyn Read + Send>,
    block_bytes: usize,
    /// What has been read and not yet taken.
    pub(super) ahead: Text,
    pub(super) ended: bool,
}

/// A stretch of a file.
pub(super) struct Text {
    pub(super) path: Arc<str>,
    pub(super) bytes: Vec<u8>,
    first_line: usize,
}

impl Input {
    pub(super) fn open(tree: &Tree, path: &str, options: &FileOptions, block_bytes: usize) -> Result<Self> {
        let file = tree.open(path)?;
        let bytes: Box<dyn Read + Send> = match FileName::parse(path).map(|name| name.compression) {
            Some(Compression::Gzip) => {
                Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(1 << 16, file)))
            }
            Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file).map_err(|error| in_file(path, error))?),
            _ => Box::new(file),
        };
        let encoding = options.encoding.map(|encoding| encoding.0).filter(|encoding| *encoding != encoding_rs::UTF_8);
        let text = DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self::new(path, Box::new(text), block_bytes))
    }

    pub(super) fn new(path: &str, reader: Box<dyn Read + Send>, block_bytes: usize) -> Self {
        Self { reader, block_bytes, ahead: Text { path: path.into(), bytes: Vec::new(), first_line: 1 }, ended: false }
    }

    /// Reads a block more, or twice as much when one record is longer than that.
    pub(super) fn read_more(&mut self) -> Result<()> {
        let ahead = &mut self.ahead;
        if ahead.bytes.len() > MAX_ROW_BYTES {
            return Err(
                ahead.fault(0, format!("the record that starts here does not end within {} MiB", MAX_ROW_BYTES >> 20))
            );
        }
        let wanted = self.block_bytes.max(ahead.bytes.len());
        ahead.bytes.reserve_exact(wanted);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut ahead.bytes);
        self.ended = read.map_err(|error| in_file(&ahead.path, error))? < wanted;
        Ok(())
    }

    pub(super) fn take(&mut self, length: usize) -> Text {
        let (first_line, bytes) = (self.ahead.line_at(length), self.ahead.bytes.split_off(length));
        let rest = Text { path: self.ahead.path.clone(), bytes, first_line };
        std::mem::replace(&mut self.ahead, rest)
    }
}

impl Text {
    pub(super) fn line_at(&self, offset: usize) -> usize {
        // Old Macs end lines with a carriage return alone.
        let ending = if memchr::memchr(b'\n', &self.bytes).is_some() { b'\n' } else { b'\r' };
        self.first_line + memchr::memchr_iter(ending, &self.bytes[..offset]).count()
    }

    pub(super) fn fault(&self, offset: usize, fault: impl std::fmt::Display) -> Error {
        at_line(&self.path, self.line_at(offset), fault)
    }

    pub(super) fn as_str(&self) -> Result<&str> {
        let advice = "this is not UTF-8; save the file as UTF-8, or set its encoding in the configuration";
        let text = str::from_utf8(&self.bytes).map_err(|error| self.fault(error.valid_up_to(), advice))?;
        // UTF-16 with no byte-order mark is valid UTF-8, with a NUL after each letter.
        if self.first_line == 1 && self.bytes.iter().take(4).any(|byte| *byte == 0) {
            return Err(self.fault(0, advice));
        }
        Ok(text)
    }
}
