//! Where a server is, and the way there.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::socket::Socket;
use crate::wait::on_thread;
use crate::{Bastion, Keepalive, Stream};

/// For each of a name's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a server listens.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// On the network.
    Tcp {
        /// A name or an address, without brackets.
        host: String,
        /// The port.
        port: u16,
    },
    /// On a Unix socket.
    Socket(PathBuf),
}

/// A server's place, as the bastion sees it if there is one.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Where the server listens.
    pub place: Place,
    /// The host to go through.
    pub bastion: Option<Bastion>,
}

impl Route {
    /// Opens a connection. A bastion's failure shows at the first read or write.
    pub fn open(&self, call: &Call) -> Result<Stream> {
        self.open_with(Keepalive::default(), call)
    }

    /// The same with other keepalives, which hold only for TCP with no bastion.
    pub fn open_with(&self, keepalive: Keepalive, call: &Call) -> Result<Stream> {
        let route = self.clone();
        on_thread(call, move || route.connect(keepalive))?
            .map_err(|error| Error::Unavailable(format!("the server cannot be reached: {error}")))
    }

    fn connect(&self, keepalive: Keepalive) -> io::Result<Stream> {
        match (&self.place, &self.bastion) {
            (Place::Tcp { host, port }, None) => Stream::new(Socket::Tcp(connect_tcp(host, *port, keepalive)?), None),
            #[cfg(unix)]
            (Place::Tcp { host, port }, Some(bastion)) => {
                // A pair of sockets has no name, so no other process can join it.
                let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
                let theirs = std::os::fd::OwnedFd::from(theirs);
                let tunnel = bastion
                    .forward(host, *port, theirs.try_clone()?.into(), theirs.into())
                    .map_err(|error| io::Error::other(format!("ssh could not be started: {error}")))?;
                Stream::new(Socket::Unix(ours), Some(tunnel))
            }
            #[cfg(unix)]
            (Place::Socket(path), None) => {
                Stream::new(Socket::Unix(std::os::unix::net::UnixStream::connect(path)?), None)
            }
            (Place::Socket(_), Some(_)) => Err(io::Error::other("ssh reaches a host and a port, not a Unix socket")),
            #[cfg(not(unix))]
            _ => Err(io::Error::other("ssh and Unix sockets need Linux or macOS; give a host and a port")),
        }
    }
}

fn connect_tcp(host: &str, port: u16, keepalive: Keepalive) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("its name has no address");
    for address in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(socket) => {
                socket.set_nodelay(true)?;
                keepalive.apply(&socket)?;
                return Ok(socket);
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
