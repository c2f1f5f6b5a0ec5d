//! The cookies by which some servers, and balancers before them, know a session.

use std::collections::BTreeMap;
use std::time::SystemTime;

use chrono::{DateTime, TimeDelta, Utc};

/// A server that sets more has its further ones ignored.
const MAX_COOKIES: usize = 50;

/// Each cookie's value, and when it expires.
#[derive(Default)]
pub(crate) struct Cookies(BTreeMap<String, (String, Option<DateTime<Utc>>)>);

impl Cookies {
    /// Takes in a `set-cookie` header.
    pub(crate) fn set(&mut self, header: &str) {
        let mut pairs =
            header.split(';').map(|part| part.split_once('=').map(|(key, value)| (key.trim(), value.trim())));
        let Some((name, value)) = pairs.next().flatten() else { return };
        let attribute = |wanted| Some(pairs.clone().flatten().find(|(key, _)| key.eq_ignore_ascii_case(wanted))?.1);
        let by_age =
            attribute("max-age").and_then(|age| now().checked_add_signed(TimeDelta::try_seconds(age.parse().ok()?)?));
        let by_date = || Some(DateTime::parse_from_rfc2822(attribute("expires")?).ok()?.to_utc());
        if self.0.len() < MAX_COOKIES || self.0.contains_key(name) {
            self.0.insert(name.into(), (value.into(), by_age.or_else(by_date)));
        }
    }

    /// The `cookie` header, if there are any.
    pub(crate) fn header(&mut self) -> Option<String> {
        self.0.retain(|_, (_, expires)| expires.is_none_or(|time| time > now()));
        let pairs: Vec<_> = self.0.iter().map(|(name, (value, _))| format!("{name}={value}")).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }
}

fn now() -> DateTime<Utc> {
    SystemTime::now().into()
}
