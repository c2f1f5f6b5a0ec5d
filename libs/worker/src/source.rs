//! An engine in a worker, behind the same traits as one in this process.

use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Finish, Result, Rows, Source, ipc};

use crate::channel::{Channel, Fault, Frame};
use crate::crew::{Crew, Death, Seat};
use crate::os::MAX_HANDLES;
use crate::process::Cause;
use crate::wire::{Reply, Request};
use crate::{Attachments, Launch, Scratch, out_of_memory};

/// A request is tried this often when workers die under it through no known fault of its own.
const MAX_ATTEMPTS: usize = 3;

type Attach = dyn Fn(&str) -> Result<Attachments> + Send + Sync;

/// A source whose workers are started as requests need them. Clones share the workers.
#[derive(Clone)]
pub struct WorkerSource {
    dialect: Dialect,
    crew: Arc<Crew>,
    attach: Arc<Attach>,
}

impl WorkerSource {
    /// Starts nothing yet.
    pub fn new(dialect: Dialect, launch: Launch) -> Self {
        Self::with_scratch(dialect, launch, None)
    }

    /// As [`Self::new`], with a directory for each worker that is made only when it starts.
    pub fn with_scratch(dialect: Dialect, launch: Launch, scratch: Option<Scratch>) -> Self {
        Self { dialect, crew: Crew::new(launch, scratch), attach: Arc::new(|_| Ok(Vec::new())) }
    }

    /// `attach` opens more files for one request, given its SQL or the names that it asks about.
    pub fn attaching(&self, attach: impl Fn(&str) -> Result<Attachments> + Send + Sync + 'static) -> Self {
        let earlier = self.attach.clone();
        let attach = move |mentions: &str| Ok(earlier(mentions)?.into_iter().chain(attach(mentions)?).collect());
        Self { attach: Arc::new(attach), ..self.clone() }
    }

    /// Runs a statement of the operator's script.
    pub fn operate(&self, call: &Call, sql: &str) -> Result<Written> {
        self.connection(call, &Scope::DEFAULT).change(&Request::Operate(sql.into()))
    }

    fn connection(&self, call: &Call, scope: &Scope) -> WorkerConnection {
        WorkerConnection { source: self.clone(), call: call.clone(), scope: scope.clone() }
    }
}

impl Source for WorkerSource {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.connection(call, scope)))
    }
}

impl Crew {
    fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Error(error) | Fault::Stopped(error) => error,
            Fault::Stale => Error::Unavailable("the files changed during the call; send it again".into()),
            Fault::Died(Death { cause: Cause::Memory, shared: false }) => out_of_memory(self.launch.memory_bytes),
            Fault::Died(Death { cause: Cause::Stack, shared: false }) => {
                Error::Refused("the query or its data is nested too deeply, and overflowed the worker's stack".into())
            }
            Fault::Died(_) => {
                Error::Unavailable("the worker stopped during the query; the next call starts a new one".into())
            }
        }
    }
}

struct WorkerConnection {
    source: WorkerSource,
    call: Call,
    scope: Scope,
}

/// A request that has had its first reply.
struct Answered {
    seat: Arc<Seat>,
    channel: Channel,
    first: Frame,
}

impl WorkerConnection {
    fn send(&self, seat: Arc<Seat>, request: &Request, attachments: &Attachments) -> Result<Answered, Fault> {
        let mut channel = Channel::open(seat.clone(), &self.call, request, &self.scope, attachments)?;
        channel.receive().map(|first| Answered { seat, channel, first })
    }

    /// Gets the first reply to a request that changes nothing, and so may be repeated until then.
    fn start(&self, request: &Request, mentions: &str) -> Result<Answered> {
        let attachments = (self.source.attach)(mentions)?;
        if attachments.len() >= MAX_HANDLES {
            return Err(Error::TooLarge(format!("one query can name {} tables at most", MAX_HANDLES - 1)));
        }
        let crew = &self.source.crew;
        let mut alone = false;
        let mut attempts = 1;
        loop {
            match self.send(crew.seat(&self.call, alone)?.into(), request, &attachments) {
                Ok(answered) => return Ok(answered),
                Err(fault) if attempts == MAX_ATTEMPTS => return Err(crew.explain(fault)),
                Err(Fault::Stale) => crew.retire(),
                // Any of several queries may have killed it. One at a time, only that one fails again.
                Err(Fault::Died(Death { cause: Cause::Other, .. } | Death { shared: true, .. })) => alone = true,
                Err(fault) => return Err(crew.explain(fault)),
            }
            attempts += 1;
        }
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, mentions: &str) -> Result<T> {
        answer(self.start(request, mentions)?.first)
    }

    /// Sends a request that may write, once.
    fn change(&self, request: &Request) -> Result<Written> {
        let seat = self.start(&Request::Ready, "")?.seat;
        let unknown = match self.source.dialect {
            Dialect::Clickhouse => {
                "It was not sent again. ClickHouse has no transaction, so some of its rows may remain"
            }
            _ => "It was not sent again; check whether it took effect before you repeat it",
        };
        match self.send(seat, request, &Vec::new()) {
            Ok(answered) => answer(answered.first),
            Err(Fault::Died(_)) => Err(Error::Unavailable(format!("the worker stopped during the write. {unknown}"))),
            // Only of SQLite is it known that a write which fails has had no effect.
            Err(Fault::Stopped(stop)) if matches!(self.source.dialect, Dialect::Sqlite) => Err(stop),
            Err(Fault::Error(Error::Timeout) | Fault::Stopped(Error::Timeout)) => {
                Err(Error::Unavailable(format!("the write timed out. {unknown}")))
            }
            Err(fault) => Err(self.source.crew.explain(fault)),
        }
    }
}

fn answer<T: DeserializeOwned>((reply, payload): Frame) -> Result<T> {
    postcard::from_bytes(&payload).ok().filter(|_| matches!(reply, Reply::Answer)).ok_or_else(unexpected)
}

fn unexpected() -> Error {
    Error::Unavailable("the worker gave an answer of the wrong kind".into())
}

impl Connection for WorkerConnection {
    fn traits(&mut self) -> Result<Traits> {
        Ok(self.source.dialect.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        self.ask(&Request::About, "")
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let Answered { channel, first, .. } = self.start(&Request::Read(statement.clone(), limit), &statement.sql)?;
        Ok(Box::new(WorkerRows { crew: self.source.crew.clone(), channel, first: Some(first), notes: Vec::new() }))
    }

    fn render(&mut self, statement: &Statement, format: &str, max_bytes: usize) -> Result<Rendered> {
        self.ask(&Request::Render(statement.clone(), format.into(), max_bytes), &statement.sql)
    }

    fn run_script(&mut self, statements: &[Statement], writes: Option<Finish>, limit: u32) -> Result<Written> {
        let request = Request::Script { statements: statements.to_vec(), writes, limit };
        if writes.is_some() { self.change(&request) } else { self.ask(&request, "") }
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        self.change(&Request::Write { statement: statement.clone(), finish, limit })
    }

    fn current_scope(&mut self) -> Result<Scope> {
        self.ask(&Request::CurrentScope, "")
    }

    fn catalog_stamp(&mut self) -> Result<Option<String>> {
        self.ask(&Request::CatalogStamp, "")
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        self.ask(&Request::Schemas, "")
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        self.ask(&Request::Tables, "")
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let mentions: Vec<_> = names.iter().map(|table| table.name.as_str()).collect();
        let tables: Vec<_> = self.ask(&Request::Describe(names.to_vec(), depth), &mentions.join(" "))?;
        if tables.len() == names.len() { Ok(tables) } else { Err(unexpected()) }
    }
}

struct WorkerRows {
    crew: Arc<Crew>,
    channel: Channel,
    first: Option<Frame>,
    notes: Vec<String>,
}

impl Rows for WorkerRows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let frame = self.first.take().map_or_else(|| self.channel.receive(), Ok);
        match frame.map_err(|fault| self.crew.explain(fault))? {
            (Reply::Batch { notes }, batch) => {
                self.notes = notes;
                ipc::decode(&batch).map(Some)
            }
            (Reply::End, _) => Ok(None),
            _ => Err(unexpected()),
        }
    }

    fn notes(&mut self) -> Vec<String> {
        self.notes.clone()
    }
}
