//! What each of duckdb_mcp's calls does. Each gives its result as SQL.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::OneshotTransport;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Map, Value};
use sqlmoat_config::drafts::{Body, Draft, Sql, parameter_kind, table_name};
use sqlmoat_contract::published_types::{Parameter, ParameterKind};
use sqlmoat_mcp::Server;
use sqlmoat_sql::script::ScriptTokens;

use super::introspection::{Introspection, Started};
use super::{Outcome, Run, ScriptKeys, Tallied, literal, tokens};
use crate::commands::with_sandbox;
use crate::config::Config;
use crate::grants::{Common, Grants};

const CALLS: &str = "getenv mcp_publish_execution_tool mcp_publish_query mcp_publish_resource mcp_publish_table mcp_publish_tool \
    mcp_register_prompt_template mcp_server_send_request mcp_server_start mcp_server_stop mcp_server_test";

pub fn is_call(name: &str) -> bool {
    CALLS.split_whitespace().any(|call| call == name)
}

impl Run {
    pub(super) fn call(&mut self, name: &str, arguments: &[Option<String>]) -> Outcome<String> {
        let given = |index: usize| arguments.get(index).and_then(Option::as_deref).filter(|text| !text.is_empty());
        let needed =
            |index: usize| given(index).ok_or_else(|| format!("argument {} of {name} is missing or empty", index + 1));
        let described = |index| given(index).unwrap_or_default().to_owned();
        let sql =
            |text: &str, format| Sql { text: text.into(), format: given(format).map(Into::into), ..Sql::default() };
        let mut parameters = Vec::new();
        let (key, description, body) = match name {
            "getenv" => return Ok(literal(&std::env::var(needed(0)?).unwrap_or_default())),
            "mcp_config_begin" | "mcp_config_end" => {
                self.quiet = name == "mcp_config_begin";
                return Ok("NULL".into());
            }
            "mcp_server_start" if arguments.len() > 2 => {
                let port =
                    given(2).map(|port| port.parse().map_err(|_| format!("{port} is not a port"))).transpose()?;
                return self.start(needed(0)?, given(1), port, given(3).unwrap_or("{}"));
            }
            "mcp_server_start" => return self.start(needed(0)?, None, None, given(1).unwrap_or("{}")),
            "mcp_server_stop" => {
                self.set_started(None);
                return Ok(self.status());
            }
            "mcp_server_send_request" => return self.send(needed(0)?).map(|reply| literal(&reply)),
            "mcp_server_test" => {
                let mut config = self.config.clone();
                config.published = Vec::new();
                config.introspection = Some(Arc::default());
                ScriptKeys::default().apply(&mut config);
                self.has_tested = true;
                return ask(self.serve(&config)?, needed(0)?).map(|reply| literal(&reply));
            }
            "mcp_publish_table" => {
                let table = needed(0)?;
                self.sql(&format!("FROM {} LIMIT 0", table_name(table, &self.config.connections[0])))
                    .map_err(|_| format!("Table '{table}' not found"))?;
                let uri = given(1).map_or_else(|| format!("data://tables/{table}"), Into::into);
                (uri, format!("The table {table}"), Body::Rows(Sql { is_table: true, ..sql(table, 2) }, None))
            }
            "mcp_publish_query" => {
                let seconds = given(3)
                    .unwrap_or("0")
                    .parse()
                    .map_err(|_| "the refresh interval must be a whole number of seconds")?;
                let refresh = if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds) };
                (needed(1)?.into(), "The result of a query".into(), Body::Rows(sql(needed(0)?, 2), Some(refresh)))
            }
            "mcp_publish_resource" => (
                needed(0)?.into(),
                described(3),
                Body::Text { mime_type: given(2).unwrap_or("text/plain").into(), text: described(1) },
            ),
            "mcp_publish_tool" | "mcp_publish_execution_tool" => {
                let has_bindings = name != "mcp_publish_tool";
                let bindings = if has_bindings { given(5) } else { None };
                parameters = read_parameters(given(3), given(4), bindings)?;
                (needed(0)?.into(), described(1), Body::Tool(sql(needed(2)?, 5 + usize::from(has_bindings))))
            }
            "mcp_register_prompt_template" => (needed(0)?.into(), described(1), Body::Prompt(described(2))),
            _ => return Err(format!("{name} is not one of the server's calls")),
        };
        self.publish(Draft { origin: String::new(), name: key, description, parameters, body })
    }

    /// Publishing a name again replaces it.
    fn publish(&mut self, draft: Draft) -> Outcome<String> {
        let item = draft.complete(&self.config.connections, self.config.profile)?;
        let state = if self.transport().is_some() { "SUCCESS" } else { "QUEUED" };
        let status = if self.quiet { String::new() } else { format!("{state}: Published '{}'", item.publication.name) };
        for template in &item.templates {
            self.reopening.note_files(&tokens(&template.sql)?);
        }
        self.config.published.retain(|other| !other.is_named_like(&item));
        self.config.published.push(item);
        self.keys().grant_writes(&mut self.config);
        self.server = None;
        Ok(literal(&status))
    }

    pub(super) fn start(
        &mut self,
        transport: &str,
        host: Option<&str>,
        port: Option<u16>,
        json: &str,
    ) -> Outcome<String> {
        let keys = ScriptKeys::parse(json)?;
        match transport {
            _ if self.serving_disabled => return Err("the script has set mcp_disable_serving".into()),
            _ if self.transport().is_some() => return Err("the server is running already".into()),
            "stdio" if keys.is_on("require_auth") => {
                return Err("require_auth would refuse every request on stdio".into());
            }
            "stdio" | "http" | "https" | "memory" => {}
            other => return Err(format!("the transport {other} is not stdio, http, https or memory")),
        }
        keys.apply(&mut self.config);
        let offer = with_sandbox(self.serve(&self.config)?, |sandbox| async move { sandbox.offer().await });
        let tools = offer
            .map_err(|error| error.to_string())?
            .tools
            .into_iter()
            .map(|tool| (tool.name, tool.description))
            .collect();
        self.has_tested |= transport == "memory";
        let default = Started::by_default();
        self.set_started(Some(Started {
            transport: transport.into(),
            host: host.map_or(default.host, Into::into),
            port: port.unwrap_or(default.port),
            keys,
            tools,
        }));
        Ok(self.status())
    }

    fn set_started(&mut self, started: Option<Started>) {
        self.config.introspection = Some(Arc::new(Introspection { started, ..Introspection::default() }));
        self.server = None;
    }

    fn status(&self) -> String {
        if self.quiet { "NULL".into() } else { self.introspection().describe(&[]).status() }
    }

    /// A server on the script's own open database.
    fn serve(&self, config: &Config) -> Outcome<Arc<Grants>> {
        let mut common = Common::new(config).map_err(|error| error.to_string())?;
        Arc::get_mut(&mut common.sources[0])
            .expect("it is not shared yet")
            .replace_source(Arc::new(self.worker.clone()));
        Ok(Grants::for_operator(common, config))
    }

    fn send(&mut self, request: &str) -> Outcome<String> {
        if self.transport().is_none() {
            return Err("no server is running; call mcp_server_start('memory') first".into());
        } else if !self.keys().is_on("allow_direct_requests") {
            return Err("allow_direct_requests is off".into());
        }
        let server = match self.server.clone() {
            Some(server) => server,
            None => self.serve(&self.config)?,
        };
        ask(self.server.insert(server).clone(), request)
    }
}

fn ask(grants: Arc<Grants>, request: &str) -> Outcome<String> {
    let text = |reply: ServerJsonRpcMessage| serde_json::to_string(&reply).expect("a message always serialises");
    let message = match serde_json::from_str(request) {
        Ok(message @ ClientJsonRpcMessage::Request(_)) => message,
        Ok(_) => return Ok(String::new()),
        Err(error) => {
            return Ok(text(ServerJsonRpcMessage::error(ErrorData::parse_error(error.to_string(), None), None)));
        }
    };
    let (transport, mut replies) = OneshotTransport::<RoleServer>::new(message);
    let transport = Tallied::new(transport, grants.introspection.clone());
    let reply = with_sandbox(grants, |sandbox| async move {
        let offer = sandbox.offer().await?;
        let _service = rmcp::service::serve_directly(Server::new(sandbox, offer)?, transport, None);
        Ok(replies.recv().await)
    });
    reply
        .map_err(|error| error.to_string())?
        .map(text)
        .ok_or_else(|| "the server has had max_requests, or shutdown".into())
}

fn read_parameters(
    properties: Option<&str>,
    required: Option<&str>,
    bindings: Option<&str>,
) -> Outcome<Vec<Parameter>> {
    let wrong = |what: &'static str| move |error| format!("{what} is not the JSON that it should be: {error}");
    let properties: Map<String, Value> =
        serde_json::from_str(properties.unwrap_or("{}")).map_err(wrong("properties"))?;
    let required: Vec<String> = serde_json::from_str(required.unwrap_or("[]")).map_err(wrong("required"))?;
    let bindings: Value = serde_json::from_str(bindings.unwrap_or("{}")).map_err(wrong("bindings"))?;
    if let Some(unknown) = required.iter().find(|name| !properties.contains_key(*name)) {
        return Err(format!("{unknown} is required, but is not among the properties"));
    }
    let parameter = |(name, property): (&String, &Value)| {
        let per_statement = bindings.as_array().map_or(std::slice::from_ref(&bindings), Vec::as_slice);
        let kind = property
            .as_str()
            .or(property["type"].as_str())
            .or(per_statement.iter().find_map(|types| types[name].as_str()));
        Parameter {
            name: name.clone(),
            kind: kind.and_then(|kind| parameter_kind(kind).ok()).unwrap_or(ParameterKind::Text),
            description: property["description"].as_str().unwrap_or_default().into(),
            required: required.contains(name),
        }
    };
    Ok(properties.iter().map(parameter).collect())
}

/// Whether a statement would change the database, and not only its own session.
pub fn is_write(tokens: &ScriptTokens<'_>) -> bool {
    let is_temporary = (1..4).any(|place| tokens.word(place).starts_with("temp"));
    let changes_rows =
        |place| ["delete", "insert", "merge", "truncate", "update"].contains(&tokens.word(place).as_str());
    match tokens.word(0).as_str() {
        "alter" | "comment" | "copy" | "create" | "drop" => !is_temporary,
        "with" => tokens.places().any(changes_rows),
        _ => changes_rows(0),
    }
}
