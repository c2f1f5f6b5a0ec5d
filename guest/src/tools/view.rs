//! What a person is shown of a query, where the client has a page for it. The reply to the model stays the same.

use arrow_array::RecordBatch;
use serde_json::json;

use super::spec::{Argument, Kind};
use crate::arguments::Arguments;
use crate::problem::Result;
use crate::render::{Caps, Format, Page};
use crate::wit::view;

/// The host adds it, so it is never listed.
pub const VIEW: Argument = Argument::new("_view", Kind::Flag).only_if(|_| false);

/// Well within what the host takes.
const MAX_BYTES: usize = 1 << 20;

/// Keeps the batches that the reply is made from, so that the person sees the same rows from the same run.
pub struct TableView {
    is_wanted: bool,
    /// None if the page needs no rows from here, as when the reply has them as JSON.
    batches: Option<Vec<RecordBatch>>,
    has_ended: bool,
    caps: Caps,
}

impl TableView {
    pub fn new(arguments: &Arguments, format: Format, caps: Caps) -> Result<Self> {
        let is_wanted = arguments.flag(VIEW.name)?;
        let batches = (is_wanted && format != Format::Json).then(Vec::new);
        Ok(Self { is_wanted, batches, has_ended: false, caps: Caps { bytes: caps.bytes.min(MAX_BYTES), ..caps } })
    }

    pub fn keep(&mut self, batch: Option<RecordBatch>) -> Option<RecordBatch> {
        self.has_ended = batch.is_none();
        if let Some(batches) = &mut self.batches {
            batches.extend(batch.clone());
        }
        batch
    }

    /// `saved` is the name of the whole result, and how many rows it has.
    pub fn show(self, notes: &[String], saved: Option<(&str, u64)>) {
        if !self.is_wanted {
            return;
        }
        // If the rows do not fit as JSON, the page shows the reply's text.
        let table = self.batches.and_then(|batches| {
            let mut batches = batches.into_iter();
            let page = Page::fill(Format::Json, self.caps, || Ok(batches.next())).ok()?;
            let mut table: serde_json::Value = page.finish(notes.to_vec()).ok()?.structured?.parse().ok()?;
            if !self.has_ended {
                table["truncated"] = true.into();
            }
            Some(table)
        });
        let saved = saved.map(|(name, rows)| json!({"name": name, "rows": rows}));
        view::show(&json!({"table": table, "saved": saved}).to_string());
    }
}
