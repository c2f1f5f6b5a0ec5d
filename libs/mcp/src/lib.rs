//! Maps the guest's exports to the Model Context Protocol, for any transport and any way to run the guest.

pub mod asking;
mod exchange;
pub mod lines;
mod listing;
pub mod message;
pub mod web;

use std::future::Future;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use sqlmoat_contract::mcp::{Failure, Offer, ResourceEntry, ResourceText};

use crate::asking::{Called, Person, Way};
pub use crate::exchange::Exchange;
use crate::listing::Listing;

/// Tells the client how many rows a call has done.
pub type Progress = Box<dyn Fn(u64) + Send>;

/// The guest's `server` interface. Dropping one of these futures must stop its work.
pub trait Guest: Send + Sync + 'static {
    /// Calls a tool with a JSON object of arguments.
    fn call_tool(
        &self,
        name: String,
        arguments: String,
        progress: Option<Progress>,
        person: Person,
    ) -> impl Future<Output = Result<Called, Failure>> + Send;

    /// Lists the resources.
    fn list_resources(&self) -> impl Future<Output = Result<Vec<ResourceEntry>, Failure>> + Send;

    /// Reads a resource.
    fn read_resource(&self, uri: String) -> impl Future<Output = Result<ResourceText, Failure>> + Send;

    /// Fills in a prompt from a JSON object of arguments.
    fn get_prompt(&self, name: String, arguments: String) -> impl Future<Output = Result<String, Failure>> + Send;
}

/// An MCP server whose answers all come from a guest.
#[derive(Clone)]
pub struct Server<G> {
    guest: G,
    listing: Arc<Listing>,
}

impl<G: Guest> Server<G> {
    /// Fails if the offer holds a schema that is not a JSON object.
    pub fn new(guest: G, offer: Offer) -> serde_json::Result<Self> {
        Ok(Self { guest, listing: Listing::try_from(offer)?.into() })
    }

    /// The same offer, from another guest.
    pub fn with_guest(&self, guest: G) -> Self {
        Self { guest, listing: self.listing.clone() }
    }

    /// The guest that answers.
    pub fn guest(&self) -> &G {
        &self.guest
    }
}

type Context = RequestContext<RoleServer>;
type Paging = Option<PaginatedRequestParams>;

impl<G: Guest> ServerHandler for Server<G> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().enable_resources().enable_tools().build())
            .with_server_info(Implementation::new("sqlmoat", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.listing.instructions)
    }

    async fn list_tools(&self, paging: Paging, _: Context) -> Result<ListToolsResult, ErrorData> {
        whole_list(paging, &self.listing.tools).map(ListToolsResult::with_all_items)
    }

    async fn list_resources(&self, paging: Paging, context: Context) -> Result<ListResourcesResult, ErrorData> {
        let entries = until_cancelled(&context, self.guest.list_resources(), ErrorCode::INVALID_PARAMS).await?;
        whole_list(paging, &entries.into_iter().map(listing::resource).collect::<Vec<_>>())
            .map(ListResourcesResult::with_all_items)
    }

    async fn list_resource_templates(
        &self,
        paging: Paging,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        whole_list(paging, &self.listing.templates).map(ListResourceTemplatesResult::with_all_items)
    }

    async fn list_prompts(&self, paging: Paging, _: Context) -> Result<ListPromptsResult, ErrorData> {
        whole_list(paging, &self.listing.prompts).map(ListPromptsResult::with_all_items)
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let mut person = asking::person(&request, &context);
        let answer = loop {
            let name = request.name.to_string();
            let arguments = json_text(request.arguments.as_ref());
            let call = |progress| self.guest.call_tool(name, arguments, progress, person);
            match until_cancelled(&context, with_progress(&context, call), ErrorCode::INVALID_PARAMS).await? {
                Called::Done(answer) => break answer,
                Called::Asks(question) if matches!(Way::of(&context), Some(Way::Result)) => {
                    return Ok(asking::input_required(question)?.into());
                }
                Called::Asks(question) => person = asking::ask(question, &context).await?,
            }
        };
        let picture = answer.picture.map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
        let content = answer.texts.into_iter().map(ContentBlock::text).chain(picture).collect();
        let mut result =
            if answer.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
        let structured = answer.structured.as_deref().map(serde_json::from_str).transpose();
        result.structured_content = structured.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(result.into())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read =
            until_cancelled(&context, self.guest.read_resource(request.uri.clone()), ErrorCode::RESOURCE_NOT_FOUND);
        let resource =
            read.await.map_err(|error| ErrorData { data: Some(serde_json::json!({"uri": request.uri})), ..error })?;
        let contents = ResourceContents::text(resource.text, request.uri).with_mime_type(resource.mime_type);
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let fill = self.guest.get_prompt(request.name, json_text(request.arguments.as_ref()));
        let text = until_cancelled(&context, fill, ErrorCode::INVALID_PARAMS).await?;
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).into())
    }
}

fn whole_list<T: Clone>(paging: Paging, items: &[T]) -> Result<Vec<T>, ErrorData> {
    match paging.and_then(|paging| paging.cursor) {
        Some(cursor) if !cursor.is_empty() => {
            Err(ErrorData::invalid_params("This list has one page and no cursor", None))
        }
        _ => Ok(items.to_vec()),
    }
}

fn json_text(arguments: Option<&JsonObject>) -> String {
    serde_json::to_string(arguments.unwrap_or(&JsonObject::new())).expect("JSON values always serialise")
}

async fn with_progress<Work: Future>(context: &Context, start: impl FnOnce(Option<Progress>) -> Work) -> Work::Output {
    let Some(token) = context.meta.get_progress_token() else { return start(None).await };
    let (reporter, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let mut work = std::pin::pin!(start(Some(Box::new(move |rows| reporter.send(rows).unwrap_or(())))));
    loop {
        tokio::select! {
            biased;
            Some(rows) = reports.recv() => {
                let report = ProgressNotificationParam::new(token.clone(), rows as f64).with_message(format!("{rows} rows"));
                let _ = context.peer.notify_progress(report).await;
            }
            outcome = &mut work => return outcome,
        }
    }
}

async fn until_cancelled<T>(
    context: &Context,
    work: impl Future<Output = Result<T, Failure>>,
    not_found: ErrorCode,
) -> Result<T, ErrorData> {
    let outcome =
        context.ct.run_until_cancelled(work).await.unwrap_or_else(|| Err(Failure::Failed("Cancelled".into())));
    outcome.map_err(|failure| match failure {
        Failure::NotFound(message) => ErrorData::new(not_found, message, None),
        Failure::Invalid(message) => ErrorData::invalid_params(message, None),
        Failure::Failed(message) => ErrorData::internal_error(message, None),
    })
}
