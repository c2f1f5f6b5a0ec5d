//! A SQLite file, with its policy and its descriptions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlmoat_config::descriptions::Descriptions;
use sqlmoat_config::drafts::Destination;
use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::variable;
use sqlmoat_config::keys::Keys;
use sqlmoat_config::naming::{check_name, split_argument, to_name};
use sqlmoat_config::paths::{SQLITE_HEADER, read_header, resolve};
use sqlmoat_config::policy;
use sqlmoat_config::section::Section;
use sqlmoat_config::slots::{ENDINGS, SLOTS};
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::settings::Redaction;
use sqlmoat_contract::types::{Dialect, Scope};
use sqlmoat_contract::{Call, Lexicon, Source};
use sqlmoat_sqlite::SqliteSource;

use crate::control::Form;

const ONLY_SQLITE: &str = "a component reads only SQLite files; use the sqlmoat binary";

/// A connection as the operator described it.
#[derive(Default)]
pub struct ConnectionConfig {
    pub name: String,
    path: PathBuf,
    pub policy: Policy,
    redactions: Vec<Redaction>,
    descriptions: Descriptions,
}

/// A connection that the guest may open.
pub struct Granted {
    pub name: String,
    /// It holds the policy.
    pub source: SqliteSource,
    /// The claims without which a caller cannot use it.
    pub claims: Vec<String>,
    pub redactions: Vec<Redaction>,
    pub descriptions: Descriptions,
    pub lexicon: Lexicon,
}

impl ConnectionConfig {
    /// Reads `[NAME=]FILE`.
    pub fn from_argument(origin: &str, argument: &str, faults: &mut Faults) -> Option<Self> {
        let (name, location) = split_argument(argument.as_ref());
        let path = faults.check(origin, find_file(&location.to_string_lossy(), Path::new("")))?;
        let name = name.unwrap_or_else(|| to_name(&path.file_stem().unwrap_or_default().to_string_lossy()));
        Some(Self { name, path, ..Self::default() })
    }

    /// Reads `SQLMOAT_SERVER_1` and the rest.
    pub fn from_variables(faults: &mut Faults) -> Vec<Self> {
        let mut connections = Vec::new();
        for slot in SLOTS {
            for ending in ENDINGS {
                let name = format!("{slot}{ending}");
                match variable(&name) {
                    Some(target) if ending.is_empty() => {
                        connections.extend(Self::from_argument(&name, target.trim(), faults))
                    }
                    Some(_) => faults.add(&name, format!("is for a server, and {ONLY_SQLITE}")),
                    None => {}
                }
            }
        }
        connections
    }

    pub fn from_file(name: String, mut section: Section, directory: &Path, faults: &mut Faults) -> Option<Self> {
        check_name(&name, faults);
        section.refuse("driver", ONLY_SQLITE, faults);
        let url: String = section.require("url", faults)?;
        let path = faults.check(&section.origin("url"), find_file(&url, directory))?;
        // Whatever it says, the connection is read-only.
        section.take::<bool>("read_only", faults);
        let mut keys = Keys { section: &mut section, directory, faults, files: Vec::new() };
        let (policy, redactions) = (policy::read_keys(&mut keys), policy::read_redactions(&mut keys));
        let descriptions = Descriptions::read(&mut keys);
        section.finish(faults);
        Some(Self { name, path, policy, redactions, descriptions })
    }

    /// Checks the rules and the descriptions against the database.
    pub fn grant(self, form: Form, timeout: Duration, faults: &mut Faults) -> Granted {
        let Self { name, path, mut policy, redactions, descriptions } = self;
        let mut found = policy.faults();
        // These forms may get a new instance for each call, and with it a new key.
        if form != Form::Stdio && policy.hash_key.is_empty() && policy::hashed_tables(&policy).next().is_some() {
            found.push("a hash needs hash_key_env or hash_key_file here, or it would differ from call to call".into());
        }
        if !policy.tables.is_empty() {
            found.extend(policy::finish(&mut policy, Dialect::Sqlite).err());
        }
        let source = SqliteSource::file(path, false).under(&policy);
        if found.is_empty() {
            found = misfits(&name, &source, &descriptions, timeout);
        }
        found.iter().for_each(|fault| faults.add(&name, fault));
        Granted { name, source, claims: policy.claims, redactions, descriptions, lexicon: Lexicon::default() }
    }
}

/// The rules and descriptions that do not fit the database. One that cannot be read just now, as while it is being
/// written, is served all the same, since each call checks the rules again.
fn misfits(name: &str, source: &SqliteSource, descriptions: &Descriptions, timeout: Duration) -> Vec<String> {
    let faults = source.policy_faults();
    if !faults.is_empty() || descriptions.is_empty() {
        return faults;
    }
    let connection = source.connect(&Call::new(timeout), &Scope::DEFAULT);
    connection.and_then(|mut connection| descriptions.faults(connection.as_mut())).unwrap_or_else(|error| {
        eprintln!("sqlmoat: {name}: its rules and descriptions could not be checked: {}", error.reason());
        Vec::new()
    })
}

fn find_file(location: &str, directory: &Path) -> Result<PathBuf, String> {
    // Only the scheme is shown, since the rest may hold a password.
    if let Some((scheme, _)) = location.split_once("://") {
        return Err(format!("{scheme}:// is no file's path, and {ONLY_SQLITE}"));
    }
    let path = resolve(location.as_ref(), directory);
    let fault = match path.symlink_metadata() {
        Err(error) => format!("{error}. Has the runtime opened its directory?"),
        // A log or journal would lie beside a symlink's target, where it is not looked for.
        Ok(found) if !found.is_file() => "is not a plain file".into(),
        Ok(_) => match read_header(&path) {
            // SQLite writes nothing to a new database until it has a table.
            Ok(header) if header == SQLITE_HEADER || header.is_empty() => return Ok(path),
            Ok(_) => format!("is not a database of SQLite's, and {ONLY_SQLITE}"),
            Err(error) => error.to_string(),
        },
    };
    Err(format!("{}: {fault}", path.display()))
}

impl Destination for ConnectionConfig {
    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn has_schemas(&self) -> bool {
        false
    }

    fn is_guarded(&self) -> bool {
        false
    }

    fn takes_writes(&self) -> bool {
        false
    }
}
