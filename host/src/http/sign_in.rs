//! Finds out who sent a request.

use std::sync::Arc;

use hyper::{HeaderMap, StatusCode};
use sqlmoat_config::access::TokenHolders;
use sqlmoat_config::caller::Caller;
use sqlmoat_contract::settings::Profile;
use sqlmoat_mcp::web::bearer_token;
use sqlmoat_mcp::web::reply::Refusal;

use super::oauth::ResourceServer;
use crate::config::{Config, Http, SignIn};

pub enum Doorman {
    Open(Caller),
    Tokens { holders: TokenHolders, if_wrong: StatusCode },
    Oauth(Arc<ResourceServer>),
}

impl Doorman {
    pub fn new(config: &Config, http: &Http) -> Self {
        let caller = |name: &str| Caller { name: name.into(), subject: None, claims: config.fixed_claims.clone() };
        let if_wrong = if config.profile == Profile::Duckdb { StatusCode::FORBIDDEN } else { StatusCode::UNAUTHORIZED };
        match &http.sign_in {
            SignIn::Nobody => Self::Open(caller("anonymous")),
            SignIn::Token(token) => {
                Self::Tokens { holders: TokenHolders::new(&[(caller("token"), token.clone())]), if_wrong }
            }
            SignIn::Callers(callers) => Self::Tokens { holders: TokenHolders::new(callers), if_wrong },
            SignIn::Oauth(oauth) => Self::Oauth(ResourceServer::new(oauth.as_ref().clone(), config.bound_claims())),
        }
    }

    pub fn renewed(&self, config: &Config, http: &Http) -> Self {
        match (self, &http.sign_in) {
            (Self::Oauth(server), SignIn::Oauth(oauth)) => {
                Self::Oauth(server.renewed(oauth.as_ref().clone(), config.bound_claims()))
            }
            _ => Self::new(config, http),
        }
    }

    pub async fn admit(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        match (self, bearer_token(headers)) {
            (Self::Open(caller), _) => Ok(caller.clone()),
            (Self::Oauth(server), token) => server.admit(token).await,
            (Self::Tokens { .. }, None) => Err(Refusal::no_token()),
            (Self::Tokens { holders, if_wrong }, Some(token)) => {
                holders.find(token).cloned().ok_or_else(|| Refusal { status: *if_wrong, ..Refusal::wrong_token() })
            }
        }
    }
}
