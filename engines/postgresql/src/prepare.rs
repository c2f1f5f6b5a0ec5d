//! Has the server parse and describe a statement, in the same round trip that begins its transaction.
//!
//! The first attempt is the one that nearly always works. If the server cannot parse it, nothing has run, and the
//! attempt is amended.

use std::borrow::Cow;

use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_contract::{Call, Result, confirm_parameter_count};

use crate::params;
use crate::protocol::{Body, Bound, Failure, Fault, Outbox, Step, Wire, oid, tag, unexpected};
use crate::transaction::{Mode, Request, Transaction};
use crate::wall::Wall;

const OPENING: &str = "SELECT * FROM (";
/// Nothing in the statement says what type a parameter has.
const UNTYPED: &str = "42P18";
/// An ambiguous parameter, a mismatch of types and an ambiguous function, any of which an open type can cause.
const MISTYPED: [&str; 3] = ["42P08", "42804", "42725"];
/// Each parameter with no type to infer costs an attempt. After this many, all that are left become text.
const MAX_TYPE_ATTEMPTS: usize = 16;

/// A column of a result.
pub(crate) struct Described {
    pub(crate) name: String,
    pub(crate) type_oid: u32,
}

pub(crate) struct Attempt<'a> {
    statement: &'a Statement,
    sql: Cow<'a, str>,
    pub(crate) values: Vec<Bound<'a>>,
    types: Vec<u32>,
    /// The `LIMIT` of a query around this one. Unlike the protocol's own limit, it lets the server plan for few rows
    /// and still use parallel workers.
    pub(crate) outer_limit: Option<u32>,
    /// The server counts a parameter whose type is declared, even if the SQL never uses it. So if the last one has a
    /// type, the statement is first parsed without that, to be counted.
    counts_apart: bool,
    type_attempts: usize,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(statement: &'a Statement) -> Result<Self> {
        if statement.sql.contains('\0') {
            return Err(Error::Invalid("the SQL holds a NUL character; pass such text as a parameter".into()));
        }
        let (types, values): (Vec<_>, _) = statement.params.iter().map(params::encode).collect::<Result<_>>()?;
        let rewritten = if types.contains(&oid::UNSPECIFIED) {
            params::without_null_tests(&statement.sql, &statement.params)
        } else {
            None
        };
        Ok(Self {
            statement,
            sql: rewritten.map_or(Cow::Borrowed(statement.sql.as_str()), Cow::Owned),
            values,
            counts_apart: types.last().is_some_and(|last| *last != oid::UNSPECIFIED),
            types,
            outer_limit: None,
            type_attempts: 0,
        })
    }

    /// `then` adds what is to follow the description in the same round trip. It must run no write.
    pub(crate) fn prepare(
        &mut self,
        request: &Request,
        mode: Mode,
        wall: &Wall,
        then: impl Fn(&mut Outbox, &Self) -> Result<()>,
    ) -> Result<(Transaction, Vec<Described>)> {
        // If making parameters text is no cure, the error that led to it is the one to give.
        let mut mistyped = None;
        loop {
            let mut transaction = request.begin(mode, &|outbox| {
                wall.queue(outbox)?;
                self.queue(outbox)?;
                then(outbox, self)
            })?;
            wall.confirm(&mut transaction)?;
            if self.counts_apart {
                match transaction.try_step(|wire, call| self.description(wire, call)) {
                    // If it parses once that type is declared, then it does use the last parameter.
                    Err(Fault::Server(failure)) if is_about_the_text(&failure) => {
                        self.counts_apart = false;
                        continue;
                    }
                    outcome => drop(outcome?),
                }
            }
            match transaction.try_step(|wire, call| self.description(wire, call)) {
                Ok(columns) => return Ok((transaction, columns)),
                Err(Fault::Server(mut failure)) => {
                    failure.locate(&self.sql, if self.outer_limit.is_some() { OPENING.len() } else { 0 });
                    if !self.amend(&failure) {
                        return Err((*mistyped.unwrap_or(failure)).into());
                    }
                    if MISTYPED.contains(&failure.code.as_str()) {
                        mistyped.get_or_insert(failure);
                    }
                }
                Err(Fault::Other(error)) => return Err(error),
            }
        }
    }

    fn queue(&self, outbox: &mut Outbox) -> Result<()> {
        if self.counts_apart {
            outbox.parse(&self.sql, declared(&self.types[..self.types.len() - 1]))?;
            outbox.describe()?;
        }
        let sql = match self.outer_limit {
            Some(limit) => {
                let inner = self.sql.trim_end_matches([';', ' ', '\t', '\r', '\n']);
                &format!("{OPENING}{inner}\n) AS q LIMIT {limit}")
            }
            None => &*self.sql,
        };
        outbox.parse(sql, declared(&self.types))?;
        outbox.describe()
    }

    fn description(&self, wire: &mut Wire, call: &Call) -> Step<Vec<Described>> {
        wire.expect(tag::PARSE_COMPLETE, call)?;
        confirm_parameter_count(wire.expect(tag::PARAMETER_DESCRIPTION, call)?.count()?, self.statement)?;
        match wire.next(call)? {
            (tag::NO_DATA, _) => Ok(Vec::new()),
            (tag::ROW_DESCRIPTION, mut body) => {
                Ok((0..body.count()?).map(|_| column(&mut body)).collect::<Result<_>>()?)
            }
            _ => Err(unexpected().into()),
        }
    }

    /// False if no other attempt could do better.
    fn amend(&mut self, failure: &Failure) -> bool {
        match failure.code.as_str() {
            // A syntax error, or something that cannot stand in a subquery. The statement alone gets the true answer.
            "42601" | "0A000" => self.outer_limit.take().is_some(),
            // A parameter's type cannot be inferred. As a literal it would be text.
            code if code == UNTYPED || MISTYPED.contains(&code) => {
                self.type_attempts += 1;
                let named =
                    if self.type_attempts < MAX_TYPE_ATTEMPTS { named_parameter(&failure.message) } else { None };
                let mut changed = false;
                for (index, kind) in self.types.iter_mut().enumerate() {
                    if *kind == oid::UNSPECIFIED && named.is_none_or(|named| named == index) {
                        (*kind, changed) = (oid::TEXT, true);
                    }
                }
                changed
            }
            _ => false,
        }
    }
}

/// Not, for one, a lock that timed out or a lost connection.
fn is_about_the_text(failure: &Failure) -> bool {
    ["0A", "22", "3F", "42"].iter().any(|class| failure.code.starts_with(class))
}

/// Without the open types at its end, which the server would count.
fn declared(types: &[u32]) -> &[u32] {
    &types[..types.iter().rposition(|kind| *kind != oid::UNSPECIFIED).map_or(0, |last| last + 1)]
}

/// The index of the `$n` that a message names, in whatever language.
fn named_parameter(message: &str) -> Option<usize> {
    let digits = message.split_once('$')?.1.split(|letter: char| !letter.is_ascii_digit()).next()?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}

fn column(body: &mut Body<'_>) -> Result<Described> {
    let name = body.text()?;
    let _table_and_column = body.bytes(6)?;
    let type_oid = body.number()?;
    let _size_modifier_and_format = body.bytes(8)?;
    Ok(Described { name, type_oid })
}
