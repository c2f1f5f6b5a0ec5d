//! The wall of `--allow-writes=ask`: no write is kept unless a person has approved it.
//!
//! A call that would write is stopped there, and ends with a question. With a yes it is made again, and may then make
//! that very write, once. Between the two nothing runs and nothing is locked. The guest sees no ticket and no answer.

mod proposal;
mod rehearsal;
mod tickets;

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Finish, Result};

pub use self::proposal::Proposal;
pub use self::rehearsal::Rehearsal;
pub use self::tickets::{Tickets, unguessable};
use crate::audit::{Reason, Trail};

type Digest = [u8; 32];

/// One write, as a person is asked about it.
pub struct Permit {
    write: Digest,
    /// What its dry run counted.
    pub rows: Option<u64>,
}

/// Where one call stands.
#[derive(Default)]
pub enum Approval {
    NotNeeded,
    /// Nobody can be asked.
    #[default]
    Impossible,
    Possible,
    /// The call ends with this question, whatever the guest replies.
    Asking(String, Permit),
    Given(Permit),
    Used,
}

impl Approval {
    pub fn is_needed(&self) -> bool {
        !matches!(self, Self::NotNeeded)
    }

    /// How the write is to end, if it may run now. `rehearse` is called only if there is somebody to ask.
    pub fn admit(
        &mut self,
        write: &Proposal<'_>,
        trail: &Trail,
        rehearse: impl FnOnce() -> Result<Rehearsal>,
    ) -> Result<Finish> {
        let refused = |reason: Reason, words: &str| {
            trail.failed(reason);
            Err(Error::Refused(words.into()))
        };
        match self {
            Self::NotNeeded => Ok(Finish::Commit),
            Self::Impossible => refused(
                Reason::NobodyToAsk,
                "a person must approve each write, and nobody can be asked from here, so nothing was run. \
                 Use a client that has MCP's elicitation, or sqlmoat call on a terminal",
            ),
            Self::Possible => {
                let shown = write.shown()?;
                let rehearsal = rehearse()?;
                let permit = Permit { write: write.digest(), rows: rehearsal.rows() };
                *self = Self::Asking(write.question(&shown, &rehearsal), permit);
                refused(Reason::NeedsApproval, "the write waits for approval")
            }
            Self::Given(permit) if permit.write == write.digest() => {
                let finish = permit.rows.map_or(Finish::Commit, Finish::CommitUpTo);
                *self = Self::Used;
                Ok(finish)
            }
            Self::Given(_) => refused(
                Reason::NotApproved,
                "this is not the write that was approved, so it was not run; send it again to ask anew",
            ),
            Self::Asking(..) | Self::Used => {
                refused(Reason::NotApproved, "an approval is for one write, and this call has made its own")
            }
        }
    }
}
