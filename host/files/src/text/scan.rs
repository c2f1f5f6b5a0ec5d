//! One pass over a table's files, with its blocks parsed in parallel.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::SchemaRef;
use indexmap::IndexMap;
use sqlmoat_contract::Result;

use super::input::Input;
use super::types::{Members, Rules, Shape};
use super::{csv, json, xlsx};
use crate::Context;
use crate::catalog::Location;
use crate::error::in_file;
use crate::format::Format;

/// Small enough to stay in the processor's cache while it is parsed.
const BLOCK_BYTES: usize = 512 << 10;
const SAMPLE_BYTES: usize = 64 << 10;
const BLOCKS_PER_THREAD: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// The start of each file.
    Starts,
    WhileItFits,
    Whole,
}

/// Whole records of a file, not yet parsed.
pub(super) trait Block: Send {
    fn parse(&self, guide: &Guide<'_>) -> Result<Part>;
}

pub(super) type Blocks = Box<dyn FnMut() -> Result<Option<Box<dyn Block>>> + Send>;

/// What a block is parsed by.
pub(super) struct Guide<'a> {
    pub(super) rules: &'a Rules,
    members: &'a Members,
    wanted: Option<&'a SchemaRef>,
}

impl Guide<'_> {
    /// The shape to start a column from, or none if it is not to be read.
    pub(super) fn shape(&self, column: &str) -> Option<Shape> {
        match self.members.get(column) {
            Some(_) if self.wanted.is_some_and(|wanted| wanted.fields().find(column).is_none()) => None,
            Some(shape) => Some(shape.clone()),
            None => Some(self.rules.first_shape(column)),
        }
    }
}

/// A parsed block. Each column has the shape that it was read with.
#[derive(Default)]
pub(super) struct Part {
    pub(super) rows: usize,
    pub(super) columns: IndexMap<String, (Shape, ArrayRef)>,
    pub(super) notes: Vec<String>,
}

impl Part {
    pub(super) fn bytes(&self) -> usize {
        self.columns.values().map(|(_, array)| array.get_array_memory_size()).sum()
    }

    pub(super) fn drop_values(&mut self) {
        self.columns.values_mut().for_each(|(_, array)| *array = new_null_array(array.data_type(), 0));
    }

    /// Whether reading the block with these shapes would give the same values.
    pub(super) fn fits(&self, members: &Members) -> bool {
        self.columns.iter().all(|(name, (shape, _))| members.get(name).is_some_and(|last| shape.fits(last)))
    }

    pub(super) fn to_batch(&self, members: &Members, schema: &SchemaRef, rules: &Rules) -> Result<RecordBatch> {
        let columns = schema.fields().iter().map(|field| match self.columns.get(field.name()) {
            Some((shape, array)) if !shape.is_blank() => rules.finish(&members[field.name()], array),
            _ => Ok(new_null_array(field.data_type(), self.rows)),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &options)?)
    }
}

pub(super) struct Scan {
    rules: Rules,
    members: Members,
    wanted: Option<SchemaRef>,
    source: Mutex<Source>,
    threads: usize,
    /// The first file's columns, which the others must be like.
    first_columns: Option<Vec<String>>,
    started: bool,
}

/// The blocks of each file in turn.
struct Source {
    context: Context,
    location: Arc<Location>,
    extent: Extent,
    current: Option<Blocks>,
    files_opened: usize,
    blocks_taken: usize,
}

struct Job {
    order: usize,
    block: Box<dyn Block>,
    file: usize,
    starts_file: bool,
}

impl Scan {
    pub(super) fn new(
        context: &Context,
        location: &Location,
        extent: Extent,
        members: Members,
        wanted: Option<SchemaRef>,
    ) -> Self {
        let source = Source {
            context: context.clone(),
            location: Arc::new(location.clone()),
            extent,
            current: None,
            files_opened: 0,
            blocks_taken: 0,
        };
        let (rules, threads) = (Rules::new(context, location), context.shared.settings.threads);
        Self { rules, members, wanted, source: Mutex::new(source), threads, first_columns: None, started: false }
    }

    pub(super) fn members(&self) -> &Members {
        &self.members
    }

    pub(super) fn into_members(self) -> Members {
        self.members
    }

    /// The next few blocks, in order. The first comes alone, so that the rest start from its types.
    pub(super) fn next_wave(&mut self) -> Result<Option<Vec<Part>>> {
        let source = self.source.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (threads, blocks) = if std::mem::replace(&mut self.started, true) {
            (self.threads, self.threads * BLOCKS_PER_THREAD)
        } else {
            (1, 1)
        };
        let (location, end) = (source.location.clone(), source.blocks_taken + blocks);
        let guide = Guide { rules: &self.rules, members: &self.members, wanted: self.wanted.as_ref() };
        let work = || {
            let next = || self.source.lock().unwrap_or_else(PoisonError::into_inner).next_before(end);
            let parse = |job: Result<Job>| match job {
                Ok(job) => (job.order, job.parse(&guide, &location).map(|part| (job.file, job.starts_file, part))),
                Err(error) => (usize::MAX, Err(error)),
            };
            std::iter::from_fn(|| next().transpose()).map(parse).collect::<Vec<_>>()
        };
        let mut parsed = std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let own = work();
            own.into_iter()
                .chain(helpers.into_iter().flat_map(|helper| helper.join().expect("parsing does not panic")))
                .collect::<Vec<_>>()
        });
        parsed.sort_by_key(|(order, _)| *order);

        let mut parts = Vec::new();
        for (_, outcome) in parsed {
            let (file, starts_file, part) = outcome?;
            if starts_file && self.wanted.is_none() && part.rows > 0 {
                let keys = location.partitions(&location.paths[file]);
                let own: Vec<_> =
                    part.columns.keys().filter(|name| keys.iter().all(|(key, _)| key != *name)).cloned().collect();
                location.confirm_alike(
                    self.first_columns.get_or_insert_with(|| own.clone()),
                    &location.paths[file],
                    &own,
                )?;
            }
            for (name, (shape, _)) in &part.columns {
                self.members
                    .entry(name.clone())
                    .and_modify(|known| known.merge(shape))
                    .or_insert_with(|| shape.clone());
            }
            parts.push(part);
        }
        Ok(Some(parts).filter(|parts| !parts.is_empty()))
    }
}

impl Job {
    fn parse(&self, guide: &Guide<'_>, location: &Location) -> Result<Part> {
        let (mut part, path) = (self.block.parse(guide)?, &location.paths[self.file]);
        for (key, value) in location.partitions(path) {
            if let Some(mut shape) = guide.shape(&key).filter(|_| !part.columns.contains_key(&key)) {
                let array = shape.leaf().read(&vec![Some(value.as_str()); part.rows], guide.rules, |_| path.clone());
                let array = array.map_err(|_| in_file(path, format!("{key}={value} is not of the configured type")))?;
                part.columns.insert(key, (shape, array));
            }
        }
        Ok(part)
    }
}

impl Source {
    /// After an error there is nothing more.
    fn next_before(&mut self, end: usize) -> Result<Option<Job>> {
        if self.blocks_taken >= end {
            return Ok(None);
        }
        self.next().inspect_err(|_| self.blocks_taken = usize::MAX / 2)
    }

    fn next(&mut self) -> Result<Option<Job>> {
        let mut starts_file = false;
        loop {
            self.context.call.check()?;
            if let Some(blocks) = self.current.as_mut().filter(|_| starts_file || self.extent != Extent::Starts)
                && let Some(block) = blocks()?
            {
                self.blocks_taken += 1;
                return Ok(Some(Job { order: self.blocks_taken, block, file: self.files_opened - 1, starts_file }));
            }
            let Some(path) = self.location.paths.get(self.files_opened) else { return Ok(None) };
            self.current = Some(self.open(path)?);
            (self.files_opened, starts_file) = (self.files_opened + 1, true);
        }
    }

    fn open(&self, path: &str) -> Result<Blocks> {
        let (tree, options) = (&self.context.tree, self.location.options_for(&self.context, path));
        let block_bytes = if self.extent == Extent::Starts { SAMPLE_BYTES } else { BLOCK_BYTES };
        match self.location.format {
            Format::Xlsx => xlsx::blocks(tree, path, self.location.sheet.as_deref(), options, block_bytes),
            Format::Json => Ok(json::blocks(Input::open(tree, path, &options, block_bytes)?)),
            _ => csv::blocks(Input::open(tree, path, &options, block_bytes)?, &options, Vec::new()),
        }
    }
}
