//! Tells clients when a reload has changed the tools, the prompts or the resources.

use rmcp::model::*;
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, ServerHandler};
use sqlmoat_contract::mcp::{self, Offer};
use sqlmoat_contract::published_types::{Content, Publication};
use tokio::sync::watch;

use crate::grants::Common;

/// What a client may have kept.
#[derive(Clone, PartialEq)]
pub struct Lists {
    tools: Vec<mcp::Tool>,
    prompts: Vec<mcp::Prompt>,
    /// What the guest makes the list of resources from: the templates, the connections' names and those published.
    resources: (Vec<mcp::ResourceEntry>, Vec<String>, Vec<Publication>),
}

impl Lists {
    pub fn of(offer: &Offer, common: &Common) -> Self {
        let connections = common.sources.iter().map(|granted| granted.grant.name.clone());
        let published = common.published.iter().map(|item| &item.publication);
        let published = published.filter(|item| matches!(item.content, Content::Rows(_) | Content::Text(_)));
        Self {
            tools: offer.tools.clone(),
            prompts: offer.prompts.clone(),
            resources: (offer.resource_templates.clone(), connections.collect(), published.cloned().collect()),
        }
    }
}

/// It holds nothing if the lists cannot change, or the server is ending. Alone, it serves `subscriptions/listen`.
#[derive(Clone)]
pub struct Announcer(watch::Sender<Option<Lists>>);

/// One client's place in the changes.
pub struct Listener {
    changes: watch::Receiver<Option<Lists>>,
    known: Option<Lists>,
}

impl Announcer {
    pub fn new(lists: Option<Lists>) -> Self {
        Self(watch::Sender::new(lists))
    }

    pub fn is_on(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub fn announce(&self, lists: Lists) {
        self.0.send_modify(|held| *held = held.take().and(Some(lists)));
    }

    /// Ends every subscription, since the server waits for open requests before it exits.
    pub fn close(&self) {
        self.0.send_replace(None);
    }

    pub fn listener(&self) -> Listener {
        let mut changes = self.0.subscribe();
        let known = changes.borrow_and_update().clone();
        Listener { changes, known }
    }

    pub(super) fn advertise(&self, capabilities: &mut ServerCapabilities) {
        if self.is_on() {
            capabilities.tools.get_or_insert_default().list_changed = Some(true);
            capabilities.prompts.get_or_insert_default().list_changed = Some(true);
            capabilities.resources.get_or_insert_default().list_changed = Some(true);
        }
    }
}

impl Listener {
    /// Waits for a reload, and gives a notification for each list that it changed. None when no more can come.
    pub async fn next(&mut self) -> Option<Vec<ServerNotification>> {
        let old = self.known.as_ref()?;
        self.changes.changed().await.ok()?;
        let new = self.changes.borrow_and_update().clone()?;
        let notices = [
            (old.tools != new.tools).then(|| ToolListChangedNotification::default().into()),
            (old.prompts != new.prompts).then(|| PromptListChangedNotification::default().into()),
            (old.resources != new.resources).then(|| ResourceListChangedNotification::default().into()),
        ];
        self.known = Some(new);
        Some(notices.into_iter().flatten().collect())
    }
}

impl ServerHandler for Announcer {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::default();
        self.advertise(&mut capabilities);
        ServerConfig::new(capabilities).with_server_info(Implementation::new("sqlmoat", env!("CARGO_PKG_VERSION")))
    }

    /// rmcp narrows it to what is advertised.
    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.is_on().then(|| requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut listener = self.listener();
        while let Some(Some(notices)) = context.request_context().ct.run_until_cancelled(listener.next()).await {
            for notice in notices {
                // It refuses the kinds that the client did not ask for.
                let _ = context.sink().send(notice).await;
            }
        }
        Ok(())
    }
}
