//! DuckDB as it ships with sqlmoat: its library, and queries on Arrow tables through its C interface.
//!
//! Each [`Connection`] brings [`Tables`], which say what the names in its SQL mean that its [`Instance`] does not know.

mod api;
mod callbacks;
mod comparisons;
mod connection;
mod instance;
mod library;
mod parameters;
mod rows;
mod scan;
mod tables;
mod values;

pub use api::{give_back, load, version};
pub use connection::{Connection, Kind, Statement, Token};
pub use instance::Instance;
pub use library::{LIBRARY_VARIABLES, library};
pub use sqlmoat_typed::scrubbed;
pub use tables::{Arguments, Batches, Comparison, FUNCTION, Replacement, Table, Tables};
pub use values::exact;

/// `text` as a string in SQL.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `name` as a name in SQL.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
