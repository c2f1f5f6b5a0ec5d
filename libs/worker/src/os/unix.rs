use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
pub(crate) use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use sendfd::{RecvWithFd, SendWithFd};

use super::MAX_HANDLES;

/// The host's end of a socket over which it hands things to a worker.
pub(crate) struct Outlet(pub(crate) Socket);

impl Outlet {
    pub(crate) fn send(&self, socket: Option<&Socket>, files: &[&File]) -> io::Result<()> {
        let raw: Vec<_> = files.iter().map(|file| file.as_raw_fd()).chain(socket.map(AsRawFd::as_raw_fd)).collect();
        self.0.send_with_fd(&[socket.is_some().into()], &raw).map(drop)
    }
}

/// Fails with `UnexpectedEof` once the host is gone.
pub(crate) fn receive(from: &Socket) -> io::Result<(Option<Socket>, Vec<File>)> {
    let (mut has_socket, mut raw) = ([0], [-1; MAX_HANDLES]);
    let count = loop {
        match from.recv_with_fd(&mut has_socket, &mut raw) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok((0, _)) => return Err(io::ErrorKind::UnexpectedEof.into()),
            received => break received?.1,
        }
    };
    // SAFETY: the kernel has just opened these for this process, and nothing else knows them.
    let mut owned: Vec<_> = raw[..count].iter().map(|&raw| unsafe { OwnedFd::from_raw_fd(raw) }).collect();
    Ok((owned.pop_if(|_| has_socket == [1]).map(Into::into), owned.into_iter().map(Into::into).collect()))
}

/// The child's end is its standard input.
pub(crate) fn spawn(mut command: Command) -> io::Result<(Child, Outlet)> {
    let (control, input) = Socket::pair()?;
    let child = command.arg0("sqlmoat").stdin(OwnedFd::from(input)).stdout(Stdio::null()).spawn()?;
    Ok((child, Outlet(control)))
}

/// The child's end of what [`spawn`] made.
pub(crate) fn inherited() -> io::Result<Socket> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?.into();
    // ClickHouse looks for the rows of an INSERT on standard input too, and would take the next request for them.
    // SAFETY: both descriptors are open, and nothing of ours reads standard input.
    if unsafe { libc::dup2(File::open("/dev/null")?.as_raw_fd(), libc::STDIN_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    #[cfg(target_os = "linux")]
    {
        // SAFETY: the name is a C string of at most 16 bytes.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"sqlmoat-worker".as_ptr()) };
        // When the machine runs out of memory, it is to kill the largest worker and not the server.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
    Ok(socket)
}

/// Returns whether the cap holds.
pub(crate) fn cap_memory(bytes: u64) -> bool {
    let set_limit = |resource, value| {
        let limit = libc::rlimit { rlim_cur: value, rlim_max: value };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::setrlimit(resource, &limit) == 0 }
    };
    // A core file would hold data, and be left behind.
    set_limit(libc::RLIMIT_CORE, 0);
    // Only Linux counts mapped memory against this limit.
    set_limit(libc::RLIMIT_DATA, bytes) && cfg!(target_os = "linux")
}

/// A query holds each file of its Parquet tables open.
pub(crate) fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            // macOS refuses more, whatever its hard limit says.
            limit.rlim_cur = if cfg!(target_os = "macos") { limit.rlim_max.min(10_240) } else { limit.rlim_max };
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
