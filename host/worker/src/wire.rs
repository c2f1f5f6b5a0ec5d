//! What passes between the host and a worker.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use sendfd::{RecvWithFd, SendWithFd};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlmoat_contract::types::{Depth, Error, Fact, Statement, Table, TableEntry, TableName};

/// The most that either side will hold for one part of a frame.
const MAX_PART_BYTES: usize = 64 << 20;

/// A request's socket and its attachments.
pub(crate) const MAX_DESCRIPTORS: usize = 64;

/// The first frame, whose payload is the engine's own settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) memory_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    About,
    Read(Statement, Option<u32>),
    Tables,
    Describe(Vec<TableName>, Depth),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    About(Vec<Fact>),
    /// The payload is a batch, and more replies follow.
    Batch {
        notes: Vec<String>,
    },
    End,
    Tables(Vec<TableEntry>),
    Described(Vec<Result<Table, Error>>),
    Failed(Error),
}

/// Writes two lengths, a message, and a payload that is not copied.
pub(crate) fn write_frame(mut socket: &UnixStream, message: &impl Serialize, payload: &[u8]) -> io::Result<()> {
    let message = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let lengths = [message.len(), payload.len()].map(|length| (length as u64).to_le_bytes());
    socket.write_all(&[lengths.as_flattened(), &message].concat())?;
    socket.write_all(payload)
}

pub(crate) fn read_frame<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<(T, Vec<u8>)> {
    let mut lengths = [[0; 8]; 2];
    socket.read_exact(lengths.as_flattened_mut())?;
    let [message, payload] = lengths.map(|length| {
        let length = usize::try_from(u64::from_le_bytes(length)).ok().filter(|length| *length <= MAX_PART_BYTES);
        let mut part = vec![0; length.ok_or(io::ErrorKind::FileTooLarge)?];
        socket.read_exact(&mut part).map(|()| part)
    });
    Ok((postcard::from_bytes(&message?).map_err(io::Error::other)?, payload?))
}

pub(crate) fn send_descriptors(socket: &UnixStream, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let raw: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    socket.send_with_fd(&[0], &raw).map(drop)
}

/// Fails with `UnexpectedEof` once the other side is gone.
pub(crate) fn receive_descriptors(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut raw = [-1; MAX_DESCRIPTORS];
    loop {
        return match socket.recv_with_fd(&mut [0], &mut raw) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            // SAFETY: the kernel has just opened these for this process, and nothing else knows them.
            received => Ok(raw[..received?.1].iter().map(|&raw| unsafe { OwnedFd::from_raw_fd(raw) }).collect()),
        };
    }
}
