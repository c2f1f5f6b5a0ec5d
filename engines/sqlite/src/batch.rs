//! Turns SQLite's rows into Arrow batches, in which each cell keeps its own type.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder, Float64Builder, Int64Builder, StringBuilder};
use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions, UnionArray};
use arrow_schema::{Field, Schema, UnionFields};
use rusqlite::types::ValueRef;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, ipc};

use crate::failure;
use crate::session::Session;

/// A batch ends at about this size, so that a consumer that has had enough stops the work soon.
const BATCH_BYTES: usize = 1 << 20;

/// What a cell costs beside its text or bytes.
const CELL_BYTES: usize = 8;

pub(crate) struct BatchReader {
    names: Option<Vec<String>>,
    rows_left: u64,
}

impl BatchReader {
    pub(crate) fn new(limit: Option<u32>) -> Self {
        Self { names: None, rows_left: limit.map_or(u64::MAX, u64::from) }
    }

    pub(crate) fn finished(&self) -> bool {
        self.rows_left == 0
    }

    pub(crate) fn read(&mut self, session: &Session, rows: &mut rusqlite::Rows<'_>) -> failure::Result<RecordBatch> {
        let starting = self.names.is_none();
        let names = self.names.get_or_insert_with(|| rows.as_ref().map(column_names).unwrap_or_default());
        let mut columns = Vec::new();
        let mut row_count = 0;
        let mut bytes = 0;
        while self.rows_left > 0 && bytes < BATCH_BYTES {
            let Some(row) = rows.next().map_err(|error| session.explain(error))? else {
                self.rows_left = 0;
                break;
            };
            if starting && row_count == 0 {
                // The first step compiles the statement again if another process has altered the table.
                *names = column_names(row.as_ref());
            }
            columns.resize_with(names.len(), Column::default);
            for (index, column) in columns.iter_mut().enumerate() {
                let value = row.get_ref(index).map_err(|error| session.explain(error))?;
                bytes += CELL_BYTES + value.as_bytes().map_or(0, <[u8]>::len);
                if bytes > BATCH_BYTES + ipc::MAX_ROW_BYTES {
                    return Err(ipc::row_too_large().into());
                }
                column.push(value);
            }
            row_count += 1;
            self.rows_left -= 1;
        }
        columns.resize_with(names.len(), Column::default);
        let arrays = columns.into_iter().map(Column::finish).collect::<Result<Vec<_>>>()?;
        let fields: Vec<_> =
            names.iter().zip(&arrays).map(|(name, array)| field(&session.as_written(name), array)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options).map_err(Error::from)?)
    }
}

fn column_names(statement: &rusqlite::Statement<'_>) -> Vec<String> {
    statement.column_names().map(str::to_owned).collect()
}

fn field(name: &str, array: &ArrayRef) -> Field {
    Field::new(name, array.data_type().clone(), true)
}

/// A column's cells, sorted into one builder for each type that has appeared.
///
/// NULLs go to the first builder, so a column of one type, the usual case, is that builder alone.
#[derive(Default)]
struct Column {
    leading_nulls: usize,
    members: Vec<Member>,
    /// Each cell's member and its place there, recorded once there is a second member.
    mixed: Option<(Vec<i8>, Vec<i32>)>,
}

enum Member {
    Integer(Int64Builder),
    Real(Float64Builder),
    Text(StringBuilder),
    Blob(BinaryBuilder),
    InvalidText(BinaryBuilder),
}

#[derive(Clone, Copy)]
enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a str),
    Blob(&'a [u8]),
    InvalidText(&'a [u8]),
}

impl Column {
    fn push(&mut self, value: ValueRef<'_>) {
        let cell = match value {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(number) => Cell::Integer(number),
            ValueRef::Real(number) => Cell::Real(number),
            ValueRef::Text(bytes) => str::from_utf8(bytes).map_or(Cell::InvalidText(bytes), Cell::Text),
            ValueRef::Blob(bytes) => Cell::Blob(bytes),
        };
        let Some(member) = self.members.iter_mut().position(|member| member.accept(cell)).or_else(|| self.add(cell))
        else {
            self.leading_nulls += 1;
            return;
        };
        if let Some((type_ids, offsets)) = &mut self.mixed {
            type_ids.push(member as i8);
            offsets.push(self.members[member].builder().len() as i32 - 1);
        }
    }

    /// Starts a member with `cell`, unless that is NULL and so has no type.
    fn add(&mut self, cell: Cell<'_>) -> Option<usize> {
        let mut member = match cell {
            Cell::Null => return None,
            Cell::Integer(_) => Member::Integer(Int64Builder::with_capacity(0)),
            Cell::Real(_) => Member::Real(Float64Builder::with_capacity(0)),
            Cell::Text(_) => Member::Text(StringBuilder::with_capacity(0, 0)),
            Cell::Blob(_) => Member::Blob(BinaryBuilder::with_capacity(0, 0)),
            Cell::InvalidText(_) => Member::InvalidText(BinaryBuilder::with_capacity(0, 0)),
        };
        for _ in 0..std::mem::take(&mut self.leading_nulls) {
            member.accept(Cell::Null);
        }
        member.accept(cell);
        if let [only] = self.members.as_mut_slice() {
            let cells = only.builder().len();
            self.mixed = Some((vec![0; cells], (0..cells as i32).collect()));
        }
        self.members.push(member);
        Some(self.members.len() - 1)
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let (type_ids, offsets) = match (self.mixed, self.members.first_mut()) {
            (Some(mixed), _) => mixed,
            (None, None) => return Ok(Arc::new(NullArray::new(self.leading_nulls))),
            // Only a union can label these bytes as text.
            (None, Some(Member::InvalidText(only))) => (vec![0; only.len()], (0..only.len() as i32).collect()),
            (None, Some(only)) => return Ok(only.builder().finish()),
        };
        let arrays: Vec<_> = self.members.iter_mut().map(|member| member.builder().finish()).collect();
        let fields = self.members.iter().zip(&arrays).map(|(member, array)| field(member.name(), array));
        let fields = UnionFields::try_new(0..arrays.len() as i8, fields)?;
        Ok(Arc::new(UnionArray::try_new(fields, type_ids.into(), Some(offsets.into()), arrays)?))
    }
}

impl Member {
    /// Appends `cell` if it is NULL or of this type.
    #[inline(always)]
    fn accept(&mut self, cell: Cell<'_>) -> bool {
        match (self, cell) {
            (Self::Integer(cells), Cell::Integer(number)) => cells.append_value(number),
            (Self::Real(cells), Cell::Real(number)) => cells.append_value(number),
            (Self::Text(cells), Cell::Text(text)) => cells.append_value(text),
            (Self::Blob(cells), Cell::Blob(bytes)) | (Self::InvalidText(cells), Cell::InvalidText(bytes)) => {
                cells.append_value(bytes)
            }
            (Self::Integer(cells), Cell::Null) => cells.append_null(),
            (Self::Real(cells), Cell::Null) => cells.append_null(),
            (Self::Text(cells), Cell::Null) => cells.append_null(),
            (Self::Blob(cells) | Self::InvalidText(cells), Cell::Null) => cells.append_null(),
            _ => return false,
        }
        true
    }

    fn builder(&mut self) -> &mut dyn ArrayBuilder {
        match self {
            Self::Integer(cells) => cells,
            Self::Real(cells) => cells,
            Self::Text(cells) => cells,
            Self::Blob(cells) | Self::InvalidText(cells) => cells,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Integer(_) => "integer",
            Self::Real(_) => "real",
            Self::Text(_) => "text",
            Self::Blob(_) => "blob",
            Self::InvalidText(_) => "invalid-text",
        }
    }
}
