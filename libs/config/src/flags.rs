//! The options as flags of a command line.

use clap::{Arg, ArgAction, ArgMatches};

use crate::given::Given;
use crate::setting::{INIT, Setting, every_setting};

/// The option's flag, with its help.
pub fn argument(setting: &Setting) -> Arg {
    let mut help = setting.help.to_owned();
    if let Some((least, most)) = setting.range {
        help += &format!(", from {least} to {most}");
    }
    if let Some(default) = setting.default {
        help += &format!(" [default: {default}]");
    }
    let option = Arg::new(setting.flag).long(setting.flag).global(true).help(help).hide(setting.secret);
    // A later flag replaces an earlier one, but a script must not go unrun.
    let keeps_each = setting.repeatable || setting.flag == INIT.flag;
    match setting.value_name {
        Some(name) if keeps_each => option.value_name(name).action(ArgAction::Append),
        Some(name) => option.value_name(name).allow_negative_numbers(true),
        None => option.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true"),
    }
}

/// What was given, on a command line that has an [`argument`] for every option.
pub fn given(matches: &ArgMatches) -> Vec<Given> {
    let mut given = Vec::new();
    for setting in every_setting() {
        let values = matches.get_many::<String>(setting.flag).into_iter().flatten();
        given.extend(values.map(|value| Given::flag(setting, value)));
    }
    given
}
