//! `[callers.NAME]`: a token and claims for each person of a team that has no identity provider.

use std::path::{Path, PathBuf};

use sqlmoat_contract::Claims;
use sqlmoat_contract::types::Value;

use crate::caller::Caller;
use crate::faults::Faults;
use crate::keys::Keys;
use crate::section::Section;

const MAX_NAME_CHARS: usize = 200;

/// Those that the file lists.
#[derive(Clone, Default)]
pub struct Callers {
    /// Each with its token.
    pub listed: Vec<(Caller, String)>,
    /// The files that their tokens were read from.
    pub token_files: Vec<PathBuf>,
    /// These count only over HTTP, so that the same file serves `sqlmoat call` where the tokens are not at hand.
    pub token_faults: Faults,
}

impl Callers {
    pub(crate) fn read(section: Section, directory: &Path, faults: &mut Faults) -> Self {
        let mut callers = Self::default();
        for (name, mut section) in section.named_sections(faults) {
            if !is_name(&name) {
                let fault = format!("a name is 1 to {MAX_NAME_CHARS} letters, digits and ._-@+");
                faults.add(&format!("caller {name:?}"), fault);
            }
            section.refuse("token", "a secret is not written here; use token_env or token_file", faults);
            let token = callers.read_token(&mut section, directory);
            let claims = read_claims(section.section("claims", faults), faults).into();
            section.finish(faults);
            let caller = Caller { subject: Some(format!("callers.{name}")), name, claims };
            callers.listed.push((caller, token));
        }
        callers
    }

    fn read_token(&mut self, section: &mut Section, directory: &Path) -> String {
        let mut faults = Faults::default();
        let mut keys = Keys { section, directory, faults: &mut faults, files: Vec::new() };
        let token = keys.secret("token").map(|token| token.trim().to_owned());
        match &token {
            _ if keys.faults.any() => {}
            None => keys.fault("token_env", "is missing; give it or token_file"),
            Some(token) if !is_token(token) => keys.fault("token", "must be printable ASCII, with no space"),
            Some(token) => {
                if let Some((other, _)) = self.listed.iter().find(|(_, known)| known == token) {
                    keys.fault("token", &format!("is also the token of {}; each caller needs its own", other.name));
                }
            }
        }
        self.token_files.extend(keys.files);
        self.token_faults.extend(&faults);
        token.unwrap_or_default()
    }
}

pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.chars().count())
        && text.chars().all(|letter| letter.is_alphanumeric() || "._-@+".contains(letter))
}

/// They bind as an OAuth token's do: a list or a table is its JSON.
fn read_claims(mut section: Section, faults: &mut Faults) -> Claims {
    let mut claims = Claims::default();
    for name in section.keys() {
        let value = match section.take(&name, faults) {
            Some(toml::Value::Datetime(time)) => Some(Value::Text(time.to_string())),
            value => serde_json::to_value(value).ok().as_ref().and_then(crate::caller::claim_value),
        };
        let value = faults.check(&section.origin(&name), value.ok_or("is empty; leave it out, or give it a value"));
        claims.0.extend(value.map(|value| (name, value)));
    }
    claims
}
