//! The few functions through which every test reaches the server.

mod client;
pub mod http;
pub mod mutate;
pub mod mysql;
mod postgresql;
mod raw;
pub mod servers;
mod sqlpad;
pub mod ssh;
pub mod wait;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub use self::client::{Client, Reply};
pub use self::postgresql::Postgresql;
pub use self::raw::Raw;
pub use self::sqlpad::Sqlpad;

/// A query that runs until it is stopped.
pub const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";

/// A `WITH` list in which each query is `link`, reading the one before as `t`.
pub fn chained(link: &str, links: usize) -> String {
    let list: String =
        (1..=links).map(|at| format!(",t{at} AS({})", link.replace("FROM t", &format!("FROM t{}", at - 1)))).collect();
    format!("WITH t0 AS (SELECT id a FROM orders){list} SELECT * FROM t{links}")
}

/// A fresh directory in which the server runs.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Runs a script on a SQLite file, as another program would, and returns the open connection.
    pub fn database(&self, name: &str, script: &str) -> rusqlite::Connection {
        let db = rusqlite::Connection::open(self.path(name)).unwrap();
        db.execute_batch(script).unwrap();
        db
    }

    pub fn duckdb(&self, name: &str, script: &str) -> &Self {
        self.python("run_duckdb.py", &[name, script]);
        self
    }

    /// The names in a directory, sorted.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The binary, in a time zone that would show if it leaked into a result.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sqlmoat"));
        command.args(arguments).current_dir(self.0.path()).env_clear().env("TZ", "Asia/Tokyo").stdin(Stdio::null());
        command.env("LD_LIBRARY_PATH", installed("drivers"));
        command
    }

    /// Runs a script of `tests/python` here, and returns the JSON that it prints, if any.
    pub fn python(&self, script: &str, arguments: &[&str]) -> serde_json::Value {
        let output = self.python_command(script).args(arguments).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{script} failed");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    pub fn python_command(&self, script: &str) -> Command {
        let mut command = self.tool("python");
        command
            .args(["-B", "-Wignore"])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/python").join(script));
        command
    }

    /// A script of `tests/node`. They are copied here, since Node looks for packages beside them.
    pub fn node(&self, script: &str) -> Command {
        let _ = std::os::unix::fs::symlink(installed("node_modules"), self.path("node_modules"));
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/node").read_dir().unwrap().flatten() {
            std::fs::copy(file.path(), self.path(file.file_name())).unwrap();
        }
        let mut command = self.tool("node");
        command.args(["--no-warnings", script]);
        command
    }

    /// A program of the environment that `make test` installs.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(installed(&format!("bin/{name}")));
        command.current_dir(self.0.path());
        command
    }

    pub async fn serve(&self, arguments: &[&str]) -> Client {
        Client::start(self.command(arguments)).await
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.command(arguments).output().unwrap().into()
    }
}

/// Something that `make test` installs.
pub fn installed(name: &str) -> PathBuf {
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let path = cache.join("sqlmoat/tests").join(name);
    assert!(path.exists(), "{} is missing; `make test` installs it", path.display());
    path
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{}", &text[..text.floor_char_boundary(3000)]);
}

/// What Linux reports about a process.
#[cfg(target_os = "linux")]
pub mod process {
    use std::collections::HashMap;
    use std::time::Duration;

    pub fn peak_mib(pid: u32) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    pub fn children(pid: u32) -> Vec<u32> {
        let parent_of = |process: u32| {
            std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?.split_whitespace().nth(3)?.parse().ok()
        };
        let processes =
            std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        processes.filter(|process| parent_of(*process) == Some(pid)).collect()
    }

    pub fn signal(pid: u32, signal: i32) {
        // SAFETY: the call takes only numbers.
        assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
    }

    pub async fn wait_until_gone(pid: u32) {
        let is_gone = async || match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
            Ok(stat) => stat.contains(") Z "),
            Err(_) => true,
        };
        super::wait::until("the process ends", is_gone).await;
    }

    /// Waits until one of the process's children uses the processor, and gives that one.
    pub async fn busy_child(pid: u32) -> u32 {
        let ticks_before: HashMap<_, _> = children(pid).into_iter().map(|child| (child, cpu_ticks(child))).collect();
        // An idle worker wakes now and then, which takes far less than this.
        let has_worked = |child: &u32| cpu_ticks(*child) > ticks_before.get(child).unwrap_or(&0) + 20;
        let mut busy = None;
        super::wait::until("a worker is busy", async || {
            busy = children(pid).into_iter().find(has_worked);
            busy.is_some()
        })
        .await;
        busy.unwrap()
    }

    /// Waits for this much more of the processor's time, which takes longer on a busy machine.
    pub async fn wait_until_worked(pid: u32, time: Duration) {
        let wanted = cpu_ticks(pid) + time.as_millis() as u64 / 10;
        super::wait::until("the process has worked", async || cpu_ticks(pid) >= wanted).await;
    }

    fn cpu_ticks(pid: u32) -> u64 {
        // One that is gone counts as idle.
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.split_whitespace().skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }

    /// Waits until the process is, or is not, using the processor.
    pub async fn wait_until_busy(pid: u32, busy: bool) {
        for _ in 0..30 {
            let before = cpu_ticks(pid);
            tokio::time::sleep(Duration::from_millis(300)).await;
            if (cpu_ticks(pid) > before) == busy {
                return;
            }
        }
        panic!("the process never became {}", if busy { "busy" } else { "idle" });
    }
}
