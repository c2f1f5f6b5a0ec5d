//! A named connection, from the command line or the file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sqlmoat_config::descriptions::Descriptions;
use sqlmoat_config::faults::Faults;
use sqlmoat_config::keys::Keys;
use sqlmoat_config::naming::{check_name, split_argument, to_name};
use sqlmoat_config::policy;
use sqlmoat_config::section::Section;
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::settings::Redaction;
use sqlmoat_contract::types::Fact;
use sqlmoat_files::{FileOptions, Pattern};
use sqlmoat_sqlite::SqliteSource;

use super::adbc::AdbcTarget;
use super::target::Target;

/// The connection of saved results, which is always there.
pub const SAVED: &str = "saved";

/// Options for the data files that each pattern matches.
pub type PerFile = Vec<(Pattern, FileOptions)>;

#[derive(Clone)]
pub struct ConnectionConfig {
    pub name: String,
    pub target: Target,
    /// Whether the operator ruled out every write.
    pub read_only: bool,
    /// Whether the agent may write. Until the settings are merged: whether it could, with `--allow-writes`.
    pub writable: bool,
    pub policy: Policy,
    pub redactions: Vec<Redaction>,
    pub descriptions: Descriptions,
    pub per_file: PerFile,
    /// What the guard is to let through.
    pub allowed: Vec<String>,
    /// What a profile reports of it.
    pub shown: Vec<Fact>,
    /// The files that it was read from, which no grant exposes.
    pub own_files: Vec<PathBuf>,
}

impl ConnectionConfig {
    pub fn sample() -> Self {
        Self::new("shop".into(), Target::Sample)
    }

    pub fn saved() -> Self {
        Self::new(SAVED.into(), Target::Saved)
    }

    pub(super) fn new(name: String, target: Target) -> Self {
        Self {
            name,
            target,
            read_only: false,
            writable: true,
            policy: Policy::default(),
            redactions: Vec::new(),
            descriptions: Descriptions::default(),
            per_file: PerFile::new(),
            allowed: Vec::new(),
            shown: Vec::new(),
            own_files: Vec::new(),
        }
    }

    /// The claims without which a caller cannot use it.
    pub fn claims(&self) -> Vec<String> {
        let mut claims = self.policy.claims.clone();
        if let Target::Server(server) = &self.target {
            claims.extend(server.claims());
        }
        claims
    }

    pub fn adbc(&self) -> Option<&AdbcTarget> {
        if let Target::Adbc(target) = &self.target { Some(target) } else { None }
    }

    pub fn adbc_mut(&mut self) -> Option<&mut AdbcTarget> {
        if let Target::Adbc(target) = &mut self.target { Some(target) } else { None }
    }

    /// None on any other engine.
    pub fn sqlite_source(&self, may_recover: bool) -> Option<SqliteSource> {
        let source = match &self.target {
            Target::Sample => SqliteSource::in_memory(crate::workers::sqlite::SAMPLE).expect("the sample is valid"),
            Target::Sqlite(path) => SqliteSource::file(path.clone(), may_recover),
            _ => return None,
        };
        Some(source.under(&self.policy))
    }

    /// Reads `[NAME=]TARGET`.
    pub fn from_argument(argument: &OsStr, faults: &mut Faults) -> Option<Self> {
        let (name, location) = split_argument(argument);
        let target = faults.check("target", Target::parse(location, Path::new("")))?;
        Some(Self::new(name.unwrap_or_else(|| to_name(&target.default_name())), target))
    }

    pub fn from_file(name: String, mut section: Section, directory: &Path, faults: &mut Faults) -> Option<Self> {
        check_name(&name, faults);
        let mut keys = Keys { section: &mut section, directory, faults, files: Vec::new() };
        let target = match keys.take("driver") {
            Some(driver) => Some(Target::Adbc(AdbcTarget::other(driver, &mut keys))),
            None => keys
                .section
                .require::<String>("url", keys.faults)
                .and_then(|url| keys.faults.check(&keys.section.origin("url"), Target::parse(url.as_ref(), directory))),
        };
        let read_only = keys.take("read_only").unwrap_or(false);
        let (policy, redactions) = (policy::read_keys(&mut keys), policy::read_redactions(&mut keys));
        // With no target it is not known which other keys belong.
        let mut connection = Self { read_only, writable: !read_only, policy, redactions, ..Self::new(name, target?) };
        match &mut connection.target {
            Target::Directory(_) | Target::DataFile { .. } => {
                connection.per_file = per_file(keys.section.section("files", keys.faults), keys.faults)
            }
            Target::Flight(settings) => super::flight::read_keys(settings, &mut keys),
            Target::Adbc(target) => {
                target.read_keys(&mut keys);
                if matches!(target.settings.product, sqlmoat_adbc::Product::Duckdb { .. }) {
                    connection.per_file = per_file(keys.section.section("files", keys.faults), keys.faults);
                }
            }
            Target::Server(server) => server.read_keys(&mut keys),
            Target::Sqlpad(settings) => super::sqlpad::read_keys(settings, &mut keys),
            _ => {}
        }
        if matches!(connection.target, Target::Flight(_) | Target::Adbc(_) | Target::Server(_) | Target::Sqlpad(_)) {
            let allowed: Vec<String> = keys.take("allow").unwrap_or_default();
            connection.allowed = allowed.iter().map(|name| name.to_lowercase()).collect();
        }
        connection.descriptions = Descriptions::read(&mut keys);
        connection.own_files = keys.files;
        section.finish(faults);
        Some(connection)
    }
}

fn per_file(mut files: Section, faults: &mut Faults) -> PerFile {
    let globs = files.keys();
    let entry = |glob: String| {
        let options = files.take(&glob, faults);
        faults.check(&files.origin(&glob), Pattern::try_from(glob.clone())).zip(options)
    };
    globs.into_iter().filter_map(entry).collect()
}
