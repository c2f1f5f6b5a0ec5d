//! The file's `[tools]`, `[resources]` and `[prompts]`.

use std::time::Duration;

use sqlmoat_contract::published_types::{Content, Parameter, ParameterKind, Publication, Query, Route};
use sqlmoat_contract::settings::Profile;
use sqlmoat_contract::types::Dialect;

use crate::faults::Faults;
use crate::published::{Published, Template, is_parameter_name, slots};
use crate::section::Section;

/// Some clients take no longer name.
const MAX_TOOL_NAME_CHARS: usize = 64;

/// A connection, as far as published SQL depends on it.
pub trait Destination {
    /// The name that the operator gave it. None if nothing can be published on it.
    fn name(&self) -> Option<&str>;

    /// The SQL that it speaks.
    fn dialect(&self) -> Dialect;

    /// Whether a dot in a table's name ends a schema's.
    fn has_schemas(&self) -> bool;

    /// Whether a read must pass the guest's guard, since no wall in the host holds it.
    fn is_guarded(&self) -> bool;

    /// Whether published SQL may write to it.
    fn takes_writes(&self) -> bool;
}

/// What was published, before its connection is known.
pub struct Draft {
    /// How a fault names it.
    pub origin: String,
    /// Its name, or a resource's URI.
    pub name: String,
    /// What the agent is told.
    pub description: String,
    /// Its arguments.
    pub parameters: Vec<Parameter>,
    /// What it is.
    pub body: Body,
}

/// The kinds of thing that can be published.
pub enum Body {
    /// A tool.
    Tool(Sql),
    /// A resource that holds a result, and how long that is kept.
    Rows(Sql, Option<Duration>),
    /// A resource of fixed text.
    Text {
        /// Its media type.
        mime_type: String,
        /// The text.
        text: String,
    },
    /// A prompt.
    Prompt(String),
}

/// Published SQL, as the operator wrote it.
#[derive(Default)]
pub struct Sql {
    /// The statements.
    pub text: String,
    /// Whether the text is only a table's name.
    pub is_table: bool,
    /// None for the default connection.
    pub connection: Option<String>,
    /// The format of its result.
    pub format: Option<String>,
    /// Whether it may change data.
    pub writes: bool,
}

pub(crate) fn read(top: &mut Section, faults: &mut Faults) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for kind in ["tools", "resources", "prompts"] {
        for (mut name, mut section) in top.section(kind, faults).named_sections(faults) {
            let origin = section.origin("").trim_end_matches('.').to_owned();
            let description = if kind == "tools" {
                section.require("description", faults)
            } else {
                section.take("description", faults)
            };
            let mut parameters = Vec::new();
            let body = match kind {
                "tools" => {
                    parameters = read_parameters(&mut section, faults);
                    let text = section.require("sql", faults);
                    let writes = section.take("writes", faults).unwrap_or(false);
                    let sql = read_sql(&mut section, faults);
                    text.map(|text| Body::Tool(Sql { text, writes, ..sql }))
                }
                "resources" => {
                    name = section
                        .take("uri", faults)
                        .unwrap_or_else(|| if name.contains(':') { name } else { format!("data://{name}") });
                    read_resource(&mut section, &origin, faults)
                }
                _ => {
                    parameters = read_parameters(&mut section, faults);
                    section.require("text", faults).map(Body::Prompt)
                }
            };
            section.finish(faults);
            drafts.extend(body.map(|body| Draft {
                origin,
                name,
                description: description.unwrap_or_default(),
                parameters,
                body,
            }));
        }
    }
    drafts
}

fn read_sql(section: &mut Section, faults: &mut Faults) -> Sql {
    Sql { connection: section.take("connection", faults), format: section.take("format", faults), ..Sql::default() }
}

fn read_resource(section: &mut Section, origin: &str, faults: &mut Faults) -> Option<Body> {
    let (text, is_table) = match ["table", "sql", "text"].map(|key| section.take::<String>(key, faults)) {
        [Some(table), None, None] => (table, true),
        [None, Some(sql), None] => (sql, false),
        [None, None, Some(text)] => {
            return Some(Body::Text {
                mime_type: section.take("mime_type", faults).unwrap_or("text/plain".into()),
                text,
            });
        }
        _ => return faults.check(origin, Err("needs one of table, sql and text")),
    };
    let refresh = section.take("refresh_seconds", faults).map(Duration::from_secs);
    Some(Body::Rows(Sql { text, is_table, ..read_sql(section, faults) }, refresh))
}

fn read_parameters(section: &mut Section, faults: &mut Faults) -> Vec<Parameter> {
    let sections = section.section("params", faults).named_sections(faults);
    let read = |(name, mut section): (String, Section)| {
        let kind = section
            .take::<String>("type", faults)
            .and_then(|name| faults.check(&section.origin("type"), parameter_kind(&name)));
        let description = section.take("description", faults);
        let required = section.take("required", faults);
        section.finish(faults);
        Parameter {
            name,
            kind: kind.unwrap_or(ParameterKind::Text),
            description: description.unwrap_or_default(),
            required: required.unwrap_or(false),
        }
    };
    sections.into_iter().map(read).collect()
}

/// Reads the name of a JSON type.
pub fn parameter_kind(name: &str) -> Result<ParameterKind, &'static str> {
    match name {
        "string" => Ok(ParameterKind::Text),
        "integer" => Ok(ParameterKind::Integer),
        "number" => Ok(ParameterKind::Number),
        "boolean" => Ok(ParameterKind::Boolean),
        _ => Err("must be string, integer, number or boolean"),
    }
}

/// Gives a format's name in lower case.
pub fn check_format(format: &str, profile: Profile) -> Result<String, String> {
    let format = format.to_ascii_lowercase();
    let formats = ["markdown", "csv", "json", "jsonl", "text"];
    let formats = &formats[..if profile == Profile::Duckdb { 5 } else { 4 }];
    if formats.contains(&format.as_str()) {
        Ok(format)
    } else {
        Err(format!("the format {format} is not one of {}", formats.join(", ")))
    }
}

impl Draft {
    /// Checks it, and prepares its SQL for its connection.
    pub fn complete(self, connections: &[impl Destination], profile: Profile) -> Result<Published, String> {
        let Self { name, description, mut parameters, body, .. } = self;
        if let Some(wrong) = parameters.iter().find(|parameter| !is_parameter_name(&parameter.name)) {
            return Err(format!("the parameter \"{}\" must be letters, digits and _", wrong.name));
        }
        let fits = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
        let (content, source, templates, refresh) = match body {
            Body::Tool(_) if !(1..=MAX_TOOL_NAME_CHARS).contains(&name.len()) || !name.chars().all(fits) => {
                return Err(format!("a tool's name is 1 to {MAX_TOOL_NAME_CHARS} ASCII letters, digits and _-."));
            }
            Body::Rows(..) | Body::Text { .. } if url::Url::parse(&name).is_err() => {
                return Err(format!("\"{name}\" is not a URI"));
            }
            Body::Tool(sql) => {
                let (query, templates) = sql.compile(&parameters, connections, profile)?;
                (Content::Tool(query), sql.text, templates, None)
            }
            Body::Rows(sql, refresh) => {
                let (query, templates) = sql.compile(&[], connections, profile)?;
                (Content::Rows(query), sql.text, templates, refresh)
            }
            Body::Text { mime_type, text } => (Content::Text((mime_type, text)), String::new(), Vec::new(), None),
            Body::Prompt(text) => {
                let slots = slots(&text);
                if let Some(odd) =
                    parameters.iter().find(|own| own.kind != ParameterKind::Text || !slots.contains(&own.name.as_str()))
                {
                    return Err(format!(
                        "the parameter {0} must be a string, and stand in the text as {{{0}}}",
                        odd.name
                    ));
                }
                let optional = |name: &str| Parameter {
                    name: name.into(),
                    kind: ParameterKind::Text,
                    description: String::new(),
                    required: false,
                };
                parameters = slots
                    .into_iter()
                    .map(|slot| {
                        parameters.iter().find(|own| own.name == slot).cloned().unwrap_or_else(|| optional(slot))
                    })
                    .collect();
                (Content::Prompt(text), String::new(), Vec::new(), None)
            }
        };
        Ok(Published {
            publication: Publication { name, description, parameters, content },
            source,
            templates,
            refresh,
        })
    }
}

impl Sql {
    fn compile(
        &self,
        parameters: &[Parameter],
        connections: &[impl Destination],
        profile: Profile,
    ) -> Result<(Query, Vec<Template>), String> {
        let wanted = self.connection.as_deref();
        let mut named = connections.iter().filter_map(|connection| Some((connection.name()?, connection)));
        let Some((name, connection)) = named.find(|(name, _)| wanted.is_none_or(|own| own.eq_ignore_ascii_case(name)))
        else {
            return Err(format!("there is no connection {}", wanted.unwrap_or_default()));
        };
        let sql = if self.is_table {
            format!("SELECT * FROM {}", table_name(&self.text, connection))
        } else {
            self.text.clone()
        };
        let dialect = connection.dialect();
        let templates =
            Template::all(&sql, parameters, dialect).map_err(|error| format!("its SQL {}", error.reason()))?;

        let route = match templates.len() {
            _ if self.writes && !connection.takes_writes() => {
                return Err(format!("it writes, but the connection {name} is read-only"));
            }
            2.. if connection.is_guarded() || dialect != Dialect::Duckdb => {
                return Err("several statements run only on a DuckDB file with no policy".into());
            }
            1 if !self.writes && connection.is_guarded() => Route::Guarded,
            1 if !self.writes => Route::Read,
            _ => Route::Run,
        };
        let format = check_format(
            self.format.as_deref().unwrap_or(if profile == Profile::Duckdb { "json" } else { "markdown" }),
            profile,
        )?;
        Ok((Query { connection: name.into(), format, writes: self.writes, route }, templates))
    }
}

/// A name that has quotes of its own is left as it is, and so is one for a server whose quotes are not known.
pub fn table_name(name: &str, connection: &impl Destination) -> String {
    let dialect = connection.dialect();
    if name.contains(['"', '`']) || dialect == Dialect::Generic {
        name.into()
    } else if connection.has_schemas() {
        dialect.facts().quoted_path(name.split('.'))
    } else {
        dialect.facts().quoted(name)
    }
}

/// Checks each draft against its connection, and against the others.
pub fn complete(
    drafts: Vec<Draft>,
    connections: &[impl Destination],
    profile: Profile,
    faults: &mut Faults,
) -> Vec<Published> {
    let mut published = Vec::<Published>::new();
    for draft in drafts {
        let origin = draft.origin.clone();
        let Some(item) = faults.check(&origin, draft.complete(connections, profile)) else { continue };
        if published.iter().any(|other| other.is_named_like(&item)) {
            faults.add(&origin, format!("{} is published twice", item.publication.name));
        }
        published.push(item);
    }
    published
}
