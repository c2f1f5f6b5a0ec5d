//! One caller's open questions. A ticket is a random name for one, so nothing that matters leaves the host.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sha2::{Digest as _, Sha256};
use sqlmoat_contract::locked;

use super::{Digest, Permit};

/// Past this, the oldest question is forgotten.
const MAX_OPEN: usize = 64;

#[derive(Default)]
pub struct Tickets(Mutex<VecDeque<Open>>);

struct Open {
    ticket: String,
    call: Digest,
    permit: Permit,
    expires: Instant,
}

impl Tickets {
    /// What ties a ticket to a tool and its arguments, in whatever order a client sends those.
    pub fn call(tool: &str, arguments: &str) -> Digest {
        let mut arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
        arguments.sort_all_objects();
        Sha256::digest(format!("{tool:?}{arguments}")).into()
    }

    pub fn issue(&self, call: Digest, permit: Permit, life: Duration) -> String {
        let mut open = locked(&self.0);
        let ticket = unguessable();
        if open.len() == MAX_OPEN {
            open.pop_front();
        }
        open.push_back(Open { ticket: ticket.clone(), call, permit, expires: Instant::now() + life });
        ticket
    }

    pub fn forget(&self) {
        locked(&self.0).clear();
    }

    /// Uses the ticket up, whatever comes of it. None unless it is this call's, and still good.
    pub fn redeem(&self, ticket: &str, call: Digest) -> Option<Permit> {
        let mut open = locked(&self.0);
        let place = open.iter().position(|open| open.ticket == ticket)?;
        open.remove(place).filter(|open| open.call == call && Instant::now() < open.expires).map(|open| open.permit)
    }
}

pub fn unguessable() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has no source of randomness");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
