//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, value_parser};
use clap_complete::Shell;
use sqlmoat_config::flags;
use sqlmoat_config::given::Given;
use sqlmoat_config::http_setting::HTTP_SETTINGS;
use sqlmoat_config::setting::{INIT, SETTINGS, SQLPAD_SETTINGS, every_setting};

const TARGET_HELP: &str = "[NAME=] and a SQLite or DuckDB file, a data file or a directory of them, postgresql://..., mysql://..., chdb://[DIR], sqlpad+https://..., or a Flight SQL server as grpc+tls://host:port or grpc://host:port. The first is the default connection. \
                           With none, and none configured, a built-in sample shop";

const EXAMPLES: &str = r#"Each option is also a variable (SQLMOAT_MAX_ROWS) and a key of the configuration file.
Flags win, then variables, then the file.

Examples:
  sqlmoat shop.db                            Serve one database to an MCP client, read-only
  sqlmoat data/ --export-dir out/            Serve CSV, Parquet, JSON and xlsx files, and offer export_query
  sqlmoat live=shop.db old=2023.db           Serve two, by name
  sqlmoat shop.db --allow-writes=ask         Also offer writes, each approved by a person
  sqlmoat call list_tables shop.db           Call a tool from the shell
  sqlmoat call run_query '{"sql": "SELECT count(*) FROM orders"}'
  sqlmoat scan shop.db > sqlmoat.toml        Propose a policy for what looks personal or secret
  sqlmoat check --config sqlmoat.toml        Try the connections and the policy, and show what is granted"#;

#[derive(Clone)]
pub struct Invocation {
    pub action: Action,
    pub targets: Vec<OsString>,
    pub flags: Vec<Given>,
}

impl Invocation {
    /// The configuration file that the flag names, or else the variable.
    pub fn config_file(&self) -> Option<PathBuf> {
        let setting = every_setting().find(|setting| setting.flag == "config")?;
        let by_variable = std::env::var(setting.variable()).ok().map(|path| Given::flag(setting, &path));
        let given = self.flags.iter().find(|given| given.sets(setting)).or(by_variable.as_ref());
        // A variable can be blank, or a placeholder that a client left unfilled.
        given.map(Given::path).filter(|path| path.exists())
    }
}

#[derive(Clone)]
pub enum Action {
    Serve,
    Call { tool: String, arguments: String },
    Check,
    Scan,
}

/// Exits on `--help` and on a command line that makes no sense.
pub fn parse() -> Invocation {
    let top = command().get_matches_from(words());
    let (name, matches) = top.subcommand().unwrap_or(("", &top));
    if name == "completions" {
        let shell = *matches.get_one::<Shell>("shell").expect("it is required");
        clap_complete::generate(shell, &mut command(), "sqlmoat", &mut std::io::stdout());
        std::process::exit(0);
    }
    if matches.get_many::<String>(INIT.flag).is_some_and(|scripts| scripts.len() > 1) {
        let fault = "--init takes one script. Give one that reads the others, with a line .read FILE for each";
        command().error(ErrorKind::ArgumentConflict, fault).exit();
    }
    let mut targets: Vec<OsString> = matches.get_many("target").into_iter().flatten().cloned().collect();
    let action = match name {
        "call" => Action::Call {
            tool: matches.get_one::<String>("tool").cloned().unwrap_or_default(),
            arguments: take_json(&mut targets)
                .unwrap_or_else(|fault| command().error(ErrorKind::InvalidValue, fault).exit()),
        },
        "check" => Action::Check,
        "scan" => Action::Scan,
        _ => Action::Serve,
    };
    Invocation { action, targets, flags: flags::given(matches) }
}

/// sqlpad-mcp also takes a switch's value as the next word.
fn words() -> Vec<OsString> {
    std::env::args_os().fold(Vec::new(), |mut words: Vec<OsString>, word| {
        let is_truth = ["true", "false", "ask"].iter().any(|value| word.eq_ignore_ascii_case(value));
        match words.last_mut().filter(|last| is_truth && (*last == "--allow-writes" || *last == "--allow-admin")) {
            Some(switch) => switch.extend(["=".into(), word]),
            None => words.push(word),
        }
        words
    })
}

fn command() -> Command {
    let targets = Arg::new("target")
        .value_name("TARGET")
        .action(ArgAction::Append)
        .value_parser(value_parser!(OsString))
        .help(TARGET_HELP);
    let call = Command::new("call")
        .about("Call one tool and print its answer")
        .override_usage("sqlmoat call <TOOL> [JSON] [TARGET]... [OPTIONS]")
        .after_help("JSON is an object of arguments, or - to read one from standard input.")
        .arg(Arg::new("tool").value_name("TOOL").required(true).help("Such as run_query or list_tables"));
    let check = Command::new("check")
        .about("Try each connection, rule, filter and published statement, and show what the agent will see");
    let scan = Command::new("scan").about("Propose a policy: print TOML for the columns that look personal or secret");
    let shell = Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell));
    let completions = Command::new("completions").about("Print a shell's completions").arg(shell);
    Command::new("sqlmoat")
        .version(env!("CARGO_PKG_VERSION"))
        .about("An MCP server that gives an untrusted agent SQL access from a sandbox. With no command it serves.")
        .after_help(EXAMPLES)
        .disable_help_subcommand(true)
        .args_override_self(true)
        .args(SETTINGS.iter().map(|setting| flags::argument(setting)))
        .args(HTTP_SETTINGS.iter().map(|setting| flags::argument(setting).help_heading("With --transport http")))
        .args(SQLPAD_SETTINGS.iter().map(|setting| flags::argument(setting).help_heading("In the sqlpad profile")))
        .subcommands([call.arg(&targets), check.arg(&targets), scan.arg(&targets), completions])
        .arg(targets)
}

/// The arguments are optional and come before the targets, so their form tells them apart.
fn take_json(words: &mut Vec<OsString>) -> Result<String, String> {
    let json = match words.first().and_then(|word| word.to_str()) {
        Some("-") => std::io::read_to_string(std::io::stdin()).map_err(|error| format!("standard input: {error}"))?,
        Some(word) if word.trim_start().starts_with(['{', '[']) => word.to_owned(),
        _ => return Ok("{}".into()),
    };
    words.remove(0);
    match serde_json::from_str::<serde_json::Map<_, _>>(&json) {
        Ok(_) => Ok(json),
        Err(error) => Err(format!("the tool's arguments are not a JSON object: {error}")),
    }
}
