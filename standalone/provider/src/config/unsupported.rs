//! Refuses by name each setting of the binary's that a component cannot honour.
//!
//! The lists are of what is supported, so an option that the binary gains later is refused here until it is added.

use sqlmoat_config::drafts::Body;
use sqlmoat_config::faults::Faults;
use sqlmoat_config::file::File;
use sqlmoat_config::given::{Given, parse_switch};
use sqlmoat_config::http_setting::{
    ALLOWED_HOSTS, ALLOWED_ORIGINS, BEARER_TOKEN, BEARER_TOKEN_FILE, NO_AUTH, PUBLIC_URL,
};
use sqlmoat_config::setting::{
    ALLOW_WRITES, BLOCK, BUILTIN_TOOLS, CLAIM, CONFIG, MAX_CELL_CHARS, MAX_RESULT_BYTES, MAX_ROWS, Setting, TIMEOUT,
    TRANSPORT,
};

use super::connection::ConnectionConfig;
use crate::control::Form;

static IN_EVERY_FORM: [&Setting; 8] =
    [&CONFIG, &BLOCK, &CLAIM, &BUILTIN_TOOLS, &MAX_ROWS, &MAX_CELL_CHARS, &MAX_RESULT_BYTES, &TIMEOUT];

static OVER_HTTP: [&Setting; 5] = [&BEARER_TOKEN, &BEARER_TOKEN_FILE, &PUBLIC_URL, &ALLOWED_HOSTS, &ALLOWED_ORIGINS];

const ONLY_OVER_HTTP: &str = "is for sqlmoat-http.wasm; this component does not serve HTTP, and signs nobody in";

pub fn is_supported(form: Form, setting: &Setting) -> bool {
    is_among(&IN_EVERY_FORM, setting) || (form == Form::Http && is_among(&OVER_HTTP, setting))
}

pub fn refuse_options(form: Form, given: &[Given], faults: &mut Faults) {
    for given in given {
        if is_supported(form, given.setting) || holds_anyway(form, given) {
            continue;
        }
        let reason = if is_among(&OVER_HTTP, given.setting) {
            ONLY_OVER_HTTP
        } else if given.sets(&ALLOW_WRITES) {
            "a component never writes, since it cannot lock the file; use the sqlmoat binary"
        } else if given.sets(&NO_AUTH) && form == Form::Http {
            "a component cannot tell who can reach it, so it always needs a sign-in"
        } else {
            "a component cannot honour this setting; remove it, or use the sqlmoat binary"
        };
        faults.add(&given.origin, reason);
    }
}

/// Refuses the file's `[callers]`, `[resources]` and `[prompts]` where this form has no use for them.
pub fn refuse_sections(form: Form, file: &File<ConnectionConfig>, faults: &mut Faults) {
    if form != Form::Http && !file.callers.listed.is_empty() {
        faults.add("[callers]", ONLY_OVER_HTTP);
    }
    for draft in &file.drafts {
        match (&draft.body, form) {
            (Body::Tool(_), _) => {}
            (_, Form::Tools) => faults.add(&draft.origin, "sqlmoat-tools.wasm offers tools alone"),
            (Body::Rows(_, Some(_)), Form::Http) => faults.add(
                &format!("{}.refresh_seconds", draft.origin),
                "sqlmoat-http.wasm keeps nothing from one request to the next",
            ),
            _ => {}
        }
    }
}

/// Whether the value only says what is so in this form, as `allow_writes = false` does.
fn holds_anyway(form: Form, given: &Given) -> bool {
    let value = given.value.trim();
    if given.sets(&TRANSPORT) {
        return matches!((form, value), (Form::Stdio, "stdio") | (Form::Http, "http"));
    }
    let is_switch = given.setting.value_name.is_none();
    is_switch && parse_switch(value) == Ok(false)
}

fn is_among(settings: &[&Setting], setting: &Setting) -> bool {
    settings.iter().any(|listed| listed.flag == setting.flag)
}
