//! Standard input, read on the runtime's own thread where the system allows it.

use tokio::io::AsyncRead;

pub fn open() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    if let Some(watched) = unix::Watched::new() {
        return Box::new(watched);
    }
    Box::new(tokio::io::stdin())
}

#[cfg(unix)]
mod unix {
    use std::io::{self, Stdin};
    use std::pin::Pin;
    use std::task::{Context, Poll, ready};

    use tokio::io::unix::AsyncFd;
    use tokio::io::{AsyncRead, Interest, ReadBuf};

    /// A pipe, socket or terminal. It is left blocking, since other processes may share that flag.
    pub struct Watched(AsyncFd<Stdin>);

    impl Watched {
        /// Fails for a file, which is always ready and so cannot be watched.
        pub fn new() -> Option<Self> {
            // SAFETY: this process never closes or replaces its standard input.
            unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }.ok().map(Self)
        }
    }

    impl AsyncRead for Watched {
        fn poll_read(
            self: Pin<&mut Self>,
            context: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            loop {
                let mut readiness = ready!(self.0.poll_read_ready(context))?;
                if let Ok(length) = readiness.try_io(|_| read_if_ready(buffer.initialize_unfilled())) {
                    return Poll::Ready(length.map(|length| buffer.advance(length)));
                }
            }
        }
    }

    fn read_if_ready(buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
        // SAFETY: each call gets a live buffer and its true length.
        let length = unsafe {
            if libc::poll(&mut input, 1, 0) == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            libc::read(input.fd, buffer.as_mut_ptr().cast(), buffer.len())
        };
        usize::try_from(length).map_err(|_| io::Error::last_os_error())
    }
}
