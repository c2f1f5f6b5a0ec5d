//! Keeps a connection through firewalls that drop idle ones, and notices a peer that has vanished.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

const DEFAULT_IDLE: Duration = Duration::from_secs(60);

/// When TCP asks whether the server is still there. What is None is left to the system, but for `idle`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Keepalive {
    /// Whether it never asks.
    pub is_off: bool,
    /// The silence before the first probe, which is a minute by default.
    pub idle: Option<Duration>,
    /// The time between probes.
    pub interval: Option<Duration>,
    /// How many may be lost before the connection ends.
    pub count: Option<u32>,
    /// How long anything that was sent may stay unacknowledged. Only Linux has this.
    pub user_timeout: Option<Duration>,
}

impl Keepalive {
    pub(crate) fn apply(&self, socket: &TcpStream) -> io::Result<()> {
        let socket = SockRef::from(socket);
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(self.user_timeout)?;
        if self.is_off {
            return socket.set_keepalive(false);
        }
        let mut probes = TcpKeepalive::new().with_time(self.idle.unwrap_or(DEFAULT_IDLE));
        if let Some(interval) = self.interval {
            probes = probes.with_interval(interval);
        }
        if let Some(count) = self.count {
            probes = probes.with_retries(count);
        }
        socket.set_tcp_keepalive(&probes)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_socket_gets_each_setting() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let [idle, interval, user_timeout] = [7, 3, 9].map(|seconds| Some(Duration::from_secs(seconds)));
        Keepalive { is_off: false, idle, interval, count: Some(2), user_timeout }.apply(&stream).unwrap();
        let socket = SockRef::from(&stream);
        assert!(socket.keepalive().unwrap());
        assert_eq!((socket.tcp_keepalive_time().ok(), socket.tcp_keepalive_interval().ok()), (idle, interval));
        assert_eq!((socket.tcp_keepalive_retries().unwrap(), socket.tcp_user_timeout().unwrap()), (2, user_timeout));
        Keepalive { is_off: true, ..Keepalive::default() }.apply(&stream).unwrap();
        assert!(!socket.keepalive().unwrap());
    }
}
