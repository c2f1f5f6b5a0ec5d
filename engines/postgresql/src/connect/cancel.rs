//! Stops a statement on the server. Closing its connection would not: a busy backend does not notice.

use std::sync::mpsc::channel;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use sqlmoat_contract::{Call, Result};

use super::{Link, asks_for_tls};
use crate::protocol::unexpected;

/// How long the caller waits to hear that it stopped. The host waits 250 ms for the caller.
const PATIENCE: Duration = Duration::from_millis(200);
/// A request that arrives between two statements is lost, so it is repeated.
const ATTEMPTS: usize = 3;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

impl Link {
    /// True if the server confirmed in time. The connection is used up, since a late request could stop the next
    /// caller's statement.
    pub(crate) fn cancel(mut self) -> bool {
        let (sender, stopped) = channel();
        let work = move || {
            for _ in 0..ATTEMPTS {
                // A pooler forwards the request only while both connections are open.
                let requested = self.request_cancel();
                let waiting = Call::new(ANSWER_TIMEOUT);
                while self.wire.is_busy && self.wire.next(&waiting).is_ok() {}
                if !self.wire.is_busy || self.wire.is_broken || requested.is_err() {
                    break;
                }
            }
            let _ = sender.send(!self.wire.is_busy);
        };
        std::thread::Builder::new().spawn(work).is_ok() && stopped.recv_timeout(PATIENCE) == Ok(true)
    }

    fn request_cancel(&self) -> Result<()> {
        let call = Call::new(REQUEST_TIMEOUT);
        let mut stream = self.host.route.open(&call)?;
        if let Some(tls) = &self.tls {
            if !asks_for_tls(&mut stream, &call)? {
                return Err(unexpected());
            }
            stream.start_tls(tls, &self.host.name, &call)?;
        }
        let mut request = BytesMut::new();
        frontend::cancel_request(self.key[0], self.key[1], &mut request);
        stream.send(&request, &call)?;
        // The server's only answer is to close the connection.
        let _ = stream.receive(&mut [0], &call);
        Ok(())
    }
}
