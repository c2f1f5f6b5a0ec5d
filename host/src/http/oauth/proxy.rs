//! Passes a client's token request to the provider. Entra ID refuses a refresh that names none of the API's own
//! scopes (AADSTS90009), and clients send just such a one.

use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use sqlmoat_mcp::web::reply::{self, Refusal, Reply};
use sqlmoat_web::whole;
use url::form_urlencoded::{Serializer, parse};

use super::ResourceServer;
use super::metadata::OFFLINE;
use super::provider::MAX_REPLY_BYTES;

const STANDARD_SCOPES: [&str; 4] = ["email", OFFLINE, "openid", "profile"];

impl ResourceServer {
    pub async fn forward_token_request(&self, form: Bytes, credentials: Option<HeaderValue>) -> Result<Reply, Refusal> {
        if !self.settings.token_proxy {
            return Err(Refusal::new(StatusCode::NOT_FOUND, "path", "the token proxy is off"));
        }
        let busy = |_| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, "temporarily_unavailable", "too many token requests are open")
                .with(RETRY_AFTER, "1")
        };
        let known = self.provider.known(|_| true).await?;
        let place = self.token_requests.clone().try_acquire_owned().map_err(busy)?;
        let provider = self.provider.clone();
        let form = with_api_scopes(&form, &self.settings.scopes);
        let forward = move || {
            let _place = place;
            let url = known.metadata["token_endpoint"].as_str().unwrap_or_default();
            let request = provider.agent(url)?.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            // These are the client's own credentials. A bearer token has no business there.
            let credentials = credentials.filter(|value| !value.as_bytes().to_ascii_lowercase().starts_with(b"bearer"));
            let request = credentials.into_iter().fold(request, |request, value| request.header(AUTHORIZATION, value));
            whole(request.send(form), MAX_REPLY_BYTES).map_err(|error| error.to_string())
        };
        let answer = tokio::task::spawn_blocking(forward).await.unwrap_or_else(|error| Err(error.to_string()));
        let (head, body) = answer
            .map_err(|reason| Refusal::new(StatusCode::BAD_GATEWAY, "temporarily_unavailable", reason))?
            .into_parts();
        let mut reply = reply::text(head.status, "application/json", body);
        reply.headers_mut().extend(head.headers.get(WWW_AUTHENTICATE).map(|value| (WWW_AUTHENTICATE, value.clone())));
        Ok(reply)
    }
}

fn with_api_scopes(form: &[u8], configured: &[String]) -> String {
    let field = |name: &str| parse(form).find(|(key, _)| key == name).map(|(_, value)| value).unwrap_or_default();
    let named = field("scope");
    let mut changed = Serializer::new(String::new());
    let own = configured.iter().map(String::as_str).filter(|scope| !STANDARD_SCOPES.contains(scope));
    let mut scopes: Vec<_> = named.split_whitespace().filter(|scope| *scope != OFFLINE).collect();
    if field("grant_type") != "refresh_token"
        || !scopes.iter().all(|scope| STANDARD_SCOPES.contains(scope))
        || own.clone().next().is_none()
    {
        return changed.extend_pairs(parse(form)).finish();
    }
    scopes.extend(own.chain([OFFLINE]));
    changed.extend_pairs(parse(form).filter(|(key, _)| key != "scope")).append_pair("scope", &scopes.join(" ")).finish()
}
