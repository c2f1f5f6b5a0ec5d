//! When the database file is open. Even a reader locks it, and one process can have it open only once.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use arrow_array::RecordBatch;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, Rows, locked};

use super::connection::Connection;
use super::database::{Database, Library};
use crate::granted_files::{GrantedFiles, Inode, databases, inode};
use crate::{Product, Settings};

/// How long the file stays open after a read, unless opening it took longer.
const LINGER: Duration = Duration::from_millis(200);
/// However closely reads follow each other, it is let go this often, for [`PAUSE`], so that another process can write.
/// The rounds go by the wall clock, since every worker that has the file open must let go at once.
const MAX_HELD: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);
/// No pause ends sooner than this into its round, so that those of workers which finish a read first overlap.
const SHARED_PAUSE: Duration = Duration::from_millis(120);
/// A file that is slow to open is held this many times as long as that took.
const HELD_PER_OPENING: u32 = 20;
/// When the file is to be closed, new reads wait for the running ones only while all of those are younger than this.
const BRIEF: Duration = Duration::from_millis(250);
/// Long enough for another sqlmoat to let go.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Instance {
    pub(super) library: Library,
    pub(super) settings: Arc<Settings>,
    pub(super) granted: GrantedFiles,
    slot: Mutex<Slot>,
}

#[derive(Default)]
struct Slot {
    open: Option<Open>,
    paused_until: Option<Instant>,
}

impl Slot {
    fn paused() -> Self {
        let rest = SHARED_PAUSE.saturating_sub(time_into_round()).max(PAUSE);
        Self { open: None, paused_until: Some(Instant::now() + rest) }
    }
}

fn time_into_round() -> Duration {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Duration::from_millis((now.as_millis() % MAX_HELD.as_millis()) as u64)
}

struct Open {
    database: Database,
    writable: bool,
    /// Whether a write has used it, so that the files are no longer as they were.
    has_written: bool,
    /// The files as they were before it was opened.
    states: States,
    opened_at: Instant,
    time_to_open: Duration,
    /// When each of its sessions began.
    sessions: Vec<Instant>,
    last_used: Instant,
    /// When a write last found it open for reading only.
    wanted_at: Option<Instant>,
}

/// A file's identity, length and time of modification.
type State = (Option<Inode>, u64, Option<SystemTime>);
/// Of each database's file and its log, if they are there.
type States = Vec<Option<State>>;

pub(super) struct Session {
    /// Dropped before `place`, which may close the database.
    pub(super) connection: Connection,
    pub(super) writable: bool,
    states: States,
    place: Place,
}

/// A session's entry in [`Open::sessions`].
struct Place(Arc<Instance>, Instant);

impl Instance {
    pub(super) fn new(library: Library, settings: Arc<Settings>, granted: GrantedFiles) -> Arc<Self> {
        Arc::new(Self { library, settings, granted, slot: Mutex::default() })
    }

    /// Whatever it waits for, it holds no lock meanwhile that another call needs.
    pub(super) fn connect(self: &Arc<Self>, call: &Call, writes: bool) -> Result<Session> {
        let mut locked_out_at = None;
        loop {
            match self.try_connect(call, writes) {
                Ok(Some(session)) => return Ok(session),
                Ok(None) => {}
                Err(error) if !error.reason().contains("Could not set lock") => return Err(error),
                Err(_) => {
                    let waited = locked_out_at.get_or_insert_with(Instant::now).elapsed();
                    if waited > LOCK_PATIENCE.min(self.settings.timeout / 2) {
                        return Err(Error::Unavailable(
                            "another process holds the DuckDB file, which takes one writer or many readers".into(),
                        ));
                    }
                    // A read may still get in, and needs the slot for that.
                    sleep(PAUSE / 5);
                }
            }
            sleep(Duration::from_millis(2));
            call.check()?;
        }
    }

    /// None if it must wait.
    fn try_connect(self: &Arc<Self>, call: &Call, writes: bool) -> Result<Option<Session>> {
        let mut slot = match self.slot.try_lock() {
            Ok(slot) => slot,
            Err(TryLockError::Poisoned(slot)) => slot.into_inner(),
            Err(TryLockError::WouldBlock) => return Ok(None),
        };
        let states = self.states();
        if let Some(open) = &mut slot.open {
            let fits = open.fits(&states, writes);
            let is_due = open.is_due();
            if writes && !open.writable {
                open.wanted_at = Some(Instant::now());
            }
            let should_close = !fits || is_due || open.wanted_at.is_some_and(|at| at.elapsed() < PAUSE);
            match open.sessions.first() {
                _ if !should_close => {}
                Some(oldest) if fits && oldest.elapsed() > BRIEF => {}
                Some(_) => return Ok(None),
                // It is the write that is to open it again.
                None if fits && !is_due => return Ok(None),
                None if is_due && !writes => *slot = Slot::paused(),
                None => *slot = Slot::default(),
            }
        }
        let open = match &mut *slot {
            Slot { open: Some(open), .. } => open,
            Slot { paused_until: Some(end), .. } if Instant::now() < *end => return Ok(None),
            Slot { open, .. } => open.insert(self.open(call, writes, states)?),
        };
        let connection = open.database.connect(call)?;
        let now = Instant::now();
        open.sessions.push(now);
        open.has_written |= writes;
        Ok(Some(Session {
            connection,
            writable: open.writable,
            states: open.states.clone(),
            place: Place(self.clone(), now),
        }))
    }

    fn open(self: &Arc<Self>, call: &Call, writes: bool, states: States) -> Result<Open> {
        let scripted = matches!(self.settings.product, Product::Duckdb { scripted: true, .. });
        if !scripted && states[0].is_none() {
            return Err(Error::Unavailable("the database file is gone".into()));
        }
        let began = Instant::now();
        let must_write = writes || scripted;
        // Open for reading only, it would keep every write waiting until the last read had ended. A log that another
        // process left is no read's to fold in.
        let has_log = states.iter().skip(1).step_by(2).any(Option::is_some);
        let mut writable = must_write || (self.settings.writable && !has_log);
        let mut opened = self.library.open(&self.settings, &self.granted, call, writable);
        if opened.is_err() && writable && !must_write {
            // Another process may be reading it.
            writable = false;
            opened = self.library.open(&self.settings, &self.granted, call, writable);
        }
        let database = opened?;
        let opened_at = Instant::now();
        self.close_when_idle(opened_at);
        let sessions = Vec::new();
        let time_to_open = opened_at - began;
        // A script's database may be made only now.
        let states = if scripted { self.states() } else { states };
        Ok(Open {
            database,
            writable,
            has_written: must_write,
            states,
            opened_at,
            time_to_open,
            sessions,
            last_used: opened_at,
            wanted_at: None,
        })
    }

    fn close_when_idle(self: &Arc<Self>, opened_at: Instant) {
        let instance = self.clone();
        std::thread::spawn(move || {
            loop {
                sleep(PAUSE / 5);
                let mut slot = instance.slot();
                if slot.open.as_ref().is_some_and(|open| open.sessions.is_empty() && open.is_due()) {
                    *slot = Slot::paused();
                }
                slot.open.take_if(|open| {
                    open.sessions.is_empty() && open.last_used.elapsed() >= LINGER.max(open.time_to_open)
                });
                if slot.open.as_ref().is_none_or(|open| open.opened_at != opened_at) {
                    break;
                }
            }
        });
    }

    /// Every committed change is in a database's file or its log.
    pub(super) fn states(&self) -> States {
        let files = databases(&self.settings).flat_map(|path| [path.to_owned(), path.with_added_extension("wal")]);
        let state =
            |path: PathBuf| path.metadata().ok().map(|found| (inode(&path), found.len(), found.modified().ok()));
        files.map(state).collect()
    }

    fn slot(&self) -> MutexGuard<'_, Slot> {
        locked(&self.slot)
    }
}

impl Open {
    /// Its own writes change all but the inode.
    fn fits(&self, now: &States, writes: bool) -> bool {
        let inode = |states: &States| states[0].map(|(inode, ..)| inode);
        let is_same_file = if self.has_written { inode(&self.states) == inode(now) } else { self.states == *now };
        is_same_file && (self.writable || !writes)
    }

    fn is_due(&self) -> bool {
        // How long it had been held when this round began.
        let held = self.opened_at.elapsed().saturating_sub(time_into_round());
        held > self.time_to_open * HELD_PER_OPENING
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut slot = self.0.slot();
        let Some(open) = &mut slot.open else { return };
        if let Some(index) = open.sessions.iter().position(|began| *began == self.1) {
            open.sessions.remove(index);
        }
        open.last_used = Instant::now();
        // Closing it folds the log into the file. Any later, that could be a file that was copied over this one.
        slot.open.take_if(|open| open.has_written && open.sessions.is_empty());
    }
}

impl Session {
    /// A program such as `cp` takes no lock. A file that is only replaced still reads whole.
    pub(super) fn confirm_unchanged(&self) -> Result<()> {
        // In this order, so that a write of our own which begins meanwhile is not taken for that.
        let now = self.place.0.states();
        if self.place.0.slot().open.as_ref().is_some_and(|open| open.has_written) {
            return Ok(());
        }
        let is_overwritten = |states| matches!(states, (Some(first), Some(now)) if is_other_content(first, now));
        if self.states.iter().copied().zip(now).any(is_overwritten) {
            return Err(Error::Unavailable("the database file was overwritten during the query; run it again".into()));
        }
        Ok(())
    }
}

fn is_other_content(first: State, now: State) -> bool {
    first.0 == now.0 && first != now
}

impl Rows for Session {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.connection.next_batch();
        self.confirm_unchanged().and(batch)
    }

    fn notes(&mut self) -> Vec<String> {
        self.connection.notes()
    }
}
