//! One use of an instance: reading SQL with DuckDB's own lexer and parser, and running it.

use std::ffi::CString;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Call, Result, StopHook};

use crate::api::{Handle, Owned, Text, call, get, make};
use crate::callbacks::Link;
use crate::rows::{BATCH_ROWS, Rows};
use crate::{Instance, Tables, callbacks, parameters};

const TOKEN_STRING: u32 = 3;
const TOKEN_NUMBER: u32 = 4;
const TOKEN_COMMENT: u32 = 6;
const TOKEN_END: u32 = 8;

/// Whatever its statements leave, such as a `PIVOT`'s types, ends with it.
pub struct Connection {
    // Each of these needs those below it, and so is dropped before them.
    rows: Option<Rows>,
    _stop: StopHook,
    pub(crate) handle: Owned,
    link: Arc<Link>,
    instance: Instance,
    call: Call,
}

/// A word, a value or a sign.
pub struct Token<'a> {
    /// As it is written, with any quotes.
    pub text: &'a str,
    /// Where it stands in the SQL.
    pub place: Range<usize>,
    /// Whether it is a string.
    pub is_string: bool,
    /// Whether it is a number.
    pub is_number: bool,
}

/// A statement that has been parsed, and no more.
pub struct Statement {
    handle: Owned,
    /// What it does.
    pub kind: Kind,
    /// The number of each placeholder: 2 for `$2`, or for the second `?`.
    pub placeholders: Vec<usize>,
}

/// What DuckDB's parser takes a statement for.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A query, which may still hold a `COPY` in its `WITH` list.
    Select,
    /// `EXPLAIN` of any statement.
    Explain,
    /// One that it splits into several, as it does any that holds a `PIVOT` with no `IN` list.
    Compound,
    /// Any other.
    Other,
}

struct Interrupter(Handle);

// SAFETY: an interrupt may come from any thread.
unsafe impl Send for Interrupter {}

impl Interrupter {
    fn interrupt(&self) {
        // SAFETY: the hook that holds this is removed before the connection is destroyed.
        let _ = unsafe { call!(connection_interrupt(self.0)) };
    }
}

impl Connection {
    pub(crate) fn new(instance: Instance, tables: Option<Arc<dyn Tables>>, call: &Call) -> Result<Self> {
        // SAFETY: the instance is live, and outlives the connection.
        let handle = unsafe {
            let handle = make!(connection_create(instance.handle()), connection_destroy)?;
            callbacks::replace_names(handle.0)?;
            handle
        };
        let interrupter = Interrupter(handle.0);
        let stop = call.on_stop(move || interrupter.interrupt());
        Ok(Self { rows: None, _stop: stop, handle, link: Link::to(tables), instance, call: call.clone() })
    }

    /// Stops any statement, waits until it has stopped, and lets go of the tables.
    pub fn close(self) -> Instance {
        self.instance.clone()
    }

    /// All but the comments.
    pub fn tokens<'a>(&self, sql: &'a str) -> Result<Vec<Token<'a>>> {
        let mut tokens = Vec::new();
        // SAFETY: the connection is live, and the text outlives the iterator.
        unsafe {
            let iterator = make!(tokenize_sql(self.handle.0, &Text::of(sql)), token_iterator_destroy)?;
            loop {
                let mut kind = 0;
                let mut start = 0;
                let mut length = 0;
                call!(token_iterator_next(iterator.0, &mut kind, &mut start, &mut length))?;
                let place = start as usize..(start + length) as usize;
                match (kind, sql.get(place.clone())) {
                    (TOKEN_END, _) => return Ok(tokens),
                    (TOKEN_COMMENT, _) => {}
                    (_, Some(text)) => tokens.push(Token {
                        text,
                        place,
                        is_string: kind == TOKEN_STRING,
                        is_number: kind == TOKEN_NUMBER,
                    }),
                    (_, None) => return Err(Error::Invalid("the SQL cannot be split into words".into())),
                }
            }
        }
    }

    /// Runs none of it.
    pub fn parse(&self, sql: &str) -> Result<Vec<Statement>> {
        let sql = CString::new(sql)
            .map_err(|_| Error::Invalid("the SQL holds a NUL character; pass such text as a parameter".into()))?;
        let mut statements = Vec::new();
        // SAFETY: the connection is live, and each statement is ours to destroy.
        unsafe {
            let iterator = make!(parse_sql(self.handle.0, sql.as_ptr()), statement_iterator_destroy)?;
            loop {
                let handle = make!(statement_iterator_next(iterator.0), sql_statement_destroy)?;
                if handle.0.is_null() {
                    return Ok(statements);
                }
                statements.push(Statement::of(handle)?);
            }
        }
    }

    /// Binds the statement, with the first of `values` for `$1`. Its rows come from [`Self::next_batch`].
    pub fn start(&mut self, statement: &Statement, values: &[Value]) -> Result<()> {
        self.rows = None;
        self.call.check()?;
        let names: Vec<_> = statement.placeholders.iter().map(usize::to_string).collect();
        let names: Vec<_> = names.iter().map(Text::of).collect();
        // SAFETY: the connection is live, and both lists have the length that is given and outlive the call.
        let result = unsafe {
            let factory = get!(connection_get_factory(self.handle.0))?;
            let mut bound = Vec::new();
            for number in &statement.placeholders {
                let value = values.get(number - 1).ok_or_else(|| Error::Invalid(format!("${number} has no value")))?;
                bound.push(parameters::to_duckdb(factory, value)?);
            }
            let count = bound.len() as u64;
            let bound: Vec<_> = bound.iter().map(|value| value.0).collect();
            let connection = self.handle.0;
            let statement = statement.handle.0;
            self.link.calling(|| {
                make!(
                    statement_execute_arrow(connection, statement, names.as_ptr(), bound.as_ptr(), count, BATCH_ROWS),
                    arrow_result_destroy
                )
            })
        };
        self.rows = Some(Rows::new(result.map_err(|error| self.cause(error))?));
        Ok(())
    }

    /// The first call yields a batch even if it is empty, to carry the columns.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(rows) = &mut self.rows else { return Ok(None) };
        self.link.calling(|| rows.next_batch(&self.call)).map_err(|error| self.cause(error))
    }

    /// Runs SQL of our own to its end.
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        for statement in self.parse(sql)? {
            self.start(&statement, &[])?;
            while self.next_batch()?.is_some() {}
        }
        Ok(())
    }

    fn cause(&self, reported: Error) -> Error {
        self.call.check().err().unwrap_or_else(|| self.link.cause(reported))
    }
}

impl Statement {
    fn of(handle: Owned) -> Result<Self> {
        let mut placeholders = Vec::new();
        // SAFETY: the statement is live, and each name is copied at once.
        let kind = unsafe {
            for index in 0..get!(sql_statement_get_parameter_count(handle.0))? {
                let name = get!(sql_statement_get_parameter_name(handle.0, index))?.read();
                let unsupported =
                    || Error::Invalid(format!("the placeholder ${name} is not supported; use ? or $1, $2"));
                placeholders.push(name.parse().ok().filter(|number| *number > 0).ok_or_else(unsupported)?);
            }
            get!(sql_statement_get_type(handle.0))?
        };
        // The numbers are those of `DUCKDB_V2_STATEMENT_TYPE`.
        let kind = match kind {
            1 => Kind::Select,
            14 => Kind::Explain,
            27 => Kind::Compound,
            _ => Kind::Other,
        };
        Ok(Self { handle, kind, placeholders })
    }
}
