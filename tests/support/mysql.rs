//! A real MySQL or MariaDB on loopback, with the database `app`. The administrator `root` and the account `agent`,
//! which has every right in `app`, both have the password `hunter2`.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use super::servers::{Running, free_port};
use super::{Scratch, installed, wait};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Mysql,
    Mariadb,
}

impl Flavour {
    fn server(self, data: &Path) -> Command {
        let (program, small): (PathBuf, &[&str]) = match self {
            Self::Mysql => (
                installed("mysql/mysqld"),
                &["--innodb-redo-log-capacity=8M", "--skip-log-bin", "--mysqlx=OFF", "--performance-schema=OFF"],
            ),
            Self::Mariadb => {
                ("/usr/sbin/mariadbd".into(), &["--innodb-log-file-size=4M", "--character-set-server=utf8mb4"])
            }
        };
        let mut command = Command::new(program);
        // The user matters only to root, as whom the server otherwise refuses to run.
        command.args(["--no-defaults", "--user=root", "--innodb-buffer-pool-size=32M", "--innodb-use-native-aio=0"]);
        command.args(small).arg(format!("--datadir={}", data.display()));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// A data directory to copy. Making one takes seconds, so it is kept for each version of the server.
    fn template(self) -> PathBuf {
        static MAKING: Mutex<()> = Mutex::new(());
        let _alone = MAKING.lock();
        let program = self.server(Path::new("")).get_program().to_owned();
        let size = std::fs::metadata(program).expect("the server is missing; `make test` installs it").len();
        let template = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{self:?}-{size}"));
        if !template.exists() {
            let fresh = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let made = match self {
                Self::Mysql => self.server(fresh.path()).arg("--initialize-insecure").output(),
                Self::Mariadb => Command::new("mariadb-install-db")
                    .args(["--no-defaults", "--auth-root-authentication-method=normal", "--skip-test-db"])
                    .args(["--innodb-log-file-size=4M", &format!("--datadir={}", fresh.path().display())])
                    .output(),
            };
            assert!(made.as_ref().unwrap().status.success(), "{made:?}");
            // Another run may have been quicker.
            let _ = std::fs::rename(fresh.path(), &template);
        }
        template
    }
}

pub struct Mysql {
    pub port: u16,
    flavour: Flavour,
    options: Vec<String>,
    server: Option<Running>,
    directory: Scratch,
}

impl Mysql {
    /// `script` runs as the administrator, in `app`.
    pub fn start(flavour: Flavour, script: &str) -> Self {
        Self::start_with(flavour, &[], script)
    }

    /// With more options for the server.
    pub fn start_with(flavour: Flavour, options: &[String], script: &str) -> Self {
        let directory = Scratch::new();
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(flavour.template())
                .arg(directory.path("data"))
                .status()
                .unwrap()
                .success()
        );
        directory.write("files/.keep", "").write(
            "init.sql",
            "ALTER USER root@localhost IDENTIFIED BY 'hunter2';\nCREATE DATABASE IF NOT EXISTS app;\n",
        );
        let mut server = Self { port: free_port(), flavour, options: options.into(), server: None, directory };
        server.resume();
        server.sql(&format!("CREATE USER agent IDENTIFIED BY 'hunter2'; GRANT ALL ON app.* TO agent; {script}"));
        server
    }

    pub fn url(&self, user: &str) -> String {
        format!("mysql://{user}:hunter2@127.0.0.1:{}/app", self.port)
    }

    pub fn socket_url(&self, user: &str) -> String {
        format!("mysql://{user}:hunter2@localhost/app?socket={}", self.directory.path("socket").display())
    }

    /// The one directory in which the server may read and write files.
    pub fn files(&self) -> PathBuf {
        self.directory.path("files")
    }

    /// Runs as the administrator in the server's own client, and gives the rows with tabs between their values.
    pub fn sql(&self, sql: &str) -> String {
        let output = self.client(sql);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub async fn wait_until(&self, sql: &str) {
        wait::until(sql, async || self.sql(sql) == "1").await;
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().unwrap().0.id()
    }

    /// Stops at once, as in a crash.
    pub fn halt(&mut self) {
        self.server = None;
    }

    pub fn resume(&mut self) {
        let mut command = self.flavour.server(&self.directory.path("data"));
        command.args([
            "--bind-address=127.0.0.1",
            &format!("--port={}", self.port),
            "--innodb-flush-log-at-trx-commit=2",
        ]);
        for (option, name) in [("socket", "socket"), ("init-file", "init.sql"), ("secure-file-priv", "files")] {
            command.arg(format!("--{option}={}", self.directory.path(name).display()));
        }
        self.server = Some(Running(command.args(&self.options).spawn().unwrap()));
        wait::blocking_until("the server starts", || self.client("DO 1").status.success());
    }

    fn client(&self, sql: &str) -> Output {
        let program = if self.flavour == Flavour::Mysql { installed("mysql/mysql") } else { "mariadb".into() };
        let mut command = Command::new(program);
        command.args(["--no-defaults", "-uroot", "-BNr", "--default-character-set=utf8mb4", "app", "-e", sql, "-S"]);
        command.arg(self.directory.path("socket")).env("MYSQL_PWD", "hunter2").output().unwrap()
    }
}
