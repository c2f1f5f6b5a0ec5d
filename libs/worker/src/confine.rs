//! Gives up what a worker does not need, before it has a second thread or sees any SQL.

use std::fs::File;
use std::path::PathBuf;

/// The files by which an engine sizes itself.
pub const MACHINE: [&str; 6] = [
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/self/cgroup",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/dev/urandom",
];

/// All that a worker may touch.
#[derive(Default)]
pub struct Reach<'a> {
    /// A directory to read.
    pub handle: Option<&'a File>,
    /// Files and directories to read. One that is missing is left out.
    pub read: Vec<PathBuf>,
    /// Directories to list.
    pub list: Vec<PathBuf>,
    /// Directories to read and write.
    pub write: Vec<PathBuf>,
    /// TCP ports to connect to. With any, names can be looked up too.
    pub ports: Vec<u16>,
}

/// What is in force.
pub struct Protections {
    /// For the operator and the agent.
    pub(crate) words: String,
    /// Whether the system holds both files and TCP to the reach.
    pub confined: bool,
}

/// A worker that is not yet confined. An engine can start only by using it up.
pub struct Unconfined {
    pub(crate) memory_bytes: u64,
}

impl Unconfined {
    /// With no reach only the memory is capped, for a driver whose needs are not known.
    pub fn confine(self, reach: Option<&Reach<'_>>) -> Protections {
        crate::os::allow_many_files();
        let capped = crate::os::cap_memory(self.memory_bytes);
        let memory =
            if capped { format!("memory capped at {} MiB", self.memory_bytes >> 20) } else { "no memory cap".into() };
        let holds_tcp = reach.and_then(landlock);
        let landlock = match holds_tcp {
            Some(true) => "Landlock for files and TCP",
            Some(false) => "Landlock for files only",
            None => "no Landlock",
        };
        let words = format!("own process, clean environment, {memory}, {landlock}");
        Protections { words, confined: holds_tcp == Some(true) }
    }
}

/// If files are confined, says whether TCP is too.
#[cfg(target_os = "linux")]
fn landlock(reach: &Reach<'_>) -> Option<bool> {
    use landlock::*;
    const DNS: u16 = 53;
    // Each kernel gets as much of this as it knows.
    let restrict = || {
        let newest = ABI::V10;
        let read = AccessFs::ReadFile | AccessFs::ReadDir;
        let write = read
            | make_bitflags!(AccessFs::{WriteFile | Truncate | MakeReg | MakeDir | MakeSym | RemoveFile | RemoveDir | Refer});
        let mut ports: Vec<_> = reach.ports.iter().map(|port| NetPort::new(*port, AccessNet::ConnectTcp)).collect();
        if !ports.is_empty() {
            ports.extend([NetPort::new(DNS, AccessNet::ConnectSendUdp), NetPort::new(0, AccessNet::BindUdp)]);
        }
        Ruleset::default()
            .handle_access(AccessFs::from_all(newest))?
            .handle_access(AccessNet::from_all(newest))?
            .scope(Scope::from_all(newest))?
            .create()?
            .add_rules(reach.handle.map(|directory| Ok::<_, RulesetError>(PathBeneath::new(directory, read))))?
            .add_rules(path_beneath_rules(&reach.read, read))?
            .add_rules(path_beneath_rules(&reach.list, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(&reach.write, write))?
            .add_rules(ports.into_iter().map(Ok::<_, RulesetError>))?
            .restrict_self()
    };
    match restrict() {
        Ok(RestrictionStatus { ruleset, landlock: LandlockStatus::Available { effective_abi, .. }, .. })
            if ruleset != RulesetStatus::NotEnforced =>
        {
            Some(effective_abi >= ABI::V4)
        }
        _ => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn landlock(_reach: &Reach<'_>) -> Option<bool> {
    None
}
