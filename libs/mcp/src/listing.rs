//! The guest's offer in rmcp's types.

use rmcp::model::{JsonObject, Prompt, PromptArgument, Resource, ResourceTemplate, Tool, ToolAnnotations};
use sqlmoat_contract::mcp::{self, Effect, Offer};

pub(crate) struct Listing {
    pub(crate) instructions: String,
    pub(crate) tools: Vec<Tool>,
    pub(crate) templates: Vec<ResourceTemplate>,
    pub(crate) prompts: Vec<Prompt>,
}

impl TryFrom<Offer> for Listing {
    type Error = serde_json::Error;

    fn try_from(offer: Offer) -> serde_json::Result<Self> {
        Ok(Self {
            instructions: offer.instructions,
            tools: offer.tools.into_iter().map(tool).collect::<Result<_, _>>()?,
            templates: offer.resource_templates.into_iter().map(template).collect(),
            prompts: offer.prompts.into_iter().map(prompt).collect(),
        })
    }
}

fn tool(tool: mcp::Tool) -> serde_json::Result<Tool> {
    let hints = match tool.effect {
        Effect::Reads => ToolAnnotations::new().read_only(true),
        Effect::Adds => ToolAnnotations::new().read_only(false).destructive(false),
        Effect::Destroys => ToolAnnotations::new().read_only(false).destructive(true),
    };
    let schema: JsonObject = serde_json::from_str(&tool.input_schema)?;
    let mut listed = Tool::new(tool.name, tool.description, schema).with_annotations(hints);
    listed.output_schema =
        tool.output_schema.as_deref().map(serde_json::from_str::<JsonObject>).transpose()?.map(Into::into);
    Ok(listed)
}

pub(crate) fn resource(entry: mcp::ResourceEntry) -> Resource {
    Resource::new(entry.uri, entry.name).with_description(entry.description).with_mime_type(entry.mime_type)
}

fn template(entry: mcp::ResourceEntry) -> ResourceTemplate {
    ResourceTemplate::new(entry.uri, entry.name).with_description(entry.description).with_mime_type(entry.mime_type)
}

fn prompt(prompt: mcp::Prompt) -> Prompt {
    let argument = |slot: mcp::PromptArgument| {
        PromptArgument::new(slot.name).with_description(slot.description).with_required(slot.required)
    };
    Prompt::new(prompt.name, Some(prompt.description), Some(prompt.arguments.into_iter().map(argument).collect()))
}
