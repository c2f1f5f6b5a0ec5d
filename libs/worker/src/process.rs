//! One worker process, as the host sees it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use crate::ARGUMENT;
use crate::os::{self, Outlet};
use crate::wire::{Setup, write_frame};
use sqlmoat_contract::locked;

/// How much of a worker's standard error is kept, to learn why it died.
const LAST_WORDS_BYTES: usize = 4096;

/// Makes a directory for one worker, which is removed when the value is dropped.
pub type Scratch = fn() -> io::Result<Box<dyn AsRef<Path> + Send + Sync>>;

/// How to start a worker.
pub struct Launch {
    /// The engine that it is to run, which is its second argument.
    pub engine: &'static str,
    /// Where relative paths start, if not where the host's do.
    pub working_directory: Option<PathBuf>,
    /// Whether the engine's files keep a second worker from running beside it, so that all requests share one.
    pub exclusive: bool,
    /// For the engine, in a form of its own.
    pub settings: Vec<u8>,
    /// The one directory that it may read.
    pub directory: Option<File>,
    /// All the memory that it may take.
    pub memory_bytes: u64,
    /// Its whole environment.
    pub environment: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Memory,
    Stack,
    Other,
}

pub(crate) struct Process {
    pub(crate) control: Outlet,
    child: Mutex<Option<(Child, JoinHandle<String>)>>,
    death: OnceLock<Cause>,
    scratch: Option<Box<dyn AsRef<Path> + Send + Sync>>,
}

impl Process {
    pub(crate) fn start(launch: &Launch, scratch: Option<Scratch>) -> io::Result<Arc<Self>> {
        let scratch = scratch.map(|make| make()).transpose()?;
        let mut command = Command::new(own_binary()?);
        launch.working_directory.iter().for_each(|directory| _ = command.current_dir(directory));
        command
            .args([ARGUMENT, launch.engine])
            .env_clear()
            .envs(launch.environment.iter().cloned())
            .stderr(Stdio::piped());
        let (mut child, control) = os::spawn(command)?;
        let errors = child.stderr.take().expect("it is piped");
        let last_words = thread::Builder::new().spawn(move || last_words(errors))?;
        let process = Self { control, child: Mutex::new(Some((child, last_words))), death: OnceLock::new(), scratch };
        process.control.send(None, launch.directory.as_ref().as_slice())?;
        let scratch = process.scratch.as_deref().map(|directory| directory.as_ref().to_owned());
        write_frame(&process.control.0, &Setup { memory_bytes: launch.memory_bytes, scratch }, &launch.settings)?;
        Ok(Arc::new(process))
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.death.get().is_some()
    }

    /// Asks the system, since a worker ends by itself when it has long been idle.
    pub(crate) fn is_running(&self) -> bool {
        let mut child = locked(&self.child);
        child.as_mut().is_some_and(|(child, _)| matches!(child.try_wait(), Ok(None)))
    }

    /// Kills the process unless it has died already, and says why it is dead.
    pub(crate) fn end(&self) -> Cause {
        *self.death.get_or_init(|| {
            let child = locked(&self.child).take();
            let last_words = child.map_or_else(String::new, |(mut child, last_words)| {
                let _ = child.kill();
                let _ = child.wait();
                last_words.join().unwrap_or_default()
            });
            if last_words.contains("memory allocation of") || last_words.contains("bad_alloc") {
                Cause::Memory
            } else if last_words.contains("overflowed its stack") {
                Cause::Stack
            } else {
                Cause::Other
            }
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// On Linux this is the running binary even after an upgrade has replaced the file.
fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

fn last_words(mut errors: ChildStderr) -> String {
    let (mut kept, mut buffer) = (Vec::new(), [0; 1024]);
    while let Ok(length @ 1..) = errors.read(&mut buffer) {
        kept.extend_from_slice(&buffer[..length]);
        kept.drain(..kept.len().saturating_sub(LAST_WORDS_BYTES));
    }
    String::from_utf8_lossy(&kept).into()
}
