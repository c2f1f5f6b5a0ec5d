//! The configuration that a script gives to `mcp_server_start`.

use std::time::Duration;

use serde_json::{Map, Value, json};
use sqlmoat_config::drafts::check_format;
use sqlmoat_contract::published_types::{Content, Route};
use sqlmoat_contract::settings::Profile;
use sqlmoat_contract::types::Fact;

use super::calls::is_write;
use super::{Outcome, tokens};
use crate::config::Config;

const TOOLS: [&str; 5] = [
    "enable_query_tool",
    "enable_describe_tool",
    "enable_list_tables_tool",
    "enable_database_info_tool",
    "enable_export_tool",
];
const SECRETS: [&str; 2] = ["auth_token", "ssl_key_path"];

/// Every key, with its default where the script gave none.
#[derive(Clone)]
pub struct ScriptKeys(Map<String, Value>);

impl Default for ScriptKeys {
    fn default() -> Self {
        Self::parse("{}").expect("the defaults are valid")
    }
}

impl ScriptKeys {
    pub(super) fn parse(json: &str) -> Outcome<Self> {
        let given: Map<String, Value> =
            serde_json::from_str(json).map_err(|error| format!("the configuration is not a JSON object: {error}"))?;
        let builtin = given.get("builtin_tools").and_then(Value::as_bool).unwrap_or(true);
        let Value::Object(mut keys) = json!({
            "builtin_tools": true, "enable_execute_tool": false, "export_allow_file_output": false,
            "execute_allow_ddl": true, "execute_allow_dml": true,
            "execute_allow_load": false, "execute_allow_attach": false, "execute_allow_set": false,
            "allowed_queries": [], "denied_queries": [], "default_result_format": "json",
            "max_requests": 0, "query_timeout_ms": 0, "background": false,
            "auth_token": "", "ssl_cert_path": "", "ssl_key_path": "", "require_auth": false,
            "allow_direct_requests": given.get("require_auth") != Some(&true.into()),
            "cors_origins": "", "origin_policy": "reject", "enable_health_endpoint": true, "auth_health_endpoint": false,
            "max_connections": 10, "request_timeout_seconds": 30,
        }) else {
            unreachable!("it is written as an object")
        };
        keys.extend(TOOLS.map(|tool| (tool.into(), builtin.into())));
        for (key, value) in given {
            match keys.get_mut(&key) {
                None => eprintln!("sqlmoat: the configuration key {key} is not known, and is ignored"),
                Some(known) if std::mem::discriminant(known) == std::mem::discriminant(&value) => *known = value,
                Some(known) => return Err(format!("the key {key} takes a value such as {known}")),
            }
        }
        let keys = Self(keys);
        check_format(&keys.text("default_result_format"), Profile::Duckdb)?;
        for key in ["execute_allow_load", "execute_allow_attach", "execute_allow_set"]
            .into_iter()
            .filter(|key| keys.is_on(key))
        {
            eprintln!(
                "sqlmoat: {key} has no effect, since the engine's settings are locked; put such statements in the script"
            );
        }
        Ok(keys)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.0[key] == true
    }

    pub fn number(&self, key: &str) -> u64 {
        self.0[key].as_u64().unwrap_or(0)
    }

    /// A list is its items in upper case, with spaces between them.
    pub fn text(&self, key: &str) -> String {
        match &self.0[key] {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ").to_uppercase(),
            other => other.to_string(),
        }
    }

    /// With the secrets hidden.
    pub fn facts(&self) -> Vec<Fact> {
        let is_hidden = |key: &String| SECRETS.contains(&key.as_str()) && self.0[key] != "";
        self.0.keys().map(|key| Fact::new(key, if is_hidden(key) { "****".into() } else { self.text(key) })).collect()
    }

    pub(super) fn apply(&self, config: &mut Config) {
        config.options = self.facts();
        config.builtin_tools =
            !config.hides_builtin_tools && TOOLS.iter().chain(&["enable_execute_tool"]).any(|tool| self.is_on(tool));
        if let milliseconds @ 1.. = self.number("query_timeout_ms") {
            config.limits.timeout = Duration::from_millis(milliseconds);
        }
        if self.is_on("export_allow_file_output") && config.export_dir.is_none() {
            eprintln!("sqlmoat: export writes no file until --export-dir names a directory for them");
        }
        self.grant_writes(config);
    }

    /// A script cannot mark a tool as writing, so either grant of writes marks all whose SQL is a write.
    pub(super) fn grant_writes(&self, config: &mut Config) {
        let connection = &mut config.connections[0];
        let is_possible = !connection.read_only && connection.policy.tables.is_empty();
        connection.writable = is_possible && self.is_on("enable_execute_tool");
        let may_write = connection.writable || (is_possible && config.allow_writes);
        if !may_write {
            return;
        }
        for item in &mut config.published {
            let writes =
                item.templates.iter().any(|template| tokens(&template.sql).is_ok_and(|tokens| is_write(&tokens)));
            if writes && let Content::Tool(query) = &mut item.publication.content {
                query.writes = true;
                query.route = Route::Run;
            }
        }
    }
}
