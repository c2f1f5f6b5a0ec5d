//! The catalog: from DuckDB's own functions, from Flight SQL's metadata calls, or else from SQL.

mod metadata;
mod sql;

use sqlmoat_catalog::{answers, assemble, describing, find_all, is_within, listing};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Depth, Error, Fact, Scope, Table, TableEntry, TableName};

use crate::fault::{Outcome, optional};
use crate::results::sql_grid;
use crate::server::ask;
use crate::session::Session;

pub(crate) async fn about(session: &Session) -> Outcome<Vec<Fact>> {
    let server = &session.server;
    let link = &session.link;
    // A remembered session says nothing of whether the server is still there.
    ask(link, "SELECT 1").await?;
    let tls = match (link.settings.address.tls, link.settings.tls.skip_verify) {
        (false, _) => "off",
        (true, false) => "verified",
        (true, true) => "not verified",
    };
    let facts = [
        ("dialect", Some(server.traits.dialect.facts().name.into())),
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
    let mut schemas = match &session.server.traits.dialect.facts().catalog {
        Some(queries) => sql_grid(&session.link, queries.schemas).await?.scopes(),
        None => match optional(metadata::schemas(session).await)? {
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
    match &session.server.traits.dialect.facts().catalog {
        Some(queries) => Ok(sql_grid(&session.link, queries.tables).await?.entries()),
        None => match optional(metadata::tables(session).await)? {
            Some(tables) => Ok(tables),
            None => sql::tables(session).await,
        },
    }
}

pub(crate) async fn tables(session: &Session, scope: &Scope) -> Outcome<Vec<TableEntry>> {
    Ok(listing(everything(session).await?, scope, &session.current))
}

pub(crate) async fn describe(
    session: &Session,
    scope: &Scope,
    names: &[TableName],
    depth: Depth,
) -> Outcome<Vec<Result<Table>>> {
    let all = everything(session).await?;
    let found = find_all(&all, names, scope, &session.current);
    let entries: Vec<_> = found.iter().flatten().copied().collect();
    let dialect = session.server.traits.dialect.facts();
    let described = if dialect.catalog.is_some() {
        let mut grids = Vec::new();
        for sql in describing(dialect, &entries, depth)? {
            grids.push(sql_grid(&session.link, &sql).await?);
        }
        assemble(&entries, &grids)
    } else {
        metadata::describe(session, &entries, depth).await?
    };
    Ok(answers(found, described, &session.current))
}
