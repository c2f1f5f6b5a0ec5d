//! Runs an encoder on a thread of its own, so that the next rows are fetched while these are packed and written.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use sqlmoat_contract::sink_types::Chunk;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use super::quota::Metered;
use super::{Encoder, not_stored};

/// Chunks are handed over once they add up to this much. One group is gathered while the one before it is written.
const GROUP_BYTES: usize = 2 << 20;

/// A smaller chunk counts as this much, so that empty ones cannot be gathered without end.
const MIN_CHUNK_BYTES: usize = 1 << 10;

/// Enough for the most deeply nested column that the guest can send.
const STACK_BYTES: usize = 16 << 20;

pub struct Background {
    group: Vec<Chunk>,
    group_bytes: usize,
    /// None once the thread has been waited for.
    running: Option<Running>,
}

struct Running {
    groups: SyncSender<Vec<Chunk>>,
    thread: JoinHandle<Result<Box<dyn Encoder>>>,
}

impl Background {
    pub fn start(mut encoder: Box<dyn Encoder>) -> Result<Box<dyn Encoder>> {
        let (groups, received) = sync_channel::<Vec<Chunk>>(0);
        let write_all = move || {
            for chunk in received.into_iter().flatten() {
                encoder.write(chunk)?;
            }
            Ok(encoder)
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(write_all).map_err(not_stored)?;
        Ok(Box::new(Self { group: Vec::new(), group_bytes: 0, running: Some(Running { groups, thread }) }))
    }

    fn hand_over(&mut self) -> Result<()> {
        let group = std::mem::take(&mut self.group);
        self.group_bytes = 0;
        if self.running.as_ref().is_some_and(|running| running.groups.send(group).is_ok()) {
            return Ok(());
        }
        // The thread stops taking chunks only when one has failed.
        Err(self.wait().err().unwrap_or_else(stopped))
    }

    /// Gives the encoder back once all that was handed over is written.
    fn wait(&mut self) -> Result<Box<dyn Encoder>> {
        let Running { groups, thread } = self.running.take().ok_or_else(stopped)?;
        drop(groups);
        thread.join().map_err(|_| stopped())?
    }
}

impl Encoder for Background {
    fn write(&mut self, chunk: Chunk) -> Result<()> {
        self.group_bytes += match &chunk {
            Chunk::Text(text) => text.len().max(MIN_CHUNK_BYTES),
            Chunk::Batch(bytes) => bytes.len().max(MIN_CHUNK_BYTES),
            Chunk::Cells(_) => GROUP_BYTES,
        };
        self.group.push(chunk);
        if self.group_bytes >= GROUP_BYTES { self.hand_over() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>, call: &Call) -> Result<(Metered, Vec<String>)> {
        self.hand_over()?;
        self.wait()?.finish(call)
    }
}

/// The file and its share of the quota must not outlive the call.
impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

fn stopped() -> Error {
    Error::Unavailable("the result could not be stored: its writer stopped".into())
}
