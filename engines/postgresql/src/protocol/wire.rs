//! One connection's messages, with a bound on the memory that each can take.

use sqlmoat_contract::{Call, Result, ipc};
use sqlmoat_dial::Stream;

use super::{Body, Failure, Fault, Outbox, Step, tag, unexpected};

const BUFFER_BYTES: usize = 64 << 10;
/// A tag, and a length that counts itself.
const HEADER_BYTES: usize = 5;
/// For any message but a row, and for all the rows of a query of our own.
const MAX_OTHER_BYTES: usize = 4 << 20;

/// A row of a query of our own. NULL is empty.
pub(crate) type TextRow = Vec<String>;

pub(crate) struct Wire {
    pub(crate) stream: Stream,
    buffer: Vec<u8>,
    /// The part of `buffer` that has arrived and is not yet read.
    unread: std::ops::Range<usize>,
    /// The longest row that will be held.
    pub(crate) max_row_bytes: usize,
    /// The server's major version, once it has said.
    pub(crate) version: u32,
    /// How many `ReadyForQuery` messages are yet to be read.
    owed: usize,
    /// Whether the server may still be working on a statement.
    pub(crate) is_busy: bool,
    /// Whether the next message can no longer be found, or will never come.
    pub(crate) is_broken: bool,
    /// Whether the exchange that is being read has failed.
    has_failed: bool,
    /// Whether the last exchange succeeded and left no transaction open.
    ended_clean: bool,
}

impl Wire {
    pub(crate) fn new(stream: Stream) -> Self {
        Self {
            stream,
            buffer: vec![0; BUFFER_BYTES],
            unread: 0..0,
            max_row_bytes: ipc::MAX_ROW_BYTES,
            version: 0,
            owed: 0,
            is_busy: false,
            is_broken: false,
            has_failed: false,
            ended_clean: false,
        }
    }

    pub(crate) fn send(&mut self, outbox: &Outbox, call: &Call) -> Result<()> {
        self.owed += outbox.endings;
        self.stream.send(&outbox.bytes, call).inspect_err(|_| self.is_broken = true)
    }

    /// The next message that answers something. The server's error is a fault.
    pub(crate) fn next(&mut self, call: &Call) -> Step<(u8, Body<'_>)> {
        loop {
            let (tag, place) = self.frame(call)?;
            match tag {
                tag::NOTICE | tag::NOTIFICATION => {}
                tag::PARAMETER_STATUS => {
                    let mut body = Body(&self.buffer[place]);
                    if body.text()? == "server_version" {
                        let version = body.text()?;
                        let major = version.split(|letter: char| !letter.is_ascii_digit()).next();
                        self.version = major.and_then(|major| major.parse().ok()).unwrap_or(0);
                    }
                }
                tag::ERROR => {
                    let failure = Failure::read(Body(&self.buffer[place]))?;
                    self.is_busy = false;
                    self.has_failed = true;
                    self.is_broken |= failure.is_fatal;
                    return Err(Fault::Server(failure.into()));
                }
                tag::READY => {
                    self.is_busy = false;
                    self.owed = self.owed.saturating_sub(1);
                    self.ended_clean = !std::mem::take(&mut self.has_failed) && self.buffer[place.clone()] == *b"I";
                    return Ok((tag, Body(&self.buffer[place])));
                }
                _ => return Ok((tag, Body(&self.buffer[place]))),
            }
        }
    }

    pub(crate) fn expect(&mut self, wanted: u8, call: &Call) -> Step<Body<'_>> {
        match self.next(call)? {
            (tag, body) if tag == wanted => Ok(body),
            _ => Err(unexpected().into()),
        }
    }

    /// The answer to [`Outbox::run`], or to one statement of a script.
    pub(crate) fn rows(&mut self, call: &Call) -> Step<Vec<TextRow>> {
        let mut rows = Vec::new();
        let mut bytes = 0;
        loop {
            match self.next(call)? {
                (tag::PARSE_COMPLETE | tag::BIND_COMPLETE | tag::ROW_DESCRIPTION, _) => {}
                (tag::DATA_ROW, mut body) if bytes < MAX_OTHER_BYTES => {
                    bytes += body.0.len();
                    let cells = (0..body.count()?).map(|_| body.cell());
                    let texts = cells.map(|cell| Ok(String::from_utf8_lossy(cell?.unwrap_or_default()).into()));
                    rows.push(texts.collect::<Result<_>>()?);
                }
                (tag::COMMAND_COMPLETE, _) => return Ok(rows),
                _ => return Err(unexpected().into()),
            }
        }
    }

    /// Passes over what has already arrived, in case the statement's end is there.
    pub(crate) fn skip_arrived(&mut self) {
        let expired = Call::new(std::time::Duration::ZERO);
        while self.is_busy && self.next(&expired).is_ok() {}
    }

    /// Reads all that is owed. True if the connection is then open, outside a transaction and free of errors.
    pub(crate) fn settle(&mut self, call: &Call) -> bool {
        while self.owed > 0 {
            if matches!(self.next(call), Err(Fault::Other(_))) {
                return false;
            }
        }
        self.ended_clean && !self.is_broken && self.unread.is_empty() && self.stream.is_quiet()
    }

    /// Gives back the memory that a long row took.
    pub(crate) fn shrink(&mut self) {
        if self.buffer.len() > BUFFER_BYTES {
            self.move_to_front();
            self.buffer.truncate(BUFFER_BYTES.max(self.unread.end));
            self.buffer.shrink_to_fit();
        }
    }

    /// The next message's tag, and where its body is in the buffer. Nothing is lost if the call stops.
    fn frame(&mut self, call: &Call) -> Result<(u8, std::ops::Range<usize>)> {
        self.fill(HEADER_BYTES, call)?;
        let mut header = Body(&self.buffer[self.unread.clone()]);
        let [tag] = header.array()?;
        let length = header.number()? as usize;
        let max_bytes = if tag == tag::DATA_ROW { self.max_row_bytes } else { MAX_OTHER_BYTES };
        if !(HEADER_BYTES - 1..=max_bytes).contains(&length) {
            self.is_broken = true;
            // An error can quote a whole value. Before a sign-in, this is more likely some other protocol.
            let is_value = self.version > 0 && length > max_bytes;
            return Err(if is_value { ipc::row_too_large() } else { unexpected() });
        }
        self.fill(1 + length, call)?;
        let body = self.unread.start + HEADER_BYTES..self.unread.start + 1 + length;
        self.unread.start = body.end;
        Ok((tag, body))
    }

    fn fill(&mut self, wanted: usize, call: &Call) -> Result<()> {
        while self.unread.len() < wanted {
            call.check()?;
            self.move_to_front();
            if self.buffer.len() < wanted {
                self.buffer.reserve_exact(wanted - self.buffer.len());
                self.buffer.resize(wanted, 0);
            }
            match self.stream.receive(&mut self.buffer[self.unread.end..], call) {
                Ok(count) => self.unread.end += count,
                Err(error) => {
                    self.is_broken |= call.check().is_ok();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn move_to_front(&mut self) {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
    }
}
