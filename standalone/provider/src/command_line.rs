//! The part of the native command line that has a meaning here.

use std::path::Path;

use clap::{Parser, value_parser};
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::Scope;
use sqlmoat_contract::{Call, Source};
use sqlmoat_sqlite::SqliteSource;

use crate::exports::settings::Limits;

const BAD_SETTINGS: u8 = 2;
/// Within the 512 KiB of stack that wasmtime gives by default.
const MAX_SQL_DEPTH: u32 = 400;

/// A read-only MCP server for SQLite files, over standard input and output.
#[derive(Parser)]
#[command(name = "sqlmoat-standalone.wasm", version)]
struct Arguments {
    /// [NAME=] and a SQLite file, in a directory that the runtime has opened. The first is the default connection
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    /// Withhold a column, or with TABLE.* a table. Repeatable
    #[arg(long, value_name = "TABLE.COLUMN", value_delimiter = ',')]
    block: Vec<String>,
    /// Rows in one result
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_rows: u32,
    /// Characters in one cell
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..=16_000_000))]
    max_cell_chars: u32,
    /// Bytes of text in one result
    #[arg(long, value_name = "N", default_value_t = 48_000, value_parser = value_parser!(u32).range(500..=16_000_000))]
    max_result_bytes: u32,
    /// How long one call may run
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = milliseconds)]
    timeout: u32,
}

fn milliseconds(seconds: &str) -> Result<u32, &'static str> {
    let seconds = seconds.parse::<f64>().ok().filter(|seconds| (0.1..=86_400.0).contains(seconds));
    seconds.map(|seconds| (seconds * 1000.0) as u32).ok_or("must be a number from 0.1 to 86400")
}

pub struct Config {
    pub sources: Vec<(String, SqliteSource)>,
    pub limits: Limits,
}

impl Config {
    pub fn read() -> Result<Self, u8> {
        let given =
            Arguments::try_parse().map_err(|error| error.print().map_or(BAD_SETTINGS, |()| error.exit_code() as u8))?;
        let mut policy = Policy::default();
        let mut faults: Vec<_> = given.block.iter().filter_map(|name| policy.block(name).err()).collect();
        if !given.block.is_empty() && given.targets.len() > 1 {
            faults.push("--block is for a single connection".into());
        }
        let mut sources: Vec<(String, _)> = Vec::new();
        for target in &given.targets {
            match source(target, &policy) {
                Ok((name, _)) if sources.iter().any(|(other, _)| other.eq_ignore_ascii_case(&name)) => {
                    faults.push(format!("two connections are named {name}; tell them apart with NAME=TARGET"))
                }
                Ok(source) => sources.push(source),
                Err(fault) => faults.push(format!("{target}: {fault}")),
            }
        }
        if !faults.is_empty() {
            eprintln!("sqlmoat cannot start:\n  - {}", faults.join("\n  - "));
            return Err(BAD_SETTINGS);
        }
        let Arguments { max_rows, max_cell_chars, max_result_bytes, timeout: timeout_ms, .. } = given;
        Ok(Self {
            sources,
            limits: Limits { max_rows, max_cell_chars, max_result_bytes, timeout_ms, max_sql_depth: MAX_SQL_DEPTH },
        })
    }
}

fn source(target: &str, policy: &Policy) -> Result<(String, SqliteSource), String> {
    let named = target.split_once('=').filter(|_| !Path::new(target).exists());
    let path = Path::new(named.map_or(target, |(_, path)| path));
    let found = path.symlink_metadata().map_err(|error| format!("{error}. Has the runtime opened its directory?"))?;
    if !found.is_file() {
        // A log or journal would lie beside a symlink's target, where it is not looked for.
        return Err("is not a plain file".into());
    }
    let source = SqliteSource::file(path.into(), false).under(policy);
    let tried =
        source.connect(&Call::new(std::time::Duration::from_secs(1)), &Scope::DEFAULT).and_then(|mut db| db.about());
    let faults =
        tried.err().filter(|error| error.reason().contains("not a database")).map(|error| error.reason().to_owned());
    match faults.into_iter().chain(source.policy_faults()).collect::<Vec<_>>() {
        faults if faults.is_empty() => Ok((
            named.map_or(path.file_stem().unwrap_or_default().to_string_lossy().into(), |(name, _)| name.into()),
            source,
        )),
        faults => Err(faults.join("; ")),
    }
}
