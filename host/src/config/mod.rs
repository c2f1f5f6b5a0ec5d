//! The operator's settings: flags over variables over the file, with every fault found at once.

mod connection;
mod faults;
mod file;
mod given;
mod section;
mod setting;
mod target;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

pub use self::connection::ConnectionConfig;
use self::faults::{Faults, NOT_BUILT};
pub use self::given::Given;
use self::given::Values;
pub use self::setting::{SETTINGS, Setting};
pub use self::target::Target;

pub struct Config {
    /// Never empty. The first is the default.
    pub connections: Vec<ConnectionConfig>,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_rows: u32,
    pub max_cell_chars: u32,
    pub max_result_bytes: u32,
    pub timeout: Duration,
}

impl Config {
    pub fn load(targets: &[OsString], flags: Vec<Given>) -> Result<Self, Vec<String>> {
        let mut faults = Faults::default();
        let mut given = flags;
        given.extend(given::from_environment(&mut faults));
        let path = Values { given: &given, faults: &mut faults }
            .get(&setting::CONFIG, |path| Ok(target::resolve(path.as_ref(), Path::new(""))));
        let file = path.map(|path| file::read(&path, &mut faults)).unwrap_or_default();
        given.extend(file.given);
        for refused in given.iter().filter(|given| !given.setting.built) {
            faults.add(&refused.origin, NOT_BUILT);
        }

        let mut values = Values { given: &given, faults: &mut faults };
        let limits = Limits::from_values(&mut values);
        let allow_writes = values.switch(&setting::ALLOW_WRITES);
        values.get(&setting::TRANSPORT, |name| match name {
            "stdio" => Ok(()),
            "http" => Err(format!("http {NOT_BUILT}")),
            _ => Err(format!("must be stdio, not \"{name}\"")),
        });

        let mut connections: Vec<_> =
            targets.iter().filter_map(|target| ConnectionConfig::from_argument(target, &mut faults)).collect();
        connections.extend(file.connections);
        if connections.is_empty() {
            connections.push(ConnectionConfig::sample());
        }
        let mut names = HashSet::new();
        for connection in &mut connections {
            connection.writable &= allow_writes;
            if !names.insert(connection.name.to_lowercase()) {
                faults.add(&connection.name, "two connections have this name; tell them apart with NAME=TARGET");
            }
        }
        faults.or_else(Self { connections, limits })
    }
}

impl Limits {
    fn from_values(values: &mut Values<'_>) -> Self {
        Self {
            max_rows: values.number(&setting::MAX_ROWS, 1..=1_000_000),
            max_cell_chars: values.number(&setting::MAX_CELL_CHARS, 1..=16_000_000),
            // The reply and its copies must fit the guest's memory, and a note must fit the reply.
            max_result_bytes: values.number(&setting::MAX_RESULT_BYTES, 500..=16_000_000),
            timeout: Duration::from_secs_f64(values.number(&setting::TIMEOUT, 0.1..=86_400.0)),
        }
    }
}
