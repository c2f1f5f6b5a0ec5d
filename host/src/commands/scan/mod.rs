//! `sqlmoat scan`: proposes a policy for the columns that look personal or secret.

mod inspect;
mod kind;
mod names;
mod proposal;
mod sample;
mod settings;
mod values;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use sqlmoat_contract::policy::Policy;

use self::settings::Origins;
use super::print;
use crate::config::{Config, Target};
use crate::grants::Common;

/// Prints the proposal. Fails if anything could not be looked at, which the proposal then says too.
pub fn scan(config: &Config, targets: &[OsString], file: Option<&Path>) -> Result<ExitCode> {
    let has_sample = config.connections.iter().any(|connection| matches!(connection.target, Target::Sample));
    ensure!(!has_sample, "name what to scan, as in: sqlmoat scan shop.db");
    let origins = Origins::read(config, targets, file)?;
    // Some engines would otherwise be read through their rules, and others not.
    let mut unruled = config.clone();
    for connection in unruled.connections.iter_mut() {
        connection.policy = Policy::default();
    }
    let sources = Common::new(&unruled)?.sources;

    print(&proposal::heading(file.is_some()))?;
    let mut exit = ExitCode::SUCCESS;
    for (connection, granted) in config.connections.iter().zip(sources) {
        if matches!(connection.target, Target::Saved) {
            continue;
        }
        let report = inspect::inspect(connection, granted.source.as_ref(), config.limits.timeout);
        for gap in &report.gaps {
            eprintln!("sqlmoat: {}: {gap}", connection.name);
            exit = ExitCode::FAILURE;
        }
        print(&proposal::section(connection, origins.settings(&connection.name), &report))?;
    }
    Ok(exit)
}
