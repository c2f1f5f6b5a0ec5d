//! Reads a request's body, within its limits on size, time and memory.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::RETRY_AFTER;
use rmcp::ErrorData;
use sqlmoat_mcp::message;
use sqlmoat_mcp::web::reply::Refusal;
use tokio::time::{Instant, timeout, timeout_at};

use crate::room::{Reserved, Room};

/// No more than this is read before there is room for the whole.
const FIRST_BYTES: usize = 16 << 10;

pub struct Reader {
    body: Incoming,
    read: Vec<u8>,
    max_bytes: usize,
    patience: Duration,
    has_ended: bool,
}

impl Reader {
    pub fn new(body: Incoming, max_bytes: usize, patience: Duration) -> Self {
        Self { body, read: Vec::new(), max_bytes, patience, has_ended: false }
    }

    pub async fn whole(mut self) -> Result<Bytes, Refusal> {
        self.read_past(self.max_bytes).await?;
        Ok(self.read.into())
    }

    /// An MCP message, and the room that it takes. The inner error is for one that would take too much.
    pub async fn message(mut self, room: &Room) -> Result<(Bytes, Result<Reserved, ErrorData>), Refusal> {
        let patience = self.patience;
        let reserve = async |bytes| {
            timeout(patience, room.reserve(bytes)).await.map_err(|_| {
                Refusal::new(StatusCode::TOO_MANY_REQUESTS, "memory", "too many large requests are being answered")
                    .with(RETRY_AFTER, "1")
            })
        };
        self.read_past(FIRST_BYTES).await?;
        let mut early = None;
        if !self.has_ended {
            let length = self.body.size_hint().exact().map_or(self.max_bytes, |rest| self.read.len() + rest as usize);
            early = Some(reserve(message::greatest_weight(length)).await?);
        }
        let text = self.whole().await?;
        let reserved = match (message::weight(&text), early) {
            (Ok(weight), Some(mut reserved)) => {
                reserved.shrink_to(weight);
                Ok(reserved)
            }
            (Ok(weight), None) => Ok(reserve(weight).await?),
            (Err(error), _) => Err(error),
        };
        Ok((text, reserved))
    }

    /// Reads until the body ends or there are more than so many bytes.
    async fn read_past(&mut self, bytes: usize) -> Result<(), Refusal> {
        let deadline = Instant::now() + self.patience;
        loop {
            if self.read.len() as u64 + self.body.size_hint().lower() > self.max_bytes as u64 {
                return Err(Refusal::too_long(self.max_bytes));
            } else if self.has_ended || self.read.len() > bytes {
                return Ok(());
            }
            match timeout_at(deadline, self.body.frame()).await {
                Ok(Some(Ok(frame))) => self.read.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Ok(None) => self.has_ended = true,
                Ok(Some(Err(_))) => return Err(Refusal::broken_body()),
                Err(_) => {
                    return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "slow", "the body took too long to arrive"));
                }
            }
        }
    }
}
