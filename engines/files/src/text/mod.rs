//! Formats with no types of their own: CSV, JSON and spreadsheets.
//!
//! A file is cut into blocks, which are parsed in parallel with the narrowest types that fit so far.
//! If a later block needs a wider type, the earlier ones are read again.

mod csv;
mod input;
mod json;
mod judged;
mod origin;
mod pipe;
mod remark;
mod retype;
mod scan;
mod source;
mod types;
mod unpack;
mod workbook;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

pub(crate) use self::csv::{MALFORMED, NO_TABLE, make_distinct};
pub(crate) use self::judged::Judged;
use self::origin::Origin;
use self::remark::Remark;
pub(crate) use self::retype::retype;
use self::scan::{Extent, Part, Scan};
pub(crate) use self::types::typed_array;
use self::types::{Members, Rules};
pub(crate) use self::workbook::sheet_names;
use crate::Context;
use crate::cache::{Key, Weigh};
use crate::catalog::Location;
use crate::error::in_file;
use crate::format::{Compression, FileName, Format};
use crate::tables::{Effort, Kept, Note};

const TYPES_CHANGED: &str = "a column's type changed far into the file; run the query again";

/// Whether a streamed file turned out to need other types than its start did. `Effort::Whole` finds them.
pub(crate) fn types_changed(error: &Error) -> bool {
    error.reason().contains(TYPES_CHANGED)
}

/// A table's rows, in the order of its files. Reading them may block.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A table of text files or sheets, whose types have been worked out.
#[derive(Clone)]
pub(crate) struct Table {
    context: Context,
    location: Location,
    read: Arc<TextTable>,
}

impl Table {
    pub(crate) fn schema(&self) -> SchemaRef {
        self.read.schema.clone()
    }

    /// Known once every row has been read, and then the types are final.
    pub(crate) fn rows(&self) -> Option<u64> {
        self.read.rows
    }

    pub(crate) fn has_semicolons(&self) -> bool {
        self.read.members.values().any(|shape| matches!(shape, types::Shape::Leaf(leaf) if leaf.habits.semicolons))
    }

    /// Whether its rows rest on a guess that only a note tells of.
    pub(crate) fn is_doubtful(&self) -> bool {
        self.read.remarks.iter().any(Remark::doubts_rows)
    }

    pub(crate) fn notes(&self) -> Vec<Note> {
        let remarks = self.read.remarks.iter().map(Remark::note);
        self.location.notes().into_iter().chain(remarks).chain(self.read.notes.clone()).collect()
    }

    /// The columns that `wanted` names, from the cache without a copy, or else from the files.
    pub(crate) fn scan(&self, wanted: SchemaRef) -> Batches {
        match &self.read.kept {
            Some(kept) => kept.scan(&wanted),
            None => stream(&self.context, &self.location, self.read.clone(), wanted),
        }
    }
}

struct TextTable {
    members: Members,
    schema: SchemaRef,
    remarks: Vec<Remark>,
    /// About single columns.
    notes: Vec<Note>,
    /// Known once every row has been read, and then the types are final.
    rows: Option<u64>,
    /// None if they would not fit the cache.
    kept: Option<Arc<Kept>>,
}

impl Weigh for TextTable {
    fn bytes(&self) -> usize {
        2 * self.schema.fields().size() + self.kept.as_deref().map_or(0, Kept::bytes)
    }
}

pub(crate) fn open(context: &Context, location: &Location, effort: Effort) -> Result<Table> {
    let location = &Location { format: real_format(context, location)?, ..location.clone() };
    let cache = &context.shared.cache;
    let versions = location.versions(context)?;
    let may_fit = versions.iter().map(|version| version.length).sum::<u64>() < cache.capacity() as u64;
    let options = serde_json::to_string(&location.options).expect("options are plain data");
    let key = |kind| {
        Key::new(
            format!(
                "{kind} {options} {:?} {:?}",
                (location.format, location.is_survey, &location.blocked),
                (&location.paths, &location.sheet, location.partitioned, &location.as_text, location.filter.is_some())
            ),
            versions.clone(),
        )
    };
    let whole = key("table");
    let load = |key, extent| cache.get_or_load(key, &context.call, || read(context, location, extent));

    let mut table = match (cache.get::<TextTable>(&whole), effort) {
        (Some(table), _) => table,
        (None, Effort::Whole) => load(&whole, Extent::Whole)?,
        (None, Effort::Query) if may_fit => load(&whole, Extent::WhileItFits)?,
        (None, _) => load(&key("sample"), Extent::Starts)?,
    };
    if effort == Effort::Whole && table.rows.is_none() {
        table = cache.put(&whole, read(context, location, Extent::Whole)?);
    }
    Ok(Table { context: context.clone(), location: location.clone(), read: table })
}

/// The name of a zip archive need not say what is in it.
fn real_format(context: &Context, location: &Location) -> Result<Format> {
    let path = &location.paths[0];
    if FileName::parse(path).is_none_or(|name| name.compression != Compression::Zip) {
        return Ok(location.format);
    }
    let member = location.options_for(context, path).member;
    let origin = Origin::new(path, location.format, &location.options);
    match unpack::format_in_archive(context.tree.open(path)?, path, member.as_deref(), &origin)? {
        Format::Json if location.filter.is_some() => {
            Err(Error::Refused(format!("{path} holds JSON, which cannot have a row filter")))
        }
        format => Ok(format),
    }
}

fn read(context: &Context, location: &Location, extent: Extent) -> Result<TextTable> {
    let rules = Rules::new(context, location);
    // The rest of the cache is for other tables, and for dictionaries.
    let room =
        if extent == Extent::Starts || location.is_survey { 0 } else { context.shared.cache.capacity() / 10 * 7 };
    let mut members = Members::new();
    loop {
        let mut scan = Scan::new(context, location, extent, members, None);
        let mut parts = Vec::new();
        let mut bytes = 0;
        let mut complete = extent != Extent::Starts;
        while let Some(wave) = scan.next_wave()? {
            let kept = if bytes <= room { 0 } else { parts.len() };
            bytes += wave.iter().map(Part::bytes).sum::<usize>();
            parts.extend(wave);
            if bytes > room && extent == Extent::WhileItFits {
                complete = false;
                break;
            } else if bytes > room {
                for part in &mut parts[kept..] {
                    part.drop_values();
                }
            }
        }
        members = scan.into_members();
        rules.settle(&mut members);
        if !parts.iter().all(|part| part.fits(&members)) {
            continue;
        }
        if members.is_empty() {
            return Err(in_file(&location.label, "there are no columns in it"));
        }
        if let Some(column) = rules
            .typed_columns()
            .find(|column| complete && !members.keys().any(|name| name.eq_ignore_ascii_case(column)))
        {
            return Err(in_file(
                &location.label,
                format!("the configuration gives a type for {column}, which is not a column"),
            ));
        }
        let schema = types::schema(&members);
        let batches = parts.iter().map(|part| part.to_batch(&members, &schema, &rules));
        let kept = if complete && bytes <= room { Some(Kept::new(batches.collect::<Result<_>>()?)) } else { None };
        return Ok(TextTable {
            kept,
            rows: complete.then(|| parts.iter().map(|part| part.rows as u64).sum()),
            remarks: remark::few(parts.iter().flat_map(|part| &part.remarks)),
            notes: if location.is_survey { Vec::new() } else { rules.notes(&members) },
            members,
            schema,
        });
    }
}

fn stream(context: &Context, location: &Location, table: Arc<TextTable>, wanted: SchemaRef) -> Batches {
    let rules = Rules::new(context, location);
    let mut scan = Scan::new(context, location, Extent::Whole, table.members.clone(), Some(wanted.clone()));
    let is_guarded = location.filter.is_some() || !location.as_text.is_empty();
    let mut next_wave = move || -> Result<_, Error> {
        let Some(parts) = scan.next_wave()? else { return Ok(None) };
        // What the start did not show, such as a total at the end, needs its note as much as a type does.
        let is_told = |late: &Remark| table.remarks.iter().any(|known| known.shares_topic_with(late));
        let all_told = is_guarded || table.rows.is_some() || parts.iter().flat_map(|part| &part.remarks).all(is_told);
        let fit = all_told
            && parts.iter().all(|part| part.fits(&table.members))
            && scan.members().len() == table.members.len();
        let batch = |part: &Part| {
            if fit { part.to_batch(&table.members, &wanted, &rules) } else { Err(Error::Invalid(TYPES_CHANGED.into())) }
        };
        Ok(Some(parts.iter().map(batch).collect::<Vec<_>>()))
    };
    let location = location.clone();
    let failed = move |error| Some(vec![Err(crate::policy::conceal(&location, error))]);
    Box::new(std::iter::from_fn(move || next_wave().unwrap_or_else(&failed)).flatten())
}
