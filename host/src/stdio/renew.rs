//! A reload on stdio, where the one client stays connected.

use std::sync::Arc;

use rmcp::model::ProtocolVersion;
use rmcp::{Peer, RoleServer};
use sqlmoat_config::caller::Caller;
use sqlmoat_mcp::Server;

use crate::config::Change;
use crate::front::{Announcer, Front, Lists};
use crate::reload::Reloads;
use crate::sandbox::Sandbox;

pub struct StdioRenewer {
    pub front: Front<Sandbox>,
    pub announcer: Announcer,
}

impl Reloads for StdioRenewer {
    async fn apply(&mut self, change: &Change<'_>) -> anyhow::Result<()> {
        let old = self.front.current().guest().clone();
        let common = old.grants().common().renewed(change)?;
        let caller = Caller { claims: Arc::clone(&change.new.fixed_claims), ..old.caller().clone() };
        let sandbox = old.with_grants(old.grants().renewed(common.clone(), caller, change));
        let offer = sandbox.offer().await?;
        let lists = Lists::of(&offer, &common);
        old.forget_questions();
        self.front.replace(Server::new(sandbox, offer)?);
        self.announcer.announce(lists);
        Ok(())
    }

    fn log(&self, faults: &[String]) {
        match faults {
            [] => eprintln!("sqlmoat: reloaded the settings"),
            _ => eprintln!("sqlmoat cannot reload, and keeps its settings:\n  - {}", faults.join("\n  - ")),
        }
    }
}

/// Before 2026-07-28 a client is told of changes without having subscribed.
pub fn tell_older_client(peer: Peer<RoleServer>, announcer: &Announcer) {
    let is_older =
        peer.peer_info().is_some_and(|info| info.protocol_version.as_str() < ProtocolVersion::V_2026_07_28.as_str());
    if is_older && announcer.is_on() {
        let mut listener = announcer.listener();
        tokio::spawn(async move {
            while let Some(notices) = listener.next().await {
                for notice in notices {
                    let _ = peer.send_notification(notice).await;
                }
            }
        });
    }
}
