//! The worker process. Its standard input brings requests, and its standard output asks for scratch files.

use std::any::Any;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use sqlmoat_contract::types::{Error, Fact};
use sqlmoat_contract::{Call, CappedRows, Connection, Result};

use crate::wire::{Reply, Request, Setup, read_frame, receive_descriptors, write_frame};
use crate::{Attachments, ScratchFiles, confine, out_of_memory};

const STACK_BYTES: usize = 8 << 20;

/// With no request for this long, the worker is at rest.
const PAUSE: Duration = Duration::from_millis(400);

/// At rest for this long, the worker ends and so frees its cache.
const IDLE_LIFE: Duration = Duration::from_secs(600);

/// The host keeps the real deadline, and withdraws the request then.
const NO_DEADLINE: Duration = Duration::from_secs(365 * 86_400);

/// What an engine starts from.
pub struct Start {
    /// [`Launch::settings`](crate::Launch::settings).
    pub settings: Vec<u8>,
    /// The one directory that this process may read.
    pub directory: Option<OwnedFd>,
    /// Its only way to write anything.
    pub scratch: ScratchFiles,
}

struct Worker<Connect> {
    connect: Connect,
    protections: String,
    memory_bytes: u64,
}

/// Confines this process, then serves the engine that `start` makes until the host is gone.
/// `at_rest` is called when requests have stopped coming.
pub fn serve<Connect>(start: impl FnOnce(Start) -> io::Result<Connect>, at_rest: fn()) -> io::Result<()>
where
    Connect: Fn(&Call, Attachments) -> Box<dyn Connection> + Send + Sync + 'static,
{
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let scratch = ScratchFiles(UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?).into());
    // Whatever an engine prints must not be taken for a request.
    // SAFETY: both are open descriptors, and nothing holds a buffer for standard output yet.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    #[cfg(target_os = "linux")]
    // SAFETY: the name is a C string of at most 16 bytes.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"sqlmoat-worker".as_ptr())
    };

    let directory = receive_descriptors(&control)?.pop();
    let (setup, settings): (Setup, _) = read_frame(&control)?;
    let protections = confine::confine(directory.as_ref(), setup.memory_bytes).join(", ");
    let worker = Arc::new(Worker {
        connect: start(Start { settings, directory, scratch })?,
        protections,
        memory_bytes: setup.memory_bytes,
    });

    // This thread does nothing else, so it sees the host's end however busy the engine is.
    let mut resting = false;
    loop {
        control.set_read_timeout(Some(if resting { IDLE_LIFE } else { PAUSE }))?;
        match receive_descriptors(&control) {
            Ok(descriptors) => {
                let worker = worker.clone();
                thread::Builder::new().stack_size(STACK_BYTES).spawn(move || worker.handle(descriptors))?;
                resting = false;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && !resting => {
                resting = Arc::strong_count(&worker) == 1;
                if resting {
                    at_rest();
                }
            }
            Err(_) => return Ok(()),
        }
    }
}

impl<Connect: Fn(&Call, Attachments) -> Box<dyn Connection>> Worker<Connect> {
    fn handle(&self, mut descriptors: Vec<OwnedFd>) -> io::Result<()> {
        let socket = UnixStream::from(descriptors.pop().ok_or(io::ErrorKind::InvalidInput)?);
        let ((request, names), _): ((Request, Vec<String>), _) = read_frame(&socket)?;
        let attachments = names.into_iter().zip(descriptors.into_iter().map(Into::into)).collect();

        let call = Call::new(NO_DEADLINE);
        let (mut watched, withdrawn) = (socket.try_clone()?, call.clone());
        thread::Builder::new().stack_size(64 << 10).spawn(move || {
            let _ = watched.read(&mut [0]);
            withdrawn.stop();
        })?;

        let answer =
            catch_unwind(AssertUnwindSafe(|| self.answer((self.connect)(&call, attachments), request, &socket)));
        // By now the engine has stopped, which is what the last frame and the end of the socket tell the host.
        let sent = write_frame(
            &socket,
            &answer.unwrap_or_else(|panic| Err(self.explain(&*panic))).unwrap_or_else(Reply::Failed),
            &[],
        );
        socket.shutdown(Shutdown::Both).and(sent)
    }

    /// Arrow panics, not aborts, when it is refused memory.
    fn explain(&self, panic: &dyn Any) -> Error {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied())
            .unwrap_or_default();
        if message.contains("failed to allocate") || message.contains("AllocationError") {
            return out_of_memory(self.memory_bytes);
        }
        Error::Invalid(format!("the engine failed on this query ({message:.200}); try writing it another way"))
    }

    fn answer(&self, mut connection: Box<dyn Connection>, request: Request, socket: &UnixStream) -> Result<Reply> {
        Ok(match request {
            Request::About => {
                let protections = Fact { name: "protections".into(), value: self.protections.clone() };
                Reply::About(connection.about()?.into_iter().chain([protections]).collect())
            }
            Request::Tables => Reply::Tables(connection.tables()?),
            Request::Describe(names, depth) => Reply::Described(connection.describe(&names, depth)?),
            Request::Read(statement, limit) => {
                let mut rows = CappedRows::new(connection.read(&statement, limit)?, limit);
                while let Some(batch) = rows.next_encoded()? {
                    write_frame(socket, &Reply::Batch { notes: rows.notes() }, &batch).map_err(|_| Error::Cancelled)?;
                }
                Reply::End
            }
        })
    }
}
