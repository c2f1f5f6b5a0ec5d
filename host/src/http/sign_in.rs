//! Finds out who sent a request.

use std::sync::Arc;

use hyper::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use hyper::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use sqlmoat_contract::settings::Profile;
use subtle::ConstantTimeEq;

use super::oauth::ResourceServer;
use super::reply::Refusal;
use crate::caller::Caller;
use crate::config::{Config, Http, SignIn};

pub enum Doorman {
    Open(Caller),
    /// Digests are compared, so that not even the token's length shows.
    Tokens {
        holders: Vec<([u8; 32], Caller)>,
        if_wrong: StatusCode,
    },
    Oauth(Arc<ResourceServer>),
}

impl Doorman {
    pub fn new(config: &Config, http: &Http) -> Self {
        let caller = |name: &str| Caller { name: name.into(), subject: None, claims: config.fixed_claims.clone() };
        let if_wrong = if config.profile == Profile::Duckdb { StatusCode::FORBIDDEN } else { StatusCode::UNAUTHORIZED };
        match &http.sign_in {
            SignIn::Nobody => Self::Open(caller("anonymous")),
            SignIn::Token(token) => {
                Self::Tokens { holders: vec![(Sha256::digest(token).into(), caller("token"))], if_wrong }
            }
            SignIn::Callers(callers) => {
                let holders = callers.iter().map(|(caller, token)| (Sha256::digest(token).into(), caller.clone()));
                Self::Tokens { holders: holders.collect(), if_wrong }
            }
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
        let mut given = headers.get_all(AUTHORIZATION).iter();
        let only =
            given.next().filter(|_| given.next().is_none()).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token = only.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let refuse =
            |status, reason| Err(Refusal::new(status, "unauthorized", reason).with(WWW_AUTHENTICATE, "Bearer"));
        match (self, token) {
            (Self::Open(caller), _) => Ok(caller.clone()),
            (Self::Oauth(server), token) => server.admit(token).await,
            (Self::Tokens { .. }, None) => refuse(StatusCode::UNAUTHORIZED, "there is no bearer token"),
            (Self::Tokens { holders, if_wrong }, Some(token)) => {
                let given = Sha256::digest(token);
                match holders.iter().find(|(digest, _)| given.ct_eq(digest).into()) {
                    Some((_, caller)) => Ok(caller.clone()),
                    None => refuse(*if_wrong, "the bearer token is wrong"),
                }
            }
        }
    }
}
