//! The worker process. One socket brings it requests.

use std::any::Any;
use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::Serialize;
use sqlmoat_contract::types::{Error, Fact, Scope, Written};
use sqlmoat_contract::{Call, CappedRows, Connection, Result};

use crate::os::{self, Socket};
use crate::wire::{Envelope, Reply, Request, Setup, read_frame, write_frame};
use crate::{Attachments, Protections, Unconfined, out_of_memory};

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
    pub directory: Option<File>,
    /// An empty directory of its own, if its source makes one.
    pub scratch: Option<PathBuf>,
    /// What the engine must use before it starts a thread.
    pub unconfined: Unconfined,
}

/// What runs in a worker.
pub trait Engine: Send + Sync + 'static {
    /// Gives one request its access.
    fn connect(&self, call: &Call, scope: &Scope, attachments: Attachments) -> Result<Box<dyn Connection>>;

    /// Whether files have changed in a way that its confinement cannot follow.
    fn is_stale(&self) -> bool {
        false
    }

    /// Runs a statement of the operator's script. No guest can ask for this.
    fn operate(&self, _call: &Call, _sql: &str) -> Result<Written> {
        Err(Error::NotGranted("this engine runs no script".into()))
    }
}

struct Worker {
    started: Result<(Box<dyn Engine>, Protections)>,
    memory_bytes: u64,
}

/// Serves the engine that `start` makes until the host is gone. `at_rest` is called when requests have stopped coming.
pub fn serve(start: impl FnOnce(Start) -> Result<(Box<dyn Engine>, Protections)>, at_rest: fn()) -> io::Result<()> {
    let control = os::inherited()?;
    let directory = os::receive(&control)?.1.pop();
    let (Setup { memory_bytes, scratch }, settings) = read_frame(&control)?;
    let spilled = scratch.clone();
    let started = start(Start { settings, directory, scratch, unconfined: Unconfined { memory_bytes } });
    let worker = Arc::new(Worker { started, memory_bytes });
    // This thread does nothing else, so it sees the host's end however busy the engine is.
    let mut resting = false;
    loop {
        control.set_read_timeout(Some(if resting { IDLE_LIFE } else { PAUSE }))?;
        match os::receive(&control) {
            Ok((Some(socket), files)) => {
                let worker = worker.clone();
                thread::Builder::new().stack_size(STACK_BYTES).spawn(move || worker.handle(socket, files))?;
                resting = false;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && !resting => {
                resting = Arc::strong_count(&worker) == 1;
                if resting {
                    at_rest();
                }
            }
            _ => break,
        }
    }
    // A host that was killed cannot remove what has spilled. The directory itself is beyond a confined worker.
    spilled.map_or(Ok(()), std::fs::remove_dir_all).or(Ok(()))
}

impl Worker {
    fn handle(&self, socket: Socket, files: Vec<File>) -> io::Result<()> {
        let (Envelope { request, scope, claims, names }, _) = read_frame(&socket)?;
        let (engine, protections) = match &self.started {
            Ok(started) => started,
            Err(error) => return write_frame(&socket, &Reply::Broken(error.clone()), &[]),
        };
        let attachments = names.into_iter().zip(files).collect();
        let call = Call::claiming(claims.into_owned().into(), NO_DEADLINE);
        let watched = socket.try_clone()?;
        let withdrawn = call.clone();
        thread::Builder::new().stack_size(512 << 10).spawn(move || {
            let _ = (&watched).read(&mut [0]);
            withdrawn.stop();
        })?;

        let connect = || engine.connect(&call, &scope, attachments);
        let outcome = catch_unwind(AssertUnwindSafe(|| match &*request {
            Request::Ready if engine.is_stale() => Ok((Reply::Stale, Vec::new())),
            Request::Operate(sql) => answer(engine.operate(&call, sql)?),
            request => ask(connect, request, protections, &socket),
        }));
        let (reply, payload) = match outcome.unwrap_or_else(|panic| Err(self.explain(&*panic))) {
            Ok(frame) => frame,
            Err(_) if call.check().is_ok() && engine.is_stale() => (Reply::Stale, Vec::new()),
            Err(error) => (Reply::Failed(error), Vec::new()),
        };
        // By now the engine has stopped, which is what the last frame and the end of the socket tell the host.
        let sent = write_frame(&socket, &reply, &payload);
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
}

fn ask(
    connect: impl FnOnce() -> Result<Box<dyn Connection>>,
    request: &Request,
    protections: &Protections,
    socket: &Socket,
) -> Result<(Reply, Vec<u8>)> {
    match request {
        Request::Ready | Request::Operate(_) => answer(()),
        Request::About => answer([connect()?.about()?, vec![Fact::new("protections", &protections.words)]].concat()),
        Request::CurrentScope => answer(connect()?.current_scope()?),
        Request::CatalogStamp => answer(connect()?.catalog_stamp()?),
        Request::Schemas => answer(connect()?.schemas()?),
        Request::Tables => answer(connect()?.tables()?),
        Request::Describe(names, depth) => answer(connect()?.describe(names, *depth)?),
        Request::Render(statement, format, max_bytes) => answer(connect()?.render(statement, format, *max_bytes)?),
        Request::Write { statement, finish, limit } => answer(connect()?.write(statement, *finish, *limit)?),
        Request::Script { statements, writes, limit } => answer(connect()?.run_script(statements, *writes, *limit)?),
        Request::Read(statement, limit) => {
            let mut connection = connect()?;
            let mut rows = CappedRows::new(connection.read(statement, *limit)?, *limit);
            while let Some(batch) = rows.next_encoded()? {
                write_frame(socket, &Reply::Batch { notes: rows.notes() }, &batch).map_err(|_| Error::Cancelled)?;
            }
            Ok((Reply::End, Vec::new()))
        }
    }
}

fn answer(value: impl Serialize) -> Result<(Reply, Vec<u8>)> {
    Ok((Reply::Answer, postcard::to_stdvec(&value).map_err(|error| Error::Invalid(error.to_string()))?))
}
