//! The WASI that Rust's standard library makes the guest import, from wasmtime-wasi with an empty context.
//!
//! Files, sockets and clocks are not linked, so a guest that imports one of them cannot be loaded at all.

use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::p2::bindings::sync::io::{poll, streams};
use wasmtime_wasi::p2::bindings::{cli, io, random};
use wasmtime_wasi::p2::pipe::ClosedOutputStream;
use wasmtime_wasi::random::{WasiRandom, WasiRandomView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::instance::State;

/// The three standard streams, and room to wait on each.
const MAX_HANDLES: usize = 16;

/// One instance's WASI: no variables, no arguments, and standard streams that are closed.
pub struct Wasi {
    context: WasiCtx,
    handles: ResourceTable,
}

impl Wasi {
    pub fn empty() -> Self {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        // The default streams discard their input, but `write-zeroes` would first allocate as much as the guest asks for.
        let context = WasiCtx::builder().stdout(ClosedOutputStream).stderr(ClosedOutputStream).build();
        Self { context, handles }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.wasi.handles }
    }
}

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    type Handles = HasSelf<ResourceTable>;
    io::error::add_to_linker::<_, Handles>(linker, |state| &mut state.wasi.handles)?;
    poll::add_to_linker::<_, Handles>(linker, |state| &mut state.wasi.handles)?;
    streams::add_to_linker::<_, Handles>(linker, |state| &mut state.wasi.handles)?;
    cli::environment::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::exit::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::stdin::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::stdout::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::stderr::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_input::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_output::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stdin::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stdout::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stderr::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    random::insecure_seed::add_to_linker::<_, WasiRandom>(linker, State::random)
}
