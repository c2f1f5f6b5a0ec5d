//! duckdb_mcp's functions that describe the server, such as `mcp_tools()`. Each is written into the SQL as its answer.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dialect::DUCKDB;
use crate::script::{ScriptTokens, Token};

/// What a scripted server knows of itself.
#[derive(Default, Serialize, Deserialize)]
pub struct Description {
    /// None until the script has started it.
    pub running: Option<Running>,
    /// How it would start if the script said nothing.
    pub defaults: Running,
    /// Name, description, SQL, parameters, required ones, format and whether it is built in.
    pub tools: Vec<[Value; 7]>,
    /// URI, type, description, media type, source and format.
    pub resources: Vec<[Value; 6]>,
    /// Its prompts.
    pub prompts: Vec<Prompt>,
    /// Requests, responses and errors so far.
    pub counts: [u64; 3],
}

/// How the script started the server.
#[derive(Default, Serialize, Deserialize)]
pub struct Running {
    /// Such as `stdio`.
    pub transport: String,
    /// The address that it listens on.
    pub host: String,
    /// The port there.
    pub port: u16,
    /// Whether the script went on after it.
    pub background: bool,
    /// The script's other settings, by name.
    pub settings: Vec<[String; 2]>,
}

/// A prompt that the script published.
#[derive(Serialize, Deserialize)]
pub struct Prompt {
    /// Its name.
    pub name: String,
    /// What the agent is told.
    pub description: String,
    /// With each slot written as `{name}`.
    pub text: String,
    /// Each slot, and whether it is required.
    pub slots: Vec<(String, bool)>,
}

/// Whether [`Description::expand`] could change this SQL.
pub fn may_ask(sql: &str) -> bool {
    sql.as_bytes().windows(4).any(|start| start.eq_ignore_ascii_case(b"mcp_"))
}

impl Description {
    /// The SQL with each such call replaced.
    pub fn expand(&self, sql: &str) -> String {
        let Ok(tokens) = ScriptTokens::of(sql, &DUCKDB) else { return sql.into() };
        let mut expanded = String::new();
        let mut copied = 0;
        for start in tokens.places() {
            let is_call = *tokens.at(start + 1) == Token::LParen && tokens.word(start).starts_with("mcp_");
            if !is_call || tokens.span(start..start + 1).start < copied {
                continue;
            }
            let Some((arguments, end)) = tokens.arguments(start + 1) else { continue };
            let answer = match (tokens.word(start).as_str(), arguments.as_slice()) {
                ("mcp_tools" | "mcp_list_tools", []) => self.tools(),
                ("mcp_resources", []) => self.resources(),
                ("mcp_server_config", []) => self.configuration(),
                ("mcp_server_status", []) => self.status(),
                ("mcp_get_diagnostics", []) => {
                    let version = env!("CARGO_PKG_VERSION");
                    literal(
                        &json!({"log_level": "off", "extension_version": version, "logging_available": false})
                            .to_string(),
                    )
                }
                ("mcp_list_prompt_templates", []) => self.prompts(),
                ("mcp_render_prompt_template", [name, values]) => {
                    self.rendered(tokens.text(name.clone()), tokens.text(values.clone()))
                }
                _ => continue,
            };
            let span = tokens.span(start..end);
            expanded += &format!("{}({answer})", &sql[copied..span.start]);
            copied = span.end;
        }
        expanded + &sql[copied..]
    }

    /// The struct that `mcp_server_status()` gives.
    pub fn status(&self) -> String {
        let stopped = Running::default();
        let Running { transport, host, port, background, .. } = self.running.as_ref().unwrap_or(&stopped);
        let [requests, responses, errors] = self.counts;
        format!(
            "{{success: true, running: {}, message: '{}', transport: {}, listen: {}, port: {port}, background: {background}, \
             requests_received: {requests}, responses_sent: {responses}, errors_returned: {errors}}}",
            self.running.is_some(),
            if self.running.is_some() { "Server is running" } else { "Server is not running" },
            literal(transport),
            literal(host),
        )
    }

    fn state(&self) -> Value {
        if self.running.is_some() { "active" } else { "pending" }.into()
    }

    fn tools(&self) -> String {
        let rows = self
            .tools
            .iter()
            .map(|[own @ .., is_built_in]| [own.as_slice(), &[self.state(), is_built_in.clone()]].concat());
        table("name description sql_template parameters required format status is_builtin", rows)
    }

    fn resources(&self) -> String {
        let rows = self.resources.iter().map(|own| [own.as_slice(), &[self.state()]].concat());
        table("uri type description mime_type source format status", rows)
    }

    fn configuration(&self) -> String {
        let Running { transport, host, port, settings, .. } = self.running.as_ref().unwrap_or(&self.defaults);
        let address = [["transport", transport], ["bind_address", host], ["port", &port.to_string()]];
        let rows = address.map(|row| row.map(Value::from)).into_iter();
        table("key value", rows.chain(settings.iter().map(|row| row.clone().map(Value::from))).map(Vec::from))
    }

    fn prompts(&self) -> String {
        let listed = self.prompts.iter().map(|prompt| {
            let slots: Vec<_> =
                prompt.slots.iter().map(|(name, required)| json!({"name": name, "required": required})).collect();
            json!({"name": prompt.name, "description": prompt.description, "arguments": slots})
        });
        literal(&Value::from_iter(listed).to_string())
    }

    fn rendered(&self, name: &str, values: &str) -> String {
        let mut cases = String::new();
        for prompt in &self.prompts {
            let mut parts = literal(&prompt.text);
            for (slot, _) in &prompt.slots {
                parts =
                    parts.replace(&format!("{{{slot}}}"), &format!("', json_extract_string(given, '$.\"{slot}\"'), '"));
            }
            cases += &format!("WHEN {} THEN concat({parts})", literal(&prompt.name));
        }
        format!(
            "SELECT CASE wanted WHEN NULL THEN NULL {cases} ELSE 'ERROR: there is no such template' END \
             FROM (SELECT {name} AS wanted, {values} AS given)"
        )
    }
}

fn literal(text: &str) -> String {
    (DUCKDB.spelling.string)(text).unwrap_or_default()
}

/// A first row gives the types even if there is no other, and is skipped.
fn table(columns: &str, rows: impl Iterator<Item = Vec<Value>>) -> String {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), literal);
    let rows: String = rows.map(|row| format!(", ({})", row.iter().map(cell).collect::<Vec<_>>().join(", "))).collect();
    let typed: Vec<_> = columns.split(' ').map(|name| if name.starts_with("is_") { "false" } else { "''" }).collect();
    format!("FROM (VALUES ({}){rows}) AS t(\"{}\") OFFSET 1", typed.join(", "), columns.replace(' ', "\", \""))
}
