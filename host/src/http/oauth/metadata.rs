//! The documents by which a client finds out where to sign in.

use serde_json::json;
use sqlmoat_mcp::web::reply::{self, Refusal, Reply};

use super::ResourceServer;

/// RFC 9728.
const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const PROXY: [&str; 4] = [
    "/oauth/.well-known/openid-configuration",
    "/oauth/.well-known/oauth-authorization-server",
    "/.well-known/openid-configuration/oauth",
    "/.well-known/oauth-authorization-server/oauth",
];

/// RFC 9207: the provider names itself in what it sends the browser back with.
const NAMES_ITSELF: &str = "authorization_response_iss_parameter_supported";

/// It asks the provider for a refresh token, and is not a scope of any resource.
pub(super) const OFFLINE: &str = "offline_access";

impl ResourceServer {
    pub(super) fn resource_scopes(&self) -> Vec<&str> {
        self.settings.scopes.iter().map(String::as_str).filter(|scope| *scope != OFFLINE).collect()
    }

    /// A client rejects a sign-in that comes back with another issuer's name. So a provider that gives its
    /// name cannot be stood in for. Entra ID, which the proxy is for, gives none.
    async fn stands_in(&self) -> Result<bool, Refusal> {
        Ok(self.settings.token_proxy && self.provider.known(|_| true).await?.metadata[NAMES_ITSELF] != true)
    }

    fn origin(&self) -> String {
        self.settings.public_url.origin().ascii_serialization()
    }

    fn public_path(&self) -> &str {
        self.settings.public_url.path().trim_end_matches('/')
    }

    /// A proxy in front need not rewrite the path.
    pub fn is_public_path(&self, path: &str) -> bool {
        path.trim_end_matches('/') == self.public_path()
    }

    pub(super) fn metadata_url(&self) -> String {
        format!("{}{RESOURCE}{}", self.origin(), self.public_path())
    }

    pub async fn metadata(&self, path: &str) -> Result<Option<Reply>, Refusal> {
        let settings = &self.settings;
        let own_issuer = format!("{}/oauth", self.origin());
        let mut document;
        if path.strip_prefix(RESOURCE).is_some_and(|rest| rest.is_empty() || self.is_public_path(rest)) {
            let issuer = if self.stands_in().await? { &own_issuer } else { &settings.issuer };
            document = json!({"resource": settings.public_url.as_str(), "authorization_servers": [issuer], "bearer_methods_supported": ["header"]});
            if !self.resource_scopes().is_empty() {
                document["scopes_supported"] = json!(self.resource_scopes());
            }
        } else if PROXY.contains(&path) && self.stands_in().await? {
            document = self.provider.known(|_| true).await?.metadata.clone();
            document["token_endpoint"] = format!("{own_issuer}/token").into();
            document["issuer"] = own_issuer.into();
        } else {
            return Ok(None);
        }
        Ok(Some(reply::json(&document)))
    }
}
