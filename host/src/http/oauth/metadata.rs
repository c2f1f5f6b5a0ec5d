//! The documents by which a client finds out where to sign in.

use serde_json::json;

use super::ResourceServer;
use crate::http::reply::{self, Refusal, Reply};

/// RFC 9728.
const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const PROXY: [&str; 4] = [
    "/oauth/.well-known/openid-configuration",
    "/oauth/.well-known/oauth-authorization-server",
    "/.well-known/openid-configuration/oauth",
    "/.well-known/oauth-authorization-server/oauth",
];

impl ResourceServer {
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
        let (settings, own_issuer) = (&self.settings, format!("{}/oauth", self.origin()));
        let mut document;
        if path.strip_prefix(RESOURCE).is_some_and(|rest| rest.is_empty() || self.is_public_path(rest)) {
            let issuer = if settings.token_proxy { &own_issuer } else { &settings.issuer };
            document = json!({"resource": settings.public_url.as_str(), "authorization_servers": [issuer], "bearer_methods_supported": ["header"]});
            if !settings.scopes.is_empty() {
                document["scopes_supported"] = json!(settings.scopes);
            }
        } else if settings.token_proxy && PROXY.contains(&path) {
            document = self.provider.known(|_| true).await?.metadata.clone();
            document["token_endpoint"] = format!("{own_issuer}/token").into();
            document["issuer"] = own_issuer.into();
        } else {
            return Ok(None);
        }
        Ok(Some(reply::json(&document)))
    }
}
