//! The current connection and schema, which this profile keeps for its caller.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{reply, reply_of_fields, reply_of_list};
use crate::arguments::Arguments;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::problem::{ProblemKind, Result, bail};
use crate::render::cell_text;
use crate::source::{self, Source};
use crate::tools::login_sso;
use crate::wit::mcp::ToolResult;
use crate::wit::settings::{self, Grant};
use crate::wit::types::{Scope, SignIn, Statement};
use crate::wit::{caller_state, profiles};

#[derive(Default, Serialize, Deserialize)]
struct State {
    current: Option<String>,
    /// For each connection that has been used, the catalog and schema that were chosen.
    used: BTreeMap<String, [Option<String>; 2]>,
}

impl State {
    fn load() -> Self {
        serde_json::from_str(&caller_state::load()).unwrap_or_default()
    }

    fn update(change: impl FnOnce(&mut Self)) {
        let mut state = Self::load();
        change(&mut state);
        caller_state::store(&json!(state).to_string());
    }
}

pub(super) fn grant(arguments: &Arguments) -> Result<Grant> {
    let named = arguments.text("connection")?.filter(|name| !name.trim().is_empty());
    grants::find(named.or(State::load().current.as_deref()))
}

/// The connection that a call means, in the schema that was chosen for it.
pub(super) fn open(arguments: &Arguments) -> Result<Source> {
    let grant = grant(arguments)?;
    let chosen = State::load().used.remove(&grant.name);
    let [catalog, schema] = chosen.clone().unwrap_or_default();
    let source = Source::open(grant, &Scope { catalog, schema })?;
    if chosen.is_none() {
        source.catalog.dialect()?;
        State::update(|state| _ = state.used.entry(source.grant.name.clone()).or_default());
    }
    Ok(source)
}

fn shown(grant: &Grant, name: &str) -> Value {
    let facts = profiles::connection_facts(&grant.name);
    let text = facts.iter().find(|fact| fact.name == name).map(|fact| fact.value.as_str());
    match text {
        Some(literal) if ["port", "tls", "tls_skip_verify", "session_refresh_seconds"].contains(&name) => {
            literal.parse().unwrap_or_default()
        }
        text => text.into(),
    }
}

fn connections() -> Result<(String, Vec<Value>)> {
    let state = State::load();
    let current = grants::find(state.current.as_deref())?.name;
    let describe = |grant: &Grant| {
        let mut fields = json!({"name": grant.name});
        for name in ["host", "port", "tls", "auth", "default_catalog", "default_schema"] {
            fields[name] = shown(grant, name);
        }
        (fields["current"], fields["connected"]) =
            ((grant.name == current).into(), state.used.contains_key(&grant.name).into());
        fields
    };
    let connections = grants::browsable(grants::all()).map(describe).collect();
    Ok((current, connections))
}

pub(super) fn list_connections(_: &Arguments) -> Result<ToolResult> {
    let (current, connections) = connections()?;
    reply_of_list("connections", json!({"current": current, "connections": connections}))
}

pub(super) fn use_connection(arguments: &Arguments) -> Result<ToolResult> {
    let grant = grants::find(Some(arguments.required_text("name")?))?;
    State::update(|state| state.current = Some(grant.name.clone()));
    reply_of_fields(json!({"current": grant.name, "host": shown(&grant, "host"), "port": shown(&grant, "port")}))
}

pub(super) fn use_schema(arguments: &Arguments) -> Result<ToolResult> {
    let wanted = source::scope(arguments)?;
    if wanted == DEFAULT_SCOPE {
        bail!("Give a catalog, a schema or both.");
    }
    let Scope { catalog, schema } = enter(grant(arguments)?, wanted)?;
    reply_of_fields(json!({"catalog": catalog, "schema": schema}))
}

/// Makes `wanted` the caller's scope, and returns it as the server has it.
pub(super) fn enter(grant: Grant, mut wanted: Scope) -> Result<Scope> {
    let [chosen_catalog, _] = State::load().used.remove(&grant.name).unwrap_or_default();
    wanted.catalog = wanted.catalog.or(chosen_catalog);
    let source = Source::open(grant, &wanted)?;
    let scope = source.catalog.current_scope()?;
    State::update(|state| {
        drop(state.used.insert(source.grant.name.clone(), [scope.catalog.clone(), scope.schema.clone()]))
    });
    Ok(scope)
}

pub(super) fn login_sso(arguments: &Arguments) -> Result<ToolResult> {
    let grant = grant(arguments)?;
    let (text, status, url) = match login_sso::sign_in(&grant, arguments) {
        Ok(progress @ SignIn::Complete) => (login_sso::report(&progress), "complete", None),
        Ok(ref progress @ SignIn::Pending(ref url)) => (login_sso::report(progress), "pending", Some(url.clone())),
        Err(problem) => {
            let status = if !grant.sso || problem.kind == ProblemKind::Unavailable { "unavailable" } else { "error" };
            (problem.into_text(), status, None)
        }
    };
    reply(text.clone(), json!({"status": status, "auth_url": url, "message": text}))
}

/// A failed login is an error here, not a report with gaps.
pub(super) fn server_info(arguments: &Arguments) -> Result<ToolResult> {
    let source = open(arguments)?;
    let facts = source.catalog.about()?;
    let grant = &source.grant;
    let caps = settings::caps();
    let fact = |name: &str| facts.iter().find(|fact| fact.name == name).map(|fact| fact.value.as_str());
    let server_settings = fact("gizmosql").and_then(|_| gizmosql_settings(&source).ok());
    let idle_timeout =
        server_settings.as_ref().and_then(|all| all.get("gizmosql.session_idle_timeout")?.parse::<u64>().ok());
    let plain = |name| shown(grant, name).to_string().replace('"', "");
    let user = shown(grant, "user").as_str().map(|user| format!("{user}:***@")).unwrap_or_default();
    let transport = if shown(grant, "tls") == false { "?transport=tcp" } else { "" };
    let ((current, connections), caller) = (connections()?, caller_state::about());
    let own = |name: &str| caller.iter().find(|fact| fact.name == name).map(|fact| fact.value.as_str());
    let mut fields = json!({
        "connection": grant.name,
        "current_connection": current,
        "gizmosql_version": fact("gizmosql"),
        "duckdb_version": fact("engine").and_then(|engine| Some(engine.split_once("duckdb ")?.1)),
        "connection_uri": format!("gizmosql://{user}{}:{}{transport}", plain("host"), plain("port")),
        "auth_method": shown(grant, "auth"),
        "current_catalog": fact("catalog"),
        "current_schema": fact("schema"),
        "allow_writes": grant.writable,
        "max_rows": caps.max_rows,
        "max_cell_chars": caps.max_cell_chars,
        "query_timeout_seconds": caps.timeout_ms.div_ceil(1000),
        "transport": own("transport"),
        "authenticated_user": own("authenticated_user"),
        "session_scope": own("session_scope"),
        "session_started": own("session_started"),
        "session_idle_timeout_seconds": own("session_idle_timeout_seconds").and_then(|seconds| seconds.parse::<u64>().ok()),
        "gizmosql_session_idle_timeout_seconds": idle_timeout,
        "gizmosql_settings": server_settings,
        "mcp_server": concat!("sqlmoat ", env!("CARGO_PKG_VERSION")),
        "session_warnings": fact("warning").into_iter().collect::<Vec<_>>(),
        "connections": connections.iter().map(|connection| &connection["name"]).collect::<Vec<_>>(),
    });
    for name in ["user", "tls", "tls_skip_verify", "default_catalog", "default_schema", "session_refresh_seconds"] {
        fields[name] = shown(grant, name);
    }
    reply_of_fields(fields)
}

fn gizmosql_settings(source: &Source) -> Result<BTreeMap<String, String>> {
    profiles::reading_catalog();
    let rows = source
        .read(Statement { sql: "SELECT name, value FROM gizmosql_settings()".into(), params: Vec::new() }, None)?;
    let mut settings = BTreeMap::new();
    while let Some(batch) = rows.next_batch()? {
        settings.extend((0..batch.num_rows()).map(|row| (cell_text(&batch, 0, row), cell_text(&batch, 1, row))));
    }
    Ok(settings)
}

/// The first success that has room for it says that a session has ended, and its choices with it.
pub fn announce_reset(result: &mut ToolResult) {
    const NOTE: &str = "Note: your last session expired, so use_connection and use_schema are back at their defaults.";
    let bytes =
        result.texts.iter().map(String::len).sum::<usize>().max(result.structured.as_ref().map_or(0, String::len));
    let Some(ended) =
        (bytes + NOTE.len() <= settings::caps().max_result_bytes as usize).then(caller_state::take_reset).flatten()
    else {
        return;
    };
    result.texts.push(NOTE.into());
    if let Some(fields) = &mut result.structured {
        fields.insert_str(fields.len() - 1, &format!(r#","session_reset":{}"#, json!({"expired_at": ended})));
    }
}
