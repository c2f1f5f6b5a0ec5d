//! Packets on a stream: each is three bytes of length, a sequence number and a payload.

use mysql_common::constants::{Command, MAX_PAYLOAD_LEN};
use sqlmoat_contract::ipc::{MAX_ROW_BYTES, row_too_large};
use sqlmoat_contract::{Call, Result};
use sqlmoat_dial::Stream;

const HEADER_BYTES: usize = 4;
const BUFFER_BYTES: usize = 32 << 10;

pub(crate) struct Wire {
    pub(crate) stream: Stream,
    /// What was received. `start..end` is still unread.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// What is queued, to be sent in one piece before the next read.
    outgoing: Vec<u8>,
    sequence: u8,
}

impl Wire {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream, buffer: vec![0; BUFFER_BYTES], start: 0, end: 0, outgoing: Vec::new(), sequence: 0 }
    }

    /// Queues a command. The server answers commands in order.
    pub(crate) fn command(&mut self, command: Command, body: &[u8]) {
        self.sequence = 0;
        self.answer(&[&[command as u8], body].concat());
    }

    /// Queues SQL that has no parameters.
    pub(crate) fn query(&mut self, sql: &str) {
        self.command(Command::COM_QUERY, sql.as_bytes());
    }

    /// Queues the next packet of an exchange.
    pub(crate) fn answer(&mut self, mut payload: &[u8]) {
        loop {
            let (part, rest) = payload.split_at(payload.len().min(MAX_PAYLOAD_LEN));
            self.outgoing.extend(&part.len().to_le_bytes()[..3]);
            self.outgoing.push(self.sequence);
            self.outgoing.extend(part);
            self.sequence = self.sequence.wrapping_add(1);
            if part.len() < MAX_PAYLOAD_LEN {
                return;
            }
            payload = rest;
        }
    }

    pub(crate) fn flush(&mut self, call: &Call) -> Result<()> {
        self.stream.send(&std::mem::take(&mut self.outgoing), call)
    }

    /// The next payload. One that is too large fails before it is received.
    pub(crate) fn packet(&mut self, call: &Call) -> Result<&[u8]> {
        self.flush(call)?;
        let mut length = 0;
        loop {
            self.fill(length + HEADER_BYTES, call)?;
            let header = &self.buffer[self.start + length..];
            let part = u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize;
            self.sequence = header[3].wrapping_add(1);
            if length + part > MAX_ROW_BYTES {
                return Err(row_too_large());
            }
            // A long payload comes in parts. Those so far move over this header, to join the next.
            self.buffer.copy_within(self.start..self.start + length, self.start + HEADER_BYTES);
            self.start += HEADER_BYTES;
            length += part;
            self.fill(length, call)?;
            if part < MAX_PAYLOAD_LEN {
                self.start += length;
                return Ok(&self.buffer[self.start - length..self.start]);
            }
        }
    }

    /// Waits until `count` bytes are unread.
    fn fill(&mut self, count: usize, call: &Call) -> Result<()> {
        if self.end - self.start >= count {
            return Ok(());
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let size = count.max(BUFFER_BYTES);
        self.buffer.reserve_exact(size.saturating_sub(self.buffer.len()));
        self.buffer.resize(size, 0);
        self.buffer.shrink_to(size);
        while self.end < count {
            self.end += self.stream.receive(&mut self.buffer[self.end..], call)?;
        }
        Ok(())
    }

    pub(crate) fn has_unread(&self) -> bool {
        self.start < self.end
    }

    /// Whether a large row has left it holding more memory than an idle connection should.
    pub(crate) fn is_swollen(&self) -> bool {
        self.buffer.len() > BUFFER_BYTES
    }

    /// Throws away what arrives, and says whether the connection ended before `call` did.
    pub(crate) fn ends_within(&mut self, call: &Call) -> bool {
        while call.check().is_ok() {
            if self.stream.receive(&mut self.buffer, call).is_err() {
                return call.check().is_ok();
            }
        }
        false
    }
}
