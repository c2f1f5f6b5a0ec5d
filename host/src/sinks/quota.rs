//! Disk space, reserved before it is used and given back when its holder is dropped.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

pub struct Quota {
    most: u64,
    used: AtomicU64,
    /// What it covers, for the error.
    subject: &'static str,
    /// A larger quota, which it is a part of.
    whole: Option<Arc<Quota>>,
}

impl Quota {
    pub fn new(most: u64, subject: &'static str) -> Arc<Self> {
        Arc::new(Self { most, used: 0.into(), subject, whole: None })
    }

    /// A quota of one in `parts` of this one.
    pub fn part(self: &Arc<Self>, parts: u64, subject: &'static str) -> Arc<Self> {
        Arc::new(Self { most: self.most / parts, used: 0.into(), subject, whole: Some(self.clone()) })
    }

    pub fn share(self: &Arc<Self>) -> Share {
        Share { quota: self.clone(), bytes: 0, of_whole: self.whole.as_ref().map(|whole| whole.share().into()) }
    }
}

pub struct Share {
    quota: Arc<Quota>,
    bytes: u64,
    of_whole: Option<Box<Share>>,
}

impl Share {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let Quota { most, used, subject, .. } = &*self.quota;
        let reserved = used.fetch_update(SeqCst, SeqCst, |used| Some(used + bytes as u64).filter(|used| used <= most));
        reserved.map_err(|_| {
            Error::TooLarge(format!("{subject} may take {} MiB in all, so nothing was stored", most >> 20))
        })?;
        self.bytes += bytes as u64;
        self.of_whole.as_mut().map_or(Ok(()), |share| share.grow(bytes))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(self.bytes, SeqCst);
    }
}

/// A file whose every byte is counted against a quota.
pub struct Metered {
    pub file: File,
    pub share: Share,
}

impl Metered {
    pub fn bytes(&self) -> u64 {
        self.share.bytes
    }

    /// A share for a working copy. It has a quota of its own, so as not to halve this one.
    pub fn working_share(&self) -> Share {
        Quota::new(self.share.quota.most, self.share.quota.subject).share()
    }
}

impl Write for Metered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.share.grow(bytes.len()).map_err(io::Error::other)?;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
