//! What sqlmoat knows of SQL: the dialects, the guard, and the rewriting that a policy needs.
//!
//! The guest and the host share this crate. It does no I/O: what it must ask an engine, it asks through
//! [`guard::Engine`].

pub mod catalog;
pub mod dialect;
pub mod guard;
pub mod introspection;
mod lexer;
pub mod limit;
pub mod placeholders;
pub mod policy;
mod refusal;
pub mod script;
pub mod sqlpad;
mod tokens;
pub mod tree;
mod words;

pub use self::dialect::Dialect;
pub use self::lexer::{Kind, Token};
pub use self::refusal::{Reason, Refusal, Result};
pub use self::tokens::{Edits, Tokens};
pub use self::words::{fold, hex, is_in, may_be_alike, mentions, type_family};
