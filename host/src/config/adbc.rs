//! The settings of a connection whose engine is a library: DuckDB, chDB or another driver.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlmoat_adbc::{Product, Settings};
use sqlmoat_config::given::Values;
use sqlmoat_config::keys::Keys;
use sqlmoat_config::paths::resolve;
use sqlmoat_config::setting::{ALLOW_DIR, ALLOW_HOST, ALLOW_UNCONFINED, CHDB_LIBRARY, DUCKDB_LIBRARY};
use sqlmoat_contract::types::{Dialect, Scope};

use super::connection::ConnectionConfig;
use super::target::Target;
use crate::private::PrivateDirectory;

/// What DuckDB's guard lets through once there is something to read, beside our own readers.
const DUCKDB_READERS: [&str; 5] = ["glob", "parquet_metadata", "parquet_schema", "read_text", "sniff_csv"];

#[derive(Clone)]
pub struct AdbcTarget {
    pub settings: Settings,
    /// Its file's stem, or its driver.
    pub default_name: String,
    /// The directories that the agent's SQL may name, as given and as they really are.
    pub directories: Vec<String>,
    pub hosts: Vec<String>,
    pub keeps_working_directory: bool,
    pub private: Option<Arc<PrivateDirectory>>,
}

impl AdbcTarget {
    pub fn new(product: Product, default_name: &str) -> Box<Self> {
        let settings = Settings::new(product);
        let default_name = default_name.into();
        Box::new(Self {
            settings,
            default_name,
            directories: Vec::new(),
            hosts: Vec::new(),
            keeps_working_directory: false,
            private: None,
        })
    }

    pub fn duckdb(path: PathBuf) -> Box<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self::new(Product::Duckdb { path, setup: Vec::new(), attached: Vec::new(), scripted: false }, &name)
    }

    /// With an empty path, its databases are temporary.
    pub fn chdb(path: &str, directory: &Path) -> Box<Self> {
        let path = (!path.is_empty()).then(|| resolve(path.as_ref(), directory));
        Self::new(Product::Chdb { path }, "chdb")
    }

    /// Makes the worker's private directory, and chDB's own if it is missing.
    pub fn make_directories(&mut self) -> Result<(), String> {
        if let Product::Chdb { path: Some(path) } = &mut self.settings.product {
            let made = std::fs::create_dir_all(&path).and_then(|()| path.canonicalize());
            *path = made.map_err(|error| format!("{}: {error}", path.display()))?;
        }
        let private =
            PrivateDirectory::new().map_err(|error| format!("no temporary directory can be made: {error}"))?;
        self.settings.private = private.path().into();
        self.private = Some(private.into());
        Ok(())
    }

    fn set_option(&mut self, name: &str, value: &str) {
        if let Product::Other { options, .. } = &mut self.settings.product {
            options.push((name.into(), value.into()));
        }
    }

    fn set_secret(&mut self, name: &str, secret: String) {
        self.set_option(name, &secret);
        self.settings.secrets.extend([utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string(), secret]);
    }

    pub fn grant_directory(&mut self, path: &Path) -> Result<(), String> {
        let real = path
            .canonicalize()
            .and_then(|real| real.read_dir().map(|_| real))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        self.directories
            .extend([&real, path].iter().filter(|path| path.is_absolute()).map(|path| path.to_string_lossy().into()));
        self.directories.dedup();
        self.settings.directories.push(real);
        Ok(())
    }

    fn grant_host(&mut self, server: &str) -> Result<(), String> {
        let (server, port) = listed_host(server)?;
        self.settings.ports.push(port);
        self.hosts.push(server);
        Ok(())
    }

    /// A connection with a `driver` key.
    pub fn other(driver: String, keys: &mut Keys<'_>) -> Box<Self> {
        let name = Path::new(&driver).file_prefix().unwrap_or_default().to_string_lossy().into_owned();
        let driver = if driver.contains('/') {
            let path = std::path::absolute(resolve(driver.as_ref(), keys.directory)).unwrap_or_default();
            path.to_string_lossy().into()
        } else {
            driver
        };
        let entrypoint = keys.take("entrypoint");
        let dialect = super::flight::read_dialect(keys).unwrap_or(Dialect::Generic);
        let mut target = Self::new(Product::Other { driver, entrypoint, options: Vec::new(), dialect }, &name);
        // Its options may hold relative paths, which only the driver can tell.
        target.keeps_working_directory = true;
        if let Some(url) = keys.take("url") {
            target.set_secret("uri", url);
        }
        for (name, value) in keys.take::<BTreeMap<String, String>>("options").unwrap_or_default() {
            target.set_option(&name, &value);
        }
        for (name, variable) in keys.take::<BTreeMap<String, String>>("options_env").unwrap_or_default() {
            target.set_secret(&name, keys.variable("options_env", &variable).unwrap_or_default());
        }
        target
    }

    pub fn read_keys(&mut self, keys: &mut Keys<'_>) {
        self.settings.default_scope = Scope { catalog: keys.take("catalog"), schema: keys.take("schema") };
        if !self.settings.product.is_embedded() {
            keys.take::<String>("username").inspect(|name| self.set_option("username", name));
            return keys.secret("password").map_or((), |password| self.set_secret("password", password));
        }
        for path in keys.take::<Vec<PathBuf>>("directories").unwrap_or_default() {
            self.grant_directory(&resolve(&path, keys.directory))
                .unwrap_or_else(|fault| keys.fault("directories", &fault));
        }
        if matches!(self.settings.product, Product::Chdb { .. }) {
            for host in keys.take::<Vec<String>>("hosts").unwrap_or_default() {
                self.grant_host(&host).unwrap_or_else(|fault| keys.fault("hosts", &fault));
            }
        }
    }
}

/// Applies the settings that hold for every such connection.
pub fn complete(connections: &mut [ConnectionConfig], values: &mut Values<'_>) {
    let libraries = [&DUCKDB_LIBRARY, &CHDB_LIBRARY].map(|setting| values.path(setting, false));
    let allow_unconfined = values.switch(&ALLOW_UNCONFINED);
    let mut unused: Vec<_> = values.all(&ALLOW_DIR).chain(values.all(&ALLOW_HOST)).collect();
    for ConnectionConfig { target, allowed, .. } in connections {
        unused.retain(|given| !given.sets(&ALLOW_HOST) || !matches!(target, Target::Sqlpad(_)));
        if let Target::Server(server) = target {
            server.allow(allowed);
        }
        let Target::Adbc(target) = target else { continue };
        let (library, takes) = match target.settings.product {
            Product::Duckdb { .. } => (&libraries[0], [true, false]),
            Product::Chdb { .. } => (&libraries[1], [true, true]),
            Product::Other { .. } => (&None, [false, false]),
        };
        for given in values.all(&ALLOW_DIR).filter(|_| takes[0]) {
            values.faults.check(&given.origin, target.grant_directory(&given.path()));
        }
        for given in values.all(&ALLOW_HOST).filter(|_| takes[1]) {
            given
                .value
                .split(',')
                .for_each(|host| _ = values.faults.check(&given.origin, target.grant_host(host.trim())));
        }
        unused.retain(|given| !takes[usize::from(given.sets(&ALLOW_HOST))]);
        if takes == [true, false] && !target.directories.is_empty() {
            allowed.extend(DUCKDB_READERS.into_iter().chain(super::duckdb::our_readers()).map(Into::into));
        }
        target.settings.library = library.as_ref().and_then(|path| std::path::absolute(path).ok());
        target.settings.allow_unconfined = allow_unconfined;
    }
    for given in unused {
        let engines = if given.sets(&ALLOW_HOST) { "chDB or SQLPad" } else { "DuckDB or chDB" };
        values.faults.add(&given.origin, format!("is for a {engines} connection, and there is none"));
    }
}

/// `HOST:PORT` in lower case, and its port.
pub fn listed_host(server: &str) -> Result<(String, u16), String> {
    let is_plain = |host: &str| {
        !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter))
    };
    let port = server.rsplit_once(':').filter(|(host, _)| is_plain(host)).and_then(|(_, port)| port.parse().ok());
    Ok((server.to_ascii_lowercase(), port.ok_or_else(|| format!("\"{server}\" is not HOST:PORT"))?))
}
