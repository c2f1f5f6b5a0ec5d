//! What comes back from an engine: rows, text and errors. All of it passes through redaction here.

use arrow_array::RecordBatch;

use crate::problem::{Problem, Result};
use crate::redact::Redactor;
use crate::render;
use crate::wit::database;
use crate::wit::settings::Grant;
use crate::wit::types::{Error, Rendered, Written};

pub struct Rows {
    rows: database::Rows,
    redactor: Redactor,
    withheld: Vec<String>,
}

impl Rows {
    pub fn new(rows: database::Rows, grant: &Grant) -> Result<Self> {
        Ok(Self { rows, redactor: Redactor::new(&grant.redactions)?, withheld: Vec::new() })
    }

    /// With notes on what the policy withheld.
    pub(super) fn noting(self, withheld: Vec<String>) -> Self {
        Self { withheld, ..self }
    }

    pub fn next(&self) -> Result<Option<Vec<u8>>> {
        self.rows
            .next()
            .map_err(|error| self.redactor.problem(error))?
            .map(|batch| self.redactor.batch(batch))
            .transpose()
    }

    pub fn next_batch(&self) -> Result<Option<RecordBatch>> {
        self.next()?.map(render::decode).transpose()
    }

    pub fn notes(&self) -> Vec<String> {
        self.rows.notes().iter().chain(&self.withheld).map(|note| self.redactor.text(note).into()).collect()
    }
}

/// An engine's error can quote a value.
pub fn redacted(grant: &Grant, error: Error) -> Problem {
    Redactor::new(&grant.redactions).map_or_else(|problem| problem, |redactor| redactor.problem(error))
}

pub fn redacted_outcome(grant: &Grant, written: Result<Written, Error>) -> Result<Written> {
    let Written { affected, returned } = written.map_err(|error| redacted(grant, error))?;
    Ok(Written {
        affected,
        returned: returned.map(|batch| Redactor::new(&grant.redactions)?.batch(batch)).transpose()?,
    })
}

/// A cut may have split the last character.
pub(super) fn text_of(Rendered { mut bytes, cut }: Rendered) -> Result<String> {
    if let Some(error) = std::str::from_utf8(&bytes).err().filter(|error| cut && error.error_len().is_none()) {
        bytes.truncate(error.valid_up_to());
    }
    String::from_utf8(bytes)
        .map_err(|_| Problem::new("The output is not text. Use a text format, and hex() for bytes."))
}
