//! The provider's metadata and keys. They are fetched on first use, and again when old or when a token names a new key.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::StatusCode;
use hyper::header::RETRY_AFTER;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header};
use serde_json::Value;
use sqlmoat_contract::locked;
use sqlmoat_mcp::web::reply::Refusal;
use sqlmoat_web::ureq::Agent;
use sqlmoat_web::{Trust, agent, whole};
use url::Url;

use crate::config::Oauth;

/// A key that the provider has withdrawn is accepted for about this long.
const FRESH: Duration = Duration::from_secs(300);
/// While the provider is down, keys are used for this long.
const USABLE: Duration = Duration::from_secs(3600);
/// So that made-up tokens cannot have us flood the provider.
const PAUSE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const MAX_REPLY_BYTES: u64 = 1 << 20;

pub(super) struct Provider {
    settings: Oauth,
    agent: OnceLock<Agent>,
    known: Mutex<Option<Arc<Known>>>,
    /// Held during a fetch. It says when the last one ended.
    fetching: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

pub(super) struct Known {
    /// Null if it was not needed.
    pub(super) metadata: Value,
    keys: Vec<(Jwk, DecodingKey)>,
    fetched: Instant,
}

impl Provider {
    pub(super) fn new(settings: &Oauth) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.clone(),
            agent: OnceLock::new(),
            known: Mutex::default(),
            fetching: Arc::default(),
        })
    }

    pub(super) async fn keys_for(self: &Arc<Self>, header: &Header) -> Result<Vec<DecodingKey>, Refusal> {
        let fits = |(jwk, key): &&(Jwk, DecodingKey)| {
            let is_meant = jwk
                .common
                .key_algorithm
                .as_ref()
                .is_none_or(|meant| format!("{meant:?}") == format!("{:?}", header.alg));
            is_meant && key.family() == header.alg.family() && (header.kid.is_none() || jwk.common.key_id == header.kid)
        };
        let known = self.known(|known| known.keys.iter().any(|key| fits(&key))).await?;
        Ok(known.keys.iter().filter(fits).map(|(_, key)| key.clone()).collect())
    }

    pub(super) async fn known(self: &Arc<Self>, suffices: impl Fn(&Known) -> bool) -> Result<Arc<Known>, Refusal> {
        let current = || locked(&self.known).clone().filter(|known| known.fetched.elapsed() < USABLE);
        if let Some(known) = current().filter(|known| suffices(known)) {
            // Nobody whose key is known waits for the provider.
            if known.fetched.elapsed() > FRESH
                && let Ok(turn) = self.fetching.clone().try_lock_owned()
            {
                self.refresh(turn);
            }
            return Ok(known);
        }
        if let Some(fetch) = self.refresh(self.fetching.clone().lock_owned().await) {
            let _ = fetch.await;
        }
        let down = || {
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "provider", "the identity provider's keys cannot be fetched")
        };
        current().ok_or_else(|| down().with(RETRY_AFTER, PAUSE.as_secs().to_string()))
    }

    fn refresh(
        self: &Arc<Self>,
        mut turn: tokio::sync::OwnedMutexGuard<Option<Instant>>,
    ) -> Option<tokio::task::JoinHandle<()>> {
        let provider = self.clone();
        let is_due = turn.is_none_or(|last| last.elapsed() >= PAUSE);
        is_due.then(|| {
            tokio::task::spawn_blocking(move || {
                match provider.fetch() {
                    Ok(known) => *locked(&provider.known) = Some(known.into()),
                    Err(reason) => tracing::error!(reason, "the identity provider"),
                }
                *turn = Some(Instant::now());
            })
        })
    }

    fn fetch(&self) -> Result<Known, String> {
        let Oauth { jwks_uri, token_proxy, .. } = &self.settings;
        let metadata = if jwks_uri.is_none() || *token_proxy { self.discover()? } else { Value::Null };
        let set =
            self.get(jwks_uri.as_deref().or(metadata["jwks_uri"].as_str()).ok_or("its metadata has no jwks_uri")?)?;
        // One key of an unknown kind must not spoil the others.
        let listed = set["keys"]
            .as_array()
            .ok_or("its key set has no keys")?
            .iter()
            .filter_map(|key| serde_json::from_value::<Jwk>(key.clone()).ok());
        let signing = listed
            .filter(|jwk| jwk.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature));
        let keys = signing.filter_map(|jwk| DecodingKey::from_jwk(&jwk).ok().map(|key| (jwk, key))).collect();
        Ok(Known { metadata, keys, fetched: Instant::now() })
    }

    /// OpenID Connect's way, then that of RFC 8414.
    fn discover(&self) -> Result<Value, String> {
        let issuer = &self.settings.issuer;
        let url = Url::parse(issuer).map_err(|error| error.to_string())?;
        let origin = url.origin().ascii_serialization();
        let path = url.path().trim_end_matches('/');
        let metadata = self.get(&format!("{origin}{path}/.well-known/openid-configuration"));
        let metadata = metadata.or_else(|first| {
            self.get(&format!("{origin}/.well-known/oauth-authorization-server{path}")).map_err(|_| first)
        })?;
        if metadata["issuer"] == **issuer {
            Ok(metadata)
        } else {
            Err(format!("it calls itself {}, and not {issuer}", metadata["issuer"]))
        }
    }

    fn get(&self, url: &str) -> Result<Value, String> {
        let reply =
            whole(self.agent(url)?.get(url).call(), MAX_REPLY_BYTES).map_err(|error| format!("{url}: {error}"))?;
        serde_json::from_slice(reply.body())
            .ok()
            .filter(|json: &Value| reply.status().is_success() && json.is_object())
            .ok_or_else(|| format!("{url} answers {} with no JSON object", reply.status()))
    }

    pub(super) fn agent(&self, url: &str) -> Result<&Agent, String> {
        if !url.starts_with("https://") && !self.settings.allow_insecure {
            return Err(format!("{url} is not an https:// address"));
        }
        Ok(self.agent.get_or_init(|| agent(Trust::System, TIMEOUT, true)))
    }
}
