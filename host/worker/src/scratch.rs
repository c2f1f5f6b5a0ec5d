//! Temporary files for a worker, which may not create any itself.
//!
//! The host makes them with no name, so none is left however either process ends.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use crate::wire::{receive_descriptors, send_descriptors};

/// The worker's way to ask for an empty file.
pub struct ScratchFiles(pub(crate) Mutex<UnixStream>);

impl ScratchFiles {
    /// A new file, which vanishes when it is closed.
    pub fn create(&self) -> io::Result<File> {
        let mut socket = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        socket.write_all(&[0])?;
        let file = receive_descriptors(&socket)?.pop();
        file.map(File::from).ok_or_else(|| io::Error::other("no file can be made in the temporary directory"))
    }
}

/// The host's side. Returns when the worker is gone.
pub(crate) fn supply(mut socket: UnixStream) -> io::Result<()> {
    while socket.read(&mut [0])? > 0 {
        let file = tempfile::tempfile();
        send_descriptors(&socket, file.as_ref().map(AsFd::as_fd).ok().as_slice())?;
    }
    Ok(())
}
