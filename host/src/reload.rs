//! Reads the settings again when one of their files changes, and on SIGHUP.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::cli::Invocation;
use crate::config::{Change, Config, Stamp};
use crate::relay::STACK_BYTES;

/// A file is read once two looks in a row find it the same, since one that is half written could lack a rule.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// What mends a failed reload may be a file that the settings in force do not name.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// A running server.
pub trait Reloads: Send + 'static {
    /// Puts all of the new settings in force, or none.
    fn apply(&mut self, change: &Change<'_>) -> impl Future<Output = anyhow::Result<()>>;

    /// With no faults, the reload succeeded.
    fn log(&self, faults: &[String]);
}

/// Takes SIGHUP from now on. The thread that does the work starts only when it first has some.
pub fn watch(config: Config, invocation: Invocation, server: impl Reloads) -> Watch {
    let mut hangups = Hangups::listen();
    let (running, ended) = oneshot::channel();
    let task = tokio::spawn(async move {
        let (ask, asked) = mpsc::channel();
        tokio::select! {
            () = hangups.next() => drop(ask.send(())),
            () = tokio::time::sleep(LOOK_INTERVAL), if obstacle(&config).is_none() && !config.stamps.is_empty() => {}
        }
        let watcher = Watcher { config, invocation, server, runtime: Handle::current() };
        let work = move || {
            watcher.run(&asked);
            drop(running);
        };
        if let Err(error) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work) {
            return eprintln!("sqlmoat: the settings cannot be watched: {error}");
        }
        loop {
            hangups.next().await;
            let _ = ask.send(());
        }
    });
    Watch { task, ended }
}

#[must_use]
pub struct Watch {
    task: JoinHandle<()>,
    ended: oneshot::Receiver<()>,
}

impl Watch {
    /// The watcher holds the connections, whose private directories are removed only when it lets go of them.
    pub async fn stop(self) {
        self.task.abort();
        let _ = self.task.await;
        let _ = tokio::time::timeout(Duration::from_secs(1), self.ended).await;
    }
}

/// Whether a reload could change the tools, the prompts or the resources.
pub fn can_change_lists(config: &Config) -> bool {
    config.has_file() && obstacle(config).is_none()
}

/// Why these settings can never be read again.
fn obstacle(config: &Config) -> Option<String> {
    if config.init.is_some() {
        return Some("--init: a script runs once, so its settings change only with a restart".into());
    }
    let pipe = config.stamps.iter().find(|stamp| !stamp.can_be_read_again())?;
    Some(format!("{}: is not a plain file, so it cannot be read again", pipe.path.display()))
}

struct Watcher<Server> {
    /// In force.
    config: Config,
    invocation: Invocation,
    server: Server,
    runtime: Handle,
}

impl<Server: Reloads> Watcher<Server> {
    fn run(mut self, asked: &Receiver<()>) {
        if let Some(obstacle) = obstacle(&self.config) {
            while asked.recv().is_ok() {
                self.server.log(std::slice::from_ref(&obstacle));
            }
            return;
        }
        let mut read = self.config.stamps.clone();
        let mut seen = self.config.stamps.clone();
        let mut is_asked = false;
        let mut last_faults = Vec::new();
        let mut last_try = Instant::now();
        loop {
            match asked.recv_timeout(LOOK_INTERVAL) {
                Ok(()) => is_asked = true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let now = look(&seen);
            if now != seen {
                seen = now;
                continue;
            }
            let is_news = is_asked || seen != read;
            if !is_news && (last_faults.is_empty() || last_try.elapsed() < RETRY_INTERVAL) {
                continue;
            }
            let loaded = crate::configure(&self.invocation);
            if look(&seen) != seen {
                continue;
            }
            let faults = loaded.and_then(|config| self.apply(config)).err().unwrap_or_default();
            if faults.is_empty() {
                seen = self.config.stamps.clone();
            }
            if is_news || faults != last_faults {
                self.server.log(&faults);
            }
            read = seen.clone();
            is_asked = false;
            last_faults = faults;
            last_try = Instant::now();
        }
    }

    fn apply(&mut self, config: Config) -> Result<(), Vec<String>> {
        let change = Change::between(&self.config, &config);
        let mut faults = change.needs_restart();
        if faults.is_empty() {
            faults.extend(obstacle(&config));
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        self.runtime.block_on(self.server.apply(&change)).map_err(|error| vec![format!("{error:#}")])?;
        self.config = config;
        Ok(())
    }
}

fn look(stamps: &[Stamp]) -> Vec<Stamp> {
    stamps.iter().map(Stamp::again).collect()
}

struct Hangups(#[cfg(unix)] Option<tokio::signal::unix::Signal>);

impl Hangups {
    #[cfg(unix)]
    fn listen() -> Self {
        Self(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).ok())
    }

    #[cfg(not(unix))]
    fn listen() -> Self {
        Self()
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        if let Some(signal) = &mut self.0
            && signal.recv().await.is_some()
        {
            return;
        }
        std::future::pending().await
    }
}
