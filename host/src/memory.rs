//! The allocator, which serves SQLite's C code too.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Returns free memory to the system. Left alone, the allocator would do so only while in use.
pub fn give_back() {
    // SAFETY: this may be called at any time, from any thread.
    unsafe { libmimalloc_sys::mi_collect(true) };
}

/// What the allocator reserves counts against a worker's cap, and it would reserve 1 GiB at a time.
pub fn worker_environment() -> Vec<(&'static str, String)> {
    vec![("MIMALLOC_ARENA_RESERVE", "32MiB".into())]
}
