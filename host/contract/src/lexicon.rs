//! The words of a whole catalog, kept between searches, since describing thousands of tables is slow.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::types::{Depth, Scope, Table, TableEntry, TableWords};
use crate::{Connection, Result};

/// For an engine that cannot say whether its schema has changed. A new or dropped table shows at once.
const KEPT_FOR: Duration = Duration::from_secs(30);
const TABLES_PER_REQUEST: usize = 1000;

/// One source's words.
#[derive(Default)]
pub struct Lexicon(Mutex<Option<Arc<Kept>>>);

struct Kept {
    state: (Scope, State),
    read: Instant,
    words: Vec<TableWords>,
}

#[derive(PartialEq)]
enum State {
    Version(u64),
    Tables(Vec<TableEntry>),
}

impl Lexicon {
    /// `annotate` adds what the operator says of a table.
    pub fn words(
        &self,
        connection: &mut dyn Connection,
        scope: &Scope,
        annotate: impl Fn(&mut Table),
    ) -> Result<Vec<TableWords>> {
        let state = (
            scope.clone(),
            connection
                .schema_version()?
                .map_or_else(|| connection.tables().map(State::Tables), |version| Ok(State::Version(version)))?,
        );
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(kept) = kept.filter(|kept| {
            kept.state == state && (matches!(state.1, State::Version(_)) || kept.read.elapsed() < KEPT_FOR)
        }) {
            return Ok(kept.words.clone());
        }
        let entries = if let State::Tables(entries) = &state.1 { entries.clone() } else { connection.tables()? };
        let mut words = Vec::new();
        for entries in entries.chunks(TABLES_PER_REQUEST) {
            let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
            for (entry, table) in entries.iter().zip(connection.describe(&names, Depth::Commented)?) {
                let mut table = table.unwrap_or_else(|_| Table::new(entry.clone(), Vec::new()));
                annotate(&mut table);
                words.push(words_of(entry, table));
            }
        }
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(Kept { state, read: Instant::now(), words: words.clone() }.into());
        Ok(words)
    }

    /// For after a write.
    pub fn forget(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

fn words_of(entry: &TableEntry, table: Table) -> TableWords {
    let names: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
    let comments: Vec<_> = table.columns.iter().filter_map(|column| column.comment.as_deref()).collect();
    TableWords {
        entry: entry.clone(),
        comment: table.comment.unwrap_or_default(),
        columns: names.join("\t"),
        column_comments: comments.join(" "),
        foreign_keys: table.foreign_keys,
    }
}
