//! The operator's own tools, resources and prompts. The host holds their SQL.

use serde_json::{Map, Value as Json, json};

use crate::arguments::Arguments;
use crate::caps::caps;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::problem::{Result, bail};
use crate::profiles::duckdb;
use crate::render::{self, Caps, Format, MAX_SAFE_INTEGER, Page, clip};
use crate::source::{self, Author, Rows, Source};
use crate::tools::{execute_statement, text_result};
use crate::wit::mcp::{Effect, Prompt, PromptArgument, ResourceEntry, ResourceText, Tool, ToolResult};
use crate::wit::published;
use crate::wit::published_types::{Content, Parameter, ParameterKind, Publication, Query, Route};
use crate::wit::settings::{self, Profile};
use crate::wit::types::{Error, Value, Written};

const ADVICE: &str = "Narrow the arguments";
/// Room for a resource's notes, which have no block of their own.
const JOINT_BYTES: usize = 2;

pub fn tools() -> Vec<Tool> {
    let tool = |Publication { name, description, parameters, content }| {
        let Content::Tool(query) = content else { return None };
        let properties: Map<_, _> =
            parameters.iter().map(|parameter| (parameter.name.clone(), schema(parameter))).collect();
        let required: Vec<_> =
            parameters.iter().filter(|parameter| parameter.required).map(|parameter| &parameter.name).collect();
        let input_schema = json!({"type": "object", "properties": properties, "required": required}).to_string();
        let effect = if query.writes { Effect::Destroys } else { Effect::Reads };
        Some(Tool { name, description, input_schema, output_schema: None, effect })
    };
    published::publications().into_iter().filter_map(tool).collect()
}

fn schema(parameter: &Parameter) -> Json {
    let kind = match parameter.kind {
        ParameterKind::Text => "string",
        ParameterKind::Integer => "integer",
        ParameterKind::Number => "number",
        ParameterKind::Boolean => "boolean",
    };
    if parameter.description.is_empty() {
        json!({"type": kind})
    } else {
        json!({"type": kind, "description": parameter.description})
    }
}

pub fn call(name: &str, arguments: &str) -> Option<Result<ToolResult>> {
    let id = published::find_tool(name)?;
    let Publication { parameters, content: Content::Tool(query), .. } =
        published::publications().swap_remove(id as usize)
    else {
        return None;
    };
    Some(values(&parameters, arguments).and_then(|values| run(id, &query, &values, caps())))
}

fn values(parameters: &[Parameter], json: &str) -> Result<Vec<Value>> {
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let arguments = Arguments::parse(json, &names, |_| true)?;
    let value = |Parameter { name, kind, required, .. }: &Parameter| {
        let given = match kind {
            ParameterKind::Text => arguments.read(name, "a string", as_text)?.map(Value::Text),
            ParameterKind::Integer => {
                arguments.read(name, "a whole number, as a string if beyond 2^53-1", as_integer)?.map(Value::Integer)
            }
            ParameterKind::Number => arguments.read(name, "a number", as_number)?.map(Value::Real),
            ParameterKind::Boolean => arguments.truth(name)?.map(Value::Boolean),
        };
        match given {
            None if *required && *kind == ParameterKind::Text && arguments.is_empty_text(name) => {
                Ok(Value::Text(String::new()))
            }
            None if *required => bail!("The argument {name} is missing."),
            given => Ok(given.unwrap_or(Value::Null)),
        }
    };
    parameters.iter().map(value).collect()
}

/// A client may send digits as a number.
fn as_text(json: &Json) -> Option<String> {
    json.as_str().map(Into::into).or_else(|| Some(as_integer(json)?.to_string()))
}

fn as_integer(json: &Json) -> Option<i64> {
    let exact = json.as_f64().filter(|number| number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64);
    exact.map(|number| number as i64).or_else(|| json.as_str()?.trim().parse().ok())
}

fn as_number(json: &Json) -> Option<f64> {
    json.as_f64().or_else(|| json.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

fn format(query: &Query) -> Result<Format> {
    if settings::presented() == Profile::Duckdb { duckdb::format(&query.format) } else { Format::named(&query.format) }
}

fn run(id: u32, query: &Query, values: &[Value], caps: Caps) -> Result<ToolResult> {
    let format = format(query)?;
    let grant = grants::find(Some(&query.connection))?;
    let rows = match query.route {
        Route::Read => match published::read(id, values) {
            Err(Error::NotARead(reason)) => {
                bail!(
                    "Refused: {reason}. A tool writes only if the operator gives it writes = true, or for a script --allow-writes."
                )
            }
            rows => Rows::new(rows.map_err(|error| source::redacted(&grant, error))?, &grant)?,
        },
        Route::Guarded => {
            let source = Source::open(grant, &DEFAULT_SCOPE)?;
            source.read_as(Author::Operator, published::statement_of(id, values)?, Some(caps.rows + 1))?
        }
        Route::Run => {
            return outcome(source::redacted_outcome(&grant, published::run(id, values))?, query, format, caps);
        }
    };
    Page::fill(format, caps, || rows.next_batch())?.with_advice(ADVICE).finish(rows.notes())
}

fn outcome(Written { affected, returned }: Written, query: &Query, format: Format, caps: Caps) -> Result<ToolResult> {
    let show = |bytes| {
        let mut batch = Some(render::decode(bytes)?);
        let advice = if query.writes { "The write is done; do not repeat it" } else { ADVICE };
        Page::fill(format, caps, || Ok(batch.take()))?.with_advice(advice).finish(Vec::new())
    };
    let report = || text_result(execute_statement::report(Written { affected, returned: None }, false));
    match returned.map(show) {
        // The write is done, so nothing may turn the reply into an error.
        Some(Err(_)) if query.writes => Ok(report()),
        shown => shown.unwrap_or_else(|| Ok(report())),
    }
}

pub fn resources() -> Vec<ResourceEntry> {
    let entry = |Publication { name, description, content, .. }| {
        let mime_type = match content {
            Content::Rows(query) => format(&query).ok()?.mime_type().into(),
            Content::Text((mime_type, _)) => mime_type,
            _ => return None,
        };
        Some(ResourceEntry { uri: name.clone(), name, description, mime_type })
    };
    published::publications().into_iter().filter_map(entry).collect()
}

pub fn read(uri: &str) -> Option<Result<ResourceText>> {
    let mut named = (0..).zip(published::publications()).filter(|(_, publication)| publication.name == uri);
    named.find_map(|(id, publication)| match publication.content {
        Content::Text((mime_type, text)) => Some(Ok(ResourceText { text: clip(text, caps().bytes), mime_type })),
        Content::Rows(query) => Some(read_rows(id, &query)),
        _ => None,
    })
}

fn read_rows(id: u32, query: &Query) -> Result<ResourceText> {
    let mime_type = format(query)?.mime_type().into();
    if let Some(text) = published::recall(id) {
        return Ok(ResourceText { text, mime_type });
    }
    let mut texts = run(id, query, &[], Caps { bytes: caps().bytes - JOINT_BYTES, ..caps() })?.texts;
    texts.truncate(if texts.get(1).is_some_and(|summary| summary.contains("\nNote: ")) { 2 } else { 1 });
    let text = texts.join("\n");
    published::remember(id, &text);
    Ok(ResourceText { text, mime_type })
}

pub fn prompts() -> Vec<Prompt> {
    let argument = |Parameter { name, description, required, .. }| PromptArgument { name, description, required };
    let prompt = |Publication { name, description, parameters, content }| {
        matches!(content, Content::Prompt(_)).then(|| Prompt {
            name,
            description,
            arguments: parameters.into_iter().map(argument).collect(),
        })
    };
    published::publications().into_iter().filter_map(prompt).collect()
}

/// A value is never searched for slots itself.
pub fn fill(name: &str, arguments: &str) -> Option<Result<String>> {
    let (parameters, template) =
        published::publications().into_iter().find_map(|publication| match publication.content {
            Content::Prompt(template) if publication.name == name => Some((publication.parameters, template)),
            _ => None,
        })?;
    Some(values(&parameters, arguments).map(|values| {
        let fill_slot = |part: &str| {
            let filled = part.split_once('}').and_then(|(slot, rest)| {
                let index = parameters.iter().position(|parameter| parameter.name == slot)?;
                Some(if let Value::Text(text) = &values[index] { format!("{text}{rest}") } else { rest.into() })
            });
            filled.unwrap_or_else(|| format!("{{{part}"))
        };
        let mut parts = template.split('{');
        parts.next().map(String::from).into_iter().chain(parts.map(fill_slot)).collect()
    }))
}
