//! sqlmoat's host: the command line, the transport, and the sandbox around the guest.

mod audit;
mod cli;
mod commands;
mod config;
mod files;
mod grants;
mod memory;
mod relay;
mod remote_policy;
mod sandbox;
mod sinks;
mod stdio;

use std::process::ExitCode;

use crate::cli::Action;
use crate::config::Config;

/// The exit code for a wrong command line or configuration, as clap has it.
const BAD_SETTINGS: u8 = 2;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == sqlmoat_worker::ARGUMENT) {
        return if files::run_worker().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let invocation = cli::parse();
    let config = match Config::load(&invocation.targets, invocation.flags).and_then(grants::verify_policies) {
        Ok(config) => config,
        Err(faults) => {
            eprintln!("sqlmoat cannot start:");
            faults.iter().for_each(|fault| eprintln!("  - {fault}"));
            return BAD_SETTINGS.into();
        }
    };
    let outcome = match invocation.action {
        Action::Serve => commands::serve(&config),
        Action::Call { tool, arguments } => commands::call(&config, tool, arguments),
        Action::Check => commands::check(&config),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("sqlmoat: {error:#}");
        ExitCode::FAILURE
    })
}
