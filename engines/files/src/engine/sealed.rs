//! The instances that run the agent's SQL.
//!
//! The main one has the threads, the memory and the disk. Statements that come while it is busy each get a small one
//! that cannot spill, so that the quota holds for all of them together.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, locked};
use sqlmoat_duckdb::{Connection, Instance, Tables, literal};

use super::{Engine, MAX_IDLE, is_fatal, options};

/// A small instance has this fraction of the main one's memory.
const PARTS_OF_MEMORY: u64 = 4;

/// An instance that has been allowed this many files starts over with those that a statement needs.
const MAX_PATHS_KEPT: usize = 1000;

/// The real paths of the files that an instance may read.
pub(crate) type Paths = BTreeSet<String>;

/// Which instance a statement runs on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Room {
    /// The main one if it is free.
    Any,
    /// The main one, after a wait if need be.
    Main,
    /// In place of the main one, one with a single thread, which needs the least memory.
    Frugal,
}

#[derive(Default)]
pub(super) struct Pool {
    main_is_busy: bool,
    main: Option<Idle>,
    small: Vec<Idle>,
}

type Idle = (Instance, Arc<Paths>);

/// One statement's use of an instance.
pub(crate) struct Sealed {
    connection: Option<Connection>,
    paths: Arc<Paths>,
    reusable: bool,
    turn: Turn,
}

/// Frees the main instance, if this holds it, however its use ends.
struct Turn {
    engine: Arc<Engine>,
    is_main: bool,
}

impl Sealed {
    /// `tables` is told the files that the instance may read, which include `needed`. While the first instance starts,
    /// `foresee` can find more of them, which saves starting it again.
    pub(crate) fn open(
        engine: &Arc<Engine>,
        call: &Call,
        room: Room,
        needed: &Paths,
        foresee: impl FnOnce() -> Paths,
        tables: impl FnOnce(Arc<Paths>) -> Arc<dyn Tables>,
    ) -> Result<Self> {
        let (turn, idle) = Turn::take(engine, call, room)?;
        let (instance, paths) = match idle {
            Some((instance, paths)) if paths.is_superset(needed) && room != Room::Frugal => (instance, paths),
            unfit => {
                let kept = unfit.map(|(_, paths)| paths).filter(|paths| paths.len() < MAX_PATHS_KEPT);
                let (instance, more) = std::thread::scope(|scope| {
                    let starting = scope.spawn(|| start(engine, turn.is_main, room));
                    let more = kept.map_or_else(foresee, Arc::unwrap_or_clone);
                    (starting.join().expect("starting does not panic"), more)
                });
                let paths = &more | needed;
                (seal(instance?, &paths)?, Arc::new(paths))
            }
        };
        let connection = instance.connect(Some(tables(paths.clone())), call)?;
        Ok(Self { connection: Some(connection), paths, reusable: room != Room::Frugal, turn })
    }

    pub(crate) fn is_main(&self) -> bool {
        self.turn.is_main
    }

    pub(crate) fn with<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let outcome = work(self.connection.as_mut().expect("only a drop takes it"));
        // A new instance also gives back the memory that this one took.
        self.reusable &= !outcome.as_ref().is_err_and(|error| is_fatal(error) || matches!(error, Error::TooLarge(_)));
        outcome
    }
}

impl Drop for Sealed {
    fn drop(&mut self) {
        let instance = self.connection.take().map(Connection::close).filter(|_| self.reusable);
        let idle = instance.map(|instance| (instance, self.paths.clone()));
        let mut pool = locked(&self.turn.engine.sealed);
        if self.turn.is_main {
            pool.main = idle;
        } else if pool.small.len() < MAX_IDLE {
            pool.small.extend(idle);
        }
    }
}

impl Turn {
    fn take(engine: &Arc<Engine>, call: &Call, room: Room) -> Result<(Self, Option<Idle>)> {
        loop {
            let mut pool = locked(&engine.sealed);
            if !pool.main_is_busy {
                pool.main_is_busy = true;
                return Ok((Self { engine: engine.clone(), is_main: true }, pool.main.take()));
            } else if room == Room::Any {
                return Ok((Self { engine: engine.clone(), is_main: false }, pool.small.pop()));
            }
            drop(pool);
            call.check()?;
            std::thread::sleep(Call::POLL_INTERVAL);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if self.is_main {
            locked(&self.engine.sealed).main_is_busy = false;
        }
    }
}

fn start(engine: &Engine, is_main: bool, room: Room) -> Result<Instance> {
    let options = if is_main {
        let threads = if room == Room::Frugal { 1 } else { engine.threads };
        options(threads, engine.working_bytes, &engine.scratch.join("spill").to_string_lossy())
    } else {
        options(1, engine.working_bytes / PARTS_OF_MEMORY, "")
    };
    let setup = [
        // As an option at the start, DuckDB shows it and does not hold to it.
        format!("SET max_temp_directory_size = '{}B'", engine.spill_bytes),
        // The real one shows the files that earlier statements read, and a string in FROM can name it.
        "CREATE VIEW pg_settings AS SELECT NULL AS name WHERE false".into(),
    ];
    Instance::new(&options)?.set_up(&setup)
}

fn seal(instance: Instance, paths: &Paths) -> Result<Instance> {
    let paths: Vec<_> = paths.iter().map(|path| literal(path)).collect();
    instance.set_up(&[
        format!("SET allowed_paths = [{}]", paths.join(", ")),
        "SET enable_external_access = false".into(),
        "SET lock_configuration = true".into(),
    ])
}
