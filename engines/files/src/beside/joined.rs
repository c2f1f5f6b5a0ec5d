//! One connection to a database, on which files are tables too.

use std::sync::Arc;

use arrow_array::RecordBatch;
use serde_json::Value;
use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_contract::{Call, Result, Rows, confirm_parameter_count};
use sqlmoat_duckdb::{Arguments, Connection, Instance, Replacement, Table, Tables, Token, scrubbed};

use super::Beside;
use crate::Context;
use crate::format::is_data_file;
use crate::policy::Purpose;
use crate::query::admit::{confirm_plain_calls, with_our_readers, word};
use crate::query::arguments::is_option;
use crate::query::{Names, Reads};
use crate::tables::Effort;
use crate::tree::outside;

/// Its rows are those of the statement that was last started.
pub struct Joined {
    /// Dropped before the others, which hold its files open.
    connection: Connection,
    lookup: Arc<Lookup>,
    reads: Reads,
}

struct Lookup {
    beside: Arc<Beside>,
    context: Context,
    names: Arc<Names>,
}

impl Joined {
    pub(super) fn new(beside: &Arc<Beside>, database: &Instance, call: &Call) -> Result<Self> {
        // A statement here may write, so it cannot begin again if a file's start was misleading.
        let context = beside.context(call);
        let names = Names::new(&context, Effort::Whole);
        names.found().allows_all = !beside.directories.has_policy;
        let lookup = Arc::new(Lookup { beside: beside.clone(), context, names: names.clone() });
        let connection = database.connect(Some(lookup.clone()), call)?;
        Ok(Self { connection, lookup, reads: Reads { names, mentioned: Default::default() } })
    }

    /// Runs SQL of the caller's own to its end.
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.connection.execute(sql)
    }

    /// Starts one statement of any kind.
    pub fn start(&mut self, given: &Statement) -> Result<()> {
        let tokens = self.connection.tokens(&given.sql)?;
        let words: Vec<_> = tokens.iter().map(word).collect();
        let has_policy = self.lookup.beside.directories.has_policy;
        if has_policy {
            confirm_plain_calls(&tokens)?;
        }
        let is_ours = |call: &[Token<'_>]| has_policy || (!is_stored(&words) && self.lookup.can_read(call));
        let sql = with_our_readers(&given.sql, &tokens, is_ours);
        let Ok([statement]) = <[_; 1]>::try_from(self.connection.parse(&sql)?) else {
            return Err(Error::Refused("send one statement at a time".into()));
        };
        confirm_parameter_count(statement.placeholders.iter().copied().max().unwrap_or(0), given)?;
        if words.first().is_some_and(|first| first == "explain")
            && words.iter().any(|word| word == "analyze" || word == "analyse")
        {
            self.reads.names.found().purpose = Purpose::Profile;
        }
        self.reads.mentioned.extend(words);
        self.connection.start(&statement, &given.params).map_err(|error| self.reads.explain(error))
    }
}

/// Whether the database will keep the statement's text, which other programs must then understand.
fn is_stored(words: &[String]) -> bool {
    let mut head = words.iter().map(String::as_str).take_while(|word| !["(", "as"].contains(word));
    head.next() == Some("create") && head.any(|word| ["function", "macro", "trigger", "view"].contains(&word))
}

impl Rows for Joined {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.connection.next_batch().map_err(|error| self.reads.explain(error))?;
        self.reads.confirm_unchanged()?;
        if let Some(batch) = &batch {
            self.reads.mention_columns(batch);
        }
        batch.as_ref().map(scrubbed).transpose()
    }

    fn notes(&mut self) -> Vec<String> {
        self.reads.notes()
    }
}

impl Lookup {
    /// A call is left to DuckDB's own reader if it has an option or a file that only that one knows.
    fn can_read(&self, call: &[Token<'_>]) -> bool {
        let mut depth = 0;
        let mut is_first_argument = true;
        for pair in call.windows(2) {
            match pair[0].text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                "," if depth == 1 && !is_option(&word(&pair[1])) => return false,
                "," if depth == 1 => is_first_argument = false,
                path if is_first_argument && pair[0].is_string && !self.is_ours(path.trim_matches('\'')) => {
                    return false;
                }
                _ => {}
            }
            if depth <= 0 {
                break;
            }
        }
        true
    }

    fn is_ours(&self, path: &str) -> bool {
        let has_ending = path.rsplit('/').next().is_some_and(|name| name.contains('.') && !name.ends_with('*'));
        (!has_ending || is_data_file(path)) && self.beside.in_tree(&self.context, path).is_some()
    }

    fn respell(&self, path: &mut Value) -> Result<()> {
        match path {
            Value::String(path) => *path = self.beside.in_tree(&self.context, path).ok_or_else(|| outside(path))?,
            Value::Array(paths) => paths.iter_mut().try_for_each(|path| self.respell(path))?,
            _ => {}
        }
        Ok(())
    }
}

impl Tables for Lookup {
    fn replace(&self, name: &[String]) -> Result<Option<Replacement>> {
        let Some((first, rest)) = name.split_first() else { return Ok(None) };
        let Some(first) = self.beside.in_tree(&self.context, first) else {
            // An operator's script may have granted that one file. DuckDB can always open the database's own.
            return if self.beside.directories.has_policy { Err(outside(first)) } else { Ok(None) };
        };
        match self.names.replace(&[&[first], rest].concat()) {
            // DuckDB's error suggests tables of the database.
            Err(Error::NotFound(_))
                if rest.is_empty() && name[0].chars().all(|letter| letter.is_alphanumeric() || letter == '_') =>
            {
                Ok(None)
            }
            replaced => replaced,
        }
    }

    fn open(&self, mut arguments: Arguments) -> Result<Table> {
        arguments.positional.iter_mut().try_for_each(|path| self.respell(path))?;
        self.names.open(arguments)
    }
}
