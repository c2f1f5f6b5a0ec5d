//! The catalog: from DuckDB's own functions, from Flight SQL's metadata calls, or else from SQL.

mod duckdb;
mod metadata;
mod sql;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Depth, Dialect, Error, Fact, Scope, Table, TableEntry, TableName};

use crate::fault::{Outcome, optional};
use crate::results::{Grid, Row};
use crate::server::ask;
use crate::session::Session;

pub(crate) async fn about(session: &Session) -> Outcome<Vec<Fact>> {
    let (server, link) = (&session.server, &session.link);
    // A remembered session says nothing of whether the server is still there.
    ask(link, "SELECT 1").await?;
    let tls = match (link.settings.address.tls, link.settings.tls.skip_verify) {
        (false, _) => "off",
        (true, false) => "verified",
        (true, true) => "not verified",
    };
    let facts = [
        ("dialect", Some(format!("{:?}", server.traits.dialect).replace("Dialect::", "").to_lowercase())),
        ("engine", Some(server.name.clone()).filter(|name| !name.is_empty())),
        ("gizmosql", server.gizmosql_version.clone()),
        ("TLS", Some(tls.into())),
        ("sign-in", Some(link.settings.auth.method().into())),
        ("catalog", session.current.catalog.clone()),
        ("schema", session.current.schema.clone()),
        ("warning", session.warning.clone()),
    ];
    Ok(facts.into_iter().filter_map(|(name, value)| Some(Fact { name: name.into(), value: value? })).collect())
}

pub(crate) async fn schemas(session: &Session) -> Outcome<Vec<Scope>> {
    let mut schemas = match session.server.traits.dialect {
        Dialect::Duckdb => scopes(&Grid::of_sql(&session.link, duckdb::SCHEMAS).await?),
        _ => match optional(metadata::schemas(session).await)? {
            Some(schemas) => schemas,
            None => sql::schemas(session).await?,
        },
    };
    schemas.sort_by(|a, b| (&a.catalog, &a.schema).cmp(&(&b.catalog, &b.schema)));
    Ok(schemas)
}

/// The session's scope as the server spells it, where the server was never asked to enter it.
pub(crate) async fn confirm_scope(session: &Session) -> Outcome<Scope> {
    let found = schemas(session).await?.into_iter().find(|scope| is_within(scope, &session.current));
    Ok(found.ok_or_else(|| Error::NotFound("there is no such catalog or schema".into()))?)
}

/// Every table, with its full name.
async fn everything(session: &Session) -> Outcome<Vec<TableEntry>> {
    match session.server.traits.dialect {
        Dialect::Duckdb => Ok(Grid::of_sql(&session.link, duckdb::TABLES).await?.rows().map(entry).collect()),
        _ => match optional(metadata::tables(session).await)? {
            Some(tables) => Ok(tables),
            None => sql::tables(session).await,
        },
    }
}

/// An engine's own tables are listed only when their catalog or schema is asked for.
pub(crate) async fn tables(session: &Session, scope: &Scope) -> Outcome<Vec<TableEntry>> {
    let is_system = |at: &Scope| {
        (scope.catalog.is_none() && matches!(at.catalog.as_deref(), Some("system" | "temp" | "_gizmosql_system")))
            || (scope.schema.is_none() && matches!(at.schema.as_deref(), Some("information_schema" | "pg_catalog")))
    };
    let mut tables = everything(session).await?;
    tables.retain(|table| is_within(&table.name.scope, scope) && !is_system(&table.name.scope));
    tables.iter_mut().for_each(|table| shorten(&mut table.name, &session.current));
    tables.sort_by_cached_key(|TableEntry { name, .. }| {
        (name.scope.catalog.clone(), name.scope.schema.clone(), name.name.to_lowercase())
    });
    Ok(tables)
}

pub(crate) async fn describe(
    session: &Session,
    scope: &Scope,
    names: &[TableName],
    depth: Depth,
) -> Outcome<Vec<Result<Table>>> {
    let all = everything(session).await?;
    let found: Vec<_> = names.iter().map(|name| find(&all, name, scope, &session.current)).collect();
    let entries: Vec<_> = found.iter().flatten().copied().collect();
    let described = match session.server.traits.dialect {
        Dialect::Duckdb => duckdb::describe(session, &entries, depth).await?,
        _ => metadata::describe(session, &entries, depth).await?,
    };
    let mut described = described.into_iter();
    let next = |found: Result<_>| {
        let mut table: Table = found.and_then(|_| described.next().expect("one for each entry"))?;
        shorten(&mut table.entry.name, &session.current);
        table.foreign_keys.iter_mut().for_each(|key| shorten(&mut key.target, &session.current));
        Ok(table)
    };
    Ok(found.into_iter().map(next).collect())
}

/// Prefers the current catalog, then the current schema, then the exact spelling.
fn find<'a>(all: &'a [TableEntry], name: &TableName, scope: &Scope, current: &Scope) -> Result<&'a TableEntry> {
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
    let mut matches: Vec<_> = all
        .iter()
        .filter(|table| table.name.name.eq_ignore_ascii_case(&name.name) && is_there(&table.name.scope))
        .collect();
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

fn is_within(at: &Scope, scope: &Scope) -> bool {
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

fn parts(name: &TableName) -> impl Iterator<Item = &str> {
    [name.scope.catalog.as_deref(), name.scope.schema.as_deref(), Some(&name.name)].into_iter().flatten()
}

fn scopes(grid: &Grid) -> Vec<Scope> {
    grid.rows().map(|row| Scope { catalog: row.text(0), schema: row.text(1) }).collect()
}

/// Every source of the catalog starts its rows with the catalog, the schema and the table.
fn name_at(row: Row<'_>, column: usize) -> TableName {
    let part = |column| row.text(column).filter(|part| !part.is_empty());
    TableName { scope: Scope { catalog: part(column), schema: part(column + 1) }, name: row.name(column + 2) }
}

fn entry(row: Row<'_>) -> TableEntry {
    TableEntry { name: name_at(row, 0), view: row.name(3).to_uppercase().contains("VIEW") }
}
