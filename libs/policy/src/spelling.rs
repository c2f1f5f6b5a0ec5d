//! Puts the tables' own names back where an engine's headings and errors show those of their stand-ins.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, Rows};
use sqlmoat_sql::Dialect;
use sqlmoat_sql::policy::RESERVED;

/// Some engines do not show the head of a `WITH` list to every part of a query.
pub(crate) const NAME_IT_PLAINLY: &str =
    "Name it plainly after FROM or JOIN, and have no WITH but the one that starts the statement";

/// The name of each stand-in, and its table's.
pub(crate) struct Spelling(Vec<(String, String)>);

impl Spelling {
    pub(crate) fn of(declared: &[StandIn]) -> Self {
        let pair = |stand_in: &StandIn| Some((stand_in.name.clone(), stand_in.path.last()?.clone()));
        Self(declared.iter().filter_map(pair).collect())
    }

    fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, table) in &self.0 {
            text = text.replace(&format!("{name} AS {table}"), table).replace(name, table);
        }
        text
    }

    pub(crate) fn error(&self, error: Error, dialect: &Dialect) -> Error {
        let Error::Invalid(reason) = &error else { return error };
        let folded = dialect.without_echo(reason).to_ascii_lowercase();
        let missing_table = dialect.errors.table.iter().find_map(|sign| folded.split_once(sign)?.1.split(' ').next());
        // PostgreSQL names the table before it says what is wrong.
        let is_missing = |name: &str| {
            missing_table.is_some_and(|missing| missing.contains(name))
                || folded.contains(&format!("relation \"{name}\" does not exist"))
        };
        match self.0.iter().find(|(name, _)| is_missing(name)) {
            Some((_, table)) => {
                Error::Refused(format!("under a data policy {table} cannot be read there. {NAME_IT_PLAINLY}"))
            }
            None => Error::Invalid(self.text(reason)),
        }
    }

    /// An engine may head a column with the SQL of its subquery.
    pub(crate) fn rows(self, rows: Box<dyn Rows>) -> Box<dyn Rows> {
        if self.0.is_empty() { rows } else { Box::new(Respelt { rows, spelling: self }) }
    }

    fn batch(&self, batch: RecordBatch) -> RecordBatch {
        let schema = batch.schema();
        if !schema.fields().iter().any(|field| field.name().contains(RESERVED)) {
            return batch;
        }
        let fields: Vec<_> =
            schema.fields().iter().map(|field| field.as_ref().clone().with_name(self.text(field.name()))).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        RecordBatch::try_new(schema, batch.columns().to_vec()).expect("only names have changed")
    }
}

struct Respelt {
    rows: Box<dyn Rows>,
    spelling: Spelling,
}

impl Rows for Respelt {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.rows.next_batch()?.map(|batch| self.spelling.batch(batch)))
    }

    fn notes(&mut self) -> Vec<String> {
        self.rows.notes()
    }
}
