//! The command line of `sqlmoat-standalone.wasm`.

use clap::{Arg, ArgAction, Command};
use sqlmoat_config::flags;
use sqlmoat_config::given::Given;
use sqlmoat_config::setting::every_setting;

use super::BAD_SETTINGS;
use super::unsupported::is_supported;
use crate::control::Form;

/// Gives the targets and the flags. Fails with the exit code, once it has printed the help or the fault.
pub fn read() -> Result<(Vec<String>, Vec<Given>), u8> {
    let targets = Arg::new("target").value_name("TARGET").action(ArgAction::Append).help(
        "[NAME=] and a SQLite file, in a directory that the runtime has opened. The first is the default connection",
    );
    // The binary's other flags are known too, so that each is refused with its reason.
    let options = every_setting().map(|setting| flags::argument(setting).hide(!is_supported(Form::Stdio, setting)));
    let command = Command::new("sqlmoat-standalone.wasm")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A read-only MCP server for SQLite files, over standard input and output.")
        .args_override_self(true)
        .arg(targets)
        .args(options);
    let matches =
        command.try_get_matches().map_err(|error| error.print().map_or(BAD_SETTINGS, |()| error.exit_code() as u8))?;
    let targets = matches.get_many("target").into_iter().flatten().cloned().collect();
    Ok((targets, flags::given(&matches)))
}
