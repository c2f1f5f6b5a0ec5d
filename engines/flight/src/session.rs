//! A signed-in link whose catalog, schema and timeout are known.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_flight::sql::{CommandStatementUpdate, DoPutUpdateResult};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use prost::bytes::Bytes;
use sqlmoat_contract::types::{Dialect, Error, Scope};

use crate::fault::{By, Fault, Outcome, optional};
use crate::link::Link;
use crate::results::sql_grid;
use crate::server::Server;
use crate::{Auth, Settings};

/// GizmoSQL evicts a session silently, after an idle time of whole seconds. One idle for less than this is safe.
const SURELY_ALIVE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) link: Link,
    pub(crate) server: Server,
    /// Where names are looked up when a call gives no scope, as far as the server says.
    home: Scope,
    pub(crate) current: Scope,
    /// What the last call asked for.
    asked: Scope,
    pub(crate) warning: Option<String>,
    /// When the server was last sent anything.
    pub(crate) last_used: Instant,
}

impl Session {
    pub(crate) async fn open(settings: Arc<Settings>, auth: &Auth, timeout: Duration) -> Outcome<Self> {
        let link = Link::dial(settings.clone()).await?;
        let sign_in = async {
            match auth {
                Auth::Password { username, password } => link.handshake(username, password).await?,
                Auth::Bearer(token) => link.authorize(&format!("Bearer {token}"))?,
                Auth::None | Auth::Sso { .. } => {}
            }
            Server::detect(&link).await
        };
        let server = sign_in.await.map_err(|fault| refused_entry(fault, auth, &settings))?;
        let home = Scope::DEFAULT;
        let last_used = Instant::now();
        let mut session =
            Self { link, server, current: home.clone(), asked: home.clone(), home, warning: None, last_used };
        if session.server.has_private_sessions() {
            session.update(&format!("SET gizmosql.query_timeout = {}", timeout.as_secs_f64().ceil())).await?;
            // Before DuckDB 1.5 this is not a session's to set.
            optional(session.update("SET SESSION arrow_lossless_conversion = true").await)?;
        }
        session.current = session.read_scope().await?;
        session.home = session.current.clone();
        match session.enter(&settings.default_scope).await {
            Err(Fault::Final(error)) if settings.lenient_scope => {
                session.warning = Some(format!("the default catalog or schema was not applied: {error}"))
            }
            entered => entered?,
        }
        session.home = session.current.clone();
        session.asked = Scope::DEFAULT;
        Ok(session)
    }

    /// Fails with [`Fault::Lost`] if the server has forgotten the session.
    pub(crate) async fn confirm_alive(&self, before_write: bool) -> Outcome<()> {
        if self.server.has_private_sessions() && (before_write || self.last_used.elapsed() > SURELY_ALIVE) {
            let lost = |fault| Fault::Lost(Error::from(fault).to_string(), By::Server);
            self.link.action("GetSessionOptions", Vec::new()).await.map_err(lost)?;
        } else if before_write {
            optional(sql_grid(&self.link, "SELECT 1").await)?;
        }
        Ok(())
    }

    /// Makes unqualified names mean what `scope` says.
    pub(crate) async fn enter(&mut self, scope: &Scope) -> Outcome<()> {
        if *scope == self.asked {
            return Ok(());
        }
        if !self.server.has_private_sessions() {
            // Callers share this session, so the guest writes the scope into the table names instead.
            self.current = scope.or(&self.home);
            self.asked = scope.clone();
            return Ok(());
        }
        let Scope { catalog, schema } = scope.or(&self.home);
        let name: Vec<_> = catalog.iter().chain(&schema).map(|part| Dialect::Duckdb.facts().quoted(part)).collect();
        self.update(&format!("USE {}", name.join("."))).await?;
        // From here a failure leaves the scope unknown, and the session must go.
        self.current =
            self.read_scope().await.map_err(|fault| Fault::Lost(Error::from(fault).to_string(), By::Server))?;
        self.asked = scope.clone();
        Ok(())
    }

    async fn read_scope(&self) -> Outcome<Scope> {
        let sql = match self.server.traits.dialect {
            Dialect::Duckdb => "SELECT current_database(), current_schema()",
            Dialect::Spark => "SELECT current_catalog(), current_database()",
            _ => return Ok(Scope::DEFAULT),
        };
        let grid = sql_grid(&self.link, sql).await?;
        Ok(grid.rows().next().map_or(Scope::DEFAULT, |row| Scope { catalog: row.text(0), schema: row.text(1) }))
    }

    pub(crate) async fn update(&self, sql: &str) -> Outcome<Option<u64>> {
        self.link.put(&CommandStatementUpdate { query: sql.into(), transaction_id: None }, None).await.map(row_count)
    }
}

/// A count of 0 comes as an empty message, and an unknown one as -1.
pub(crate) fn row_count(reply: Option<Bytes>) -> Option<u64> {
    DoPutUpdateResult::decode(reply?).ok()?.record_count.try_into().ok()
}

/// A server may quote what it was sent, so the secret is taken out in each form that it had.
fn refused_entry(fault: Fault, auth: &Auth, settings: &Settings) -> Fault {
    let advice = match (&fault, auth) {
        (Fault::Lost(_, By::Transport), _) if !settings.address.tls => {
            format!(". If the server expects TLS, the operator must {}", settings.remedies.tls)
        }
        (Fault::Lost(_, By::Server), Auth::None) => {
            ". No credentials are set: the operator must give a username and a password, or a token".into()
        }
        (Fault::Lost(reason, _), Auth::Bearer(_)) if reason.starts_with("Token verification failed") => {
            ". GizmoSQL takes no bearer token: give a JWT as the password of the username token".into()
        }
        _ => String::new(),
    };
    let mut reason = match fault {
        Fault::Lost(reason, _) | Fault::Unsupported(reason) => reason,
        Fault::Final(error) => error.to_string(),
    };
    let secrets = match auth {
        Auth::Password { username, password } => {
            let encoded = utf8_percent_encode(password, NON_ALPHANUMERIC).to_string();
            vec![BASE64_STANDARD.encode(format!("{username}:{password}")), encoded, password.clone()]
        }
        Auth::Bearer(token) => vec![token.clone()],
        Auth::None | Auth::Sso { .. } => Vec::new(),
    };
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        reason = reason.replace(secret, "***");
    }
    Error::Unavailable(format!("the server did not let us in ({reason}){advice}")).into()
}
