//! A quota on SQLite's temporary files, for which it has no setting. It holds for all of this process's together.

use std::ffi::{c_int, c_void};
use std::ptr::null;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rusqlite::ffi::{self, sqlite3_file as File, sqlite3_io_methods as Methods, sqlite3_vfs as Vfs};
use sqlmoat_contract::types::Error;

/// SQLite itself never gives this code.
pub(crate) const OVER_QUOTA: c_int = ffi::SQLITE_IOERR_AUTH;

static SYSTEM: AtomicPtr<Vfs> = AtomicPtr::new(std::ptr::null_mut());
static QUOTA_BYTES: AtomicU64 = AtomicU64::new(0);
static USED_BYTES: AtomicU64 = AtomicU64::new(0);

/// Follows the system's own part of a temporary file. The file's methods point to it.
#[repr(C)]
struct Counted {
    methods: Methods,
    system: Methods,
    bytes: u64,
}

/// Holds for the connections that are opened afterwards.
pub fn limit_temporary_files(bytes: u64) {
    static REGISTERED: Once = Once::new();
    QUOTA_BYTES.store(bytes, Relaxed);
    // SAFETY: SQLite's own file system is never unregistered, and ours is leaked.
    REGISTERED.call_once(|| unsafe {
        let system = ffi::sqlite3_vfs_find(null());
        SYSTEM.store(system, Relaxed);
        let size = (own_part(system) + size_of::<Counted>()) as c_int;
        let counting = Vfs { szOsFile: size, zName: c"sqlmoat".as_ptr(), xOpen: Some(open), ..*system };
        ffi::sqlite3_vfs_register(Box::leak(Box::new(counting)), 1);
    });
}

pub(crate) fn over_quota() -> Error {
    Error::TooLarge(format!(
        "the statement needs more than {} MiB of disk to sort or join",
        QUOTA_BYTES.load(Relaxed) >> 20
    ))
}

unsafe fn own_part(system: *const Vfs) -> usize {
    // SAFETY: the caller passes a registered file system.
    (unsafe { (*system).szOsFile } as usize).next_multiple_of(align_of::<Counted>())
}

unsafe extern "C" fn open(
    _: *mut Vfs,
    name: ffi::sqlite3_filename,
    file: *mut File,
    flags: c_int,
    flags_taken: *mut c_int,
) -> c_int {
    let system = SYSTEM.load(Relaxed);
    // SAFETY: SQLite gives `file` the size that was registered, and does not move it while it is open.
    unsafe {
        let code = (*system).xOpen.map_or(ffi::SQLITE_CANTOPEN, |open| open(system, name, file, flags, flags_taken));
        if code == ffi::SQLITE_OK && flags & ffi::SQLITE_OPEN_DELETEONCLOSE != 0 {
            let counted = file.byte_add(own_part(system)).cast::<Counted>();
            let system = *(*file).pMethods;
            let methods = Methods { xWrite: Some(write), xClose: Some(close), ..system };
            counted.write(Counted { methods, system, bytes: 0 });
            (*file).pMethods = counted.cast();
        }
        code
    }
}

unsafe extern "C" fn write(file: *mut File, bytes: *const c_void, count: c_int, offset: i64) -> c_int {
    // SAFETY: only `open` installs this, and one thread uses a file at a time.
    unsafe {
        let counted = (*file).pMethods.cast::<Counted>().cast_mut();
        let growth = (offset as u64 + count as u64).saturating_sub((*counted).bytes);
        (*counted).bytes += growth;
        if growth > 0 && USED_BYTES.fetch_add(growth, Relaxed) + growth > QUOTA_BYTES.load(Relaxed) {
            return OVER_QUOTA;
        }
        (*counted).system.xWrite.map_or(ffi::SQLITE_IOERR_WRITE, |write| write(file, bytes, count, offset))
    }
}

unsafe extern "C" fn close(file: *mut File) -> c_int {
    // SAFETY: as for `write`.
    unsafe {
        let counted = (*file).pMethods.cast::<Counted>();
        USED_BYTES.fetch_sub((*counted).bytes, Relaxed);
        (*counted).system.xClose.map_or(ffi::SQLITE_OK, |close| close(file))
    }
}
