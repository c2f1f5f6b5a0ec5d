//! The engines that run in worker processes: how the host starts each, and what the worker then does.

pub mod adbc;
pub mod files;
pub mod life;
pub mod sqlite;
