//! Windows has no socket pairs, so each is a TCP connection on loopback. The host copies handles into the worker.

use sqlmoat_contract::locked;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::windows::io::{AsHandle, AsRawHandle, AsRawSocket, FromRawHandle, FromRawSocket, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::Networking::WinSock::*;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess, GetProcessId};

const TICKET_BYTES: usize = size_of::<WSAPROTOCOL_INFOW>();
const FOREVER: i32 = -1;
/// A socket that has room takes this much without waiting.
const WRITE_BYTES: usize = 64 << 10;

/// It waits by polling, since Winsock's own timeout can lose data.
pub(crate) struct Socket {
    stream: TcpStream,
    read_patience_ms: AtomicI32,
    write_patience_ms: AtomicI32,
}

impl Socket {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true).map(|()| Self {
            stream,
            read_patience_ms: FOREVER.into(),
            write_patience_ms: FOREVER.into(),
        })
    }

    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let own = TcpStream::connect(listener.local_addr()?)?;
        loop {
            // Another process may have connected first.
            let (other, peer) = listener.accept()?;
            if peer == own.local_addr()? {
                return Ok((Self::new(own)?, Self::new(other)?));
            }
        }
    }

    pub(crate) fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_patience_ms.store(milliseconds(timeout), Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_patience_ms.store(milliseconds(timeout), Ordering::Relaxed);
        Ok(())
    }

    fn wait_for(&self, events: WSAPOLL_EVENT_FLAGS, patience_ms: &AtomicI32) -> io::Result<()> {
        let mut watched = WSAPOLLFD { fd: self.stream.as_raw_socket() as SOCKET, events, revents: 0 };
        // SAFETY: the pointer is to one live struct.
        match unsafe { WSAPoll(&mut watched, 1, patience_ms.load(Ordering::Relaxed)) } {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // Shutting the reading side can reset the connection, and lose what was last written.
        self.stream.shutdown(if how == Shutdown::Both { Shutdown::Write } else { how })
    }

    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        Self::new(self.stream.try_clone()?)
    }

    /// What lets `process` open this socket.
    fn ticket(&self, process: &OwnedHandle) -> io::Result<[u8; TICKET_BYTES]> {
        let mut info = WSAPROTOCOL_INFOW::default();
        // SAFETY: both handles are open, and the struct is plain numbers with no padding.
        unsafe {
            match WSADuplicateSocketW(
                self.stream.as_raw_socket() as SOCKET,
                GetProcessId(process.as_raw_handle()),
                &mut info,
            ) {
                0 => Ok(std::mem::transmute::<WSAPROTOCOL_INFOW, [u8; TICKET_BYTES]>(info)),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }

    fn redeem(mut from: impl Read) -> io::Result<Self> {
        let mut ticket = [0; TICKET_BYTES];
        from.read_exact(&mut ticket)?;
        // SAFETY: any bytes are a valid struct, and a socket that opens is this process's alone.
        unsafe {
            let info = std::mem::transmute::<[u8; TICKET_BYTES], WSAPROTOCOL_INFOW>(ticket);
            let flags = WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT;
            match WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &info, 0, flags) {
                INVALID_SOCKET => Err(io::Error::last_os_error()),
                socket => Self::new(TcpStream::from_raw_socket(socket as _)),
            }
        }
    }
}

fn milliseconds(timeout: Option<Duration>) -> i32 {
    timeout.map_or(FOREVER, |timeout| timeout.as_millis() as i32)
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_for(POLLRDNORM, &self.read_patience_ms)?;
        (&self.stream).read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait_for(POLLWRNORM, &self.write_patience_ms)?;
        (&self.stream).write(&bytes[..bytes.len().min(WRITE_BYTES)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The host's end of a socket over which it hands things to a worker.
pub(crate) struct Outlet(pub(crate) Socket, Mutex<OwnedHandle>);

impl Outlet {
    pub(crate) fn send(&self, socket: Option<&Socket>, files: &[&File]) -> io::Result<()> {
        let process = locked(&self.1);
        let mut message = vec![socket.is_some().into(), files.len() as u8];
        message.extend(socket.map(|socket| socket.ticket(&process)).transpose()?.into_iter().flatten());
        for file in files {
            let mut theirs = std::ptr::null_mut();
            // SAFETY: all three handles are open.
            if unsafe {
                DuplicateHandle(
                    GetCurrentProcess(),
                    file.as_raw_handle(),
                    process.as_raw_handle(),
                    &mut theirs,
                    0,
                    0,
                    DUPLICATE_SAME_ACCESS,
                )
            } == 0
            {
                return Err(io::Error::last_os_error());
            }
            message.extend((theirs as usize).to_le_bytes());
        }
        (&self.0).write_all(&message)
    }
}

/// Fails with `UnexpectedEof` once the host is gone.
pub(crate) fn receive(mut from: &Socket) -> io::Result<(Option<Socket>, Vec<File>)> {
    let [mut has_socket, mut count] = [[0]; 2];
    from.read_exact(&mut has_socket)?;
    let mut rest = &from.stream;
    rest.read_exact(&mut count)?;
    let socket = (has_socket == [1]).then(|| Socket::redeem(rest)).transpose()?;
    let file = |_| {
        let mut handle = [0; size_of::<usize>()];
        // SAFETY: the host has just opened it in this process, and nothing else knows it.
        rest.read_exact(&mut handle).map(|()| unsafe { File::from_raw_handle(usize::from_le_bytes(handle) as _) })
    };
    Ok((socket, (0..count[0]).map(file).collect::<io::Result<_>>()?))
}

/// The ticket for the child's end comes on its standard input.
pub(crate) fn spawn(mut command: Command) -> io::Result<(Child, Outlet)> {
    // Winsock does not start without it.
    command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
    let mut child = command.creation_flags(CREATE_NO_WINDOW).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let mut input = child.stdin.take().expect("it is piped");
    let ((own, theirs), process) = (Socket::pair()?, child.as_handle().try_clone_to_owned()?);
    input.write_all(&theirs.ticket(&process)?)?;
    Ok((child, Outlet(own, process.into())))
}

/// The child's end of what [`spawn`] made.
pub(crate) fn inherited() -> io::Result<Socket> {
    // SAFETY: the pointer is to a live struct.
    unsafe { WSAStartup(0x202, &mut WSADATA::default()) };
    Socket::redeem(io::stdin())
}

/// There is no cap here.
pub(crate) fn cap_memory(_bytes: u64) -> bool {
    false
}

/// There is no low limit here.
pub(crate) fn allow_many_files() {}
