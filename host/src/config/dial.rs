//! The keys that every built-in server client shares: who signs in, and through which bastion.

use std::path::{Path, PathBuf};

use sqlmoat_dial::{Bastion, Password, Place, Route};

use super::keys::Keys;
use super::target::resolve;

impl Keys<'_> {
    /// Reads `username`. `user` holds the URL's, if it has one.
    pub fn read_username(&mut self, user: &mut Option<String>) {
        let Some(name) = self.take("username") else { return };
        if user.replace(name).is_some() {
            self.fault("username", "is also in the URL; give it once");
        }
    }

    /// Reads `password_env`, `password_file` or `password_command`. `password` holds the URL's, if it has one.
    pub fn read_password(&mut self, password: &mut Password) {
        let given = match (self.secret("password"), self.password_command()) {
            (None, None) => return,
            (Some(fixed), None) => Password::fixed(fixed),
            (None, Some(printed)) => printed,
            (Some(_), Some(_)) => {
                return self.fault("password_command", "cannot go with password_env or password_file");
            }
        };
        if std::mem::replace(password, given).is_set() {
            self.fault("url", "has a password, and so does another key; give it once");
        }
    }

    /// Reads `ssh`.
    pub fn read_bastion(&mut self, route: &mut Route) {
        let Some(text) = self.take::<String>("ssh") else { return };
        route.bastion = self.faults.check(&self.section.origin("ssh"), Bastion::parse(&text));
        if matches!(route.place, Place::Socket(_)) {
            self.fault("ssh", "reaches a host and a port, but the URL names a Unix socket");
        }
    }

    fn password_command(&mut self) -> Option<Password> {
        // Read loosely, since the fault for a wrong type would quote the value.
        let words = self.take::<toml::Value>("password_command")?.try_into::<Vec<String>>().unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else {
            self.fault("password_command", r#"must list a program and its arguments, such as ["pass", "show", "db"]"#);
            return None;
        };
        // A bare name is looked for on PATH. Any other starts from the file's directory, as the command itself does.
        let mut program = PathBuf::from(program);
        if program.parent() != Some(Path::new("")) {
            program = resolve(&program, self.directory);
            program = std::path::absolute(&program).unwrap_or(program);
        }
        Some(Password::from_command(program, arguments.to_vec(), self.directory.to_owned()))
    }
}
