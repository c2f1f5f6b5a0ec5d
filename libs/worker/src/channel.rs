//! One request to a worker, as the host sees it.

use std::borrow::Cow::Borrowed;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlmoat_contract::Call;
use sqlmoat_contract::types::{Error, Scope};

use crate::Attachments;
use crate::crew::{Death, Seat};
use crate::os::Socket;
use crate::wire::{Envelope, Reply, Request, read_frame, write_frame};

/// How long a worker has to drop a withdrawn request. The call waits, so that no work outlives its turn.
const TIME_TO_STOP: Duration = Duration::from_millis(700);

pub(crate) type Frame = (Reply, Vec<u8>);

pub(crate) enum Fault {
    Died(Death),
    Stale,
    /// The call ended, and the engine says that the request failed.
    Stopped(Error),
    Error(Error),
}

/// Empty once the worker has finished with the request. Dropping it before that withdraws the request.
pub(crate) struct Channel(Option<Open>);

struct Open {
    socket: Socket,
    seat: Arc<Seat>,
    call: Call,
    withdrawn: Option<Instant>,
}

impl Channel {
    pub(crate) fn open(
        seat: Arc<Seat>,
        call: &Call,
        request: &Request,
        scope: &Scope,
        attachments: &Attachments,
    ) -> Result<Self, Fault> {
        let no_socket = |error| Fault::Error(Error::Unavailable(format!("the worker cannot be reached: {error}")));
        let (socket, theirs) = Socket::pair().map_err(no_socket)?;
        socket.set_read_timeout(Some(Call::POLL_INTERVAL)).map_err(no_socket)?;
        socket.set_write_timeout(Some(Call::POLL_INTERVAL)).map_err(no_socket)?;
        let mut open = Open { socket, seat, call: call.clone(), withdrawn: None };

        let (names, files): (Vec<_>, Vec<_>) = attachments.iter().map(|(name, file)| (name.clone(), file)).unzip();
        let sent = open.seat.process.control.send(Some(&theirs), &files);
        drop(theirs);
        let envelope =
            Envelope { request: Borrowed(request), scope: Borrowed(scope), claims: Borrowed(call.claims()), names };
        match sent.and_then(|()| write_frame(&mut open, &envelope, &[])) {
            Err(_) if call.check().is_ok() => Err(Fault::Died(open.seat.end_worker())),
            // If the call has ended, `receive` withdraws whatever part was sent.
            _ => Ok(Self(Some(open))),
        }
    }

    pub(crate) fn receive(&mut self) -> Result<Frame, Fault> {
        let Some(mut open) = self.0.take() else { return Ok((Reply::End, Vec::new())) };
        let frame = read_frame(&mut open);
        if let Err(stop) = open.call.check() {
            // A write that came to its end has taken effect, and a wait for a lock is the cause of a timeout.
            return match open.finish(frame) {
                Some(frame @ (Reply::Answer, _)) => Ok(frame),
                Some((Reply::Failed(cause @ Error::Unavailable(_)), _)) => Err(Fault::Error(cause)),
                Some((Reply::Failed(_), _)) => Err(Fault::Stopped(stop)),
                _ => Err(Fault::Error(stop)),
            };
        }
        match frame.map_err(|_| Fault::Died(open.seat.end_worker()))? {
            (Reply::Broken(error), _) => {
                open.seat.end_worker();
                Err(Fault::Error(error))
            }
            (Reply::Failed(error), _) => Err(Fault::Error(error)),
            (Reply::Stale, _) => Err(Fault::Stale),
            frame => {
                self.0 = matches!(frame.0, Reply::Batch { .. }).then_some(open);
                Ok(frame)
            }
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let Some(mut open) = self.0.take() else { return };
        open.withdraw();
        let frame = read_frame(&mut open);
        open.finish(frame);
    }
}

impl Open {
    fn withdraw(&mut self) {
        if self.withdrawn.is_none() {
            let _ = self.socket.shutdown(Shutdown::Write);
            self.withdrawn = Some(Instant::now());
        }
    }

    /// Reads on from `frame` to the last one, which shows that the engine has really stopped.
    fn finish(mut self, mut frame: io::Result<Frame>) -> Option<Frame> {
        while matches!(frame, Ok((Reply::Batch { .. }, _))) {
            frame = read_frame(&mut self);
        }
        if frame.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::TimedOut) {
            self.seat.report_stuck();
        }
        frame.ok()
    }
}

/// Reads for as long as the call has time. Then it withdraws the request, and reads for as long as that may take.
impl Read for Open {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.withdrawn.is_none_or(|withdrawn| withdrawn.elapsed() < TIME_TO_STOP) {
            if self.call.check().is_err() {
                self.withdraw();
            }
            match (&self.socket).read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

/// Writes for as long as the call has time, since a frozen worker reads nothing.
impl Write for Open {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        while self.call.check().is_ok() {
            match (&self.socket).write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
