//! One request to a worker, as the host sees it.

use std::borrow::Cow::Borrowed;
use std::io::{self, Read};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use sqlmoat_contract::Call;
use sqlmoat_contract::types::{Error, Scope};

use crate::Attachments;
use crate::os::Socket;
use crate::process::{Death, Process};
use crate::wire::{Envelope, Reply, Request, read_frame, write_frame};

/// How long a worker has to drop a withdrawn request before it is killed.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

pub(crate) enum Fault {
    Died(Death),
    Stale,
    Error(Error),
}

pub(crate) struct Channel {
    /// None once the worker has finished with the request.
    open: Option<Open>,
    call: Call,
}

struct Open {
    socket: Socket,
    process: Arc<Process>,
}

impl Channel {
    pub(crate) fn open(
        process: Arc<Process>,
        call: &Call,
        request: &Request,
        scope: &Scope,
        attachments: &Attachments,
    ) -> Result<Self, Fault> {
        let no_socket = |error| Fault::Error(Error::Unavailable(format!("the worker cannot be reached: {error}")));
        let (socket, theirs) = Socket::pair().map_err(no_socket)?;
        socket.set_read_timeout(Some(Call::POLL_INTERVAL)).map_err(no_socket)?;
        process.requests.fetch_add(1, Ordering::SeqCst);
        let open = Open { socket, process };

        let (names, files): (Vec<_>, Vec<_>) = attachments.iter().map(|(name, file)| (name.clone(), file)).unzip();
        let sent = open.process.control.send(Some(&theirs), &files);
        drop(theirs);
        let envelope =
            Envelope { request: Borrowed(request), scope: Borrowed(scope), claims: Borrowed(call.claims()), names };
        sent.and_then(|()| write_frame(&open.socket, &envelope, &[])).map_err(|_| Fault::Died(open.process.end()))?;
        Ok(Self { open: Some(open), call: call.clone() })
    }

    pub(crate) fn receive(&mut self) -> Result<(Reply, Vec<u8>), Fault> {
        let Some(open) = &self.open else { return Ok((Reply::End, Vec::new())) };
        let frame = read_frame(Patiently { socket: &open.socket, call: &self.call });
        if frame.is_err() {
            self.call.check().map_err(Fault::Error)?;
        }
        let frame = frame.map_err(|_| Fault::Died(open.process.end()));
        if matches!(frame, Ok((Reply::Broken(_), _))) {
            open.process.end();
        }
        if !matches!(frame, Ok((Reply::Batch { .. }, _))) {
            self.open = None;
        }
        match frame? {
            (Reply::Failed(error) | Reply::Broken(error), _) => Err(Fault::Error(error)),
            (Reply::Stale, _) => Err(Fault::Stale),
            frame => Ok(frame),
        }
    }
}

impl Drop for Channel {
    /// Withdraws the request, and sees in the background that the worker really stops.
    fn drop(&mut self) {
        let Some(open) = self.open.take() else { return };
        let _ = open.socket.shutdown(Shutdown::Write);
        let _ = std::thread::Builder::new().spawn(move || {
            let mut rest = Patiently { socket: &open.socket, call: &Call::new(TIME_TO_STOP) };
            if io::copy(&mut rest, &mut io::sink()).is_err_and(|error| error.kind() == io::ErrorKind::TimedOut) {
                open.process.end();
            }
        });
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.process.requests.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Reads for as long as the call has time.
struct Patiently<'a> {
    socket: &'a Socket,
    call: &'a Call,
}

impl Read for Patiently<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.call.check().is_ok() {
            match self.socket.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
