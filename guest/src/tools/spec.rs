//! How a tool is declared, and the schema that clients get from that.
//!
//! Schemas stay flat, with one type a property and no `$schema`, since some clients reject the rest.

use serde_json::{Map, json};

use crate::arguments::Arguments;
use crate::grants;
use crate::problem::Result;
use crate::wit::mcp::{Effect, Tool, ToolResult};
use crate::wit::settings::{self, Engine, Grant, Profile};

/// Whether a tool or argument is of any use with these connections.
pub type Usable = fn(&[Grant]) -> bool;

pub const ALWAYS: Usable = |_| true;

pub type Run = fn(&Arguments) -> Result<ToolResult>;

pub struct Spec {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub usable: Usable,
    pub arguments: &'static [Argument],
    pub run: Run,
}

pub struct Argument {
    pub name: &'static str,
    kind: Kind,
    description: Option<&'static str>,
    required: bool,
    usable: Usable,
}

pub enum Kind {
    Text,
    Integer,
    Flag,
    List,
    Object,
    OneOf(&'static [&'static str]),
    Connection,
}

pub const SQL: Argument = Argument::new("sql", Kind::Text).required();
pub const PARAMS: Argument = Argument::new("params", Kind::List).described("Values for ? or $1, $2");
pub const CONNECTION: Argument = Argument::new("connection", Kind::Connection).only_if(|grants| grants.len() > 1);
pub const CATALOG: Argument = Argument::new("catalog", Kind::Text).only_if(HAS_SCOPES);
pub const SCHEMA: Argument =
    Argument::new("schema", Kind::Text).described("Where unqualified names are, for this call").only_if(HAS_SCOPES);

pub const CAN_SAVE: Usable = |grants| grants.iter().any(|grant| grant.engine == Engine::Saved);
pub const HAS_SCOPES: Usable = |grants| {
    grants
        .iter()
        .any(|grant| matches!(grant.engine, Engine::FlightSql | Engine::Adbc | Engine::Servers | Engine::Sqlpad))
};

impl Argument {
    pub const fn new(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, description: None, required: false, usable: ALWAYS }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn described(self, description: &'static str) -> Self {
        Self { description: Some(description), ..self }
    }

    pub const fn only_if(self, usable: Usable) -> Self {
        Self { usable, ..self }
    }

    fn schema(&self, grants: &[Grant]) -> serde_json::Value {
        let mut schema = match self.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Integer => json!({"type": "integer"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::List => json!({"type": "array", "items": {}}),
            Kind::Object => json!({"type": "object"}),
            Kind::OneOf(names) => json!({"type": "string", "enum": names}),
            // A profile has a current connection in place of a default, and takes a name in any case.
            Kind::Connection if settings::presented() != Profile::Native => json!({"type": "string"}),
            Kind::Connection => {
                let names: Vec<_> = grants.iter().map(|grant| &grant.name).collect();
                json!({"type": "string", "enum": names, "default": names[0]})
            }
        };
        if let Some(description) = self.description {
            schema["description"] = description.into();
        }
        schema
    }
}

impl Spec {
    /// A tool that changes nothing, and is always offered.
    pub const fn reading(
        name: &'static str,
        description: &'static str,
        arguments: &'static [Argument],
        run: Run,
    ) -> Self {
        Self { name, description, effect: Effect::Reads, usable: ALWAYS, arguments, run }
    }

    pub fn read_arguments(&self, json: &str) -> Result<Arguments> {
        let known: Vec<_> = self.arguments.iter().map(|argument| argument.name).collect();
        let listed = |name: &str| {
            self.arguments.iter().any(|argument| argument.name == name && (argument.usable)(grants::all()))
        };
        Arguments::parse(json, &known, listed)
    }

    pub fn listing(&self, grants: &[Grant]) -> Tool {
        let listed = || self.arguments.iter().filter(|argument| (argument.usable)(grants));
        let properties: Map<_, _> =
            listed().map(|argument| (argument.name.to_owned(), argument.schema(grants))).collect();
        let required: Vec<_> = listed().filter(|argument| argument.required).map(|argument| argument.name).collect();
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        Tool {
            name: self.name.into(),
            description: self.description.into(),
            input_schema: schema.to_string(),
            output_schema: None,
            effect: self.effect,
        }
    }
}
