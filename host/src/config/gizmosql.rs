//! The `gizmosql` profile: gizmosql-mcp's variables, as settings and connections.

use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::{self, Given, NO_TIMEOUT, parse_switch};
use sqlmoat_config::http_setting::*;
use sqlmoat_config::naming::check_name;
use sqlmoat_config::setting::{ALLOW_WRITES, MAX_CELL_CHARS, MAX_ROWS, Setting, TIMEOUT};
use sqlmoat_contract::types::{Fact, Scope};
use sqlmoat_flight::{Address, Auth, Remedies, Settings};

use super::connection::ConnectionConfig;
use super::flight::DEFAULT_OAUTH_PORT;
use super::target::Target;

const PREFIX: &str = "GIZMOSQL_";
/// Each has the same name there, after `MCP_`.
const OVER_HTTP: [&Setting; 12] = [
    &BEARER_TOKEN,
    &PUBLIC_URL,
    &OAUTH_ISSUER,
    &OAUTH_AUDIENCE,
    &OAUTH_SCOPES,
    &OAUTH_AUTHORIZED_EMAILS,
    &OAUTH_TOKEN_PROXY,
    &OAUTH_JWKS_URI,
    &OAUTH_USER_CLAIM,
    &OAUTH_ALLOW_INSECURE,
    &SESSION_IDLE_SECONDS,
    &MAX_SESSIONS,
];

fn variable(name: &str) -> Option<String> {
    given::variable(&format!("{PREFIX}{name}"))
}

fn parsed<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>, faults: &mut Faults) -> Option<T> {
    faults.check(&format!("{PREFIX}{name}"), parse(variable(name)?.trim()))
}

fn port(text: &str) -> Result<u16, String> {
    text.parse().ok().filter(|port| *port > 0).ok_or_else(|| format!("must be a port, not \"{text}\""))
}

pub fn is_configured() -> bool {
    ["HOST", "2_HOST", "3_HOST", "CONNECTIONS"].iter().any(|name| variable(name).is_some())
}

/// sqlmoat's own flags, variables and file win over these. So do its connections, if it has any.
pub fn apply(given: &mut Vec<Given>, connections: &mut Vec<ConnectionConfig>, faults: &mut Faults) {
    let timeout = variable("QUERY_TIMEOUT_SECONDS")
        .map_or("60".into(), |seconds| if seconds.trim() == "0" { NO_TIMEOUT.into() } else { seconds });
    let shared = [(&ALLOW_WRITES, "ALLOW_WRITES"), (&MAX_ROWS, "MAX_ROWS"), (&MAX_CELL_CHARS, "MAX_CELL_CHARS")];
    let values = shared.into_iter().filter_map(|(setting, name)| Some((setting, name, variable(name)?)));
    for (setting, name, value) in values.chain([(&TIMEOUT, "QUERY_TIMEOUT_SECONDS", timeout)]) {
        given.push(Given::new(setting, value, format!("{PREFIX}{name}")));
    }
    for setting in OVER_HTTP {
        let name = format!("MCP_{}", setting.key().to_uppercase());
        given.extend(variable(&name).map(|value| Given::new(setting, value, format!("{PREFIX}{name}"))));
    }
    if connections.is_empty() {
        *connections = from_variables(faults);
    }
    // An idle session is always checked before it is used, which meets any interval.
    let refresh = parsed(
        "SESSION_REFRESH_SECONDS",
        |text| text.parse::<u32>().map_err(|_| "must be a whole number".into()),
        faults,
    );
    for connection in connections {
        if let Target::Flight(settings) = &mut connection.target {
            settings.lenient_scope = true;
            connection.shown = shown(settings, refresh);
        }
    }
}

fn from_variables(faults: &mut Faults) -> Vec<ConnectionConfig> {
    let sso = parsed("ENABLE_SSO", parse_switch, faults).unwrap_or(false);
    let fixed = [
        ("", variable("CONNECTION_NAME"), "default"),
        ("2_", variable("2_NAME"), "server2"),
        ("3_", variable("3_NAME"), "server3"),
    ];
    let mut slots: Vec<_> = fixed
        .into_iter()
        .filter(|(slot, ..)| variable(&format!("{slot}HOST")).is_some())
        .map(|(slot, name, default)| (slot.to_owned(), name.unwrap_or(default.into())))
        .collect();
    for name in variable("CONNECTIONS").unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let slot = name.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + "_";
        slots.push((slot.clone(), variable(&format!("{slot}NAME")).unwrap_or(name.into())));
    }
    if slots.is_empty() {
        faults.add("GIZMOSQL_HOST", "is not set, and no target is given");
    }
    slots.into_iter().filter_map(|(slot, name)| connection(&slot, name.trim(), sso, faults)).collect()
}

fn connection(slot: &str, name: &str, sso: bool, faults: &mut Faults) -> Option<ConnectionConfig> {
    check_name(name, faults);
    let key = |suffix: &str| format!("{slot}{suffix}");
    let [plaintext, skip_verify] =
        ["PLAINTEXT", "TLS_SKIP_VERIFY"].map(|suffix| parsed(&key(suffix), parse_switch, faults).unwrap_or(false));
    let [own_port, oauth_port] = ["PORT", "OAUTH_PORT"].map(|suffix| parsed(&key(suffix), port, faults));
    let credentials = variable(&key("USERNAME")).zip(variable(&key("PASSWORD")));
    let auth = match credentials {
        meanwhile if sso => Ok(Auth::Sso { port: oauth_port.unwrap_or(DEFAULT_OAUTH_PORT), meanwhile }),
        Some((username, password)) => Ok(Auth::Password { username, password }),
        None => Err(format!("and {PREFIX}{} are both needed, unless GIZMOSQL_ENABLE_SSO is on", key("PASSWORD"))),
    };
    let auth = faults.check(&format!("{PREFIX}{}", key("USERNAME")), auth);

    let address = variable(&key("HOST")).ok_or("is not set").and_then(|host| {
        let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host };
        let port = own_port.map(|port| format!(":{port}")).unwrap_or_default();
        Address::parse(&format!("grpc{}://{}{port}", if plaintext { "" } else { "+tls" }, host.trim()))
            .map_err(|_| "must be a host's name or address")
    });
    let mut settings = Settings::new(faults.check(&format!("{PREFIX}{}", key("HOST")), address)?);
    settings.auth = auth?;
    settings.tls.skip_verify = skip_verify;
    let [plaintext, skip_verify] = ["PLAINTEXT", "TLS_SKIP_VERIFY"].map(|suffix| format!("{PREFIX}{}", key(suffix)));
    settings.remedies = Remedies {
        plaintext: format!("set {plaintext}=true"),
        tls: format!("unset {plaintext}"),
        trust: format!("set SSL_CERT_FILE, or else {skip_verify}=true"),
    };
    settings.default_scope =
        Scope { catalog: variable(&key("DEFAULT_CATALOG")), schema: variable(&key("DEFAULT_SCHEMA")) };
    Some(ConnectionConfig::new(name.into(), Target::Flight(Box::new(settings))))
}

/// What gizmosql-mcp tells the agent about a connection.
fn shown(settings: &Settings, refresh: Option<u32>) -> Vec<Fact> {
    let user = match &settings.auth {
        Auth::Password { username, .. } | Auth::Sso { meanwhile: Some((username, _)), .. } => Some(username.clone()),
        _ => None,
    };
    let facts = [
        ("host", Some(settings.address.host.clone())),
        ("port", Some(settings.address.port.to_string())),
        ("tls", Some(settings.address.tls.to_string())),
        ("tls_skip_verify", Some(settings.tls.skip_verify.to_string())),
        ("auth", Some(settings.auth.method().into())),
        ("user", user),
        ("default_catalog", settings.default_scope.catalog.clone()),
        ("default_schema", settings.default_scope.schema.clone()),
        ("session_refresh_seconds", refresh.map(|seconds| seconds.to_string())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(Fact { name: name.into(), value: value? })).collect()
}
