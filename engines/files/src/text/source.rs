//! The blocks of each of a table's files, or sheets, in turn.

use std::collections::VecDeque;
use std::sync::Arc;

use sqlmoat_contract::Result;

use super::input::Input;
use super::origin::Origin;
use super::scan::{Block, Blocks, Extent};
use super::unpack::{Unpacked, unpack};
use super::workbook::{self, SheetSelection};
use super::{csv, json};
use crate::Context;
use crate::catalog::Location;
use crate::format::{FileName, Format};

pub(super) struct BlockSource {
    context: Context,
    pub(super) location: Arc<Location>,
    extent: Extent,
    current: Option<(Arc<Unit>, Blocks)>,
    /// Those of the last workbook that are still to be read.
    sheets: VecDeque<SheetSelection>,
    files_opened: usize,
    pub(super) blocks_taken: usize,
}

/// A file, or one sheet of it.
pub(super) struct Unit {
    pub(super) name: String,
    /// The columns that are the same in all its rows: partitions, and the names of the file and the sheet.
    pub(super) constants: Vec<(String, String)>,
    pub(super) sheet_column: Option<String>,
}

pub(super) struct Job {
    pub(super) order: usize,
    pub(super) block: Box<dyn Block>,
    pub(super) unit: Arc<Unit>,
    pub(super) starts_unit: bool,
}

impl BlockSource {
    pub(super) fn new(context: &Context, location: &Location, extent: Extent) -> Self {
        Self {
            context: context.clone(),
            location: Arc::new(location.clone()),
            extent,
            current: None,
            sheets: VecDeque::new(),
            files_opened: 0,
            blocks_taken: 0,
        }
    }

    /// After an error there is nothing more.
    pub(super) fn next_before(&mut self, end: usize) -> Result<Option<Job>> {
        if self.blocks_taken >= end {
            return Ok(None);
        }
        // A reader that was stopped fails with an error of its own, which is not the cause.
        let next = self.next().or_else(|error| self.context.call.check().and(Err(error)));
        next.inspect_err(|_| self.blocks_taken = usize::MAX / 2)
    }

    fn next(&mut self) -> Result<Option<Job>> {
        let mut starts_unit = false;
        loop {
            self.context.call.check()?;
            let wants_block = starts_unit || self.extent != Extent::Starts;
            if wants_block
                && let Some((unit, blocks)) = &mut self.current
                && let Some(block) = blocks()?
            {
                self.blocks_taken += 1;
                return Ok(Some(Job { order: self.blocks_taken, block, unit: unit.clone(), starts_unit }));
            }
            // The last reader's memory is given back before the next one takes its own.
            self.current = None;
            let Some((unit, blocks)) = self.open_next()? else { return Ok(None) };
            self.current = Some((Arc::new(unit), blocks));
            starts_unit = true;
        }
    }

    fn open_next(&mut self) -> Result<Option<(Unit, Blocks)>> {
        let context = &self.context;
        let location = &self.location;
        while self.sheets.is_empty() {
            let Some(path) = location.paths.get(self.files_opened) else { return Ok(None) };
            self.files_opened += 1;
            if location.format != Format::Xlsx {
                let unit = Unit { name: path.clone(), constants: location.partitions(path), sheet_column: None };
                return Ok(Some((unit, self.open_text(path)?)));
            }
            self.sheets = workbook::select(context, location, path, &location.options_for(context, path))?.into();
        }
        let path = &location.paths[self.files_opened - 1];
        let sheet = self.sheets.pop_front().expect("one is left");
        let options = location.options_for(context, path);
        let mut constants = location.partitions(path);
        let sheet_column = workbook::sheet_column(location, &options);
        constants.extend(sheet_column.clone().map(|column| (column, sheet.sheet().into())));
        let unit = Unit { name: sheet.origin.name.clone(), constants, sheet_column };
        Ok(Some((unit, sheet.blocks(context, options, self.extent)?)))
    }

    fn open_text(&self, path: &str) -> Result<Blocks> {
        let location = &self.location;
        let options = self.location.options_for(&self.context, path);
        let origin = Origin::new(path, location.format, &location.options);
        let Unpacked { bytes, name } = unpack(self.context.tree.open(path)?, path, options.member.as_deref(), &origin)?;
        let input = Input::decode(origin, bytes, options.encoding, self.extent.block_bytes())?;
        let extension = FileName::parse(&name).map(|name| name.extension).unwrap_or_default();
        match location.format {
            Format::Json => json::blocks(input, &options, &extension),
            _ => csv::file_blocks(input, &options, &extension),
        }
    }
}
