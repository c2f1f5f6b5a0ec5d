//! Reaches a server through the system's `ssh`, which brings the user's keys, agent, known hosts and jump hosts.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::wait::Owned;

/// These come before the user's own configuration, and so win over it.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    // A master would outlive the connection, and a configured forwarding would open a port to other users.
    "ControlMaster=no",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=30",
    // The lowest level at which ssh says why the bastion could not reach the server.
    "LogLevel=INFO",
    "RequestTTY=no",
];

/// How much of the end of what `ssh` says is kept.
const MAX_REASON_BYTES: usize = 2000;

/// How long `ssh` gets to say why it closed the connection.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// A host that `ssh` signs in to.
#[derive(Clone, Debug, PartialEq)]
pub struct Bastion {
    user: Option<String>,
    host: String,
    port: Option<u16>,
}

impl Bastion {
    /// Reads `[USER@]HOST[:PORT]`, with an IPv6 address in brackets. The host may be a name from ssh's configuration.
    pub fn parse(text: &str) -> Result<Self, String> {
        let fault = || "must be [USER@]HOST[:PORT], such as me@bastion.example.com".to_owned();
        let (user, place) = text.rsplit_once('@').map_or((None, text), |(user, place)| (Some(user), place));
        let (host, port) = match place.rsplit_once(':') {
            Some((host, port)) if !place.ends_with(']') => (host, Some(port.parse().map_err(|_| fault())?)),
            _ => (place, None),
        };
        let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_host = in_brackets.map_or(is_word(host, "._-"), |address| is_word(address, ".:"));
        if !is_host || !user.is_none_or(|user| is_word(user, "._-@")) || port == Some(0) {
            return Err(fault());
        }
        Ok(Self { user: user.map(str::to_owned), host: in_brackets.unwrap_or(host).to_owned(), port })
    }

    /// Starts an `ssh` that joins `input` and `output` to the server. No port is opened on this machine.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(crate) fn forward(&self, host: &str, port: u16, input: Stdio, output: Stdio) -> std::io::Result<Tunnel> {
        let mut command = Command::new("ssh");
        for option in OPTIONS {
            command.args(["-o", option]);
        }
        if let Some(user) = &self.user {
            command.args(["-l", user]);
        }
        if let Some(port) = self.port {
            command.args(["-p", &port.to_string()]);
        }
        command.args(["-W", &format!("[{host}]:{port}"), "--", &self.host]);
        let mut child = Owned(command.stdin(input).stdout(output).stderr(Stdio::piped()).spawn()?);
        let errors = child.0.stderr.take().expect("it was piped");
        let (sender, said) = channel();
        std::thread::Builder::new().spawn(move || drop(sender.send(tail(errors))))?;
        Ok(Tunnel { _child: child, said })
    }
}

/// Nothing that ssh could take for an option, or a shell in its configuration for a command.
fn is_word(text: &str, punctuation: &str) -> bool {
    let fits = |letter: char| letter.is_ascii_alphanumeric() || punctuation.contains(letter);
    !text.is_empty() && !text.starts_with('-') && text.chars().all(fits)
}

/// Reads to the end, so that the writer never blocks.
fn tail(mut source: impl Read) -> String {
    let mut kept = Vec::new();
    let mut piece = [0; 512];
    while let Ok(count @ 1..) = source.read(&mut piece) {
        kept.extend_from_slice(&piece[..count]);
        kept.drain(..kept.len().saturating_sub(MAX_REASON_BYTES));
    }
    String::from_utf8_lossy(&kept).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A running `ssh`, which ends when this is dropped.
pub(crate) struct Tunnel {
    _child: Owned,
    said: Receiver<String>,
}

impl Tunnel {
    /// What `ssh` said before it ended, if anything.
    pub(crate) fn reason(&self) -> Option<String> {
        self.said.recv_timeout(LAST_WORDS).ok().filter(|said| !said.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::Bastion;

    #[test]
    fn a_bastion_has_a_user_a_host_and_a_port() {
        for (text, user, host, port) in [
            ("jump", None, "jump", None),
            ("me@bastion.example.com:2222", Some("me"), "bastion.example.com", Some(2222)),
            ("me@corp@[::1]", Some("me@corp"), "::1", None),
            ("[::1]:22", None, "::1", Some(22)),
        ] {
            assert_eq!(Bastion::parse(text), Ok(Bastion { user: user.map(Into::into), host: host.into(), port }));
        }
    }

    #[test]
    fn it_cannot_be_an_option_or_a_command() {
        for text in ["", "-oProxyCommand=x", "me@-J", "-l@host", "a b", "$(x)", "me@", "h:0", "h:x", "::1", "[-x]"] {
            assert!(Bastion::parse(text).unwrap_err().starts_with("must be [USER@]HOST"), "{text}");
        }
    }
}
