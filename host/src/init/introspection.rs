//! duckdb_mcp's functions that describe the server. Each is written into the SQL as its answer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value, json};
use sqlmoat_adbc::sql::{Token, Tokens};
use sqlmoat_contract::Result;
use sqlmoat_contract::published_types::{Content, Parameter, ParameterKind};
use sqlmoat_contract::types::{Dialect, Fact};

use super::arguments::split;
use super::{Keys, literal};
use crate::published::Published;

pub const TABLE_FUNCTIONS: [&str; 4] = ["mcp_list_tools", "mcp_resources", "mcp_server_config", "mcp_tools"];

#[derive(Default)]
pub struct Introspection {
    pub started: Option<Started>,
    pub requests: AtomicU64,
    pub responses: AtomicU64,
    pub errors: AtomicU64,
}

pub struct Started {
    pub transport: String,
    pub host: String,
    pub port: u16,
    pub keys: Keys,
    /// The name and description of each tool that was on offer at the start.
    pub tools: Vec<(String, String)>,
}

impl Introspection {
    pub fn expand(&self, sql: &str, published: &[Published]) -> Result<String> {
        let Some(Ok(tokens)) = sql.to_ascii_lowercase().contains("mcp_").then(|| Tokens::of(sql, Dialect::Duckdb))
        else {
            return Ok(sql.into());
        };
        let (mut expanded, mut copied) = (String::new(), 0);
        for start in tokens
            .places()
            .filter(|place| *tokens.at(place + 1) == Token::LParen && tokens.word(*place).starts_with("mcp_"))
        {
            let Some((arguments, end)) =
                split(&tokens, start + 1).filter(|_| tokens.span(start..start + 1).start >= copied)
            else {
                continue;
            };
            let answer = match (tokens.word(start).as_str(), arguments.as_slice()) {
                ("mcp_tools" | "mcp_list_tools", []) => self.tools(published),
                ("mcp_resources", []) => self.resources(published),
                ("mcp_server_config", []) => self.configuration(),
                ("mcp_server_status", []) => self.status(),
                ("mcp_get_diagnostics", []) => {
                    literal(&json!({"log_level": "off", "extension_version": env!("CARGO_PKG_VERSION"), "logging_available": false}).to_string())
                }
                ("mcp_list_prompt_templates", []) => prompts(published),
                ("mcp_render_prompt_template", [name, values]) => render(published, tokens.text(name.clone()), tokens.text(values.clone())),
                _ => continue,
            };
            let span = tokens.span(start..end);
            expanded += &format!("{}({answer})", &sql[copied..span.start]);
            copied = span.end;
        }
        Ok(expanded + &sql[copied..])
    }

    pub(super) fn status(&self) -> String {
        let (transport, host, port, background) = match &self.started {
            Some(started) => {
                (started.transport.as_str(), started.host.as_str(), started.port, started.keys.is_on("background"))
            }
            None => ("", "", 0, false),
        };
        let [requests, responses, errors] =
            [&self.requests, &self.responses, &self.errors].map(|count| count.load(Relaxed));
        format!(
            "{{success: true, running: {}, message: '{}', transport: {}, listen: {}, port: {port}, background: {background}, \
             requests_received: {requests}, responses_sent: {responses}, errors_returned: {errors}}}",
            self.started.is_some(),
            if self.started.is_some() { "Server is running" } else { "Server is not running" },
            literal(transport),
            literal(host),
        )
    }

    fn state(&self) -> Value {
        if self.started.is_some() { "active" } else { "pending" }.into()
    }

    fn tools(&self, published: &[Published]) -> String {
        let own = published.iter().filter_map(|item| {
            let (Content::Tool(query), parameters) = (&item.publication.content, &item.publication.parameters) else {
                return None;
            };
            let properties: Map<_, _> =
                parameters.iter().map(|parameter| (parameter.name.clone(), property(parameter))).collect();
            let required: Vec<_> =
                parameters.iter().filter(|parameter| parameter.required).map(|parameter| &parameter.name).collect();
            let (properties, required) = (json!(properties).to_string(), json!(required).to_string());
            Some(json!([
                item.publication.name,
                item.publication.description,
                item.source,
                properties,
                required,
                query.format,
                self.state(),
                false
            ]))
        });
        let offered = self.started.iter().flat_map(|started| &started.tools);
        let built_in = offered.filter(|(name, _)| published.iter().all(|item| item.publication.name != *name));
        let built_in =
            built_in.map(|(name, description)| json!([name, description, null, null, null, null, "active", true]));
        table("name description sql_template parameters required format status is_builtin", built_in.chain(own))
    }

    fn resources(&self, published: &[Published]) -> String {
        let row = |item: &Published| {
            let (kind, mime_type, source, format) = match &item.publication.content {
                Content::Rows(query) => {
                    let mime_type = match query.format.as_str() {
                        "json" => "application/json".into(),
                        "jsonl" => "application/x-ndjson".into(),
                        other => format!("text/{}", other.replace("text", "plain")),
                    };
                    let is_table = item.templates.first().is_some_and(|template| !item.source.contains(&template.sql));
                    (if is_table { "table" } else { "query" }, mime_type, Some(&item.source), Some(&query.format))
                }
                Content::Text((mime_type, _)) => ("resource", mime_type.clone(), None, None),
                _ => return None,
            };
            Some(json!([
                item.publication.name,
                kind,
                item.publication.description,
                mime_type,
                source,
                format,
                self.state()
            ]))
        };
        table("uri type description mime_type source format status", published.iter().filter_map(row))
    }

    fn configuration(&self) -> String {
        let facts = self.started.iter().flat_map(|Started { transport, host, port, keys, .. }| {
            [Fact::new("transport", transport), Fact::new("bind_address", host), Fact::new("port", port.to_string())]
                .into_iter()
                .chain(keys.facts())
        });
        table("key value", facts.map(|fact| json!([fact.name, fact.value])))
    }
}

fn property(parameter: &Parameter) -> Value {
    let kind = if parameter.kind == ParameterKind::Text {
        "string".into()
    } else {
        format!("{:?}", parameter.kind).replace("ParameterKind::", "").to_lowercase()
    };
    json!({"type": kind, "description": parameter.description})
}

/// A first row gives the types even if there is no other, and is skipped.
fn table(columns: &str, rows: impl Iterator<Item = Value>) -> String {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), literal);
    let row =
        |row: Value| format!(", ({})", row.as_array().into_iter().flatten().map(cell).collect::<Vec<_>>().join(", "));
    let typed: Vec<_> = columns.split(' ').map(|name| if name.starts_with("is_") { "false" } else { "''" }).collect();
    format!(
        "FROM (VALUES ({}){}) t(\"{}\") OFFSET 1",
        typed.join(", "),
        rows.map(row).collect::<String>(),
        columns.replace(' ', "\", \"")
    )
}

fn templates(published: &[Published]) -> impl Iterator<Item = (&Published, &String)> {
    published.iter().filter_map(|item| {
        if let Content::Prompt(text) = &item.publication.content { Some((item, text)) } else { None }
    })
}

fn prompts(published: &[Published]) -> String {
    let listed = templates(published).map(|(Published { publication, .. }, _)| {
        let arguments: Vec<_> =
            publication.parameters.iter().map(|slot| json!({"name": slot.name, "required": slot.required})).collect();
        json!({"name": publication.name, "description": publication.description, "arguments": arguments})
    });
    literal(&Value::from_iter(listed).to_string())
}

fn render(published: &[Published], name: &str, values: &str) -> String {
    let cases = templates(published).map(|(item, text)| {
        let fill = |sql: String, slot: &Parameter| {
            let value = format!("', json_extract_string(given, '$.\"{}\"'), '", slot.name);
            sql.replace(&format!("{{{}}}", slot.name), &value)
        };
        format!(
            "WHEN {} THEN concat({})",
            literal(&item.publication.name),
            item.publication.parameters.iter().fold(literal(text), fill)
        )
    });
    let cases: String = cases.collect();
    format!(
        "SELECT CASE wanted WHEN NULL THEN NULL {cases} ELSE 'ERROR: there is no such template' END FROM (SELECT {name} AS wanted, {values} AS given)"
    )
}
