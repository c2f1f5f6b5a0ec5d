//! End-to-end tests of the real binary. They are one test binary, since each takes long to link.

mod cases;
mod catalog;
mod command_line;
mod limits;
mod protocol;
mod sqlite_files;
mod support;
