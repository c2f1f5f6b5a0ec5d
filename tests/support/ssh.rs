//! A real OpenSSH server on loopback, which the user who runs the tests can sign in to with a key.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::servers::{Running, free_port};
use super::{Scratch, wait};

pub struct Sshd {
    pub port: u16,
    _server: Running,
    directory: Scratch,
}

impl Sshd {
    pub fn start() -> Self {
        let port = free_port();
        let directory = Scratch::new();
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(directory.path(key));
            assert!(keygen.status().expect("OpenSSH is missing; `make test` installs it").success());
        }
        // Run as root, sshd needs this directory, which is otherwise made when the system's own one starts.
        let _ = std::fs::create_dir("/run/sshd");
        let mut command = Command::new("/usr/sbin/sshd");
        command.args(["-D", "-f", "/dev/null", "-h"]).arg(directory.path("host"));
        command.arg(format!("-oListenAddress=127.0.0.1:{port}"));
        command.arg(format!("-oAuthorizedKeysFile={}", directory.path("user.pub").display()));
        command.args(["-oStrictModes=no", "-oUsePAM=no", "-oPidFile=none", "-oPasswordAuthentication=no"]);
        let server = Running(command.stdin(Stdio::null()).spawn().expect("sshd is missing; `make test` installs it"));
        wait::blocking_until("sshd starts", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        // ssh finds its files through the user database, not HOME, so a script on PATH points it at the test's own.
        // That configuration turns the check of host keys off, which sqlmoat must overrule.
        let at = directory.path("").display().to_string();
        let config = format!(
            "IdentityFile {at}user\nIdentitiesOnly yes\nUserKnownHostsFile {at}known_hosts\nStrictHostKeyChecking no\n"
        );
        directory
            .write("config", config)
            .write("bin/ssh", format!("#!/bin/sh\nexec /usr/bin/ssh -F {at}config \"$@\"\n"));
        std::fs::set_permissions(directory.path("bin/ssh"), PermissionsExt::from_mode(0o755)).unwrap();
        let sshd = Self { port, _server: server, directory };
        sshd.expect_host_key("host.pub");
        sshd
    }

    /// The value for the key `ssh`.
    pub fn bastion(&self) -> String {
        let user = Command::new("id").arg("-un").output().unwrap().stdout;
        format!("{}@127.0.0.1:{}", String::from_utf8(user).unwrap().trim(), self.port)
    }

    /// Gives a command the `ssh` that knows this server.
    pub fn equip(&self, command: &mut Command) {
        command.env("PATH", format!("{}:/usr/bin:/bin", self.directory.path("bin").display()));
    }

    /// From now on the client has never seen this server.
    pub fn forget_host_key(&self) {
        self.directory.write("known_hosts", "");
    }

    /// From now on the client expects another key than the server has.
    pub fn expect_another_host_key(&self) {
        self.expect_host_key("user.pub");
    }

    fn expect_host_key(&self, file: &str) {
        let key = std::fs::read_to_string(self.directory.path(file)).unwrap();
        self.directory.write("known_hosts", format!("[127.0.0.1]:{} {key}", self.port));
    }
}
