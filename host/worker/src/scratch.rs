//! Temporary files for a worker, which may not create any itself.
//!
//! The host makes them with no name, so none is left however either process ends.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Mutex, PoisonError};

use crate::os::{self, Outlet, Socket};

/// The worker's way to ask for an empty file.
pub struct ScratchFiles(pub(crate) Mutex<Socket>);

impl ScratchFiles {
    /// A new file, which vanishes when it is closed.
    pub fn create(&self) -> io::Result<File> {
        let socket = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (&*socket).write_all(&[0])?;
        let file = os::receive(&socket)?.1.pop();
        file.ok_or_else(|| io::Error::other("no file can be made in the temporary directory"))
    }
}

/// The host's side. Returns when the worker is gone.
pub(crate) fn supply(outlet: Outlet) -> io::Result<()> {
    while (&outlet.0).read(&mut [0])? > 0 {
        outlet.send(None, tempfile::tempfile().as_ref().ok().as_slice())?;
    }
    Ok(())
}
