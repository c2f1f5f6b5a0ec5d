//! Table and column names: as the agent types them, and as SQL needs them.

use sqlmoat_sql::Dialect;
use sqlmoat_sql::dialect::Case;
use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::{ALL_KEYWORDS, ALL_KEYWORDS_INDEX, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::parser::Parser;

use crate::catalog::{Catalog, DEFAULT_SCOPE};
use crate::render::one_line;
use crate::wit::types::{Depth, Error, Scope, Table, TableName};

/// Describes the table that `typed` means: one with exactly that name, or else a quoted or qualified one.
pub fn look_up(catalog: &Catalog, typed: &str) -> Result<Table, Error> {
    let describe = |name: TableName| catalog.describe(&[name], Depth::Full)?.swap_remove(0);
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
    let name = parts.next()?;
    let schema = parts.next();
    let catalog = parts.next();
    parts.next().is_none().then_some(TableName { scope: Scope { catalog, schema }, name })
}

/// Writes names for the agent, as its SQL needs them and on one line.
#[derive(Clone, Copy)]
pub struct Writer(pub &'static Dialect);

impl Writer {
    pub fn of(catalog: &Catalog) -> Result<Self, Error> {
        Ok(Self(catalog.dialect()?))
    }

    pub fn quoted(self, name: &str) -> String {
        let folds_case = self.0.case == Case::FoldedDown;
        let is_plain = |letter: char| {
            letter == '_' || (letter.is_ascii_alphanumeric() && !(folds_case && letter.is_ascii_uppercase()))
        };
        let plain = name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_plain);
        if plain && !is_reserved(name) { name.to_owned() } else { one_line(&self.0.quoted(name)) }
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

fn is_reserved(name: &str) -> bool {
    ALL_KEYWORDS.binary_search(&name.to_ascii_uppercase().as_str()).is_ok_and(|index| {
        let keyword = &ALL_KEYWORDS_INDEX[index];
        RESERVED_FOR_COLUMN_ALIAS.contains(keyword) || RESERVED_FOR_TABLE_ALIAS.contains(keyword)
    })
}
