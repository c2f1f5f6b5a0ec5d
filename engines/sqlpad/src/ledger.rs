//! The batches that one caller has started. All callers share a token, so SQLPad cannot tell them apart.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;
use sqlmoat_contract::sqlpad_types::Batch;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, locked};

use crate::{items, text};

/// Beyond this the oldest batches are forgotten.
const MAX_BYTES: usize = 1 << 20;
/// What a batch or a statement counts for, beside its SQL.
const ENTRY_BYTES: usize = 200;

/// One caller's batches.
#[derive(Default)]
pub struct Ledger(Mutex<VecDeque<Entry>>);

#[derive(Clone)]
struct Entry {
    batch: String,
    /// Each one's id, and its SQL as the agent wrote it. What was sent holds the operator's filters.
    statements: Vec<(String, String)>,
}

impl Entry {
    fn sql(&self) -> Value {
        self.statements.iter().map(|(_, sql)| sql.as_str()).collect::<Vec<_>>().join(";").into()
    }

    fn restore(&self, statement: &mut Value) {
        let own = self.statements.iter().find(|(id, _)| statement["id"] == **id);
        statement["statementText"] = own.map(|(_, sql)| sql.as_str()).into();
    }

    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.statements.iter().map(|(_, sql)| ENTRY_BYTES + sql.len()).sum::<usize>()
    }
}

impl Ledger {
    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        locked(&self.0)
    }

    pub(crate) fn add(&self, started: &Value, batch: &Batch) {
        let statements = items(&started["statements"]).iter().zip(&batch.statements);
        let statements =
            statements.map(|(started, (_, written))| (text(&started["id"]).into(), written.clone())).collect();
        let mut entries = self.entries();
        entries.push_back(Entry { batch: text(&started["id"]).into(), statements });
        while entries.len() > 1 && entries.iter().map(Entry::bytes).sum::<usize>() > MAX_BYTES {
            entries.pop_front();
        }
    }

    fn find(&self, is_it: impl Fn(&&Entry) -> bool) -> Result<Entry> {
        let found = self.entries().iter().find(is_it).cloned();
        found.ok_or_else(|| Error::Refused("only batches that you started in this session can be read here".into()))
    }

    pub(crate) fn own_batch(ledger: Option<&Self>, id: &str, fetch: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let Some(ledger) = ledger else { return fetch() };
        let entry = ledger.find(|entry| entry.batch == id)?;
        let mut batch = fetch()?;
        batch["batchText"] = entry.sql();
        for statement in batch["statements"].as_array_mut().into_iter().flatten() {
            entry.restore(statement);
        }
        Ok(batch)
    }

    pub(crate) fn own_statement(
        ledger: Option<&Self>,
        id: &str,
        fetch: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let Some(ledger) = ledger else { return fetch() };
        let entry = ledger.find(|entry| entry.statements.iter().any(|(own, _)| own == id))?;
        let mut statement = fetch()?;
        entry.restore(&mut statement);
        Ok(statement)
    }

    pub(crate) fn own_history(ledger: Option<&Self>, runs: Vec<Value>) -> Vec<Value> {
        let Some(ledger) = ledger else { return runs };
        let own = |mut run: Value| {
            run["queryText"] = ledger.find(|entry| run["id"] == entry.batch).ok()?.sql();
            Some(run)
        };
        runs.into_iter().filter_map(own).collect()
    }
}
