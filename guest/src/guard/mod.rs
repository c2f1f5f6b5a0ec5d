//! The SQL guard: it refuses early, and says why.
//!
//! Where the host's wall stands behind it, SQL that the parser does not know goes on to the engine,
//! since a guard that refuses good reads gets switched off. Where none does, `remote` must show the
//! SQL to be safe.

mod qualify;
mod remote;
mod size;
mod syntax;
#[cfg(test)]
mod tests;

pub use self::remote::{
    Names, UNKNOWN_TABLE_FUNCTION, after_values, changes_schema, is_in, main_word, split, unsplittable, used_scope,
    without_spare_values, writes,
};
pub use self::syntax::grammar;
use crate::problem::Result;
use crate::source::DEFAULT_SCOPE;
use crate::wit::types::{Dialect, Scope, Statement, Traits};

pub struct Guard {
    pub traits: Traits,
    pub walled: bool,
    pub through_sqlpad: bool,
    /// Whether this is DuckDB in our own worker, whose files are granted by directory.
    pub own_duckdb: bool,
    pub max_depth: usize,
    /// The functions and statements that the operator allows although the guard would not, in lower case.
    pub allowed: Vec<String>,
    /// The directories whose files SQL may name.
    pub directories: Vec<String>,
    /// The servers that SQL may name, as `host:port`.
    pub hosts: Vec<String>,
    /// Whether the SQL is the operator's, of which only the kind is checked.
    pub trusted: bool,
    /// What is to be written before unqualified table names.
    pub qualifier: Scope,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
    DryRun,
}

impl Guard {
    /// With nothing allowed, and no wall behind it.
    pub fn new(traits: Traits) -> Self {
        let (allowed, directories, hosts) = Default::default();
        Self {
            traits,
            walled: false,
            through_sqlpad: false,
            own_duckdb: false,
            max_depth: usize::MAX,
            allowed,
            directories,
            hosts,
            trusted: false,
            qualifier: DEFAULT_SCOPE,
        }
    }

    /// Passes one statement, and returns it as it is to be sent.
    pub fn admit(&self, mut statement: Statement, intent: Intent) -> Result<Statement> {
        size::check_length(&statement.sql)?;
        // DuckDB's SQL is beyond the parser, and its reserved words let the tokens alone decide.
        // So is ClickHouse's, whose own parser judges it in the host.
        if !matches!(self.traits.dialect, Dialect::Duckdb | Dialect::Clickhouse) || self.qualifier != DEFAULT_SCOPE {
            syntax::check(&statement.sql, self, intent)?;
        }
        if self.qualifier != DEFAULT_SCOPE {
            statement.sql = qualify::qualify(&statement.sql, &self.qualifier, self.traits.dialect)?;
        }
        if self.walled { Ok(statement) } else { remote::admit(statement, self, intent) }
    }

    fn allows(&self, name: &str) -> bool {
        self.allowed.iter().any(|allowed| allowed == name)
    }
}
