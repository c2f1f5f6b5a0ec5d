//! sqlmoat's tools, SQL guard and rendering.
//!
//! This crate is built as a WASI component, and has no I/O but the imports of `wit/`. It also builds
//! natively, where the parts that call no import can be tested quickly.

// Natively nothing is exported, so only the tests use anything.
#![cfg_attr(not(target_family = "wasm"), allow(dead_code))]

mod arguments;
mod caps;
mod catalog;
mod dispatch;
#[cfg(test)]
mod fuzz;
mod grants;
mod names;
mod notes;
mod outline;
mod params;
mod plot;
mod problem;
mod profiles;
mod prompts;
mod published;
mod redact;
mod render;
mod resources;
mod search;
mod server;
mod source;
mod stats;
mod teach;
mod tools;

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({ path: "../wit", world: "guest", additional_derives: [PartialEq] });
}

use bindings::sqlmoat::core as wit;
#[cfg(target_family = "wasm")]
use server::Server;

#[cfg(target_family = "wasm")]
bindings::export!(Server with_types_in bindings);
