//! A small result of our own asking, held whole.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use sqlmoat_contract::types::{Error, Scope, TableEntry, TableName};
use sqlmoat_contract::{Result, Rows};

/// The most that is held of one answer.
const MAX_BYTES: usize = 128 << 20;

/// A result's batches.
#[derive(Default)]
pub struct Grid {
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl Grid {
    /// Reads to the end.
    pub fn collect(mut rows: Box<dyn Rows>) -> Result<Self> {
        let mut grid = Self::default();
        while let Some(batch) = rows.next_batch()? {
            grid.push(batch)?;
        }
        Ok(grid)
    }

    /// Fails once the grid is too large.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0));
        self.bytes += sizes.sum::<usize>();
        if self.bytes > MAX_BYTES {
            return Err(Error::TooLarge(format!("the catalog is larger than {} MiB", MAX_BYTES >> 20)));
        }
        self.batches.push(batch);
        Ok(())
    }

    /// The first batch, which has the columns even if there are no rows.
    pub fn first(&self) -> Option<&RecordBatch> {
        self.batches.first()
    }

    /// Every row, in order.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| Row { batch, index }))
    }

    /// For rows of a catalog and a schema.
    pub fn scopes(&self) -> Vec<Scope> {
        self.rows().map(|row| Scope { catalog: row.text(0), schema: row.text(1) }).collect()
    }

    /// For rows of a catalog, a schema, a table and its kind.
    pub fn entries(&self) -> Vec<TableEntry> {
        let entry =
            |row: Row<'_>| TableEntry { name: row.table_name(0), view: row.name(3).to_uppercase().contains("VIEW") };
        self.rows().map(entry).collect()
    }
}

/// A row of a [`Grid`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a RecordBatch,
    index: usize,
}

impl Row<'_> {
    /// None for NULL, and for a column that is not there.
    pub fn text(&self, column: usize) -> Option<String> {
        let mut cells = self.batch.columns().get(column)?;
        let mut index = self.index;
        if let Some(union) = cells.as_union_opt() {
            cells = union.child(union.type_id(index));
            index = union.value_offset(index);
        }
        let formatter = ArrayFormatter::try_new(cells, &FormatOptions::new()).ok()?;
        (cells.is_valid(index) && !cells.data_type().is_null()).then(|| formatter.value(index).to_string())
    }

    /// Empty for NULL.
    pub fn name(&self, column: usize) -> String {
        self.text(column).unwrap_or_default()
    }

    /// From a catalog, a schema and a table that start at `column`.
    pub fn table_name(&self, column: usize) -> TableName {
        let part = |column| self.text(column).filter(|part| !part.is_empty());
        TableName { scope: Scope { catalog: part(column), schema: part(column + 1) }, name: self.name(column + 2) }
    }

    /// False for NULL.
    pub fn is_true(&self, column: usize) -> bool {
        self.name(column) == "true"
    }

    /// The items of a list of text, or of a JSON array from an engine that has no lists.
    pub fn names(&self, column: usize) -> Vec<String> {
        if self.batch.columns().get(column).is_some_and(|cells| cells.as_string_opt::<i32>().is_some()) {
            return serde_json::from_str(&self.name(column)).unwrap_or_default();
        }
        let list =
            self.batch.columns().get(column).and_then(|cells| Some(cells.as_list_opt::<i32>()?.value(self.index)));
        list.iter().filter_map(|items| items.as_string_opt::<i32>()).flatten().flatten().map(str::to_owned).collect()
    }

    /// None for any other type.
    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        Some(self.batch.columns().get(column)?.as_binary_opt::<i32>()?.value(self.index))
    }
}
