//! Lists and describes the tables.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Depth, Scope, Table, TableEntry, TableName};

use crate::Context;
use crate::catalog::{Catalog, Item, Location, lake, last_part};
use crate::format::{FileName, Format};
use crate::policy::{self, Permitted, Purpose};
use crate::tables::{self, Effort};

/// How many of a folder's files are compared to decide whether it is listed as one table.
const FILES_COMPARED: usize = 6;

/// `is_taken` says which names mean something else.
pub(crate) fn list(context: &Context, is_taken: &dyn Fn(&str) -> bool) -> Result<Vec<TableEntry>> {
    let catalog = Catalog::new(context);
    let mut items = Vec::new();
    let mut names = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        context.call.check()?;
        if catalog.is_closed(&folder) {
            items.push(Item::Folder(folder));
            continue;
        }
        let Ok(mut children) = context.tree.children(&folder) else { continue };
        let partitioned = children.folders.iter().any(|path| last_part(path).contains('='));
        let item = Item::Folder(folder);
        // What cannot be read is listed too, and describing it says why.
        names.extend(children.left_out.into_iter().map(TableName::bare));
        children.files.retain(|path| !is_prose(context, &catalog, path));
        if lake::format_of(&context.tree, item.path()).is_some() {
            items.push(item);
            items.extend(children.files.into_iter().filter(|path| !lake::could_hold_rows(path)).map(Item::File));
        } else if (partitioned || !item.path().is_empty())
            && let Ok(location) = catalog.location(&item)
            && is_one_table(context, &catalog, location.clone())
        {
            items.push(item);
            items.extend(children.files.into_iter().filter(|path| location.left_out.contains(path)).map(Item::File));
        } else {
            items.extend(children.files.into_iter().map(Item::File));
            folders.extend(children.folders);
        }
    }

    for item in items {
        let name = shortest_name(context, &catalog, &item)?;
        let name = if is_taken(&name) && !item.path().is_empty() { item.spelled() } else { name };
        let is_workbook =
            matches!(&item, Item::File(path) if FileName::parse(path).is_some_and(|name| name.format == Format::Xlsx));
        match is_workbook.then(|| crate::text::sheet_names(context, item.path())) {
            Some(Ok(sheets)) if sheets.len() > 1 => {
                let scope = Scope { catalog: None, schema: Some(name) };
                names.extend(sheets.iter().map(|sheet| TableName { scope: scope.clone(), name: sheet.clone() }));
            }
            _ => names.push(TableName::bare(name)),
        }
    }
    names.sort_by_cached_key(|table| table.scope.schema.as_ref().unwrap_or(&table.name).to_lowercase());
    Ok(names.into_iter().map(|name| TableEntry { name, view: false }).collect())
}

/// Whether it is a `.txt` file with no table in it, such as a README.
fn is_prose(context: &Context, catalog: &Catalog<'_>, path: &str) -> bool {
    let location = || policy::for_listing(context, catalog, catalog.location(&Item::File(path.into())).ok()?);
    let failure = || crate::text::open(context, &location()?, Effort::Sample).err();
    FileName::parse(path).is_some_and(|name| name.extension == "txt")
        && failure().is_some_and(|error| error.reason().contains(crate::text::NO_TABLE))
}

fn is_one_table(context: &Context, catalog: &Catalog<'_>, mut location: Location) -> bool {
    location.filename = None;
    if let [only] = location.paths.as_slice() {
        // A file with a name of its own is listed by that.
        return !location.partitions(only).is_empty() || last_part(only).starts_with("part-");
    }
    let Some(mut location) = policy::for_listing(context, catalog, location) else { return false };
    let step = location.paths.len().div_ceil(FILES_COMPARED);
    location.paths = location.paths.into_iter().step_by(step).collect();
    location.format != Format::Xlsx && tables::load(context, &location, Effort::Sample).is_ok()
}

fn shortest_name(context: &Context, catalog: &Catalog<'_>, item: &Item) -> Result<String> {
    if item.path().is_empty() {
        return Ok(context.shared.settings.root_name.clone());
    }
    for name in [last_part(item.stem()), item.stem()] {
        if catalog.candidates(name)? == [item.clone()] {
            return Ok(name.into());
        }
    }
    Ok(item.path().into())
}

pub(crate) fn describe(context: &Context, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
    let catalog = Catalog::new(context);
    names.iter().map(|name| context.call.check().map(|()| describe_one(context, &catalog, name, depth))).collect()
}

fn describe_one(context: &Context, catalog: &Catalog<'_>, name: &TableName, depth: Depth) -> Result<Table> {
    let parts: Vec<_> =
        [name.scope.catalog.as_deref(), name.scope.schema.as_deref(), Some(&name.name)].into_iter().flatten().collect();
    let location = catalog.locate(&parts).or_else(|error| policy::confirm_located(context, catalog).and(Err(error)))?;
    let effort = if depth == Depth::Full { Effort::Query } else { Effort::Sample };
    let Permitted { loaded, marked } = policy::load(context, catalog, &location, effort, Purpose::Read)?;
    let mut table =
        Table::new(TableEntry { name: name.clone(), view: false }, marked.unwrap_or_else(|| loaded.columns()));
    table.row_estimate = loaded.rows;
    table.notes = loaded.notes.into_iter().map(|note| note.text).collect();
    Ok(table)
}
