//! The operator's settings, as far as the binary and the components have them in common: the options, the
//! configuration file, a connection's policy and descriptions, what is published, and who may call over HTTP.
//!
//! This crate only reads. It knows no engine but SQLite, so each user of it reads its own kinds of connection.

pub mod access;
pub mod caller;
pub mod callers;
pub mod descriptions;
pub mod drafts;
pub mod faults;
pub mod file;
pub mod flags;
pub mod given;
// Each option is described by its own help text.
#[allow(missing_docs)]
pub mod http_setting;
pub mod keys;
pub mod limits;
pub mod models;
pub mod naming;
pub mod paths;
pub mod policy;
pub mod published;
pub mod section;
#[allow(missing_docs)]
pub mod setting;
pub mod slots;
