//! A password, which may come from a command and change while the server runs.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, locked};

use crate::wait::{Owned, on_thread};

/// Room for the signed tokens that cloud databases take as passwords.
const MAX_BYTES: u64 = 64 << 10;

/// Where a password comes from. The default is no password. Clones share what a command printed.
#[derive(Clone, Default)]
pub struct Password(Kind);

#[derive(Clone, Default)]
enum Kind {
    #[default]
    None,
    Fixed(String),
    Printed(Arc<Printer>),
}

/// Why one attempt to sign in failed.
pub enum SignInFault {
    /// The server refused the credentials, so a newer password may help.
    Rejected(Error),
    /// Anything else.
    Other(Error),
}

impl From<Error> for SignInFault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Password {
    /// One that never changes.
    pub fn fixed(password: String) -> Self {
        Self(Kind::Fixed(password))
    }

    /// What `program` prints when it is run in `directory`, with no shell. It first runs at the first sign-in.
    pub fn from_command(program: PathBuf, arguments: Vec<String>, directory: PathBuf) -> Self {
        Self(Kind::Printed(Arc::new(Printer { program, arguments, directory, last: Mutex::default() })))
    }

    /// Whether there is one.
    pub fn is_set(&self) -> bool {
        !matches!(self.0, Kind::None)
    }

    /// Runs `attempt` with the password. If a command's earlier password is rejected, the command runs again and
    /// `attempt` gets one more try.
    pub fn sign_in<T>(
        &self,
        call: &Call,
        mut attempt: impl FnMut(Option<&str>) -> Result<T, SignInFault>,
    ) -> Result<T> {
        let outcome = match &self.0 {
            Kind::None => attempt(None),
            Kind::Fixed(password) => attempt(Some(password)),
            Kind::Printed(printer) => {
                let last = printer.last().clone();
                match last.map(|password| attempt(Some(&password))) {
                    None | Some(Err(SignInFault::Rejected(_))) => attempt(Some(&printer.run(call)?)),
                    Some(outcome) => outcome,
                }
            }
        };
        outcome.map_err(|(SignInFault::Rejected(error) | SignInFault::Other(error))| error)
    }
}

struct Printer {
    program: PathBuf,
    arguments: Vec<String>,
    directory: PathBuf,
    last: Mutex<Option<String>>,
}

impl Printer {
    fn last(&self) -> MutexGuard<'_, Option<String>> {
        locked(&self.last)
    }

    /// No error quotes the command or its output, since either may hold a secret.
    fn run(&self, call: &Call) -> Result<String> {
        let fault = |what: String| Error::Unavailable(format!("password_command {what}"));
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        if !self.directory.as_os_str().is_empty() {
            command.current_dir(&self.directory);
        }
        let mut child = Owned(command.spawn().map_err(|error| fault(format!("could not be started: {error}")))?);
        let output = child.0.stdout.take().expect("it was piped");
        let printed = on_thread(call, move || std::io::read_to_string(output.take(MAX_BYTES + 1)))?
            .map_err(|_| fault("printed something that is not UTF-8 text".into()))?;
        if printed.len() as u64 > MAX_BYTES {
            return Err(fault(format!("printed more than {} KiB; it must print only the password", MAX_BYTES >> 10)));
        }
        let status = loop {
            match child.0.try_wait().map_err(|error| fault(format!("was lost: {error}")))? {
                Some(status) => break status,
                None => call.check()?,
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        if !status.success() {
            return Err(fault(format!("failed ({status}); its output is never shown, so run it yourself to see why")));
        }
        let password = printed.trim_end_matches(['\r', '\n']);
        if password.is_empty() {
            return Err(fault("printed nothing; it must print the password".into()));
        }
        *self.last() = Some(password.to_owned());
        Ok(password.to_owned())
    }
}
