//! The names that lead past the stand-ins.
//!
//! SQLite's names have no escapes, so SQL that uses one has it in its text. The search for them
//! knows nothing of quotes or comments, and so cannot be misled about where one ends.

use rusqlite::Connection as Db;

use super::RAW;
use super::tokens::is_word_letter;
use crate::catalog::all;

/// Every name of our own starts so.
pub(super) const OWN_PREFIX: &str = "sqlmoat_";

/// Those that the engine does not list, or that lack its prefix.
const ALWAYS: [&str; 6] =
    ["sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema", "dbstat", "rtreecheck"];

pub(super) struct Reserved(Vec<String>);

impl Reserved {
    /// Asks the engine for its own tables, modules and functions.
    pub(super) fn read(db: &Db) -> rusqlite::Result<Self> {
        let sql = format!(
            "SELECT DISTINCT lower(name) FROM (
                SELECT name FROM {RAW}.sqlite_schema WHERE type IN ('table', 'view')
                UNION ALL SELECT name FROM pragma_module_list
                UNION ALL SELECT name FROM pragma_function_list WHERE name NOT IN ('sqlite_version', 'sqlite_source_id')
            ) WHERE name LIKE 'sqlite\\_%' ESCAPE '\\'"
        );
        let mut names: Vec<String> = all(db, &sql, [], |row| row.get(0))?;
        names.extend(ALWAYS.map(String::from));
        Ok(Self(names))
    }

    /// Each place where `text` could use one, in order, with the name.
    pub(super) fn find(&self, text: &str) -> Vec<(usize, &str)> {
        let text = text.to_ascii_lowercase();
        let mut found = Vec::new();
        for name in self.0.iter().map(String::as_str).chain([OWN_PREFIX]) {
            for (at, _) in text.match_indices(name) {
                // Some other characters of a name, such as a digit, can also end a token.
                let starts_earlier = text[..at].ends_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_');
                let goes_on = name != OWN_PREFIX && text[at + name.len()..].starts_with(is_word_letter);
                if !starts_earlier && !goes_on {
                    found.push((at, name));
                }
            }
        }
        found.sort_unstable();
        found
    }
}
