//! What a scripted server knows of itself, for duckdb_mcp's functions such as `mcp_tools()`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde_json::{Map, Value, json};
use sqlmoat_config::published::Published;
use sqlmoat_contract::published_types::{Content, Parameter, ParameterKind};
use sqlmoat_sql::introspection::{Description, Prompt, Running};

use super::ScriptKeys;

#[derive(Default)]
pub struct Introspection {
    pub started: Option<Started>,
    pub requests: AtomicU64,
    pub responses: AtomicU64,
    pub errors: AtomicU64,
    /// Whether the client has sent `shutdown`.
    pub is_shut_down: AtomicBool,
}

pub struct Started {
    pub transport: String,
    pub host: String,
    pub port: u16,
    pub keys: ScriptKeys,
    /// The name and description of each tool that was on offer at the start.
    pub tools: Vec<(String, String)>,
}

impl Started {
    /// As a script that names nothing starts it.
    pub fn by_default() -> Self {
        Self {
            transport: "stdio".into(),
            host: "localhost".into(),
            port: 8080,
            keys: ScriptKeys::default(),
            tools: Vec::new(),
        }
    }

    fn described(&self) -> Running {
        Running {
            transport: self.transport.clone(),
            host: self.host.clone(),
            port: self.port,
            background: self.keys.is_on("background"),
            settings: self.keys.facts().into_iter().map(|fact| [fact.name, fact.value]).collect(),
        }
    }
}

impl Introspection {
    pub fn describe(&self, published: &[Published]) -> Description {
        let offered = self.started.iter().flat_map(|started| &started.tools);
        let built_in = offered.filter(|(name, _)| published.iter().all(|item| item.publication.name != *name));
        let built_in = built_in.map(|(name, description)| {
            [json!(name), json!(description), Value::Null, Value::Null, Value::Null, Value::Null, json!(true)]
        });
        Description {
            running: self.started.as_ref().filter(|_| !self.is_shut_down.load(Relaxed)).map(Started::described),
            defaults: Started::by_default().described(),
            tools: built_in.chain(published.iter().filter_map(tool)).collect(),
            resources: published.iter().filter_map(resource).collect(),
            prompts: published.iter().filter_map(prompt).collect(),
            counts: [&self.requests, &self.responses, &self.errors].map(|count| count.load(Relaxed)),
        }
    }
}

fn tool(item: &Published) -> Option<[Value; 7]> {
    let Content::Tool(query) = &item.publication.content else { return None };
    let parameters = &item.publication.parameters;
    let properties: Map<_, _> =
        parameters.iter().map(|parameter| (parameter.name.clone(), property(parameter))).collect();
    let required: Vec<_> =
        parameters.iter().filter(|parameter| parameter.required).map(|parameter| &parameter.name).collect();
    Some([
        json!(item.publication.name),
        json!(item.publication.description),
        json!(item.source),
        json!(properties).to_string().into(),
        json!(required).to_string().into(),
        json!(query.format),
        json!(false),
    ])
}

fn property(parameter: &Parameter) -> Value {
    let kind = match parameter.kind {
        ParameterKind::Text => "string",
        ParameterKind::Integer => "integer",
        ParameterKind::Number => "number",
        ParameterKind::Boolean => "boolean",
    };
    json!({"type": kind, "description": parameter.description})
}

fn resource(item: &Published) -> Option<[Value; 6]> {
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
    let publication = &item.publication;
    Some([
        json!(publication.name),
        json!(kind),
        json!(publication.description),
        json!(mime_type),
        json!(source),
        json!(format),
    ])
}

fn prompt(Published { publication, .. }: &Published) -> Option<Prompt> {
    let Content::Prompt(text) = &publication.content else { return None };
    Some(Prompt {
        name: publication.name.clone(),
        description: publication.description.clone(),
        text: text.clone(),
        slots: publication.parameters.iter().map(|slot| (slot.name.clone(), slot.required)).collect(),
    })
}
