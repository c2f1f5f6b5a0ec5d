//! A component's settings. They are read by the binary's own code, from the same flags, variables and file.

mod access;
mod command_line;
mod connection;
mod unsupported;

use std::sync::Arc;

use sqlmoat_config::drafts;
use sqlmoat_config::faults::Faults;
use sqlmoat_config::file::{self, File};
use sqlmoat_config::given::{self, Given, Values};
use sqlmoat_config::limits::Limits;
use sqlmoat_config::naming::check_distinct;
use sqlmoat_config::policy::add_blocks;
use sqlmoat_config::published::Published;
use sqlmoat_config::setting::{BUILTIN_TOOLS, CONFIG};
use sqlmoat_contract::Claims;
use sqlmoat_contract::settings::Profile;

pub use self::access::Access;
use self::connection::ConnectionConfig;
pub use self::connection::Granted;
use crate::control::Form;

/// The exit code for wrong settings, as the binary has it.
const BAD_SETTINGS: u8 = 2;

pub struct Config {
    /// The first is the default.
    pub connections: Vec<Granted>,
    pub published: Vec<Published>,
    pub builtin_tools: bool,
    pub limits: Limits,
    /// The claims of a caller whose token gives none.
    pub fixed_claims: Arc<Claims>,
    /// None unless it serves HTTP.
    pub access: Option<Access>,
}

impl Config {
    /// Fails with the exit code, once it has said why.
    pub fn read(form: Form) -> Result<Self, u8> {
        // In the other forms the arguments, if there are any, are the runtime's own.
        let (targets, flags) = if form == Form::Stdio { command_line::read()? } else { Default::default() };
        Self::load(form, &targets, flags).map_err(|faults| {
            eprintln!("sqlmoat cannot start:\n  - {}", faults.join("\n  - "));
            BAD_SETTINGS
        })
    }

    fn load(form: Form, targets: &[String], flags: Vec<Given>) -> Result<Self, Vec<String>> {
        let mut faults = Faults::default();
        let mut given = given::with_environment(flags, &mut faults);
        let file = match (Values { given: &given, faults: &mut faults }).path(&CONFIG, false) {
            Some(path) => file::read(&path, ConnectionConfig::from_file, &mut faults),
            None => File::default(),
        };
        unsupported::refuse_sections(form, &file, &mut faults);
        given.extend(file.given);
        unsupported::refuse_options(form, &given, &mut faults);

        let mut connections: Vec<_> = targets
            .iter()
            .filter_map(|target| ConnectionConfig::from_argument("target", target, &mut faults))
            .collect();
        connections.extend(ConnectionConfig::from_variables(&mut faults));
        connections.extend(file.connections);
        if connections.is_empty() && !faults.any() {
            faults.add("SQLMOAT_SERVER_1", "is not set, and no SQLite file is named in any other way");
        }
        if connections.is_empty() {
            return Err(faults.into());
        }
        check_distinct(connections.iter().map(|connection| &connection.name), &mut faults);
        add_blocks(connections.iter_mut().map(|connection| &mut connection.policy).collect(), &given, &mut faults);
        let published = drafts::complete(file.drafts, &connections, Profile::Native, &mut faults);

        let mut values = Values { given: &given, faults: &mut faults };
        let limits = Limits::read(&mut values);
        let builtin_tools = values.switch(&BUILTIN_TOOLS);
        let fixed_claims = Arc::new(values.fixed_claims());
        let access = if form == Form::Http { Access::read(&mut values, &file.callers, &fixed_claims) } else { None };
        if !builtin_tools && published.is_empty() && !faults.any() {
            faults.add("builtin_tools", "is false, but nothing is published");
        }
        let connections =
            connections.into_iter().map(|connection| connection.grant(form, limits.timeout, &mut faults)).collect();
        faults.or_else(Self { connections, published, builtin_tools, limits, fixed_claims, access })
    }
}
