//! How a write's transaction ends.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::types::Error;

const NO_DRY_RUN: &str = "a dry run is not possible";
const PAST_APPROVAL: &str = "the write came to change";

/// What to do once a write has run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Finish {
    /// Keep it.
    Commit,
    /// Keep it only if it changed no more rows than these, which a person approved.
    CommitUpTo(u64),
    /// Undo it: this is a dry run.
    RollBack,
}

impl Finish {
    /// Whether the engine must refuse the write unless it can undo it.
    pub fn may_roll_back(self) -> bool {
        self != Self::Commit
    }

    /// Whether to commit a write that changed these rows. On an error it must be rolled back.
    pub fn commits(self, affected: Option<u64>) -> Result<bool> {
        match self {
            Self::CommitUpTo(most) if affected.is_none_or(|rows| rows > most) => {
                let rows = affected.map_or("an unknown number of".into(), |rows| rows.to_string());
                Err(Error::Refused(format!(
                    "{PAST_APPROVAL} {rows} rows, more than the {most} approved, so it was rolled back; \
                     send it again to ask anew"
                )))
            }
            _ => Ok(self != Self::RollBack),
        }
    }
}

impl Error {
    /// For a write that was not run, since it could not have been undone.
    pub fn no_dry_run(reason: &str) -> Self {
        Self::Refused(format!("{NO_DRY_RUN}, since {reason}"))
    }

    /// Whether [`Finish::commits`] gave this.
    pub fn is_past_approval(&self) -> bool {
        matches!(self, Self::Refused(reason) if reason.starts_with(PAST_APPROVAL))
    }

    /// Whether this is [`Self::no_dry_run`], also after it has come from a worker.
    pub fn is_no_dry_run(&self) -> bool {
        matches!(self, Self::Refused(reason) if reason.starts_with(NO_DRY_RUN))
    }
}
