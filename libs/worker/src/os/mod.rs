//! What differs between systems: a pair of sockets, and handing sockets and files to another process.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use self::unix::*;
#[cfg(windows)]
pub(crate) use self::windows::*;

/// A request's socket and its attachments.
pub(crate) const MAX_HANDLES: usize = 64;
