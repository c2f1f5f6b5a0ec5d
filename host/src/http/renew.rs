//! A reload over HTTP. The sockets stay, and all that answers on them is replaced at once.

use std::sync::Arc;

use anyhow::Context;
use tokio::sync::watch;

use super::listener;
use super::routes::Routes;
use crate::config::Change;
use crate::reload::Reloads;

/// The routes in force.
pub type Current = watch::Receiver<Arc<Routes>>;

pub struct HttpRenewer {
    pub routes: watch::Sender<Arc<Routes>>,
    pub port: u16,
}

impl Reloads for HttpRenewer {
    async fn apply(&mut self, change: &Change<'_>) -> anyhow::Result<()> {
        let old = self.routes.borrow().clone();
        let http = change.new.http.as_ref().context("the transport changes only with a restart")?;
        let tls = listener::tls(http)?;
        let (sessions, lists) = old.sessions.renewed(change, http).await?;
        self.routes.send_replace(Arc::new(Routes {
            gate: http.gate(self.port),
            doorman: old.doorman.renewed(change.new, http),
            sessions,
            tls,
            metrics: old.metrics.clone(),
            streams: old.streams.clone(),
            script: None,
            profile: old.profile,
            has_had_enough: old.has_had_enough.clone(),
            // A question that is still open was asked under the old rules.
            asking: Default::default(),
            request_time: old.request_time,
        }));
        old.streams.announcer.announce(lists);
        Ok(())
    }

    fn log(&self, faults: &[String]) {
        match faults {
            [] => tracing::info!("reloaded"),
            _ => tracing::error!(faults = faults.join("; "), "cannot reload, so the settings stay"),
        }
    }
}
