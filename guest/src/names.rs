//! Table and column names: as the agent types them, and as SQL needs them.

use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::{ALL_KEYWORDS, ALL_KEYWORDS_INDEX, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::parser::Parser;

use crate::render::one_line;
use crate::source::DEFAULT_SCOPE;
use crate::wit::database::Connection;
use crate::wit::types::{Depth, Dialect, Error, Scope, Table, TableName};

/// Describes the table that `typed` means: one with exactly that name, or else a quoted or qualified one.
pub fn look_up(connection: &Connection, typed: &str) -> Result<Table, Error> {
    let describe = |name: TableName| connection.describe(&[name], Depth::Full)?.swap_remove(0);
    let literal = TableName { scope: DEFAULT_SCOPE, name: typed.to_owned() };
    match (describe(literal), parse(typed)) {
        (Err(missing @ Error::NotFound(_)), Some(parsed)) if parsed.name != typed => {
            describe(parsed).map_err(|error| if matches!(error, Error::NotFound(_)) { missing } else { error })
        }
        (outcome, _) => outcome,
    }
}

fn parse(typed: &str) -> Option<TableName> {
    // This dialect knows all three ways to quote a name.
    let parts = Parser::new(&SQLiteDialect {}).try_with_sql(typed).ok()?.parse_multipart_identifier().ok()?;
    let mut parts = parts.into_iter().map(|part| part.value).rev();
    let (name, schema, catalog) = (parts.next()?, parts.next(), parts.next());
    parts.next().is_none().then_some(TableName { scope: Scope { catalog, schema }, name })
}

/// Writes names for the agent, as its SQL needs them and on one line.
#[derive(Clone, Copy, Default)]
pub struct Writer {
    /// As on PostgreSQL, where a name with capitals must be quoted.
    folds_case: bool,
}

impl Writer {
    pub fn of(connection: &Connection) -> Result<Self, Error> {
        Ok(Self { folds_case: connection.traits()?.dialect == Dialect::Postgresql })
    }

    pub fn quoted(self, name: &str) -> String {
        let is_plain = |letter: char| {
            letter == '_' || (letter.is_ascii_alphanumeric() && !(self.folds_case && letter.is_ascii_uppercase()))
        };
        let plain = name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_plain);
        if plain && !is_reserved(name) {
            name.to_owned()
        } else {
            format!("\"{}\"", one_line(&name.replace('"', "\"\"")))
        }
    }

    pub fn list(self, names: &[String]) -> String {
        names.iter().map(|name| self.quoted(name)).collect::<Vec<_>>().join(", ")
    }

    pub fn table(self, table: &TableName) -> String {
        parts(table).map(|part| self.quoted(part)).collect::<Vec<_>>().join(".")
    }
}

pub fn parts(table: &TableName) -> impl Iterator<Item = &String> {
    [table.scope.catalog.as_ref(), table.scope.schema.as_ref(), Some(&table.name)].into_iter().flatten()
}

/// A name for SQL that is sent to a remote engine.
pub fn quoted_for(name: &str, dialect: Dialect) -> String {
    let mark = if dialect == Dialect::Spark { "`" } else { "\"" };
    let name = if dialect == Dialect::Clickhouse { &name.replace('\\', r"\\") } else { name };
    format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
}

fn is_reserved(name: &str) -> bool {
    ALL_KEYWORDS.binary_search(&name.to_ascii_uppercase().as_str()).is_ok_and(|index| {
        let keyword = &ALL_KEYWORDS_INDEX[index];
        RESERVED_FOR_COLUMN_ALIAS.contains(keyword) || RESERVED_FOR_TABLE_ALIAS.contains(keyword)
    })
}
