//! One caller's saved results: Arrow files with no name, held open by the host.
//!
//! So they outlive any worker, and vanish with the server however it ends.

use std::sync::{Arc, Mutex, MutexGuard, Once, Weak};
use std::time::{Duration, Instant};

use sqlmoat_contract::sink_types::Columns;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, locked};
use sqlmoat_files::SAVED_PREFIX;
use sqlmoat_worker::{Attachments, WorkerSource};

use super::columnar::{self, Container};
use super::quota::{Metered, Quota};
use super::{Sink, not_stored};

const MAX_TABLES: usize = 100;
const MAX_LABEL_CHARS: usize = 30;

/// A name ends in this many random hexadecimal digits: 80 bits.
const SECRET_DIGITS: usize = 20;

pub struct Saved {
    quota: Arc<Quota>,
    /// How long a table is kept after its last use.
    life: Duration,
    tables: Mutex<Vec<Table>>,
    sweeper: Once,
}

struct Table {
    name: String,
    stored: Metered,
    last_used: Instant,
}

impl Saved {
    pub fn new(quota: Arc<Quota>, life: Duration) -> Arc<Self> {
        Arc::new(Self { quota, life, tables: Mutex::default(), sweeper: Once::new() })
    }

    pub fn create(self: &Arc<Self>, label: &str, columns: Columns) -> Result<Sink> {
        if self.unexpired().len() >= MAX_TABLES {
            return Err(Error::Refused(format!(
                "{MAX_TABLES} results are saved already; DROP TABLE on the connection saved frees one, and each expires {} s after its last use",
                self.life.as_secs()
            )));
        }
        let name = unguessable_name(label)?;
        let file = Metered { file: tempfile::tempfile().map_err(not_stored)?, share: self.quota.share() };
        let saved = self.clone();
        let publish = move |stored| {
            saved.unexpired().push(Table { name: name.clone(), stored, last_used: Instant::now() });
            saved.sweeper.call_once(|| sweep(Arc::downgrade(&saved), saved.life));
            Ok(name)
        };
        Ok(Sink(Some((columnar::encoder(file, Container::Arrow, columns)?, Box::new(publish)))))
    }

    /// The same worker, which with each request is handed the tables that it names, and no others.
    pub fn lend_to(self: &Arc<Self>, worker: &WorkerSource) -> WorkerSource {
        let saved = self.clone();
        worker.attaching(move |text| saved.named_in(text))
    }

    fn named_in(&self, text: &str) -> Result<Attachments> {
        let text = text.to_ascii_lowercase();
        let mut words: Vec<_> = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
        words.sort_unstable();
        let mut tables = self.unexpired();
        let named = tables.iter_mut().filter(|table| words.binary_search(&table.name.as_str()).is_ok());
        named
            .map(|table| {
                table.last_used = Instant::now();
                Ok((format!("{SAVED_PREFIX}{}.arrow", table.name), table.stored.file.try_clone().map_err(not_stored)?))
            })
            .collect()
    }

    /// Frees its disk, once no query is reading it.
    pub fn remove(&self, name: &str) -> Result<()> {
        let mut tables = self.unexpired();
        let place = tables.iter().position(|table| table.name.eq_ignore_ascii_case(name));
        tables.remove(place.ok_or_else(|| Error::NotFound(format!("there is no saved result {name}")))?);
        Ok(())
    }

    fn unexpired(&self) -> MutexGuard<'_, Vec<Table>> {
        let mut tables = locked(&self.tables);
        tables.retain(|table| table.last_used.elapsed() < self.life);
        tables
    }
}

/// Frees the disk of expired tables even if no call comes.
fn sweep(saved: Weak<Saved>, life: Duration) {
    std::thread::spawn(move || {
        while saved.upgrade().map(|saved| drop(saved.unexpired())).is_some() {
            std::thread::sleep(life.min(Duration::from_secs(60)));
        }
    });
}

/// A name that SQL needs no quotes for.
fn unguessable_name(label: &str) -> Result<String> {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' };
    let label: String = label.chars().take(MAX_LABEL_CHARS).map(plain).collect();
    let lead = if label.starts_with(|first: char| first.is_ascii_lowercase()) { "" } else { "t" };
    let mut secret = [0; SECRET_DIGITS / 2];
    getrandom::fill(&mut secret).map_err(|error| Error::Unavailable(error.to_string()))?;
    Ok(format!("{lead}{label}_{}", secret.map(|byte| format!("{byte:02x}")).concat()))
}
