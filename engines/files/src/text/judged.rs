//! What a row filter sees of a text file: its columns with the types that they have with no policy.
//!
//! Hidden rows have a say in those types, so the agent gets each such column from its text instead.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use sqlmoat_contract::Result;
use sqlmoat_duckdb::{Batches, Comparison, Table};

use super::types::Rules;
use super::{MALFORMED, TextTable};
use crate::Context;
use crate::catalog::Location;
use crate::tables::Effort;

/// Before the name of a typed column, it names that column's text.
const TEXT_OF: &str = "sqlmoat:text:";

/// The columns that a filter names, and their types.
#[derive(Clone)]
pub(crate) struct Judged {
    columns: Vec<String>,
    survey: Arc<TextTable>,
    rules: Arc<Rules>,
}

impl Judged {
    /// `texts` are the columns of the filtered table at `location`.
    pub(crate) fn of(context: &Context, location: &Location, texts: &Schema) -> Result<Self> {
        let survey = super::open(context, &Location { is_survey: true, ..location.clone() }, Effort::Whole)?;
        let filter = location.filter.as_deref().unwrap_or_default().to_lowercase().replace("\"\"", "\"");
        // A column that is empty in every even row stays text, or the filter would see nothing of an uneven one.
        let is_judged = |field: &&FieldRef| {
            *field.data_type() == DataType::Utf8
                && field.name() != MALFORMED
                && filter.contains(&field.name().to_lowercase())
                && survey.read.members.get(field.name()).is_some_and(|shape| !shape.is_blank())
        };
        let columns = texts.fields().iter().filter(is_judged).map(|field| field.name().clone()).collect();
        Ok(Self { columns, rules: Arc::new(Rules::new(context, &survey.location)), survey: survey.read })
    }

    /// The table with those columns typed, and their text in further columns.
    pub(crate) fn with_types(&self, texts: Table) -> Table {
        let typed = |field: &FieldRef| match self.survey.schema.fields().find(field.name()) {
            Some((_, typed)) if self.columns.contains(field.name()) => typed.clone(),
            _ => field.clone(),
        };
        let further = self.columns.iter().map(|name| Arc::new(Field::new(self.text_of(name), DataType::Utf8, true)));
        let schema = Arc::new(Schema::new(texts.schema.fields().iter().map(typed).chain(further).collect::<Vec<_>>()));
        let judged = self.clone();
        let rows = texts.rows;
        let scan = move |wanted: SchemaRef, _: &[Comparison]| -> Batches {
            let is_needed = |field: &&FieldRef| wanted.fields().iter().any(|own| plain(own.name()) == field.name());
            let needed = Schema::new(texts.schema.fields().iter().filter(is_needed).cloned().collect::<Vec<_>>());
            let batches = (texts.scan)(Arc::new(needed), &[]);
            let judged = judged.clone();
            Box::new(batches.map(move |batch| {
                let batch = batch?;
                let columns = wanted.fields().iter().map(|field| judged.column(&batch, field));
                with_schema(&wanted, columns.collect::<Result<_>>()?, batch.num_rows())
            }))
        };
        Table { schema, rows, scan: Arc::new(scan) }
    }

    fn column(&self, batch: &RecordBatch, field: &Field) -> Result<ArrayRef> {
        let values = batch.column(batch.schema_ref().index_of(plain(field.name()))?);
        if !self.columns.contains(field.name()) {
            return Ok(arrow_cast::cast(values, field.data_type())?);
        }
        let texts = arrow_cast::cast(values, &DataType::Utf8)?;
        self.rules.read_settled(&self.survey.members[field.name()], texts.as_string::<i32>().iter().collect())
    }

    fn text_of(&self, name: &String) -> String {
        if self.columns.contains(name) { format!("{TEXT_OF}{name}") } else { name.clone() }
    }

    /// What [`Self::with_types`] calls these columns as they are in the file.
    pub(crate) fn as_written(&self, columns: &Schema) -> Schema {
        renamed(columns, |name| self.text_of(name))
    }

    /// Gives columns that were taken [`Self::as_written`] their own names back.
    pub(crate) fn with_own_names(self, table: Table) -> Table {
        let schema = Arc::new(renamed(&table.schema, |name| plain(name).into()));
        let rows = table.rows;
        let scan = move |wanted: SchemaRef, comparisons: &[Comparison]| -> Batches {
            let on_text = |asked: &Comparison| Comparison { column: self.text_of(&asked.column), ..asked.clone() };
            let comparisons: Vec<_> = comparisons.iter().map(on_text).collect();
            let batches = (table.scan)(Arc::new(self.as_written(&wanted)), &comparisons);
            Box::new(batches.map(move |batch| {
                let batch = batch?;
                with_schema(&wanted, batch.columns().to_vec(), batch.num_rows())
            }))
        };
        Table { schema, rows, scan: Arc::new(scan) }
    }
}

fn plain(name: &str) -> &str {
    name.strip_prefix(TEXT_OF).unwrap_or(name)
}

fn renamed(schema: &Schema, name: impl Fn(&String) -> String) -> Schema {
    Schema::new(
        schema.fields().iter().map(|field| field.as_ref().clone().with_name(name(field.name()))).collect::<Vec<_>>(),
    )
}

fn with_schema(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
