//! The types of sqlmoat's WIT package, and the traits that an engine implements.
//!
//! An engine depends on this crate alone. It needs neither wasmtime nor threads, so the same engine
//! can also be compiled into a component.

mod call;
mod capped;
mod catalog;
mod claims;
mod engine;
mod error;
mod finish;
pub mod ipc;
mod lexicon;
mod parameters;
pub mod policy;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use call::{Call, StopHook};
pub use capped::CappedRows;
pub use claims::Claims;
pub use engine::{Account, Connection, Rows, Source};
pub use error::Result;
pub use finish::Finish;
pub use generated::sqlmoat::core::{mcp, name_types, published_types, settings, sink_types, sqlpad_types, types};
pub use lexicon::{Edition, Lexicon};
pub use parameters::{confirm_parameter_count, parameter_batch, parse_decimal};

/// Takes a lock even if a thread panicked while it held it, since one call's panic must not fail the others.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

// Both generators give the same plain structs and enums.
#[allow(missing_docs)]
mod generated {
    #[cfg(feature = "wasmtime")]
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "data",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });

    #[cfg(not(feature = "wasmtime"))]
    wit_bindgen::generate!({
        path: "../../wit",
        world: "data",
        generate_unused_types: true,
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });
}
