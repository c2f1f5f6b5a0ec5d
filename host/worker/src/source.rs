//! An engine in a worker, behind the same traits as one in this process.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Result, Rows, Source, ipc};

use crate::channel::{Channel, Fault};
use crate::os::MAX_HANDLES;
use crate::process::{Cause, Death, Process};
use crate::wire::{Reply, Request};
use crate::{Attachments, Launch, Scratch, out_of_memory};

/// A request is tried this often when workers die under it through no known fault of its own.
const MAX_ATTEMPTS: usize = 3;

type Attach = dyn Fn(&str) -> Result<Attachments> + Send + Sync;

/// A source whose worker is started on first use, and again whenever it has died. Clones share the worker.
#[derive(Clone)]
pub struct WorkerSource {
    shared: Arc<Shared>,
    attach: Arc<Attach>,
}

struct Shared {
    dialect: Dialect,
    launch: Launch,
    scratch: Option<Scratch>,
    current: Mutex<Option<Arc<Process>>>,
}

impl WorkerSource {
    /// Starts nothing yet.
    pub fn new(dialect: Dialect, launch: Launch) -> Self {
        Self::with_scratch(dialect, launch, None)
    }

    /// As [`Self::new`], with a directory for each worker that is made only when it starts.
    pub fn with_scratch(dialect: Dialect, launch: Launch, scratch: Option<Scratch>) -> Self {
        Self {
            shared: Arc::new(Shared { dialect, launch, scratch, current: Mutex::default() }),
            attach: Arc::new(|_| Ok(Vec::new())),
        }
    }

    /// `attach` opens more files for one request, given its SQL or the names that it asks about.
    pub fn attaching(&self, attach: impl Fn(&str) -> Result<Attachments> + Send + Sync + 'static) -> Self {
        let earlier = self.attach.clone();
        let attach = move |mentions: &str| Ok(earlier(mentions)?.into_iter().chain(attach(mentions)?).collect());
        Self { shared: self.shared.clone(), attach: Arc::new(attach) }
    }

    /// Runs a statement of the operator's script.
    pub fn operate(&self, call: &Call, sql: &str) -> Result<Written> {
        self.connection(call, &Scope::DEFAULT).change(&Request::Operate(sql.into()))
    }

    fn connection(&self, call: &Call, scope: &Scope) -> WorkerConnection {
        WorkerConnection {
            shared: self.shared.clone(),
            attach: self.attach.clone(),
            call: call.clone(),
            scope: scope.clone(),
        }
    }
}

impl Source for WorkerSource {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.connection(call, scope)))
    }
}

impl Shared {
    fn start(&self) -> Result<Arc<Process>> {
        Process::start(&self.launch, self.scratch)
            .map_err(|error| Error::Unavailable(format!("the worker cannot be started: {error}")))
    }

    fn running(&self) -> Result<Arc<Process>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        match &*current {
            Some(process) if !process.is_dead() => Ok(process.clone()),
            _ => Ok(current.insert(self.start()?).clone()),
        }
    }

    /// Lets the worker finish what it is doing, and keeps new requests waiting until it has.
    fn retire(&self, process: &Process, call: &Call) -> Result<()> {
        let _current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        while !process.is_dead() && process.requests.load(Ordering::SeqCst) > 0 {
            call.check()?;
            std::thread::sleep(Call::POLL_INTERVAL);
        }
        process.end();
        Ok(())
    }

    fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Error(error) => error,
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
    shared: Arc<Shared>,
    attach: Arc<Attach>,
    call: Call,
    scope: Scope,
}

type Frame = (Reply, Vec<u8>);

impl WorkerConnection {
    fn send(
        &self,
        process: Arc<Process>,
        request: &Request,
        attachments: &Attachments,
    ) -> Result<(Channel, Frame), Fault> {
        let mut channel = Channel::open(process, &self.call, request, &self.scope, attachments)?;
        channel.receive().map(|frame| (channel, frame))
    }

    /// Gets the first reply to a request that changes nothing, and so may be repeated until then.
    fn start(&self, request: &Request, mentions: &str) -> Result<(Channel, Frame)> {
        let attachments = (self.attach)(mentions)?;
        if attachments.len() >= MAX_HANDLES {
            return Err(Error::TooLarge(format!("one query can name {} tables at most", MAX_HANDLES - 1)));
        }
        let (mut process, mut attempts) = (self.shared.running()?, 1);
        loop {
            process = match self.send(process.clone(), request, &attachments) {
                Ok(answered) => return Ok(answered),
                Err(fault) if attempts == MAX_ATTEMPTS => return Err(self.shared.explain(fault)),
                Err(Fault::Stale) => self.shared.retire(&process, &self.call).and_then(|()| self.shared.running())?,
                Err(Fault::Died(Death { cause: Cause::Other, .. })) => self.shared.running()?,
                Err(Fault::Died(Death { shared: true, .. })) if self.shared.launch.exclusive => {
                    self.shared.running()?
                }
                // Any of several queries may have killed it. In a worker each, only that one fails again.
                Err(Fault::Died(Death { shared: true, .. })) => self.shared.start()?,
                Err(fault) => return Err(self.shared.explain(fault)),
            };
            attempts += 1;
        }
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, mentions: &str) -> Result<T> {
        answer(self.start(request, mentions)?.1)
    }

    /// Sends a request that may write, once.
    fn change(&self, request: &Request) -> Result<Written> {
        self.ask::<()>(&Request::Ready, "")?;
        let unknown = "It was not sent again; check whether it took effect before you repeat it";
        match self.send(self.shared.running()?, request, &Vec::new()) {
            Ok((_, frame)) => answer(frame),
            Err(Fault::Died(_)) => Err(Error::Unavailable(format!("the worker stopped during the write. {unknown}"))),
            Err(Fault::Error(Error::Timeout)) => Err(Error::Unavailable(format!("the write timed out. {unknown}"))),
            Err(fault) => Err(self.shared.explain(fault)),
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
        Ok(self.shared.dialect.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        self.ask(&Request::About, "")
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let (channel, first) = self.start(&Request::Read(statement.clone(), limit), &statement.sql)?;
        Ok(Box::new(WorkerRows { shared: self.shared.clone(), channel, first: Some(first), notes: Vec::new() }))
    }

    fn render(&mut self, statement: &Statement, format: &str, max_bytes: usize) -> Result<Rendered> {
        self.ask(&Request::Render(statement.clone(), format.into(), max_bytes), &statement.sql)
    }

    fn run_script(&mut self, statements: &[Statement], writes: bool, limit: u32) -> Result<Written> {
        let request = Request::Script { statements: statements.to_vec(), writes, limit };
        if writes { self.change(&request) } else { self.ask(&request, "") }
    }

    fn write(&mut self, statement: &Statement, dry_run: bool, limit: u32) -> Result<Written> {
        self.change(&Request::Write { statement: statement.clone(), dry_run, limit })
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
    shared: Arc<Shared>,
    channel: Channel,
    first: Option<Frame>,
    notes: Vec<String>,
}

impl Rows for WorkerRows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let frame = self.first.take().map_or_else(|| self.channel.receive(), Ok);
        match frame.map_err(|fault| self.shared.explain(fault))? {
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
