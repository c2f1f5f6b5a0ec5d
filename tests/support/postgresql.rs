//! A real PostgreSQL on loopback, with the superuser `postgres` and the owner `agent`, whose password is `hunter2`.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::installed;
use super::servers::{Running, free_port};

/// The server will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgresql {
    pub port: u16,
    server: Option<Running>,
    directory: tempfile::TempDir,
}

impl Postgresql {
    pub fn start(script: &str) -> Self {
        let mut server = Self { port: free_port(), server: None, directory: tempfile::tempdir().unwrap() };
        let _ = std::os::unix::fs::chown(server.directory.path(), Some(NOBODY), None);
        assert!(
            server
                .program("initdb")
                .args(["--no-sync", "--auth=trust", "--username=postgres", "-E", "UTF8", "."])
                .status()
                .unwrap()
                .success()
        );
        let access = "host all agent 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\nlocal all all trust";
        std::fs::write(server.directory.path().join("pg_hba.conf"), access).unwrap();
        server.resume();
        server.sql("CREATE USER agent PASSWORD 'hunter2'; ALTER DATABASE postgres OWNER TO agent; GRANT ALL ON SCHEMA public TO agent");
        server.sql(&format!("SET ROLE agent; {script}"));
        server
    }

    pub fn url(&self, user: &str) -> String {
        format!("postgresql://{user}:hunter2@127.0.0.1:{}/postgres", self.port)
    }

    pub fn socket_url(&self) -> String {
        format!("postgresql://postgres@/postgres?host={}&port={}", self.directory.path().display(), self.port)
    }

    /// Runs as the superuser, and gives the last result.
    pub fn sql(&self, sql: &str) -> String {
        let output = self.psql(sql).stdout(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub async fn wait_until(&self, sql: &str) {
        for _ in 0..200 {
            if self.sql(sql) == "t" {
                return;
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        panic!("it never held that {sql}");
    }

    /// Stops at once, as in a crash.
    pub fn halt(&mut self) {
        if let Some(mut server) = self.server.take() {
            // SAFETY: the call takes only numbers.
            unsafe { libc::kill(server.0.id() as i32, libc::SIGQUIT) };
            let _ = server.0.wait();
        }
    }

    pub fn resume(&mut self) {
        let mut command = self.program("postgres");
        command
            .args(["-D", ".", "-F", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k"])
            .arg(self.directory.path());
        self.server = Some(Running(command.stderr(Stdio::null()).spawn().unwrap()));
        let is_ready = |_: &u32| {
            std::thread::sleep(Duration::from_millis(50));
            self.psql("SELECT").output().unwrap().status.success()
        };
        (0..1200).find(is_ready).expect("PostgreSQL never started");
    }

    fn psql(&self, sql: &str) -> Command {
        let mut command = self.program("psql");
        command.args(["-XAtq", &self.url("postgres"), "-c", sql]);
        command
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(installed("postgresql").canonicalize().unwrap().join(name));
        command.env_clear().current_dir(self.directory.path()).stdin(Stdio::null()).stdout(Stdio::null());
        // SAFETY: the call takes nothing, and cannot fail.
        if unsafe { libc::geteuid() } == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgresql {
    fn drop(&mut self) {
        self.halt();
    }
}
