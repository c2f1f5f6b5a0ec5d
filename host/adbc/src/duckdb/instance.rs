//! The open database file. Even a reader locks it, so it is closed when calls pause.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use adbc_core::{Database, Driver};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_sql::dialect::DUCKDB;

use crate::query::{execute, unreachable};
use crate::{Product, Settings};

/// How long the file stays open after a call.
const LINGER: Duration = Duration::from_secs(1);
/// Long enough for another sqlmoat to let go.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Instance {
    driver: ManagedDriver,
    settings: Arc<Settings>,
    /// Directories, then files.
    allowed: [Vec<PathBuf>; 2],
    open: Mutex<Option<Arc<Open>>>,
}

struct Open {
    database: ManagedDatabase,
    writable: bool,
    /// Tells when another file has taken the path.
    inode: Option<crate::reach::Inode>,
    last_used: Mutex<Instant>,
}

pub(super) struct Session {
    pub(super) connection: ManagedConnection,
    pub(super) writable: bool,
    open: Arc<Open>,
}

impl Drop for Session {
    fn drop(&mut self) {
        *self.open.last_used() = Instant::now();
    }
}

impl Open {
    fn last_used(&self) -> MutexGuard<'_, Instant> {
        self.last_used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Instance {
    pub(super) fn new(driver: ManagedDriver, settings: Arc<Settings>, allowed: [Vec<PathBuf>; 2]) -> Arc<Self> {
        Arc::new(Self { driver, settings, allowed, open: Mutex::default() })
    }

    pub(super) fn connect(self: &Arc<Self>, call: &Call, writes: bool) -> Result<Session> {
        let Product::Duckdb { path, scripted, .. } = &self.settings.product else {
            unreachable!("it is made for no other")
        };
        let inode = || crate::reach::inode(path);
        let mut slot = self.slot(call)?;
        let open = match slot.clone().filter(|open| open.inode == inode() && open.writable >= writes) {
            Some(open) => open,
            None => {
                while slot.as_ref().is_some_and(|open| Arc::strong_count(open) > 1) {
                    wait(call)?;
                }
                *slot = None;
                let writable = writes || *scripted;
                if !scripted && inode().is_none() {
                    return Err(Error::Unavailable("the database file is gone".into()));
                }
                let database = self.open_patiently(call, path, writable)?;
                let open = Arc::new(Open { database, writable, inode: inode(), last_used: Instant::now().into() });
                self.close_when_idle(&open);
                slot.insert(open).clone()
            }
        };
        let mut connection =
            open.database.new_connection().map_err(|error| unreachable(&self.settings, &error.message))?;
        if let Some(path) = &self.settings.search_path {
            execute(&mut connection, call, &format!("SET search_path = {}", DUCKDB.string(path)?))?;
        }
        Ok(Session { connection, writable: open.writable, open })
    }

    /// Every committed change is in a database's file or its log.
    pub(super) fn stamp(&self) -> String {
        let files = crate::reach::databases(&self.settings)
            .flat_map(|path| [path.to_owned(), path.with_added_extension("wal")]);
        let state = |path: PathBuf| {
            path.metadata().ok().map(|found| (crate::reach::inode(&path), found.len(), found.modified().ok()))
        };
        format!("{:?}", files.map(state).collect::<Vec<_>>())
    }

    fn slot(&self, call: &Call) -> Result<MutexGuard<'_, Option<Arc<Open>>>> {
        loop {
            match self.open.try_lock() {
                Ok(slot) => return Ok(slot),
                Err(TryLockError::Poisoned(slot)) => return Ok(slot.into_inner()),
                Err(TryLockError::WouldBlock) => wait(call)?,
            }
        }
    }

    fn close_when_idle(self: &Arc<Self>, open: &Arc<Open>) {
        let (instance, open) = (self.clone(), Arc::downgrade(open));
        std::thread::spawn(move || {
            while open.strong_count() > 0 {
                sleep(LINGER / 4);
                let mut slot = instance.open.lock().unwrap_or_else(PoisonError::into_inner);
                slot.take_if(|open| Arc::strong_count(open) == 1 && open.last_used().elapsed() >= LINGER);
            }
        });
    }

    fn open_patiently(&self, call: &Call, path: &Path, writable: bool) -> Result<ManagedDatabase> {
        let give_up = Instant::now() + LOCK_PATIENCE.min(self.settings.timeout / 2);
        loop {
            match self.open(call, path, writable) {
                Err(error) if error.reason().contains("Could not set lock") && Instant::now() < give_up => wait(call)?,
                Err(error) if error.reason().contains("Could not set lock") => {
                    return Err(Error::Unavailable(
                        "another process holds the DuckDB file, which takes one writer or many readers".into(),
                    ));
                }
                outcome => return outcome,
            }
        }
    }

    fn open(&self, call: &Call, path: &Path, writable: bool) -> Result<ManagedDatabase> {
        let settings = &self.settings;
        let Product::Duckdb { setup, scripted, .. } = &settings.product else {
            unreachable!("it is made for no other")
        };
        let mut options = vec![
            ("path", path.to_string_lossy().into()),
            ("access_mode", if writable { "READ_WRITE" } else { "READ_ONLY" }.into()),
            ("arrow_lossless_conversion", "true".into()),
            // The rest is for what DuckDB does not count.
            ("memory_limit", format!("{}B", settings.memory_bytes / 2)),
            ("temp_directory", settings.private.join("spill").to_string_lossy().into()),
        ];
        // As an option at the start, DuckDB shows it and does not hold to it.
        let mut statements = vec![format!("SET max_temp_directory_size = '{}B'", settings.spill_bytes)];
        statements.extend(setup.iter().cloned());
        if !scripted {
            let off = ["autoinstall_known_extensions", "autoload_known_extensions", "allow_persistent_secrets"];
            options.extend(off.map(|name| (name, String::from("false"))));
            let list = |paths: &[PathBuf]| {
                paths
                    .iter()
                    .map(|path| DUCKDB.string(&path.to_string_lossy()))
                    .collect::<Result<Vec<_>, _>>()
                    .map(|all| all.join(", "))
            };
            statements.extend([
                format!("SET allowed_directories = [{}]", list(&self.allowed[0])?),
                format!("SET allowed_paths = [{}]", list(&self.allowed[1])?),
                "SET enable_external_access = false".into(),
                "SET lock_configuration = true".into(),
            ]);
        }
        let options = options.into_iter().map(|(name, value): (_, String)| (name.into(), value.into()));
        let failed = |error: adbc_core::error::Error| unreachable(settings, &error.message);
        let database = self.driver.clone().new_database_with_opts(options).map_err(failed)?;
        let mut connection = database.new_connection().map_err(failed)?;
        for sql in statements {
            execute(&mut connection, call, &sql)
                .map_err(|error| call.check().err().unwrap_or_else(|| unreachable(settings, error.reason())))?;
        }
        Ok(database)
    }
}

fn wait(call: &Call) -> Result<()> {
    sleep(Duration::from_millis(2));
    call.check()
}
