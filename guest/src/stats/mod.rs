//! A table's statistics. They are counted here, from an ordinary query, so they hold on every engine and show only
//! what the policy and redaction let through.

mod tally;

use std::collections::HashMap;

use self::tally::Tally;
use crate::caps::caps;
use crate::names::parts;
use crate::problem::Result;
use crate::render::{Caps, Format, Page, counted, is_cut_by_server};
use crate::source::Source;
use crate::wit::settings::Engine;
use crate::wit::types::{Statement, Table};
use crate::wit::{progress, settings};

/// A larger table is sampled.
const MAX_CELLS: u64 = 10_000_000;
/// A thinner sample would keep the engine busy for too long between batches.
const THINNEST: u64 = 100;
/// Distinct values that are counted exactly, over all columns.
const MAX_COUNTED: usize = 400_000;
const SAMPLE_ROWS: usize = 3;
pub const TITLES: [&str; 5] = ["nulls", "distinct", "min", "max", "frequent"];

pub struct Stats {
    /// Under [`TITLES`], for each column that can be read.
    pub columns: HashMap<String, [String; 5]>,
    /// The number of rows, if all were read.
    pub rows: Option<u64>,
    /// The first rows, then any notes.
    pub closing: String,
}

pub fn gather(source: &Source, table: &Table) -> Result<Stats> {
    let dialect = source.catalog.dialect()?;
    let width = table.columns.len().max(1);
    // SQLPad cuts a long result, which only a capped read survives.
    let limit = (source.grant.engine == Engine::Sqlpad).then(|| caps().rows);
    let max_rows = limit.map_or(MAX_CELLS / width as u64, |limit| limit as u64);
    let one_in = table.row_estimate.map_or(1, |rows| (rows + rows / 20).div_ceil(max_rows)).clamp(1, THINNEST);
    let chance = dialect
        .spelling
        .one_row_in
        .map(|condition| format!(" WHERE {}", condition(one_in)))
        .filter(|_| table.row_estimate > Some(max_rows));
    let name = dialect.quoted_path(parts(&table.entry.name));
    let bound = if dialect.spelling.has_limit { format!(" LIMIT {}", max_rows + 1) } else { String::new() };
    let sql = format!("SELECT * FROM {name}{}{bound}", chance.as_deref().unwrap_or_default());
    let rows = source.read(Statement { sql, params: Vec::new() }, limit.map(|limit| limit + 1))?;

    let mut tallies = Vec::<Tally>::new();
    let mut first = None;
    let mut count = 0;
    let mut ended = true;
    while let Some(batch) = rows.next_batch()? {
        tallies.extend(batch.schema_ref().fields().iter().skip(tallies.len()).map(|field| Tally::of(field)));
        for (column, tally) in tallies.iter_mut().enumerate() {
            tally.add_column(&batch, column, MAX_COUNTED / width);
        }
        ended = !is_cut_by_server(&batch);
        if count == 0 {
            first = Some(batch.slice(0, batch.num_rows().min(SAMPLE_ROWS)));
        }
        count += batch.num_rows() as u64;
        if count > max_rows || progress::elapsed_ms() > settings::caps().timeout_ms / 2 {
            ended = false;
            break;
        }
    }

    let names = first.iter().flat_map(|batch| batch.schema_ref().fields()).map(|field| field.name().clone());
    let columns = names.zip(tallies.iter().map(Tally::cells)).collect();
    let sample = counted(count, "row");
    let sampling = match (&chance, ended) {
        (None, true) => None,
        (None, false) => Some(format!("sampled: the statistics are of the first {sample} only.")),
        (Some(_), true) => Some(format!("sampled: the statistics are of {sample}, 1 in {one_in} at random.")),
        (Some(_), false) => {
            Some(format!("sampled: the statistics are of {sample}, 1 in {one_in} of the table's first part."))
        }
    };
    let whole = sampling.is_none().then_some(count);
    let small = Caps { bytes: caps().bytes / 4, cell_chars: caps().cell_chars.min(60), ..caps() };
    let shown =
        Page::fill(Format::Markdown, small, || Ok(first.take()))?.finish(Vec::new()).map(|page| page.texts.concat());
    let shown = shown
        .iter()
        .flat_map(|page| page.lines())
        .filter(|line| line.starts_with('|') && count > 0)
        .map(|line| format!("\n{line}"));
    let notes = sampling.into_iter().map(|note| format!("\n\nNote: {note}"));
    Ok(Stats { columns, rows: whole, closing: shown.chain(notes).collect() })
}
