//! Who may call the HTTP component.

use std::sync::Arc;

use sqlmoat_config::access::{TokenHolders, allowed_hosts, allowed_origins, shared_token, web_address};
use sqlmoat_config::caller::Caller;
use sqlmoat_config::callers::Callers;
use sqlmoat_config::given::Values;
use sqlmoat_config::http_setting::PUBLIC_URL;
use sqlmoat_contract::Claims;

pub struct Access {
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub holders: TokenHolders,
}

impl Access {
    /// None after a fault.
    pub fn read(values: &mut Values<'_>, callers: &Callers, fixed_claims: &Arc<Claims>) -> Option<Self> {
        let public_url = values.get(&PUBLIC_URL, web_address);
        let hosts = allowed_hosts(values, public_url.as_ref());
        let origins = allowed_origins(values, public_url.as_ref());

        let has_callers = !callers.listed.is_empty();
        let holders = match shared_token(values) {
            Some(_) if has_callers => Err("takes only one of a bearer token and [callers.NAME]"),
            Some(token) => {
                let caller = Caller { name: "token".into(), subject: None, claims: fixed_claims.clone() };
                token.map(|token| vec![(caller, token)])
            }
            None if has_callers => Ok(callers.listed.clone()),
            None => Err("needs a sign-in: SQLMOAT_BEARER_TOKEN or [callers.NAME]"),
        };
        values.faults.extend(&callers.token_faults);
        if has_callers && !fixed_claims.0.is_empty() {
            values.faults.add("claim", "cannot be used with [callers.NAME], whose tokens give the claims");
        }
        let holders = values.faults.check("sqlmoat-http.wasm", holders)?;
        Some(Self { hosts, origins, holders: TokenHolders::new(&holders) })
    }
}
