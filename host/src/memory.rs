//! The allocator. It does not replace `malloc`, since chDB frees with libc's own what libc allocates.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use libmimalloc_sys::{mi_free, mi_good_size, mi_malloc, mi_realloc, mi_usable_size};
use rusqlite::ffi;
use sqlmoat_sqlite::heap;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Must come before SQLite's first use.
pub fn serve_sqlite() {
    unsafe extern "C" fn allocate(bytes: c_int) -> *mut c_void {
        // SAFETY: SQLite asks for a positive size.
        if heap::may_take(|| bytes as isize) { unsafe { mi_malloc(bytes as usize) } } else { null_mut() }
    }
    unsafe extern "C" fn resize(block: *mut c_void, bytes: c_int) -> *mut c_void {
        // SAFETY: SQLite passes a block of this allocator's.
        unsafe {
            if heap::may_take(|| (bytes - size(block)) as isize) {
                mi_realloc(block, bytes as usize)
            } else {
                null_mut()
            }
        }
    }
    unsafe extern "C" fn free(block: *mut c_void) {
        // SAFETY: as above.
        unsafe {
            heap::note_freed(|| size(block) as isize);
            mi_free(block);
        }
    }
    unsafe extern "C" fn size(block: *mut c_void) -> c_int {
        // SAFETY: as above.
        unsafe { mi_usable_size(block).min(c_int::MAX as usize) as c_int }
    }
    unsafe extern "C" fn round_up(size: c_int) -> c_int {
        // SAFETY: it only calculates.
        unsafe { mi_good_size(size as usize) }.try_into().unwrap_or(size)
    }
    extern "C" fn start(_: *mut c_void) -> c_int {
        ffi::SQLITE_OK
    }
    let methods = ffi::sqlite3_mem_methods {
        xMalloc: Some(allocate),
        xFree: Some(free),
        xRealloc: Some(resize),
        xSize: Some(size),
        xRoundup: Some(round_up),
        xInit: Some(start),
        xShutdown: None,
        pAppData: null_mut(),
    };
    // SAFETY: no other thread exists yet, and SQLite copies the struct.
    unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods) };
}

/// Returns free memory to the system. Left alone, the allocator would do so only while in use.
pub fn give_back() {
    // SAFETY: this may be called at any time, from any thread.
    unsafe { libmimalloc_sys::mi_collect(true) };
    sqlmoat_files::give_back();
}

/// What an allocator reserves counts against a worker's cap. Ours would reserve 1 GiB at a time, and DuckDB's would
/// keep for good all that its largest query took. With several arenas it would empty one each time that a request's
/// thread ends, and the next query would fault its buffers in again.
pub fn worker_environment() -> Vec<(&'static str, String)> {
    vec![("MIMALLOC_ARENA_RESERVE", "32MiB".into()), ("DUCKDB_JE_MALLOC_CONF", "retain:false,narenas:1".into())]
}
