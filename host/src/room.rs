//! The memory that requests may take while they are being answered. A large one waits until there is room.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const SERVER_BYTES: usize = 192 << 20;

/// Enough for the largest message.
const USER_BYTES: usize = 64 << 20;

/// An ordinary request never waits. The number of requests that may be open bounds those.
const FREE_BYTES: usize = 32 << 10;

/// A room is the server's, or a user's part of it.
#[derive(Clone)]
pub struct Room(Vec<Arc<Semaphore>>);

/// Gives its memory back when it is dropped.
#[derive(Default)]
pub struct Reserved(Vec<OwnedSemaphorePermit>);

impl Room {
    pub fn of_server() -> Self {
        Self(vec![Semaphore::new(SERVER_BYTES).into()])
    }

    /// A user waits first for room of its own, so that no one user fills the server's or its queue.
    pub fn for_user(&self) -> Self {
        Self([Semaphore::new(USER_BYTES).into()].into_iter().chain(self.0.clone()).collect())
    }

    pub async fn reserve(&self, bytes: usize) -> Reserved {
        let mut reserved = Reserved::default();
        if bytes <= FREE_BYTES {
            return reserved;
        }
        for room in &self.0 {
            reserved.0.extend(room.clone().acquire_many_owned(bytes.min(USER_BYTES) as u32).await);
        }
        reserved
    }
}

impl Reserved {
    pub fn shrink_to(&mut self, bytes: usize) {
        for permit in &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(bytes)));
        }
    }
}
