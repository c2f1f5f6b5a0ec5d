//! A named connection, from the command line or the file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::settings::Redaction;
use sqlmoat_contract::types::Fact;
use sqlmoat_files::{FileOptions, Pattern};
use sqlmoat_sqlite::SqliteSource;

use super::adbc::AdbcTarget;
use super::faults::Faults;
use super::keys::Keys;
use super::section::Section;
use super::target::{Target, resolve};
use crate::descriptions::Descriptions;
use crate::models::Models;

const MAX_NAME_CHARS: usize = 64;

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
        // A file or directory may have `=` in its own name.
        let named = argument.to_str().filter(|text| !Path::new(text).exists()).and_then(|text| text.split_once('='));
        let (name, location) = match named {
            Some((name, location)) if is_name(name) => (Some(name.to_owned()), OsStr::new(location)),
            _ => (None, argument),
        };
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
        let (policy, redactions) = (super::policy::read_keys(&mut keys), super::policy::read_redactions(&mut keys));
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
        connection.descriptions = Descriptions::new(keys.take("descriptions").unwrap_or_default(), models(&mut keys));
        connection.own_files = keys.files;
        section.finish(faults);
        Some(connection)
    }
}

fn models(keys: &mut Keys<'_>) -> Models {
    let mut models = Models::default();
    for path in keys.take::<Vec<PathBuf>>("models").unwrap_or_default() {
        let path = resolve(&path, keys.directory);
        if let Err(fault) = models.add_file(&path) {
            keys.fault("models", &format!("{}: {fault}", path.display()));
        }
        keys.files.push(path);
    }
    models
}

pub fn check_name(name: &str, faults: &mut Faults) {
    if !is_name(name) {
        faults
            .add(&format!("connection \"{name}\""), format!("a name is 1 to {MAX_NAME_CHARS} letters, digits and ._-"));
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

fn fits_name(letter: char) -> bool {
    letter.is_alphanumeric() || "._-".contains(letter)
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && text.chars().all(fits_name)
}

fn to_name(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).map(|letter| if fits_name(letter) { letter } else { '_' }).collect()
}
