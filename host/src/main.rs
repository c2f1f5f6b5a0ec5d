//! sqlmoat's host: the command line, the transport, and the sandbox around the guest.

mod audit;
mod cli;
mod commands;
mod config;
mod front;
#[cfg(test)]
mod fuzz;
mod grants;
mod http;
mod init;
mod memory;
mod private;
mod relay;
mod reload;
mod room;
mod sandbox;
mod sinks;
mod stdio;
mod workers;

use std::process::ExitCode;

use crate::cli::{Action, Invocation};
use crate::config::Config;

/// The exit code for a wrong command line or configuration, as clap has it.
const BAD_SETTINGS: u8 = 2;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == sqlmoat_worker::ARGUMENT) {
        return if workers::life::run(&std::env::args_os().nth(2).unwrap_or_default()).is_ok() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
    }
    memory::serve_sqlite();
    sandbox::Machine::prepare();
    let invocation = cli::parse();
    let config = match configure(&invocation).and_then(|config| run_script(config, &invocation)) {
        Ok(Some(config)) => config,
        Ok(None) => return ExitCode::SUCCESS,
        Err(faults) => return cannot_start(&faults),
    };
    let outcome = match invocation.action.clone() {
        Action::Serve => commands::serve(config, invocation),
        Action::Call { tool, arguments } => commands::call(&config, tool, arguments),
        Action::Check => commands::check(&config),
        Action::Scan => commands::scan(&config, &invocation.targets, invocation.config_file().as_deref()),
    };
    sqlmoat_flight::close_sessions();
    outcome.unwrap_or_else(|error| {
        eprintln!("sqlmoat: {error:#}");
        ExitCode::FAILURE
    })
}

fn cannot_start(faults: &[String]) -> ExitCode {
    eprintln!("sqlmoat cannot start:");
    for fault in faults {
        eprintln!("  - {fault}");
    }
    BAD_SETTINGS.into()
}

/// The settings, at the start and for each reload. With a script they are not whole until it has run.
fn configure(invocation: &Invocation) -> Result<Config, Vec<String>> {
    let config = Config::load(&invocation.targets, invocation.flags.clone())?;
    let checked = if config.init.is_some() { config } else { check_claims(grants::verify(config)?, invocation)? };
    checked.prepare()
}

/// None if an init script has done all that it is for.
fn run_script(config: Config, invocation: &Invocation) -> Result<Option<Config>, Vec<String>> {
    match config.init.clone() {
        Some(_) if matches!(invocation.action, Action::Scan) => {
            Err(vec!["--init: a scan changes nothing, so it runs no script; scan the database without it".into()])
        }
        Some(script) => init::run(config, &script)?.map(|config| check_claims(config, invocation)).transpose(),
        None => Ok(Some(config)),
    }
}

fn check_claims(config: Config, invocation: &Invocation) -> Result<Config, Vec<String>> {
    // A check has no token, so it is given the claims to try.
    if config.has_two_sources_of_claims() && !matches!(invocation.action, Action::Check) {
        return Err(vec!["--claim: cannot be used with OAuth or [callers.NAME], whose tokens give the claims".into()]);
    }
    Ok(config)
}
