//! An engine in a worker, behind the same traits as one in this process.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use sqlmoat_contract::types::{Depth, Dialect, Error, Fact, Scope, Statement, Table, TableEntry, TableName, Traits};
use sqlmoat_contract::{Call, Connection, Result, Rows, Source, ipc};

use crate::channel::{Channel, Fault};
use crate::process::{Cause, Death, Process};
use crate::wire::{MAX_DESCRIPTORS, Reply, Request};
use crate::{Attachments, Launch, out_of_memory};

/// A request is tried this often when workers die under it through no known fault of its own.
const MAX_ATTEMPTS: usize = 3;

type Attach = dyn Fn(&str) -> Result<Attachments> + Send + Sync;

/// A source whose worker is started on first use, and again whenever it has died.
pub struct WorkerSource(Arc<Shared>);

struct Shared {
    dialect: Dialect,
    launch: Launch,
    attach: Box<Attach>,
    current: Mutex<Option<Arc<Process>>>,
}

impl WorkerSource {
    /// `attach` opens the files for one request, given its SQL or the names that it asks about.
    pub fn new(
        dialect: Dialect,
        launch: Launch,
        attach: impl Fn(&str) -> Result<Attachments> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Shared { dialect, launch, attach: Box::new(attach), current: Mutex::default() }))
    }
}

impl Source for WorkerSource {
    fn connect(&self, call: &Call, _scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(WorkerConnection { shared: self.0.clone(), call: call.clone() }))
    }
}

impl Shared {
    fn start(&self) -> Result<Arc<Process>> {
        Process::start(&self.launch)
            .map_err(|error| Error::Unavailable(format!("the worker cannot be started: {error}")))
    }

    fn running(&self) -> Result<Arc<Process>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        match &*current {
            Some(process) if !process.is_dead() => Ok(process.clone()),
            _ => Ok(current.insert(self.start()?).clone()),
        }
    }

    fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Error(error) => error,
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
    call: Call,
}

impl WorkerConnection {
    /// Gets the first reply. No request writes, so each may be repeated until then.
    fn ask(&self, request: Request, mentions: &str) -> Result<(Channel, (Reply, Vec<u8>))> {
        let attachments = (self.shared.attach)(mentions)?;
        if attachments.len() >= MAX_DESCRIPTORS {
            return Err(Error::TooLarge(format!("one query can name {} tables at most", MAX_DESCRIPTORS - 1)));
        }
        let (mut process, mut attempts) = (self.shared.running()?, 1);
        loop {
            let opened = Channel::open(process, &self.call, &request, &attachments);
            process = match opened.and_then(|mut channel| channel.receive().map(|reply| (channel, reply))) {
                Ok(answered) => return Ok(answered),
                Err(Fault::Died(Death { cause: Cause::Other, .. })) if attempts < MAX_ATTEMPTS => {
                    self.shared.running()?
                }
                // Any of several queries may have killed it. In a worker each, only that one fails again.
                Err(Fault::Died(Death { shared: true, .. })) if attempts < MAX_ATTEMPTS => self.shared.start()?,
                Err(fault) => return Err(self.shared.explain(fault)),
            };
            attempts += 1;
        }
    }
}

fn unexpected() -> Error {
    Error::Unavailable("the worker gave an answer of the wrong kind".into())
}

impl Connection for WorkerConnection {
    fn traits(&mut self) -> Result<Traits> {
        Ok(self.shared.dialect.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        let (_, (Reply::About(facts), _)) = self.ask(Request::About, "")? else { return Err(unexpected()) };
        Ok(facts)
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let (channel, first) = self.ask(Request::Read(statement.clone(), limit), &statement.sql)?;
        Ok(Box::new(WorkerRows { shared: self.shared.clone(), channel, first: Some(first), notes: Vec::new() }))
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        let (_, (Reply::Tables(tables), _)) = self.ask(Request::Tables, "")? else { return Err(unexpected()) };
        Ok(tables)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let mentions: Vec<_> = names.iter().map(|table| table.name.as_str()).collect();
        match self.ask(Request::Describe(names.to_vec(), depth), &mentions.join(" "))? {
            (_, (Reply::Described(tables), _)) if tables.len() == names.len() => Ok(tables),
            _ => Err(unexpected()),
        }
    }
}

struct WorkerRows {
    shared: Arc<Shared>,
    channel: Channel,
    first: Option<(Reply, Vec<u8>)>,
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
