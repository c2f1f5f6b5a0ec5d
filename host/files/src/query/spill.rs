//! Spill files that have no name, under one quota.

use std::fs::File;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use datafusion::error::Result;
use datafusion::execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;

use crate::os;

const READ_BYTES: usize = 128 << 10;

/// Makes an empty file that vanishes when it is closed.
pub type ScratchSupply = Box<dyn Fn() -> io::Result<File> + Send + Sync>;

pub(super) struct Spill {
    supply: ScratchSupply,
    quota: Arc<Quota>,
}

struct Quota {
    most: u64,
    used: AtomicU64,
}

impl Spill {
    pub(super) fn new(supply: ScratchSupply, most: u64) -> Self {
        Self { supply, quota: Arc::new(Quota { most, used: 0.into() }) }
    }
}

impl TempFileFactory for Spill {
    fn create_temp_file(&self, _description: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Handle(Arc::new(Scratch { file: (self.supply)()?, length: 0.into(), quota: self.quota.clone() }))))
    }
}

/// Gives its share of the quota back when dropped.
struct Scratch {
    file: File,
    length: AtomicU64,
    quota: Arc<Quota>,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(*self.length.get_mut(), SeqCst);
    }
}

struct Handle(Arc<Scratch>);

impl SpillFile for Handle {
    fn size(&self) -> Option<u64> {
        Some(self.0.length.load(SeqCst))
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let (scratch, mut position) = (self.0.clone(), 0);
        Ok(Box::pin(futures::stream::iter(std::iter::from_fn(move || {
            let mut bytes = vec![0; READ_BYTES];
            let read = os::read_at(&scratch.file, &mut bytes, position).map(|length| {
                position += length as u64;
                (length > 0).then(|| Bytes::from(bytes).slice(..length))
            });
            read.map_err(Into::into).transpose()
        }))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}

impl Write for Handle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (quota, length) = (&self.0.quota, bytes.len() as u64);
        if quota
            .used
            .fetch_update(SeqCst, SeqCst, |used| Some(used + length).filter(|used| *used <= quota.most))
            .is_err()
        {
            return Err(io::Error::other(format!(
                "the query needs more than the {} MiB of disk allowed for spilling",
                quota.most >> 20
            )));
        }
        os::write_all_at(&self.0.file, bytes, self.0.length.fetch_add(length, SeqCst)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Handle {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
