//! A SQLPad connection's settings, and the `sqlpad` profile: sqlpad-mcp's variables and flags.

use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::{Given, Values, variable};
use sqlmoat_config::keys::Keys;
use sqlmoat_config::setting::*;
use sqlmoat_contract::settings::Profile;
use sqlmoat_contract::sqlpad_types::Rights;
use sqlmoat_contract::types::Fact;
use sqlmoat_sqlpad::Settings;
use url::Url;

use super::adbc::listed_host;
use super::connection::ConnectionConfig;
use super::target::Target;

const VARIABLES: [(&Setting, &str); 5] = [
    (&BASE_URL, "SQLPAD_BASE_URL"),
    (&ALLOW_WRITES, "SQLPAD_ALLOW_WRITES"),
    (&ALLOW_ADMIN, "SQLPAD_ALLOW_ADMIN"),
    (&MAX_ROWS, "SQLPAD_MAX_ROWS"),
    (&TIMEOUT_MS, "SQLPAD_TIMEOUT_MS"),
];
const TOKEN_VARIABLE: &str = "SQLPAD_SERVICE_TOKEN";
/// How much longer than its polling a call may take, to fetch the results.
const FETCH_SECONDS: u32 = 8;

/// `http[s]://host[:port][/subpath][?connection=ID]`. No message holds the address, which may hold a secret.
pub fn from_url(text: &str) -> Result<Settings, String> {
    let mut url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or("is not an http or https address")?;
    let only = url.query_pairs().find(|(key, _)| key == "connection").map(|(_, id)| id.into());
    if url.authority().contains('@')
        || url.fragment().is_some()
        || url.query_pairs().count() > usize::from(only.is_some())
    {
        return Err(format!("takes a host, a path and ?connection=ID; the token goes in {TOKEN_VARIABLE}"));
    }
    url.set_query(None);
    Ok(Settings {
        base_url: url.as_str().trim_end_matches('/').into(),
        token: String::new(),
        roots: None,
        only,
        rights: Rights { saved_queries: false, admin: false },
        hosts: Vec::new(),
        has_policy: false,
    })
}

pub fn read_keys(settings: &mut Settings, keys: &mut Keys<'_>) {
    settings.token = keys.secret("token").unwrap_or_default();
    settings.roots = super::flight::read_pem(keys, "ca_file");
}

pub fn is_configured(given: &[Given]) -> bool {
    variable(VARIABLES[0].1).is_some() || given.iter().any(|given| given.sets(&BASE_URL))
}

pub fn apply(given: &mut Vec<Given>, connections: &mut Vec<ConnectionConfig>, faults: &mut Faults) {
    given.extend(VARIABLES.iter().filter_map(|(setting, name)| Some(Given::new(setting, variable(name)?, *name))));
    let mut values = Values { given, faults };
    let seconds = wait_ms(&mut values).div_ceil(1000) + FETCH_SECONDS;
    if connections.is_empty() && values.is_given(&BASE_URL) {
        let target = values.get(&BASE_URL, from_url).map(|settings| Target::Sqlpad(settings.into()));
        connections.extend(target.map(|target| ConnectionConfig::new("sqlpad".into(), target)));
    } else if !matches!(connections.as_slice(), [ConnectionConfig { target: Target::Sqlpad(_), .. }]) {
        faults.add("--profile", "sqlpad serves one SQLPad server; set SQLPAD_BASE_URL");
    }
    given.extend(
        [(&TIMEOUT, seconds), (&MAX_CELL_CHARS, 10_000)]
            .map(|(setting, value)| Given::new(setting, value.to_string(), "the profile")),
    );
}

fn wait_ms(values: &mut Values<'_>) -> u32 {
    values.number(&TIMEOUT_MS, 1..=86_000_000)
}

/// A fault in them has been reported by [`apply`].
pub fn options(given: &[Given]) -> Vec<Fact> {
    vec![Fact::new("timeout_ms", wait_ms(&mut Values { given, faults: &mut Faults::default() }).to_string())]
}

/// Gives each SQLPad connection its token and its rights.
pub fn complete(connections: &mut [ConnectionConfig], profile: Profile, values: &mut Values<'_>) {
    let in_profile = profile == Profile::Sqlpad;
    let sql_writes = values.allows_writes(&ALLOW_SQL_WRITES);
    let admin = values.switch(&ALLOW_ADMIN);
    let rights = Rights { saved_queries: in_profile && values.allows_writes(&ALLOW_WRITES), admin };
    let mut unused = vec![&TOKEN, &ALLOW_SQL_WRITES];
    for connection in connections {
        let Target::Sqlpad(settings) = &mut connection.target else { continue };
        unused.clear();
        if settings.token.is_empty() {
            settings.token = values.text(&TOKEN).or_else(|| variable(TOKEN_VARIABLE)).unwrap_or_default().trim().into();
        }
        if settings.token.is_empty() || !settings.token.bytes().all(|byte| byte.is_ascii_graphic()) {
            values.faults.add(&connection.name, format!("needs a service token, as one word, in {TOKEN_VARIABLE}"));
        }
        for given in values.all(&ALLOW_HOST) {
            settings.hosts.extend(given.value.split(',').filter_map(|host| {
                values.faults.check(&given.origin, listed_host(host.trim()).map(|(server, _)| server))
            }));
        }
        settings.rights = Rights { saved_queries: rights.saved_queries && !connection.read_only, ..rights };
        settings.has_policy = !connection.policy.tables.is_empty();
        connection.writable &= sql_writes;
    }
    unused.extend([&BASE_URL, &ALLOW_ADMIN, &TIMEOUT_MS].into_iter().filter(|_| !in_profile));
    for given in unused.into_iter().flat_map(|setting| values.all(setting)).collect::<Vec<_>>() {
        values.faults.add(&given.origin, "is for a SQLPad connection or the sqlpad profile");
    }
}
