//! Reads the catalog of an engine that has schemas. Nothing here does I/O: the engine's own crate runs the SQL.

mod grid;
mod names;
mod queries;
mod reader;

pub use grid::{Grid, Row};
pub use names::{answers, find_all, is_within, listing, parts};
pub use queries::{assemble, describing, describing_where};
pub use reader::Reader;
