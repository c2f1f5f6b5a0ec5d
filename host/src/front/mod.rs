//! The MCP server as this binary's clients meet it: `sqlmoat_mcp`'s, which a reload can replace while they stay.
//! It adds what the host alone can give: news of changed lists, links to exports, and the view of a result.

mod links;
mod lists;
pub mod view;

use std::sync::{Arc, Mutex, MutexGuard};

use rmcp::model::*;
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use sqlmoat_contract::locked;
use sqlmoat_mcp::{Guest, Server};

pub use self::lists::{Announcer, Lists};
use crate::sandbox::{Extras, Sandbox};
use crate::sinks::LINK_SCHEME;

/// A guest that runs in this host.
pub trait Hosted: Guest + Clone {
    fn sandbox(&self) -> &Sandbox;
}

impl Hosted for Sandbox {
    fn sandbox(&self) -> &Sandbox {
        self
    }
}

#[derive(Clone)]
pub struct Front<G> {
    server: Arc<Mutex<Server<G>>>,
    announcer: Announcer,
}

impl<G: Hosted> Front<G> {
    pub fn new(server: Server<G>, announcer: Announcer) -> Self {
        Self { server: Arc::new(Mutex::new(server)), announcer }
    }

    /// A request is answered by the server that it began with.
    pub fn replace(&self, server: Server<G>) {
        let _old = std::mem::replace(&mut *self.slot(), server);
    }

    pub fn current(&self) -> Server<G> {
        self.slot().clone()
    }

    fn slot(&self) -> MutexGuard<'_, Server<G>> {
        locked(&self.server)
    }
}

type Context = RequestContext<RoleServer>;
type Paging = Option<PaginatedRequestParams>;
type Answer<T> = Result<T, ErrorData>;

impl<G: Hosted> ServerHandler for Front<G> {
    fn get_info(&self) -> ServerConfig {
        let mut info = self.current().get_info();
        self.announcer.advertise(&mut info.capabilities);
        info
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.announcer.accepted_subscription_filter(requested)
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        self.announcer.listen(context).await
    }

    async fn list_tools(&self, paging: Paging, context: Context) -> Answer<ListToolsResult> {
        let server = self.current();
        let mut listed = server.list_tools(paging, context.clone()).await?;
        let grants = server.guest().sandbox().grants();
        for tool in &mut listed.tools {
            if view::is_for(&tool.name, grants, &context) {
                view::name_in(tool);
            }
        }
        Ok(listed)
    }

    async fn list_resources(&self, paging: Paging, context: Context) -> Answer<ListResourcesResult> {
        self.current().list_resources(paging, context).await
    }

    async fn list_resource_templates(&self, paging: Paging, context: Context) -> Answer<ListResourceTemplatesResult> {
        self.current().list_resource_templates(paging, context).await
    }

    async fn list_prompts(&self, paging: Paging, context: Context) -> Answer<ListPromptsResult> {
        self.current().list_prompts(paging, context).await
    }

    async fn call_tool(&self, mut request: CallToolRequestParams, context: Context) -> Answer<CallToolResponse> {
        let server = self.current();
        let revision = context.protocol_version();
        let has_view = view::is_for(&request.name, server.guest().sandbox().grants(), &context);
        if has_view {
            request.arguments.get_or_insert_default().insert(view::ARGUMENT.into(), true.into());
        }
        let (mut response, extras) = Extras::gather(server.call_tool(request, context)).await;
        if let Ok(CallToolResponse::Complete(result)) = &mut response
            && result.is_error != Some(true)
        {
            result.content.extend(extras.links.iter().map(|link| links::block(link, revision.as_ref())));
            if has_view && let Some(data) = extras.view {
                view::attach(result, &data);
            }
        }
        response
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let server = self.current();
        if request.uri == view::URI {
            return Ok(view::page().into());
        } else if request.uri.starts_with(LINK_SCHEME) {
            return links::read(server.guest().sandbox(), request.uri).await.map(Into::into);
        }
        server.read_resource(request, context).await
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, context: Context) -> Answer<GetPromptResponse> {
        self.current().get_prompt(request, context).await
    }
}
