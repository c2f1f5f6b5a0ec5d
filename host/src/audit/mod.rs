//! The audit log: a line of JSON for each call, from what the host saw. It holds no parameter, row or error text.

mod line;

use sqlmoat_contract::locked;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Instant, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};

pub use self::line::{Approval, Purpose, Reason, Trail};

pub struct AuditLog(Mutex<Writer>);

struct Writer {
    file: File,
    /// The lines that the file would not take. No call starts while there are any, so they are few.
    unwritten: VecDeque<String>,
    /// Whether the file ends in the middle of a line.
    is_torn: bool,
}

impl Writer {
    fn catch_up(&mut self) -> io::Result<()> {
        while let Some(line) = self.unwritten.pop_front() {
            self.append(&line).inspect_err(|_| self.unwritten.push_front(line.clone()))?;
        }
        Ok(())
    }

    /// Adds the whole line, or nothing.
    fn append(&mut self, line: &str) -> io::Result<()> {
        if self.is_torn {
            self.file.write_all(b"\n")?;
            self.is_torn = false;
        }
        let mut written = 0;
        while written < line.len() {
            match self.file.write(&line.as_bytes()[written..]) {
                Ok(count) if count > 0 => written += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                failed => {
                    self.is_torn = written > 0 && self.take_back(written as u64).is_err();
                    return Err(failed.err().unwrap_or(io::ErrorKind::WriteZero.into()));
                }
            }
        }
        Ok(())
    }

    /// Fails on a file that may only grow, and if another process has added to it since.
    fn take_back(&mut self, bytes: u64) -> io::Result<()> {
        match self.file.stream_position()? {
            end if end == self.file.metadata()?.len() && end >= bytes => self.file.set_len(end - bytes),
            _ => Err(io::ErrorKind::Other.into()),
        }
    }
}

/// As after a crash. Only a plain file is read, since reading a pipe would take from it.
fn ends_mid_line(path: &Path) -> io::Result<bool> {
    let mut last = *b"\n";
    if path.metadata()?.is_file() {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last != *b"\n")
}

impl AuditLog {
    /// The log holds SQL, so only its owner may read it.
    pub fn open(path: &Path) -> io::Result<Arc<Self>> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.create(true).append(true).open(path)?;
        let writer = Writer { file, unwritten: VecDeque::new(), is_torn: ends_mid_line(path).unwrap_or(false) };
        Ok(Arc::new(Self(writer.into())))
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        locked(&self.0)
    }

    /// Fails while an earlier call's line cannot be written, and then the call must not run.
    pub fn begin(self: &Arc<Self>, caller: &str, tool: &str) -> io::Result<Entry> {
        self.writer().catch_up()?;
        Ok(Entry { log: Some(self.clone()), began: Instant::now(), trail: Trail::new(caller, tool) })
    }
}

/// A call in progress. If it is dropped, the client withdrew it.
pub struct Entry {
    log: Option<Arc<AuditLog>>,
    began: Instant,
    pub trail: Trail,
}

impl Entry {
    pub fn finish(&mut self, outcome: &'static str) -> io::Result<()> {
        let Some(log) = self.log.take() else { return Ok(()) };
        let line = self.trail.line(outcome, self.began.elapsed())? + "\n";
        let mut writer = log.writer();
        writer.unwritten.push_back(line);
        writer.catch_up()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Err(error) = self.finish("cancelled") {
            eprintln!("sqlmoat: the audit log: {error}");
        }
    }
}

pub fn timestamp(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Millis, true)
}
