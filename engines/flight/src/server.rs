//! Finds out what kind of server is at the other end.

use arrow_flight::sql::{CommandGetSqlInfo, SqlInfo};
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::{Dialect, Traits};

use crate::fault::{Outcome, optional};
use crate::link::Link;
use crate::pool::Unclosed;
use crate::results::{grid, sql_grid};

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) traits: Traits,
    /// Set for GizmoSQL, in which each handshake is a session that no other client shares.
    pub(crate) gizmosql_version: Option<String>,
}

impl Server {
    pub(crate) async fn detect(link: &Link) -> Outcome<Self> {
        let wanted = [SqlInfo::FlightSqlServerName, SqlInfo::FlightSqlServerVersion].map(|info| info as u32);
        let info = optional(grid(link, &CommandGetSqlInfo { info: wanted.into() }).await)?;
        let told = |key: u32| info.iter().flat_map(Grid::rows).find(|row| row.name(0) == key.to_string())?.text(1);
        let mut name = wanted.into_iter().filter_map(told).collect::<Vec<_>>().join(", ");

        let mut gizmosql_version = None;
        if name.starts_with("gizmosql") {
            link.session.get_or_init(Unclosed::new);
            gizmosql_version = Some(ask(link, "SELECT GIZMOSQL_VERSION()").await?.unwrap_or_default());
        }
        let mut dialect = link.settings.dialect.or_else(|| dialect_named_in(&name));
        if dialect.is_none() {
            let version = ask(link, "SELECT version()").await?.unwrap_or_default();
            // Of these dialects only Spark's takes double quotes for a string, and only DuckDB has that function.
            dialect = match dialect_named_in(&version) {
                None if ask(link, r#"SELECT concat("a", `a`) FROM (SELECT 'b' AS a) t"#).await?.as_deref()
                    == Some("ab") =>
                {
                    Some(Dialect::Spark)
                }
                None => ask(link, "SELECT library_version FROM pragma_version()").await?.map(|_| Dialect::Duckdb),
                named => named,
            };
            name = [name, version].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        }
        Ok(Self { name, traits: dialect.unwrap_or(Dialect::Generic).into(), gizmosql_version })
    }

    pub(crate) fn has_private_sessions(&self) -> bool {
        self.gizmosql_version.is_some() && self.traits.dialect == Dialect::Duckdb
    }
}

fn dialect_named_in(text: &str) -> Option<Dialect> {
    let known = [("duckdb", Dialect::Duckdb), ("datafusion", Dialect::Datafusion), ("ballista", Dialect::Datafusion)];
    known.into_iter().find(|(name, _)| text.to_lowercase().contains(name)).map(|(_, dialect)| dialect)
}

/// The first cell of a query that the server may not know.
pub(crate) async fn ask(link: &Link, sql: &str) -> Outcome<Option<String>> {
    Ok(optional(sql_grid(link, sql).await)?.and_then(|grid| grid.rows().next()?.text(0)))
}
