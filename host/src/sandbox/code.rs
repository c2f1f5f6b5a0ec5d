//! Loads the precompiled guest that is part of this binary.

use wasmtime::component::Component;
use wasmtime::{Engine, Result};

use super::engine_config::engine_config;

/// A multiple of every page size in use.
#[cfg_attr(target_os = "linux", repr(C, align(65536)))]
struct PageAligned<Bytes: ?Sized>(Bytes);

static GUEST: &PageAligned<[u8]> = &PageAligned(*include_bytes!(concat!(env!("OUT_DIR"), "/guest.cwasm")));

fn code() -> &'static [u8] {
    #[cfg(rogue_guest)]
    if std::env::var_os("TEST_ROGUE_GUEST").is_some() {
        static ROGUE: &PageAligned<[u8]> = &PageAligned(*include_bytes!(concat!(env!("OUT_DIR"), "/rogue.cwasm")));
        return &ROGUE.0;
    }
    &GUEST.0
}

/// Runs the code where the loader mapped it, which saves copying 10 MB at each start.
#[cfg(target_os = "linux")]
pub fn load() -> Result<Component> {
    let mut config = engine_config(cfg!(windows));
    config.with_custom_code_memory(Some(std::sync::Arc::new(InPlace)));
    // SAFETY: `build.rs` made these bytes with this version of wasmtime, and they are never written or freed.
    unsafe { Component::deserialize_raw(&Engine::new(&config)?, std::ptr::NonNull::from(code())) }
}

/// Code signing forbids making a binary's data executable on other systems, so there it is copied.
#[cfg(not(target_os = "linux"))]
pub fn load() -> Result<Component> {
    // SAFETY: `build.rs` made these bytes with this version of wasmtime.
    unsafe { Component::deserialize(&Engine::new(&engine_config(cfg!(windows)))?, code()) }
}

#[cfg(target_os = "linux")]
struct InPlace;

#[cfg(target_os = "linux")]
impl wasmtime::CustomCodeMemory for InPlace {
    fn required_alignment(&self) -> usize {
        // SAFETY: `sysconf` only reads a constant of the system.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn publish_executable(&self, start: *const u8, length: usize) -> Result<()> {
        // SAFETY: the range is the guest's code, whole pages within `GUEST`, and it stays readable.
        match unsafe { libc::mprotect(start.cast_mut().cast(), length, libc::PROT_READ | libc::PROT_EXEC) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error().into()),
        }
    }

    fn unpublish_executable(&self, _start: *const u8, _length: usize) -> Result<()> {
        Ok(())
    }
}
