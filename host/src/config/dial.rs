//! The keys that every built-in server client shares: who signs in, and through which bastion.

use std::path::{Path, PathBuf};

use sqlmoat_config::keys::Keys;
use sqlmoat_config::paths::resolve;
use sqlmoat_dial::{Bastion, Password, Place, Route};

/// Reads `username`. `user` holds the URL's, if it has one.
pub fn read_username(keys: &mut Keys<'_>, user: &mut Option<String>) {
    let Some(name) = keys.take("username") else { return };
    if user.replace(name).is_some() {
        keys.fault("username", "is also in the URL; give it once");
    }
}

/// Reads `password_env`, `password_file` or `password_command`. `password` holds the URL's, if it has one.
pub fn read_password(keys: &mut Keys<'_>, password: &mut Password) {
    let given = match (keys.secret("password"), password_command(keys)) {
        (None, None) => return,
        (Some(fixed), None) => Password::fixed(fixed),
        (None, Some(printed)) => printed,
        (Some(_), Some(_)) => {
            return keys.fault("password_command", "cannot go with password_env or password_file");
        }
    };
    if std::mem::replace(password, given).is_set() {
        keys.fault("url", "has a password, and so does another key; give it once");
    }
}

/// Reads `ssh`.
pub fn read_bastion(keys: &mut Keys<'_>, route: &mut Route) {
    let Some(text) = keys.take::<String>("ssh") else { return };
    route.bastion = keys.faults.check(&keys.section.origin("ssh"), Bastion::parse(&text));
    if matches!(route.place, Place::Socket(_)) {
        keys.fault("ssh", "reaches a host and a port, but the URL names a Unix socket");
    }
}

fn password_command(keys: &mut Keys<'_>) -> Option<Password> {
    // Read loosely, since the fault for a wrong type would quote the value.
    let words = keys.take::<toml::Value>("password_command")?.try_into::<Vec<String>>().unwrap_or_default();
    let Some((program, arguments)) = words.split_first() else {
        keys.fault("password_command", r#"must list a program and its arguments, such as ["pass", "show", "db"]"#);
        return None;
    };
    // A bare name is looked for on PATH. Any other starts from the file's directory, as the command itself does.
    let mut program = PathBuf::from(program);
    if program.parent() != Some(Path::new("")) {
        program = resolve(&program, keys.directory);
        program = std::path::absolute(&program).unwrap_or(program);
    }
    Some(Password::from_command(program, arguments.to_vec(), keys.directory.to_owned()))
}
