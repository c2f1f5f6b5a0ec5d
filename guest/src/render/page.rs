//! A reply of rows: as many as the caps allow, with every cut announced.

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use serde_json::json;

use super::rows::{Columns, RowWriter};
use super::text::{Alterations, clip, counted, one_line};
use super::type_name::{MIXED, type_name};
use super::{DuckdbFormat, Format, is_cut_by_server};
use crate::problem::{Result, bail};
use crate::wit::mcp::ToolResult;

/// A first row that does not fit has its cells cut shorter, down to this.
const MIN_CELL_CHARS: usize = 8;

#[derive(Clone, Copy)]
pub struct Caps {
    pub rows: usize,
    pub cell_chars: usize,
    pub bytes: usize,
    /// Whether the cells of a result with one column are bounded by `bytes` alone.
    pub whole_if_alone: bool,
    /// Whether the agent has `save_as`.
    pub can_save: bool,
}

#[derive(Clone, Copy)]
enum Cut {
    Rows,
    Bytes,
    /// The server sent no more, although there are.
    Server,
}

pub struct Page {
    caps: Caps,
    writer: RowWriter,
    types: Vec<DataType>,
    /// The names of types that Arrow lacks.
    type_names: Vec<Option<String>>,
    mixed: Vec<bool>,
    alterations: Alterations,
    body: String,
    /// After each row: the body's length, and how many cells have been cut.
    row_ends: Vec<(usize, usize)>,
    cut: Option<Cut>,
    advice: Option<&'static str>,
    /// Says where the whole result is kept. It is never shortened.
    saved: Option<String>,
}

impl Page {
    /// Pulls batches until a cap is reached, and no further.
    pub fn fill(format: Format, caps: Caps, mut next: impl FnMut() -> Result<Option<RecordBatch>>) -> Result<Self> {
        let Some(first) = next()? else { bail!("The engine returned no result.") };
        let mut page = Self {
            caps,
            writer: RowWriter::new(format, first.schema_ref()),
            types: vec![DataType::Null; first.num_columns()],
            type_names: first
                .schema_ref()
                .fields()
                .iter()
                .map(|field| field.metadata().get("sqlmoat:type").cloned())
                .collect(),
            mixed: vec![false; first.num_columns()],
            alterations: Alterations::cutting_at(if caps.whole_if_alone && first.num_columns() == 1 {
                caps.bytes
            } else {
                caps.cell_chars
            }),
            body: String::new(),
            row_ends: Vec::new(),
            cut: None,
            advice: None,
            saved: None,
        };
        let server_cut = is_cut_by_server(&first).then_some(Cut::Server);
        page.add(first);
        while page.cut.is_none() {
            let Some(batch) = next()? else { break };
            page.add(batch);
        }
        page.cut = page.cut.or(server_cut);
        Ok(page)
    }

    /// Names another way than paging to get the rows that were cut.
    pub fn with_advice(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    pub fn saved(self, note: String) -> Self {
        Self { saved: Some(note), ..self.with_advice("Page the saved table") }
    }

    fn add(&mut self, batch: RecordBatch) {
        if self.row_ends.len() < self.caps.rows {
            self.note_types(&batch);
        }
        let columns = Columns::of(&batch, self.mixed.clone());
        for row in 0..batch.num_rows() {
            if self.row_ends.len() == self.caps.rows {
                self.cut = Some(Cut::Rows);
            } else if self.body.len() > self.caps.bytes {
                self.cut = Some(Cut::Bytes);
            }
            if self.cut.is_some() {
                break;
            }
            self.writer.write(&mut self.body, &columns, row, &mut self.alterations);
            if self.row_ends.is_empty() {
                self.fit_first_row(&columns, row);
            }
            self.row_ends.push((self.body.len(), self.alterations.cuts));
        }
    }

    /// Shorter cells are more use than no row at all.
    fn fit_first_row(&mut self, columns: &Columns<'_>, row: usize) {
        if self.body.len() < self.caps.bytes / 4 {
            return;
        }
        let room = self.caps.bytes.saturating_sub(self.frame_bytes());
        while self.body.len() > room && self.alterations.max_chars > MIN_CELL_CHARS {
            let fitting = self.alterations.max_chars as f64 * room as f64 / self.body.len() as f64;
            self.alterations = Alterations::cutting_at((fitting as usize).max(MIN_CELL_CHARS));
            self.body.clear();
            self.writer.write(&mut self.body, columns, row, &mut self.alterations);
        }
    }

    /// The size of a reply with no rows and both kinds of cut announced.
    fn frame_bytes(&self) -> usize {
        let notes = [self.cut_note(Cut::Bytes), self.cell_note(usize::MAX)];
        self.assemble("", &notes).texts.iter().map(String::len).sum()
    }

    fn note_types(&mut self, batch: &RecordBatch) {
        for ((known, mixed), column) in self.types.iter_mut().zip(&mut self.mixed).zip(batch.columns()) {
            match (&*known, column.data_type()) {
                (_, DataType::Null) => {}
                (_, DataType::Union(..)) => *mixed = true,
                (DataType::Null, seen) => *known = seen.clone(),
                (known, seen) => *mixed |= known != seen,
            }
        }
    }

    /// Adds the engine's notes, and drops rows from the end until the whole reply fits.
    pub fn finish(mut self, engine_notes: Vec<String>) -> Result<ToolResult> {
        let notes: Vec<_> = engine_notes.iter().chain(&self.writer.notes).collect();
        let note_bytes = self.caps.bytes / 4 / notes.len().max(1);
        let notes: Vec<_> = notes.into_iter().map(|note| clip(one_line(note), note_bytes)).collect();
        loop {
            let (end, cut_cells) = self.row_ends.last().copied().unwrap_or_default();
            let cuts = [self.cut.map(|cut| self.cut_note(cut)), (cut_cells > 0).then(|| self.cell_note(cut_cells))];
            let notes: Vec<_> =
                self.saved.iter().cloned().chain(cuts.into_iter().flatten()).chain(notes.iter().cloned()).collect();
            let reply = self.assemble(&self.body[..end], &notes);
            let excess = reply.texts.iter().map(String::len).sum::<usize>().saturating_sub(self.caps.bytes);
            if excess == 0 {
                return Ok(reply);
            }
            if self.row_ends.is_empty() {
                bail!(
                    "Too large: the column names alone pass {} bytes. Select fewer, or shorten them with AS.",
                    self.caps.bytes
                );
            }
            self.row_ends.truncate(self.row_ends.partition_point(|(row_end, _)| row_end + excess <= end));
            self.cut = Some(Cut::Bytes);
        }
    }

    fn cut_note(&self, cut: Cut) -> String {
        let shown = self.row_ends.len();
        let (cap, other_way) = match cut {
            Cut::Rows => (counted(shown as u64, "row"), "Aggregate"),
            Cut::Server => (format!("{} by the server", counted(shown as u64, "row")), "Aggregate"),
            Cut::Bytes => (format!("{} bytes", self.caps.bytes), "Select fewer columns"),
        };
        let saving = if self.caps.can_save && !matches!(cut, Cut::Server) { ", use save_as," } else { "" };
        let paging = format!("{other_way}{saving} or page with ORDER BY and LIMIT {} OFFSET {shown}", shown.max(1));
        format!("truncated at {cap}; there are more rows. {}.", self.advice.unwrap_or(&paging))
    }

    fn cell_note(&self, cells: usize) -> String {
        let cells = counted(cells as u64, "cell");
        let kept = self.alterations.max_chars;
        let saving = if self.caps.can_save { " Use substr, or save_as and select that column alone." } else { "" };
        format!("{cells} cut at {kept} characters.{saving}")
    }

    fn assemble(&self, body: &str, notes: &[String]) -> ToolResult {
        let count = self.row_ends.len();
        let lines: String = notes.iter().map(|note| format!("\nNote: {note}")).collect();
        let summary = format!("{}{lines}", counted(count as u64, "row"));
        let header = self.writer.header(&mut Alterations::cutting_at(usize::MAX));
        let texts = match self.writer.format {
            Format::Markdown => vec![[&header, body, "\n", &summary].concat()],
            Format::Json => vec![format!(
                r#"{{"columns":{},"rows":[{}],"row_count":{count},"truncated":{},"notes":{}}}"#,
                self.columns_json(),
                body.trim_end_matches(','),
                self.cut.is_some(),
                json!(notes),
            )],
            // These have no place for a note, so it gets a block of its own and they stay parseable.
            Format::Csv | Format::JsonLines if notes.is_empty() && count > 0 => vec![header + body],
            Format::Csv | Format::JsonLines => vec![header + body, summary],
            Format::Duckdb(format) => {
                let rows = if format == DuckdbFormat::Json {
                    format!("[{}]", body.trim_end_matches(','))
                } else {
                    header + body
                };
                [rows].into_iter().chain((!notes.is_empty()).then_some(summary)).collect()
            }
        };
        let structured = (self.writer.format == Format::Json).then(|| texts[0].clone());
        ToolResult { texts, structured, picture: None, is_error: false }
    }

    fn columns_json(&self) -> serde_json::Value {
        let name = |((known, mixed), own): ((_, &bool), &Option<String>)| match own {
            _ if *mixed => MIXED.into(),
            Some(own) => own.clone(),
            None => type_name(known),
        };
        let types = self.types.iter().zip(&self.mixed).zip(&self.type_names).map(name);
        self.writer.names().iter().zip(types).map(|(name, kind)| json!({"name": name, "type": kind})).collect()
    }
}
