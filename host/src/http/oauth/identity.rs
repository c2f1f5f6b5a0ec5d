//! From a verified token's claims to a caller.

use hyper::StatusCode;
use regex_lite::Regex;
use serde_json::{Map, Value as Json};
use sqlmoat_config::caller::{Caller, claim_value};
use sqlmoat_contract::Claims;
use sqlmoat_mcp::web::reply::Refusal;

use super::ResourceServer;

const ADDRESSES: [&str; 3] = ["email", "preferred_username", "upn"];
const MAX_NAME_CHARS: usize = 200;

/// `*` stands for anything but an `@`, unless it is the whole pattern.
pub(super) fn pattern(glob: &str) -> Regex {
    let parts: Vec<_> = if glob == "*" { "*@*" } else { glob }.split('*').map(regex_lite::escape).collect();
    Regex::new(&format!("(?i)^{}$", parts.join("[^@]*"))).expect("it is escaped")
}

impl ResourceServer {
    pub(super) fn identify(&self, claims: &Map<String, Json>) -> Result<Caller, Refusal> {
        // The other claims often repeat the address, so then none of them counts as one.
        let is_unverified = ["email_verified", "xms_edov"]
            .iter()
            .any(|mark| claims.get(*mark).is_some_and(|value| value == false || value == "false"));
        let is_address = |name: &str, value: &Json| {
            ADDRESSES.contains(&name) && value.as_str().is_some_and(|text| text.contains('@'))
        };
        let claim = |name: &str| claims.get(name).filter(|value| !(is_unverified && is_address(name, value)));
        let text = |name: &str| claim(name)?.as_str().filter(|text| !text.is_empty());

        let subject = text("sub").ok_or_else(|| self.challenge("invalid_token", "the token has no valid sub"))?;
        let name: String = self
            .settings
            .user_claims
            .iter()
            .find_map(|name| text(name))
            .unwrap_or(subject)
            .chars()
            .take(MAX_NAME_CHARS)
            .collect();
        let address = ADDRESSES.into_iter().filter_map(text).find(|text| text.contains('@'));
        if !self.emails.is_empty()
            && !address.is_some_and(|address| self.emails.iter().any(|listed| listed.is_match(address)))
        {
            let reason =
                if address.is_some() { "has an address that is not on the list" } else { "has no verified address" };
            return Err(Refusal::new(StatusCode::FORBIDDEN, "forbidden", format!("{name} {reason}")));
        }
        let bound = self.bound.iter().filter_map(|name| Some((name.clone(), claim_value(claim(name)?)?)));
        Ok(Caller { name, subject: Some(subject.into()), claims: Claims(bound.collect()).into() })
    }
}
