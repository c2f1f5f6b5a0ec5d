//! An open connection, whose every wait ends when the call does.

use std::io::{self, ErrorKind, Read, Write};

use rustls::ClientConnection;
use rustls::pki_types::ServerName;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::Tls;
use crate::bastion::Tunnel;
use crate::socket::Socket;

/// A connection to a server. Dropping it closes it, and ends its `ssh`.
///
/// An operation fails with the call's own error if that stops while it waits, and otherwise with `Unavailable`.
pub struct Stream {
    socket: Socket,
    tls: Option<Box<ClientConnection>>,
    tunnel: Option<Tunnel>,
}

trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

impl Stream {
    pub(crate) fn new(socket: Socket, tunnel: Option<Tunnel>) -> io::Result<Self> {
        socket.options().set_read_timeout(Some(Call::POLL_INTERVAL))?;
        socket.options().set_write_timeout(Some(Call::POLL_INTERVAL))?;
        Ok(Self { socket, tls: None, tunnel })
    }

    /// Encrypts everything from here on. `host` is the name that the certificate may have to bear.
    pub fn start_tls(&mut self, tls: &Tls, host: &str, call: &Call) -> Result<()> {
        let failed = |reason: String| Error::Unavailable(format!("TLS with the server failed: {reason}"));
        let name = ServerName::try_from(host.to_owned()).map_err(|error| failed(error.to_string()))?;
        let mut session = ClientConnection::new(tls.config()?, name).map_err(|error| failed(error.to_string()))?;
        while session.is_handshaking() {
            match session.complete_io(&mut self.socket) {
                Err(error) if !is_wait(&error) => return Err(failed(error.to_string())),
                _ => call.check()?,
            }
        }
        self.tls = Some(Box::new(session));
        Ok(())
    }

    /// Whether [`start_tls`](Self::start_tls) has succeeded.
    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// The server's own certificate in DER, for binding a sign-in to the channel.
    pub fn server_certificate(&self) -> Option<&[u8]> {
        Some(self.tls.as_ref()?.peer_certificates()?.first()?)
    }

    /// Sends all of `bytes`. After a failure some of them may have been sent.
    pub fn send(&mut self, mut bytes: &[u8], call: &Call) -> Result<()> {
        while !bytes.is_empty() {
            let sent = self.patiently(call, |stream| stream.write(bytes))?;
            bytes = &bytes[sent..];
            self.patiently(call, |stream| stream.flush())?;
        }
        Ok(())
    }

    /// Waits for at least one byte, and says how many it put in `buffer`. Nothing is lost if the call stops, so the
    /// stream can be read on under another call.
    pub fn receive(&mut self, buffer: &mut [u8], call: &Call) -> Result<usize> {
        match self.patiently(call, |stream| stream.read(buffer))? {
            0 => Err(self.lost(&ErrorKind::UnexpectedEof.into())),
            count => Ok(count),
        }
    }

    /// Whether an idle connection is still open and has been sent nothing. It never waits. If not, drop the stream.
    pub fn is_quiet(&mut self) -> bool {
        if self.socket.options().set_nonblocking(true).is_err() {
            return false;
        }
        let is_quiet = self.attempt(|stream| stream.read(&mut [0])).is_err_and(|error| is_wait(&error));
        self.socket.options().set_nonblocking(false).is_ok() && is_quiet
    }

    fn attempt<T>(&mut self, operation: impl FnOnce(&mut dyn Duplex) -> io::Result<T>) -> io::Result<T> {
        match &mut self.tls {
            Some(session) => operation(&mut rustls::Stream::new(&mut **session, &mut self.socket)),
            None => operation(&mut self.socket),
        }
    }

    fn patiently<T>(&mut self, call: &Call, mut operation: impl FnMut(&mut dyn Duplex) -> io::Result<T>) -> Result<T> {
        loop {
            match self.attempt(&mut operation) {
                Ok(done) => return Ok(done),
                Err(error) if is_wait(&error) => call.check()?,
                Err(error) => return Err(self.lost(&error)),
            }
        }
    }

    fn lost(&self, error: &io::Error) -> Error {
        Error::Unavailable(match self.tunnel.as_ref().and_then(Tunnel::reason) {
            Some(reason) => format!("the connection through ssh ended: {reason}"),
            None if error.kind() == ErrorKind::UnexpectedEof => "the server closed the connection".into(),
            None => format!("the connection to the server was lost: {error}"),
        })
    }
}

fn is_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}
