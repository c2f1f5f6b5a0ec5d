//! Gives up what a worker does not need, before it has a second thread or sees any SQL.

use std::os::fd::OwnedFd;

/// Returns the protections that are in force, in words.
pub(crate) fn confine(directory: Option<&OwnedFd>, memory_bytes: u64) -> Vec<String> {
    let set_limit = |resource, value| {
        let limit = libc::rlimit { rlim_cur: value, rlim_max: value };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::setrlimit(resource, &limit) == 0 }
    };
    // A core file would hold data, and be left behind.
    set_limit(libc::RLIMIT_CORE, 0);
    // Only Linux counts mapped memory against this limit.
    let capped = set_limit(libc::RLIMIT_DATA, memory_bytes) && cfg!(target_os = "linux");
    let memory = if capped { format!("memory capped at {} MiB", memory_bytes >> 20) } else { "no memory cap".into() };
    vec!["own process".into(), "clean environment".into(), memory, landlock(directory)]
}

#[cfg(target_os = "linux")]
fn landlock(directory: Option<&OwnedFd>) -> String {
    use landlock::*;

    // Each kernel gets as much of this as it knows.
    let restrict = || {
        let newest = ABI::V10;
        let handled =
            Ruleset::default().handle_access(AccessFs::from_all(newest))?.handle_access(AccessNet::from_all(newest))?;
        let readable = directory.map(|directory| {
            Ok::<_, RulesetError>(PathBeneath::new(directory, AccessFs::ReadFile | AccessFs::ReadDir))
        });
        handled.scope(Scope::from_all(newest))?.create()?.add_rules(readable)?.restrict_self()
    };
    match restrict() {
        Ok(RestrictionStatus { ruleset, landlock: LandlockStatus::Available { effective_abi, .. }, .. })
            if ruleset != RulesetStatus::NotEnforced =>
        {
            if effective_abi >= ABI::V4 { "Landlock for files and TCP" } else { "Landlock for files only" }.into()
        }
        _ => "no Landlock".into(),
    }
}

#[cfg(not(target_os = "linux"))]
fn landlock(_directory: Option<&OwnedFd>) -> String {
    "no Landlock".into()
}
