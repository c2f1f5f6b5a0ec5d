//! OAuth 2.1, as a resource server. A caller's token is checked here and goes no further.

mod identity;
mod metadata;
mod provider;
mod proxy;

use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::WWW_AUTHENTICATE;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Validation, decode, decode_header};
use serde_json::{Map, Value};
use sqlmoat_config::caller::Caller;
use sqlmoat_mcp::web::reply::Refusal;
use tokio::sync::Semaphore;

use self::provider::Provider;
use crate::config::Oauth;

/// Anybody can send these, and each takes a thread.
const MAX_TOKEN_REQUESTS: usize = 16;

/// One more fetches the keys.
pub const MAX_THREADS: usize = MAX_TOKEN_REQUESTS + 1;

pub struct ResourceServer {
    settings: Oauth,
    provider: Arc<Provider>,
    emails: Vec<regex_lite::Regex>,
    /// The claims that the configuration binds. No other is kept.
    bound: Vec<String>,
    token_requests: Arc<Semaphore>,
}

impl ResourceServer {
    pub fn new(settings: Oauth, bound: Vec<String>) -> Arc<Self> {
        let provider = Provider::new(&settings);
        let emails = settings.emails.iter().map(|glob| identity::pattern(glob)).collect();
        Arc::new(Self { settings, provider, emails, bound, token_requests: Semaphore::new(MAX_TOKEN_REQUESTS).into() })
    }

    /// The same provider's keys are kept, so that a reload while it is down shuts nobody out.
    pub fn renewed(&self, settings: Oauth, bound: Vec<String>) -> Arc<Self> {
        let is_same_provider = Oauth { emails: self.settings.emails.clone(), ..settings.clone() } == self.settings;
        let mut renewed = Self::new(settings, bound);
        if is_same_provider {
            Arc::get_mut(&mut renewed).expect("it was just made").provider = self.provider.clone();
        }
        renewed
    }

    pub async fn admit(&self, token: Option<&str>) -> Result<Caller, Refusal> {
        let Some(token) = token else { return Err(self.challenge("unauthorized", "there is no bearer token")) };
        self.identify(&self.verify(token).await?)
    }

    async fn verify(&self, token: &str) -> Result<Map<String, Value>, Refusal> {
        let invalid = |reason: &str| self.challenge("invalid_token", reason);
        let header = decode_header(token).map_err(|_| invalid("the token is not a signed JWT"))?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(invalid("the token's algorithm is not asymmetric"));
        } else if header.crit.is_some() {
            return Err(invalid("the token needs an extension that is not known"));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&self.settings.audiences);
        validation.set_required_spec_claims(&["aud", "exp", "iss", "sub"]);
        validation.validate_nbf = true;
        validation.leeway = 60;

        let mut reason = "the token's key is not one of the provider's".to_owned();
        for key in self.provider.keys_for(&header).await? {
            reason = match decode(token, &key, &validation).map_err(|error| error.into_kind()) {
                Ok(verified) => return Ok(verified.claims),
                Err(ErrorKind::ExpiredSignature) => return Err(invalid("the token has expired")),
                Err(ErrorKind::ImmatureSignature) => return Err(invalid("the token is not valid yet")),
                Err(ErrorKind::InvalidIssuer) => return Err(invalid("the token is from another issuer")),
                Err(ErrorKind::InvalidAudience) => return Err(invalid("the token is for another audience")),
                Err(ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim)) => {
                    format!("the token has no valid {claim}")
                }
                Err(_) => "the token's signature is wrong".into(),
            };
        }
        Err(invalid(&reason))
    }

    /// Tells the client where to sign in. With no token there is no error to name.
    fn challenge(&self, code: &'static str, reason: &str) -> Refusal {
        let mut parts = vec![("resource_metadata", self.metadata_url()), ("scope", self.resource_scopes().join(" "))];
        if code == "invalid_token" {
            parts.extend([("error", code.into()), ("error_description", reason.into())]);
        }
        let parts: Vec<_> = parts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}=\"{value}\""))
            .collect();
        Refusal::new(StatusCode::UNAUTHORIZED, code, reason)
            .with(WWW_AUTHENTICATE, format!("Bearer {}", parts.join(", ")))
    }
}
