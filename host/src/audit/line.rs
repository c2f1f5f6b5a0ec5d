//! What one call's line holds, and how the host gathers it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use sqlmoat_contract::locked;
use sqlmoat_contract::types::{Error, Scope};

/// The most of any name that is logged.
const MAX_NAME_CHARS: usize = 200;

/// Enough of a ticket to pair a question with its answer, and too little to use it.
const TICKET_CHARS: usize = 12;

/// A call that sends more SQL than this is refused, so that all that ran is in the log.
const MAX_SQL_BYTES: usize = 4 << 20;

#[derive(Default, Serialize)]
struct Seen {
    time: String,
    caller: String,
    tool: String,
    connection: Option<String>,
    statements: Vec<Sent>,
    outcome: &'static str,
    rows: u64,
    duration_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sql: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<Approval>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    own_statements: Vec<Sent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    own_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    export: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    save_as: Option<String>,
    #[serde(skip)]
    sql_bytes: usize,
}

#[derive(Serialize)]
struct Sent {
    connection: String,
    sql: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    catalog: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
}

/// Why a statement is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The call asked for it.
    Asked,
    DryRun,
    /// It is a read of sqlmoat's own. That is the guest's word, so it is still logged, but apart.
    Own,
}

/// Why a call failed.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NotGranted,
    Refused,
    NotARead,
    Blocked,
    Invalid,
    NotFound,
    TooLarge,
    Unavailable,
    Timeout,
    Busy,
    NeedsApproval,
    NobodyToAsk,
    NotApproved,
    MoreRowsThanApproved,
    Other,
}

impl From<&Error> for Reason {
    fn from(error: &Error) -> Self {
        match error {
            _ if error.is_past_approval() => Self::MoreRowsThanApproved,
            Error::NotGranted(_) => Self::NotGranted,
            Error::Refused(_) => Self::Refused,
            Error::NotARead(_) => Self::NotARead,
            Error::Blocked(_) => Self::Blocked,
            Error::Invalid(_) => Self::Invalid,
            Error::NotFound(_) => Self::NotFound,
            Error::TooLarge(_) => Self::TooLarge,
            Error::Unavailable(_) => Self::Unavailable,
            Error::Timeout => Self::Timeout,
            Error::Cancelled => Self::Other,
        }
    }
}

impl Reason {
    /// For a reply that the host gave in the guest's place.
    pub fn of_reply(text: &str) -> Self {
        match text.split(':').next() {
            Some("Busy") => Self::Busy,
            Some("Timed out") => Self::Timeout,
            Some("Too large") => Self::TooLarge,
            Some("Refused") => Self::Refused,
            _ => Self::Other,
        }
    }
}

/// A question about a write, or its answer.
#[derive(Serialize)]
pub struct Approval {
    id: String,
    state: &'static str,
    rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    through: Option<String>,
}

impl Approval {
    pub fn new(ticket: &str, state: &'static str, rows: Option<u64>) -> Self {
        Self { id: ticket.chars().take(TICKET_CHARS).collect(), state, rows, by: None, through: None }
    }

    pub fn answered(self, by: String, through: &str) -> Self {
        Self { by: Some(by), through: Some(shortened(through)), ..self }
    }
}

/// Where a call's imports note what they did. With no log it notes nothing.
#[derive(Clone, Default)]
pub struct Trail(Option<Arc<Mutex<Seen>>>);

impl Trail {
    pub(super) fn new(caller: &str, tool: &str) -> Self {
        let time = super::timestamp(SystemTime::now());
        let tool = shortened(tool);
        Self(Some(Arc::new(Mutex::new(Seen { time, caller: caller.into(), tool, ..Seen::default() }))))
    }

    fn note<T>(&self, change: impl FnOnce(&mut Seen) -> T) -> Option<T> {
        self.0.as_ref().map(|seen| change(&mut locked(seen)))
    }

    /// The SQL as the agent wrote it, which `find` is asked for only if there is a log.
    pub fn given(&self, find: impl FnOnce() -> Option<String>) {
        self.note(|seen| seen.sql = find());
    }

    pub fn opened(&self, connection: &str) {
        self.note(|seen| _ = seen.connection.get_or_insert_with(|| connection.into()));
    }

    pub fn reading(&self, resource: &str) {
        self.note(|seen| seen.resource = Some(shortened(resource)));
    }

    pub fn exporting(&self, path: &str) {
        self.note(|seen| seen.export = Some(shortened(path)));
    }

    pub fn saving(&self, name: &str) {
        self.note(|seen| seen.save_as = Some(shortened(name)));
    }

    /// Fails if there is no room, and then the SQL must not run.
    pub fn sending(&self, connection: &str, scope: &Scope, sql: &str, purpose: Purpose) -> Result<(), Error> {
        let add = |seen: &mut Seen| {
            seen.sql_bytes += size_of::<Sent>() + connection.len() + sql.len();
            if seen.sql_bytes > MAX_SQL_BYTES {
                return Err(Error::TooLarge("the call has sent more SQL than the audit log takes".into()));
            }
            let list = if purpose == Purpose::Own { &mut seen.own_statements } else { &mut seen.statements };
            list.push(Sent {
                connection: connection.into(),
                sql: sql.into(),
                catalog: scope.catalog.as_deref().map(shortened),
                schema: scope.schema.as_deref().map(shortened),
                dry_run: purpose == Purpose::DryRun,
            });
            Ok(())
        };
        self.note(add).unwrap_or(Ok(()))
    }

    pub fn count_rows(&self, rows: u64, purpose: Purpose) {
        self.note(|seen| {
            *if purpose == Purpose::Own { seen.own_rows.get_or_insert(0) } else { &mut seen.rows } += rows
        });
    }

    /// The first reason stands, so the guest cannot replace one that the host saw.
    pub fn failed(&self, reason: impl Into<Reason>) {
        self.note(|seen| _ = seen.reason.get_or_insert(reason.into()));
    }

    pub fn approval(&self, approval: Approval) {
        self.note(|seen| seen.approval = Some(approval));
    }

    pub(super) fn line(&self, outcome: &'static str, duration: Duration) -> serde_json::Result<String> {
        let end = |seen: &mut Seen| {
            seen.outcome = outcome;
            seen.duration_ms = duration.as_micros() as f64 / 1000.0;
            seen.reason = (outcome == "error").then(|| seen.reason.unwrap_or(Reason::Other));
            seen.dry_run = !seen.statements.is_empty() && seen.statements.iter().all(|sent| sent.dry_run);
            serde_json::to_string(seen)
        };
        self.note(end).unwrap_or(Ok(String::new()))
    }
}

fn shortened(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}
