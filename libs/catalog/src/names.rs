//! Which tables a scope shows, and which one a name means.

use std::collections::HashMap;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Scope, Table, TableEntry, TableName};

const SYSTEM_CATALOGS: [&str; 3] = ["system", "temp", "_gizmosql_system"];
const SYSTEM_SCHEMAS: [&str; 3] = ["information_schema", "INFORMATION_SCHEMA", "pg_catalog"];

/// The tables in `scope`, sorted. An engine's own are listed only when their catalog or schema is asked for.
pub fn listing(mut tables: Vec<TableEntry>, scope: &Scope, current: &Scope) -> Vec<TableEntry> {
    let is_system = |at: &Scope| {
        let catalog = at.catalog.as_deref().unwrap_or_default();
        let schema = at.schema.as_deref().unwrap_or_default();
        (scope.catalog.is_none() && SYSTEM_CATALOGS.contains(&catalog))
            || (scope.schema.is_none() && (SYSTEM_SCHEMAS.contains(&schema) || (catalog, schema) == ("", "system")))
    };
    tables.retain(|table| is_within(&table.name.scope, scope) && !is_system(&table.name.scope));
    for table in tables.iter_mut() {
        shorten(&mut table.name, current);
    }
    tables.sort_by_cached_key(|TableEntry { name, .. }| {
        (name.scope.catalog.clone(), name.scope.schema.clone(), name.name.to_lowercase())
    });
    tables
}

/// One answer for each name: why it was not `found`, or else the next of `described`.
pub fn answers(found: Vec<Result<&TableEntry>>, described: Vec<Result<Table>>, current: &Scope) -> Vec<Result<Table>> {
    let mut described = described.into_iter();
    let next = |found: Result<_>| {
        let mut table: Table = found.and_then(|_| described.next().expect("one for each entry"))?;
        shorten(&mut table.entry.name, current);
        for key in table.foreign_keys.iter_mut() {
            shorten(&mut key.target, current);
        }
        Ok(table)
    };
    found.into_iter().map(next).collect()
}

/// The table that each name means.
pub fn find_all<'a>(
    all: &'a [TableEntry],
    names: &[TableName],
    scope: &Scope,
    current: &Scope,
) -> Vec<Result<&'a TableEntry>> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for table in all.iter() {
        by_name.entry(table.name.name.to_ascii_lowercase()).or_default().push(table);
    }
    let alike = |name: &TableName| by_name.get(&name.name.to_ascii_lowercase()).cloned().unwrap_or_default();
    names.iter().map(|name| find(alike(name), name, scope, current)).collect()
}

/// Prefers the current catalog, then the current schema, then the exact spelling.
fn find<'a>(
    mut matches: Vec<&'a TableEntry>,
    name: &TableName,
    scope: &Scope,
    current: &Scope,
) -> Result<&'a TableEntry> {
    let wanted = Scope {
        catalog: name.scope.catalog.clone().or(scope.catalog.clone()),
        schema: name.scope.schema.clone().or(scope.schema.clone()),
    };
    // In `a.t`, `a` may be a catalog.
    let as_catalog = Scope { catalog: name.scope.schema.clone(), schema: None };
    let is_there = |at: &Scope| {
        is_within(at, &wanted)
            || (name.scope.catalog.is_none() && name.scope.schema.is_some() && is_within(at, &as_catalog))
    };
    matches.retain(|table| is_there(&table.name.scope));
    let preferences: [&dyn Fn(&TableName) -> bool; 4] = [
        &|table| is_within(&table.scope, &wanted),
        &|table| table.scope.catalog == current.catalog,
        &|table| table.scope.schema == current.schema,
        &|table| table.name == name.name,
    ];
    for prefers in preferences {
        if matches.iter().any(|table| prefers(&table.name)) {
            matches.retain(|table| prefers(&table.name));
        }
    }
    match matches.as_slice() {
        [] => Err(Error::NotFound(format!("there is no table {}", name.name))),
        [table] => Ok(table),
        several => {
            let places: Vec<_> = several.iter().map(|table| parts(&table.name).collect::<Vec<_>>().join(".")).collect();
            Err(Error::Invalid(format!("{} is ambiguous; name one of {}", name.name, places.join(", "))))
        }
    }
}

/// Whether `at` has every part that `scope` names.
pub fn is_within(at: &Scope, scope: &Scope) -> bool {
    let agrees = |own: &Option<String>, asked: &Option<String>| {
        asked.as_ref().is_none_or(|asked| own.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(asked)))
    };
    agrees(&at.catalog, &scope.catalog) && agrees(&at.schema, &scope.schema)
}

/// Leaves out the parts that a query with no scope of its own need not write.
fn shorten(name: &mut TableName, current: &Scope) {
    if name.scope.catalog == current.catalog {
        name.scope.catalog = None;
        name.scope.schema.take_if(|schema| Some(&*schema) == current.schema.as_ref());
    }
}

/// The catalog, schema and name, as far as there are any.
pub fn parts(name: &TableName) -> impl Iterator<Item = &str> {
    [name.scope.catalog.as_deref(), name.scope.schema.as_deref(), Some(&name.name)].into_iter().flatten()
}
