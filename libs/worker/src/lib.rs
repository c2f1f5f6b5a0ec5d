//! Runs an engine in a confined child process, for engines that cannot be trusted to bound their
//! memory, stop when told or stay inside a directory.
//!
//! [`WorkerSource`] is the host's side and [`serve`] the child's. The child is this same binary,
//! started with [`ARGUMENT`]. Each request gets a socket of its own, and closing that socket withdraws the request.

mod channel;
mod child;
mod confine;
mod crew;
mod os;
mod process;
mod source;
mod wire;

pub use child::{Engine, Start, serve};
pub use confine::{MACHINE, Protections, Reach, Unconfined};
pub use process::{Launch, Scratch};
pub use source::WorkerSource;

/// The first argument of a worker process.
pub const ARGUMENT: &str = "--internal-worker";

/// Open files for one request, each with the name that SQL knows it by.
pub type Attachments = Vec<(String, std::fs::File)>;

fn out_of_memory(memory_bytes: u64) -> sqlmoat_contract::types::Error {
    sqlmoat_contract::types::Error::TooLarge(format!(
        "the query needs more than the worker's {} MiB of memory",
        memory_bytes >> 20
    ))
}
