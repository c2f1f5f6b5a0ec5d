//! The imports through which the guest stores a whole result.

use std::time::{Duration, Instant};

use sqlmoat_contract::settings::{Engine, Profile};
use sqlmoat_contract::sink_types::FileKind;
use sqlmoat_contract::sink_types::{Chunk, Columns, Receipt};
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_contract::{Result, sink_types};
use sqlmoat_mcp::Progress;
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::{export_directory, progress, saved, sinks};
use super::extras::Extras;
use super::imports::{Answer, OpenConnection};
use super::instance::State;
use crate::config::SAVED;
use crate::sinks::Sink;

const REPORT_INTERVAL: Duration = Duration::from_millis(250);

/// Passes on a few reports a second, each of more rows than the last, as MCP requires.
#[derive(Default)]
pub struct Reporter {
    client: Option<Progress>,
    last: Option<(Instant, u64)>,
    pub(super) extras: Option<Extras>,
}

impl Reporter {
    pub fn new(client: Option<Progress>) -> Self {
        Self { client, last: None, extras: Extras::of_this_call() }
    }
}

impl progress::Host for State {
    fn elapsed_ms(&mut self) -> u32 {
        self.grants.limits.timeout.saturating_sub(self.call.deadline() - Instant::now()).as_millis() as u32
    }

    fn hurry(&mut self, ms: u32) {
        self.hurried.get_or_insert_with(|| self.call.shortened(Duration::from_millis(ms.into())));
    }

    fn report(&mut self, rows: u64) {
        let Reporter { client: Some(client), last, .. } = &mut self.reporter else { return };
        if last.is_none_or(|(when, done)| when.elapsed() >= REPORT_INTERVAL && rows > done) {
            *last = Some((Instant::now(), rows));
            client(rows);
        }
    }
}

impl export_directory::Host for State {
    fn granted(&mut self) -> bool {
        self.grants.exports.is_some()
    }

    fn create(&mut self, path: String, kind: FileKind) -> Result<Resource<Sink>> {
        self.call.check()?;
        self.trail.exporting(&path);
        let exports =
            self.grants.exports.as_ref().ok_or_else(|| Error::NotGranted("there is no export directory".into()))?;
        // duckdb_mcp's clients name the file by its whole path.
        let path = if self.grants.profile == Profile::Duckdb { exports.within(&path) } else { &path };
        let mut sink = exports.create(self.grants.export_folder().as_deref(), path, kind)?;
        if let Some(extras) = self.reporter.extras.clone().filter(|_| self.grants.is_remote()) {
            let links = self.grants.links.clone();
            let exports = exports.clone();
            sink = sink
                .when_published(move |path| links.add(&exports, path).map(|link| extras.gathered().links.push(link)));
        }
        self.hand_over(sink)
    }
}

impl saved::Host for State {
    fn create(&mut self, label: String, columns: Columns) -> Result<Resource<Sink>> {
        self.call.check()?;
        self.trail.saving(&label);
        self.hand_over(self.grants.saved.create(&label, columns)?)
    }

    fn open(&mut self) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Saved, SAVED, &Scope::DEFAULT)
    }
}

impl sinks::HostSink for State {
    fn write(&mut self, handle: Resource<Sink>, chunk: Chunk) -> Answer<()> {
        let sink = self.handles.get_mut(&handle)?;
        Ok(self.call.check().and_then(|()| sink.write(chunk)))
    }

    fn finish(&mut self, handle: Resource<Sink>) -> Answer<Receipt> {
        Ok(self.handles.get_mut(&handle)?.finish(&self.call))
    }

    fn drop(&mut self, handle: Resource<Sink>) -> wasmtime::Result<()> {
        Ok(self.handles.delete(handle).map(drop)?)
    }
}

impl sinks::Host for State {}
impl sink_types::Host for State {}
