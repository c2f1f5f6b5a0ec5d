//! The `sql-explorer` profile: sql-explorer's variables, as settings and a connection.

use std::path::Path;

use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::{Given, variable};
use sqlmoat_config::http_setting::{BEARER_TOKEN, PORT};
use sqlmoat_config::setting::{self, BLOCK, MAX_CELL_CHARS, MAX_RESULT_BYTES, TIMEOUT};
use sqlmoat_contract::policy::Policy;

use super::connection::ConnectionConfig;
use super::target::Target;

const DEFAULT_BLOCKED: [&str; 2] = ["customers.email", "customers.phone"];

const DATABASE: &str = "SQL_EXPLORER_DB";
const BLOCKED: &str = "SQL_EXPLORER_BLOCKED_COLUMNS";
const TRANSPORT: &str = "SQL_EXPLORER_TRANSPORT";
const HTTP_PORT: &str = "SQL_EXPLORER_PORT";
const TOKEN: &str = "SQL_EXPLORER_TOKEN";

pub fn is_configured() -> bool {
    [DATABASE, BLOCKED, TRANSPORT].into_iter().any(|name| variable(name).is_some())
}

pub fn apply(given: &mut Vec<Given>, connections: &mut Vec<ConnectionConfig>, faults: &mut Faults) {
    given.push(Given::new(&TIMEOUT, "5", "the profile"));
    // sql-explorer caps only the rows.
    given.extend([&MAX_RESULT_BYTES, &MAX_CELL_CHARS].map(|setting| Given::new(setting, "8000000", "the profile")));
    match variable(TRANSPORT).as_deref().map(str::trim) {
        None | Some("stdio") => {}
        Some("streamable-http") => given.push(Given::new(&setting::TRANSPORT, "http", TRANSPORT)),
        Some(other) => faults.add(TRANSPORT, format!("must be stdio or streamable-http, not \"{other}\"")),
    }
    given.push(Given::new(&PORT, variable(HTTP_PORT).unwrap_or("8000".into()), HTTP_PORT));
    given.extend(variable(TOKEN).map(|token| Given::new(&BEARER_TOKEN, token, TOKEN)));
    if connections.is_empty() {
        let target = variable(DATABASE).map_or(Ok(Target::Sample), |path| Target::parse(path.as_ref(), Path::new("")));
        connections
            .extend(faults.check(DATABASE, target).map(|target| ConnectionConfig::new(target.default_name(), target)));
    }
    match (variable(BLOCKED), connections.as_mut_slice()) {
        (_, []) => {}
        (Some(names), [_]) => given.push(Given::new(&BLOCK, names, BLOCKED)),
        (None, [only]) => {
            for name in DEFAULT_BLOCKED {
                let mut trial = Policy::default();
                trial.block(name).expect("it is TABLE.COLUMN");
                if only.sqlite_source(false).is_some_and(|source| source.under(&trial).policy_faults().is_empty()) {
                    given.push(Given::new(&BLOCK, name, "the profile"));
                }
            }
        }
        _ => faults.add("--profile", "sql-explorer serves one connection"),
    }
}
