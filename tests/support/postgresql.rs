//! A real PostgreSQL on loopback, with the superuser `postgres` and the owner `agent`, whose password is `hunter2`.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::servers::{Running, free_port};
use super::{installed, wait};

/// The server will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgresql {
    pub port: u16,
    /// The directory of its programs.
    programs: PathBuf,
    server: Option<Running>,
    directory: tempfile::TempDir,
}

impl Postgresql {
    /// The system's own version.
    pub fn start(script: &str) -> Self {
        Self::start_from("postgresql", script)
    }

    /// Version 18, which also has pgvector.
    pub fn start_18(script: &str) -> Self {
        Self::start_from("postgresql-18", script)
    }

    fn start_from(programs: &str, script: &str) -> Self {
        let programs = installed(programs).canonicalize().unwrap();
        let mut server = Self { port: free_port(), programs, server: None, directory: tempfile::tempdir().unwrap() };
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

    /// A place in the server's own directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file there that only the server can read.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o600)).unwrap();
        let _ = std::os::unix::fs::chown(self.path(name), Some(NOBODY), None);
    }

    /// Starts a PgBouncer in transaction mode with a single connection to this server, and gives its URL for `agent`.
    pub fn pgbouncer(&self) -> (Running, String) {
        let port = free_port();
        self.write("users.txt", r#""agent" "hunter2""#);
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users.txt\npool_mode = transaction\n\
             default_pool_size = 1\n",
            self.port
        );
        self.write("pgbouncer.ini", settings);
        let mut command = self.command(installed("pgbouncer").canonicalize().unwrap());
        let pooler = Running(command.arg("pgbouncer.ini").stderr(Stdio::null()).spawn().unwrap());
        wait::blocking_until("PgBouncer starts", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        (pooler, format!("postgresql://agent:hunter2@127.0.0.1:{port}/postgres"))
    }

    /// Runs as the superuser, and gives the last result.
    pub fn sql(&self, sql: &str) -> String {
        let output = self.psql(sql).stdout(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub async fn wait_until(&self, sql: &str) {
        wait::until(sql, async || self.sql(sql) == "t").await;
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
        wait::blocking_until("PostgreSQL starts", || self.psql("SELECT").output().unwrap().status.success());
    }

    fn psql(&self, sql: &str) -> Command {
        let mut command = self.program("psql");
        command.args(["-XAtq", &self.url("postgres"), "-c", sql]);
        command
    }

    fn program(&self, name: &str) -> Command {
        self.command(self.programs.join(name))
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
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
