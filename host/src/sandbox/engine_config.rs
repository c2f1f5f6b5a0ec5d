//! wasmtime's settings. `build.rs` includes this file, since precompiled code loads only under the same ones.

pub fn engine_config(for_windows: bool) -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    // No call is async, but wasmtime wants that stack to be the larger.
    config.max_wasm_stack(4 << 20).async_stack_size(5 << 20);
    // These serve only backtraces, and cost size and start-up time.
    config.generate_address_map(false);
    config.wasm_backtrace_max_frames(None);
    config.native_unwind_info(for_windows);
    config
}
