//! SQLite's memory: a cap on all of it, and an allowance for one piece of work.
//!
//! SQLite cannot be interrupted while it rewrites a statement's tree, so the tree's size is what bounds that time.
//! An allowance holds only where SQLite's allocator calls [`may_take`] and [`note_freed`].

use std::cell::Cell;
use std::sync::Once;

use rusqlite::ffi;

/// All that SQLite may allocate in this process.
pub(crate) const HEAP_BYTES: i64 = 192 << 20;

thread_local! {
    /// What the work on this thread may still take. Once it is negative it stays so.
    static ALLOWANCE: Cell<Option<isize>> = const { Cell::new(None) };
}

pub(crate) fn cap() {
    static CAPPED: Once = Once::new();
    // SAFETY: the function takes a number, and SQLite locks the state that it sets.
    CAPPED.call_once(|| _ = unsafe { ffi::sqlite3_hard_heap_limit64(HEAP_BYTES) });
}

pub(crate) fn used_bytes() -> i64 {
    // SAFETY: it only reads a counter.
    unsafe { ffi::sqlite3_memory_used() }
}

/// None if `work` wanted to hold more than `bytes` at once, whatever it made of the refusal.
pub(crate) fn within<T>(bytes: isize, work: impl FnOnce() -> T) -> Option<T> {
    struct Lift;
    impl Drop for Lift {
        fn drop(&mut self) {
            ALLOWANCE.set(None);
        }
    }
    let _lift = Lift;
    ALLOWANCE.set(Some(bytes));
    let outcome = work();
    let kept_within_allowance = ALLOWANCE.get() >= Some(0);
    kept_within_allowance.then_some(outcome)
}

/// For SQLite's allocator to ask before it takes more.
#[inline]
pub fn may_take(bytes: impl FnOnce() -> isize) -> bool {
    match ALLOWANCE.get() {
        None => true,
        Some(..0) => false,
        Some(left) => {
            let left = left - bytes();
            ALLOWANCE.set(Some(left));
            left >= 0
        }
    }
}

/// For SQLite's allocator to call before it frees a block.
#[inline]
pub fn note_freed(bytes: impl FnOnce() -> isize) {
    may_take(|| -bytes());
}
