//! The components' capabilities: SQLite, read-only, and nothing else.

#![cfg(target_family = "wasm")]

mod config;
mod database;
mod published;
mod ungranted;

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../wit"],
        world: "sqlmoat:standalone/provider",
        generate_all,
        with: {
            "sqlmoat:core/types@0.2.0": sqlmoat_contract::types,
            "sqlmoat:core/name-types@0.2.0": sqlmoat_contract::name_types,
            "sqlmoat:core/sink-types@0.2.0": sqlmoat_contract::sink_types,
            "sqlmoat:core/published-types@0.2.0": sqlmoat_contract::published_types,
            "sqlmoat:core/sqlpad-types@0.2.0": sqlmoat_contract::sqlpad_types,
        },
    });
}

use std::cell::RefCell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use bindings::exports::sqlmoat::core::{self as exports, diagnostics, progress, settings};
use bindings::exports::sqlmoat::standalone::control::{self, Form, SignInFailure};
use sqlmoat_config::caller::Caller;
use sqlmoat_contract::Call;
use sqlmoat_contract::settings::{Limits, Redaction};

use crate::config::{Access, Config, Granted};

struct Provider;

bindings::export!(Provider with_types_in bindings);

/// Within the 512 KiB of stack that wasmtime gives by default.
const MAX_SQL_DEPTH: u32 = 400;

static CONFIG: OnceLock<Config> = OnceLock::new();

/// Over HTTP, the one caller that this instance serves.
static CALLER: OnceLock<&Caller> = OnceLock::new();

thread_local! {
    static CALL: RefCell<(Instant, Call)> = RefCell::new((Instant::now(), Call::new(Duration::ZERO)));
}

fn config() -> &'static Config {
    CONFIG.get().expect("the entry point configures first")
}

fn access() -> &'static Access {
    config().access.as_ref().expect("only the HTTP entry point asks")
}

fn call() -> Call {
    CALL.with_borrow(|(_, call)| call.clone())
}

impl control::Guest for Provider {
    fn configure(form: Form) -> Result<(), u8> {
        if CONFIG.get().is_none() {
            let config = Config::read(form)?;
            CONFIG.get_or_init(|| config);
        }
        Ok(())
    }

    fn allowed_hosts() -> Vec<String> {
        access().hosts.clone()
    }

    fn allowed_origins() -> Vec<String> {
        access().origins.clone()
    }

    fn sign_in(token: String) -> Result<(), SignInFailure> {
        let caller = access().holders.find(&token).ok_or(SignInFailure::WrongToken)?;
        let first_caller = *CALLER.get_or_init(|| caller);
        if first_caller == caller { Ok(()) } else { Err(SignInFailure::InstanceIsTaken) }
    }

    fn published_tools() -> Vec<String> {
        let tools = config().published.iter().filter(|item| published::is_tool(item));
        tools.map(|item| item.publication.name.clone()).collect()
    }

    fn begin_call() {
        let claims = match config().access {
            Some(_) => &CALLER.get().expect("the entry point signs the caller in first").claims,
            None => &config().fixed_claims,
        };
        CALL.set((Instant::now(), Call::claiming(claims.clone(), config().limits.timeout)));
    }
}

impl settings::Guest for Provider {
    fn grants() -> Vec<settings::Grant> {
        let grant = |granted: &Granted| settings::Grant {
            name: granted.name.clone(),
            engine: settings::Engine::Sqlite,
            product: "SQLite".into(),
            writable: false,
            sso: false,
            allowed: Vec::new(),
            directories: Vec::new(),
            hosts: Vec::new(),
            rules: Vec::new(),
            safe: Vec::new(),
            redactions: granted.redactions.iter().map(exported_redaction).collect(),
        };
        config().connections.iter().map(grant).collect()
    }

    fn presented() -> settings::Profile {
        settings::Profile::Native
    }

    fn builtin_tools() -> bool {
        config().builtin_tools
    }

    fn caps() -> settings::Limits {
        let Limits { max_rows, max_cell_chars, max_result_bytes, timeout_ms, max_sql_depth } =
            config().limits.for_guest(MAX_SQL_DEPTH);
        settings::Limits { max_rows, max_cell_chars, max_result_bytes, timeout_ms, max_sql_depth }
    }
}

/// An interface that is exported gets types of its own, beside the contract's.
fn exported_redaction(redaction: &Redaction) -> settings::Redaction {
    match redaction {
        Redaction::Email => settings::Redaction::Email,
        Redaction::Card => settings::Redaction::Card,
        Redaction::AccessKey => settings::Redaction::AccessKey,
        Redaction::Pattern(pattern) => settings::Redaction::Pattern(pattern.clone()),
    }
}

impl diagnostics::Guest for Provider {
    fn panicked(message: String) {
        eprintln!("sqlmoat: {message}");
    }

    fn failed(_: diagnostics::FailureKind) {}
}

impl progress::Guest for Provider {
    fn report(_rows: u64) {}

    fn hurry(ms: u32) {
        // Nothing here can stop a call early, so the shorter one needs no hook.
        CALL.with_borrow_mut(|(_, call)| *call = call.shortened(Duration::from_millis(ms.into())).0);
    }

    fn elapsed_ms() -> u32 {
        CALL.with_borrow(|(began, _)| began.elapsed().as_millis() as u32)
    }
}
