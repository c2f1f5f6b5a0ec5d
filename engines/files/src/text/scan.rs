//! One pass over a table's files, with its blocks parsed in parallel.

use std::sync::{Mutex, PoisonError};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::SchemaRef;
use indexmap::IndexMap;
use sqlmoat_contract::{Result, locked};

use super::remark::Remark;
use super::source::{BlockSource, Job, Unit};
use super::types::{Members, Rules, Shape};
use crate::Context;
use crate::catalog::Location;
use crate::error::in_file;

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

impl Extent {
    pub(super) fn block_bytes(self) -> usize {
        if self == Self::Starts { SAMPLE_BYTES } else { BLOCK_BYTES }
    }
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
    ignores_case: bool,
}

impl Guide<'_> {
    /// The shape to start a column from, or none if it is not to be read.
    pub(super) fn shape(&self, column: &str) -> Option<Shape> {
        match find_member(self.members, column, self.ignores_case) {
            Some((name, _)) if self.wanted.is_some_and(|wanted| wanted.fields().find(name).is_none()) => None,
            Some((_, shape)) => Some(shape.clone()),
            None => Some(self.rules.first_shape(column)),
        }
    }
}

fn find_member<'m>(members: &'m Members, column: &str, ignores_case: bool) -> Option<(&'m String, &'m Shape)> {
    let in_any_case = || members.iter().find(|(name, _)| ignores_case && name.eq_ignore_ascii_case(column));
    members.get_key_value(column).or_else(in_any_case)
}

/// A parsed block. Each column has the shape that it was read with.
#[derive(Default)]
pub(super) struct Part {
    pub(super) rows: usize,
    pub(super) columns: IndexMap<String, (Shape, ArrayRef)>,
    pub(super) remarks: Vec<Remark>,
}

impl Part {
    pub(super) fn bytes(&self) -> usize {
        self.columns.values().map(|(_, array)| array.get_array_memory_size()).sum()
    }

    fn has(&self, column: &str) -> bool {
        self.columns.keys().any(|name| name.eq_ignore_ascii_case(column))
    }

    pub(super) fn drop_values(&mut self) {
        for (_, array) in self.columns.values_mut() {
            *array = new_null_array(array.data_type(), 0);
        }
    }

    /// Spells its columns as earlier files did, so that `Amount` and `amount` are one.
    fn respell(&mut self, members: &Members) {
        for index in 0..self.columns.len() {
            let own = self.columns.get_index(index).expect("it is in range").0;
            if let Some((known, _)) = find_member(members, own, true) {
                // This fails if the part has both spellings, and then they stay apart.
                let _ = self.columns.replace_index(index, known.clone());
            }
        }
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
    source: Mutex<BlockSource>,
    threads: usize,
    /// Whether there are several files or sheets, which may spell a column's name in different cases.
    ignores_case: bool,
    /// The first file and its columns, which the others must be like.
    first: Option<(String, Vec<String>)>,
    started: bool,
}

impl Scan {
    pub(super) fn new(
        context: &Context,
        location: &Location,
        extent: Extent,
        members: Members,
        wanted: Option<SchemaRef>,
    ) -> Self {
        let rules = Rules::new(context, location);
        let threads = context.shared.settings.threads;
        let source = Mutex::new(BlockSource::new(context, location, extent));
        let ignores_case =
            location.paths.len() > 1 || location.options_for(context, &location.paths[0]).all_sheets.is_some();
        Self { rules, members, wanted, source, threads, ignores_case, first: None, started: false }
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
        let location = source.location.clone();
        let end = source.blocks_taken + blocks;
        let guide = self.guide();
        let work = || {
            let next = || locked(&self.source).next_before(end);
            let parse = |job: Result<Job>| match job {
                Ok(job) => (job.order, job.block.parse(&guide).map(|part| (job.unit, job.starts_unit, part))),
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
            let (unit, starts_unit, mut part) = outcome?;
            if starts_unit && self.wanted.is_none() && part.rows > 0 {
                self.confirm_alike(&location, &unit, &part)?;
            }
            self.add_constants(&unit, &mut part)?;
            if self.ignores_case {
                part.respell(&self.members);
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

    fn guide(&self) -> Guide<'_> {
        Guide {
            rules: &self.rules,
            members: &self.members,
            wanted: self.wanted.as_ref(),
            ignores_case: self.ignores_case,
        }
    }

    fn confirm_alike(&mut self, location: &Location, unit: &Unit, part: &Part) -> Result<()> {
        let columns: Vec<_> = part.columns.keys().cloned().collect();
        if let Some(added) = unit.sheet_column.as_ref().filter(|added| part.has(added)) {
            let fault = format!("it has a column {added} already; give another name, as in all_sheets = 'source'");
            return Err(in_file(&unit.name, fault));
        }
        let (first, first_columns) = self.first.get_or_insert_with(|| (unit.name.clone(), columns.clone()));
        location.confirm_alike((first, first_columns), (&unit.name, &columns))
    }

    fn add_constants(&self, unit: &Unit, part: &mut Part) -> Result<()> {
        // An empty sheet must not put them before the columns of the next.
        if part.rows == 0 && part.columns.is_empty() {
            return Ok(());
        }
        for (key, value) in &unit.constants {
            if !part.has(key)
                && let Some(mut shape) = self.guide().shape(key)
            {
                let array =
                    shape.leaf().read(&vec![Some(value.as_str()); part.rows], &self.rules, |_| unit.name.clone());
                let array =
                    array.map_err(|_| in_file(&unit.name, format!("{key}={value} is not of the configured type")))?;
                part.columns.insert(key.clone(), (shape, array));
            }
        }
        Ok(())
    }
}
