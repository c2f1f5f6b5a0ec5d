//! Column and row policy, by substitution: a protected table is known to the agent's DuckDB only as its stand-in.

mod condition;
mod filter;
mod stand_in;

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::Schema;
use sqlmoat_contract::Result;
use sqlmoat_contract::policy::{self, ANY_TABLE, TableRules, Treatment};
use sqlmoat_contract::types::{Column, Error, TableName};

use crate::catalog::{Catalog, Location, closed};
use crate::format::Format;
use crate::tables::{self, Effort, Loaded, Note};
use crate::{Context, FileOptions, options, text};

/// How many row filters can each read the table of the next.
const MAX_FILTER_DEPTH: usize = 8;

/// What a table is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Read,
    /// `EXPLAIN ANALYZE`, which would show how long the hidden rows took.
    Profile,
    /// A row filter's subquery, within this many filters. It sees all the columns of the permitted rows.
    Filter(usize),
}

/// A table as the agent may have it.
pub(crate) struct Permitted {
    pub(crate) loaded: Loaded,
    /// If it has rules: all of its columns, blocked ones too.
    pub(crate) marked: Option<Vec<Column>>,
}

pub(crate) fn load(
    context: &Context,
    catalog: &Catalog<'_>,
    location: &Location,
    effort: Effort,
    purpose: Purpose,
) -> Result<Permitted> {
    let policy = &context.shared.settings.policy;
    let named = named_rules(context, catalog, location)?;
    let name = named.map_or(location.label.as_str(), |(name, _)| name);
    let own = named.map(|(_, rules)| rules.clone()).unwrap_or_default();
    if let Purpose::Filter(depth) = purpose {
        return load_for_filter(context, name, location, own.rows, depth);
    }
    if own.blocked {
        return Err(policy::blocked(name));
    }
    // Which rules for any table it has is known only once it is read, and so it is read as if it had them all.
    let mut possible = own.clone();
    possible.add(&policy.tables.get(ANY_TABLE).cloned().unwrap_or_default());
    // Another header or delimiter would give a protected column another name.
    if (possible.rows.is_some() || !possible.columns.is_empty()) && has_own_options(location) {
        return Err(Error::Refused(format!(
            "{name} is under a data policy, so only the operator can say how it is read; name it with no options"
        )));
    }
    confirm_concealable(context, name, &possible, location)?;
    let is_blocked = |column: &&String| possible.treatment(column) == Some(Treatment::Block);
    let blocked = possible.columns.keys().filter(is_blocked).cloned().collect();
    // Read as text, a protected column has no say in the types of the others.
    let location = Location {
        as_text: possible.columns.into_keys().collect(),
        blocked,
        filter: own.rows.clone(),
        ..location.clone()
    };
    let mut real = load_real(context, &location, effort).map_err(|error| conceal(&location, error))?;
    if location.format == Format::Json {
        put_protected_last(&mut real, &location);
    }

    let mut columns = real.columns();
    columns.retain(|column| column.name != text::MALFORMED);
    let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
    // A file may be known by several paths, so its own rules are found by place and not by name.
    let rules = &match policy.rules_for(&[], &names) {
        Some(mut shared) => {
            shared.add(&own);
            shared
        }
        None if named.is_some() => own,
        None => return Ok(Permitted { loaded: real, marked: None }),
    };
    if purpose == Purpose::Profile {
        return Err(Error::Refused("on a table under a data policy use EXPLAIN without ANALYZE".into()));
    }
    if let Some(fault) = rules.missing_columns(name, columns.iter().map(|column| &column.name)).into_iter().next() {
        return Err(policy::misfit(&[fault]));
    }
    let mut loaded = stand_in::of(context, name, &location, real, rules, 0)?;
    let permitted = loaded.columns();
    for column in &mut columns {
        if let Some(shown) = permitted.iter().find(|shown| shown.name == column.name) {
            column.data_type = shown.data_type.clone();
        }
        column.protect(rules.treatment(&column.name).map(Into::into));
    }
    // Notes about a whole file may quote any column.
    loaded.notes.retain(|note| note.column.as_ref().is_some_and(|column| rules.treatment(column).is_none()));
    let protections = columns.iter().map(|column| (&*column.name, column.protection));
    loaded.notes.push(Note { column: None, text: policy::note(name, protections, rules.rows.is_some()) });
    Ok(Permitted { loaded, marked: Some(columns) })
}

/// JSON's columns come in the order in which their keys first appear, which would tell which rows have a protected one.
fn put_protected_last(real: &mut Loaded, location: &Location) {
    let mut fields = real.table.schema.fields().to_vec();
    fields.sort_by_key(|field| {
        let is_protected = location.as_text.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
        is_protected.then(|| field.name().clone())
    });
    real.table.schema = Arc::new(Schema::new(fields));
}

fn load_for_filter(
    context: &Context,
    name: &str,
    location: &Location,
    filter: Option<String>,
    depth: usize,
) -> Result<Permitted> {
    if depth > MAX_FILTER_DEPTH {
        return Err(policy::misfit(&[format!("the row filter of {name} is defined in terms of itself")]));
    }
    let location = Location { filter: filter.clone(), ..location.clone() };
    let malformed = || {
        let fault =
            "cannot be read without a guess; query it with no policy to see why, and mend it or set its options";
        policy::misfit(&[format!("{name}, which a row filter reads, {fault}")])
    };
    let mut loaded = load_real(context, &location, Effort::Whole)
        .map_err(|error| if matches!(error, Error::Invalid(_)) { malformed() } else { error })?;
    // Nobody reads a subquery's notes, and a row that a list of denials lacks would be let through.
    if location.format.is_text() && text::open(context, &location, Effort::Whole)?.is_doubtful() {
        return Err(malformed());
    }
    if filter.is_some() {
        loaded = stand_in::of(
            context,
            name,
            &location,
            loaded,
            &TableRules { rows: filter, ..TableRules::default() },
            depth,
        )?;
    }
    Ok(Permitted { loaded, marked: None })
}

fn load_real(context: &Context, location: &Location, effort: Effort) -> Result<Loaded> {
    let is_filtered = named_tables(context).any(|(_, rules)| rules.rows.is_some());
    let versions = if is_filtered { location.versions(context)? } else { Vec::new() };
    Ok(Loaded { versions, ..tables::load(context, location, effort)? })
}

fn has_own_options(location: &Location) -> bool {
    serde_json::to_value(&location.options).ok() != serde_json::to_value(FileOptions::default()).ok()
}

/// A protected file can be read only as the table that its rule names: not by a link, a glob or another folder.
fn named_rules<'c>(
    context: &'c Context,
    catalog: &Catalog<'_>,
    location: &Location,
) -> Result<Option<(&'c str, &'c TableRules)>> {
    let faults = context.shared.settings.policy.faults();
    if !faults.is_empty() {
        return Err(policy::misfit(&faults));
    }
    if named_tables(context).next().is_none() {
        return Ok(None);
    }
    let inodes = |location: &Location| -> Result<HashSet<_>> {
        location.paths.iter().map(|path| Ok(context.tree.open(path)?.version.inode)).collect()
    };
    let wanted = inodes(location)?;
    let mut found = None;
    for (name, rules) in named_tables(context) {
        let protected = locate_rule(catalog, name)?;
        let sheets = [&protected.sheet, &location.sheet].map(|sheet| sheet.as_ref().map(|sheet| sheet.to_lowercase()));
        let same_files = (&protected.paths, protected.partitioned) == (&location.paths, location.partitioned);
        if same_files && sheets[0] == sheets[1] && found.is_none() {
            found = Some((name.as_str(), rules));
        } else if same_files && sheets[0] != sheets[1] && sheets.iter().all(Option::is_some) {
            continue;
        } else if location.paths.iter().any(|path| protected.covers(path)) || !inodes(&protected)?.is_disjoint(&wanted)
        {
            return Err(closed::refusal(&location.label, name));
        }
    }
    Ok(found)
}

/// How files are read to decide how they are listed. None if a rule names one, since it is then listed whatever it holds.
pub(crate) fn for_listing(context: &Context, catalog: &Catalog<'_>, location: Location) -> Option<Location> {
    let shared = context.shared.settings.policy.tables.get(ANY_TABLE);
    let as_text = shared.iter().flat_map(|rules| rules.columns.keys().cloned()).collect();
    matches!(named_rules(context, catalog, &location), Ok(None)).then_some(Location { as_text, ..location })
}

pub(crate) fn confirm_located(context: &Context, catalog: &Catalog<'_>) -> Result<()> {
    named_tables(context).try_for_each(|(name, _)| locate_rule(catalog, name).map(drop))
}

fn named_tables(context: &Context) -> impl Iterator<Item = (&String, &TableRules)> {
    context.shared.settings.policy.tables.iter().filter(|(name, _)| *name != ANY_TABLE)
}

/// The name that a rule must give to a listed table, which the listing may have shortened.
pub(crate) fn rule_name(catalog: &Catalog<'_>, table: &TableName) -> Result<String> {
    let parts: Vec<_> = table.scope.schema.iter().chain([&table.name]).map(String::as_str).collect();
    let location = catalog.locate(&parts)?;
    let by_path = [Some(location.label.as_str()), location.sheet.as_deref()].into_iter().flatten();
    let is_it = |name: &String| {
        locate_rule(catalog, &name.to_ascii_lowercase()).is_ok_and(|found| found.paths == location.paths)
    };
    let spellings = [parts.join("."), by_path.collect::<Vec<_>>().join(".")];
    spellings
        .into_iter()
        .find(is_it)
        .ok_or_else(|| Error::Invalid("no rule can name this path; rename the file".into()))
}

/// A rule that names nothing fails every call, since its file may live on under another name.
fn locate_rule(catalog: &Catalog<'_>, name: &str) -> Result<Location> {
    if name.contains(['*', '?', '[', '{']) {
        return Err(policy::misfit(&[format!("{name} is a glob, and a rule names a file or a folder")]));
    }
    let parts = name.rsplit_once('.').map_or(vec![name], |(book, sheet)| vec![book, sheet]);
    let location = catalog.locate(&parts).map_err(|error| match error {
        Error::Timeout | Error::Cancelled => error,
        _ => policy::misfit(&[error.reason().into()]),
    })?;
    // A new file nearer the top would take a short name over, and leave this one unprotected.
    if location.label.matches('/').count() != name.trim_matches(['.', '/']).matches('/').count() {
        return Err(policy::misfit(&[format!(
            "a rule names a table by its path: write {} for {name}",
            location.label
        )]));
    }
    Ok(location)
}

fn confirm_concealable(context: &Context, name: &str, rules: &TableRules, location: &Location) -> Result<()> {
    let mut partitions = location.paths.iter().flat_map(|path| location.partitions(path));
    let options = context.shared.settings.options_for(&location.paths[0]);
    let learns_from_rows = |wanted: &options::ColumnType| match wanted {
        options::ColumnType::Decimal => true,
        options::ColumnType::Date | options::ColumnType::Timestamp => options.date_order.is_none(),
        _ => false,
    };
    let fault = if rules.rows.is_some() && location.format == Format::Json {
        "takes its columns from all of its rows, so it cannot have a row filter; convert it to Parquet"
    } else if rules.rows.is_some() && options.types.values().any(learns_from_rows) {
        "has a row filter, so its types cannot include decimal, and dates need a date_order"
    } else if partitions.any(|(key, _)| rules.rows.is_some() || rules.treatment(&key).is_some()) {
        "has protected values in the names of its folders, which cannot be hidden"
    } else {
        return Ok(());
    };
    Err(policy::misfit(&[format!("{name} {fault}")]))
}

/// An error from reading a protected file may quote it.
pub(crate) fn conceal(location: &Location, error: Error) -> Error {
    match error {
        Error::Invalid(_) if location.filter.is_some() || !location.as_text.is_empty() => unreadable(&location.label),
        _ => error,
    }
}

pub(crate) fn unreadable(name: &str) -> Error {
    Error::Invalid(format!("{name} cannot be read, and policy withholds the cause"))
}
