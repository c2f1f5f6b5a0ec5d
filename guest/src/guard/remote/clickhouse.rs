//! What ClickHouse's SQL can reach. A table function can stand almost anywhere in it, so each is judged by name alone.

use super::Tokens;
use super::lexer::Kind;
use super::words::is_in;
use crate::guard::Guard;
use crate::problem::{Result, bail};

/// They read nothing but their arguments and the database's own tables.
pub(super) const SAFE_TABLE_FUNCTIONS: &str = "format fuzzjson fuzzquery generate_series generaterandom generateseries loop \
    mergetreeindex mergetreeprojection null numbers numbers_mt primes values view zeros zeros_mt";
/// Their first argument is a path.
const FILE_READERS: [&str; 3] = ["deltalakelocal", "file", "iceberglocal"];
/// Their first argument is a server, which has this port unless it names one. A URL's scheme says the port.
const SERVER_READERS: [(&str, u16); 12] = [
    ("deltalake", 0),
    ("deltalakes3", 0),
    ("gcs", 0),
    ("iceberg", 0),
    ("icebergs3", 0),
    ("mongodb", 27017),
    ("mysql", 3306),
    ("postgresql", 5432),
    ("remote", 9000),
    ("remotesecure", 9440),
    ("s3", 0),
    ("url", 0),
];
const OTHER_READERS: &str = "aiclassify aiembed aiextract aigenerate aitranslate arrowflight arrowstream catboostevaluate \
    clusterallreplicas cosn eval executable filesystem hive jdbc merge odbc oss python redis sqlite ytsaurus";
const OTHER_FAMILIES: [&str; 7] = ["azureblob", "deltalake", "hdfs", "hudi", "iceberg", "paimon", "prometheus"];
/// The others show other callers' SQL, or the machine.
const SYSTEM_TABLES: &str = "aggregate_function_combinators collations columns data_skipping_indices data_type_families \
    databases formats functions keywords numbers numbers_mt one parts parts_columns settings table_engines table_functions \
    tables time_zones zeros";
/// Parts of the names of settings that hold a limit or an address.
const FIXED_SETTINGS: [&str; 12] = [
    "allow_ddl",
    "endpoint",
    "execution_time",
    "external",
    "log_comment",
    "max_result",
    "memory",
    "overflow_mode",
    "readonly",
    "redirect",
    "temporary_data",
    "url",
];
const PLAIN_ENGINES: [&str; 7] = ["atomic", "join", "log", "memory", "null", "set", "mergetree"];

/// Whether [`check`] judges this table function by its arguments.
pub(super) fn is_reader(name: &str) -> bool {
    FILE_READERS.contains(&name) || SERVER_READERS.iter().any(|(reader, _)| *reader == name)
}

pub(super) fn check(tokens: &Tokens, guard: &Guard) -> Result<()> {
    let mut in_settings = false;
    for (at, name) in (0..tokens.0.len()).filter_map(|at| Some((at, tokens.name(at)?))) {
        in_settings |= name == "settings";
        let named_next = |symbol| tokens.name(at + 1 + usize::from(tokens.is(at + 1, symbol)));
        match name {
            _ if guard.allows(name) => {}
            _ if tokens.is(at + 1, '(') => check_call(tokens, at, name, guard)?,
            "system"
                if tokens.is(at + 1, '.')
                    && !named_next('.').is_some_and(|table| is_in(SYSTEM_TABLES, table) || guard.allows(table)) =>
            {
                bail!(
                    "Refused: these system tables can be read: {}.",
                    SYSTEM_TABLES.split_whitespace().collect::<Vec<_>>().join(", ")
                )
            }
            "processlist" => bail!("Refused: the process list shows other callers' SQL."),
            "engine" if ["create", "alter"].contains(&tokens.word(0)) && !tokens.is(at + 2, ',') => {
                let engine = named_next('=').unwrap_or_default();
                let is_column = !tokens.is(at + 1, '=') && tokens.within_brackets(at);
                if !is_column && !guard.allows(engine) && !PLAIN_ENGINES.iter().any(|plain| engine.ends_with(plain)) {
                    bail!(
                        "Refused: the engine {engine} may reach beyond the database. The operator can allow it by name."
                    );
                }
            }
            _ if in_settings && tokens.is(at + 1, '=') && FIXED_SETTINGS.iter().any(|part| name.contains(part)) => {
                bail!("Refused: the setting {name} is the operator's.")
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_call(tokens: &Tokens, at: usize, name: &str, guard: &Guard) -> Result<()> {
    if !is_reader(name) {
        if is_in(OTHER_READERS, name)
            || name.ends_with("cluster")
            || OTHER_FAMILIES.iter().any(|family| name.starts_with(family))
        {
            bail!("Refused: {name}() may reach files, programs or the network. The operator can allow it by name.");
        }
        return Ok(());
    }
    let has_named_arguments = (at..tokens.after_brackets(at + 1)).any(|place| tokens.is(place, '='));
    let place = match tokens.kind(at + 2) {
        Some(Kind::Text(place))
            if (tokens.is(at + 3, ',') || tokens.is(at + 3, ')')) && !place.contains('\\') && !has_named_arguments =>
        {
            place
        }
        _ => bail!("Refused: {name}() must start with one plain string, and takes no named arguments here."),
    };
    match SERVER_READERS.iter().find(|(reader, _)| *reader == name) {
        Some((_, port)) => check_server(place, *port, guard),
        None => check_path(place, guard),
    }
}

/// The system is what holds a pattern or a link to the grant. This refuses what is plainly outside it.
fn check_path(path: &str, guard: &Guard) -> Result<()> {
    if guard.directories.is_empty() {
        bail!(
            "Refused: no file is granted. The operator can grant a directory with --allow-dir or CHDB_MCP_FILE_ALLOWLIST."
        );
    }
    let within = |directory: &String| path.strip_prefix(directory.trim_end_matches('/'))?.strip_prefix('/');
    let rest = if path.starts_with('/') {
        guard.directories.iter().find_map(within)
    } else {
        Some(path.trim_start_matches("./"))
    };
    let is_plain = |rest: &str| !rest.contains("://") && !rest.split(['/', '{', ',']).any(|part| part.starts_with('.'));
    if !rest.is_some_and(is_plain) {
        bail!("Refused: {path} is hidden, or is not within the granted directories: {}.", guard.directories.join(", "));
    }
    Ok(())
}

fn check_server(address: &str, usual_port: u16, guard: &Guard) -> Result<()> {
    let (port, authority) = match address.split_once("://") {
        Some((scheme, rest)) => {
            let port = match scheme {
                "http" => 80,
                "https" => 443,
                "mongodb" if !rest.contains('?') => 27017,
                _ => bail!("Refused: write the server's own http:// or https:// address."),
            };
            (port, rest.split('/').next().unwrap_or_default())
        }
        None => (usual_port, address),
    };
    let authority = authority.to_ascii_lowercase();
    // Only an exact match passes, so no list, pattern or user name can.
    if !guard.hosts.iter().any(|host| *host == authority || *host == format!("{authority}:{port}")) {
        bail!("Refused: the server {authority} is not granted. The operator can grant it with --allow-host HOST:PORT.");
    }
    Ok(())
}
