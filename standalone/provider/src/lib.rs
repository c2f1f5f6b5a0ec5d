//! The standalone component's capabilities: SQLite, read-only, and nothing else.

#![cfg(target_family = "wasm")]

mod command_line;
mod database;
mod ungranted;

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../wit"],
        world: "sqlmoat:standalone/provider",
        generate_all,
        with: {
            "sqlmoat:core/types@0.1.0": sqlmoat_contract::types,
            "sqlmoat:core/name-types@0.1.0": sqlmoat_contract::name_types,
            "sqlmoat:core/sink-types@0.1.0": sqlmoat_contract::sink_types,
            "sqlmoat:core/published-types@0.1.0": sqlmoat_contract::published_types,
            "sqlmoat:core/sqlpad-types@0.1.0": sqlmoat_contract::sqlpad_types,
        },
    });
}

use std::cell::RefCell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use bindings::exports::sqlmoat::core::{self as exports, diagnostics, progress, settings};
use bindings::exports::sqlmoat::standalone::control;
use sqlmoat_contract::Call;
use sqlmoat_contract::types::Fact;

use crate::command_line::Config;

struct Provider;

bindings::export!(Provider with_types_in bindings);

static CONFIG: OnceLock<Config> = OnceLock::new();

thread_local! {
    static CALL: RefCell<(Instant, Call)> = RefCell::new((Instant::now(), Call::new(Duration::ZERO)));
}

fn config() -> &'static Config {
    CONFIG.get().expect("the loop configures first")
}

fn call() -> Call {
    CALL.with_borrow(|(_, call)| call.clone())
}

impl control::Guest for Provider {
    fn configure() -> Result<(), u8> {
        Config::read().map(|config| drop(CONFIG.set(config)))
    }

    fn begin_call() {
        CALL.set((Instant::now(), Call::new(Duration::from_millis(config().limits.timeout_ms.into()))));
    }
}

impl settings::Guest for Provider {
    fn grants() -> Vec<settings::Grant> {
        let grant = |(name, _): &(String, _)| settings::Grant {
            name: name.clone(),
            engine: settings::Engine::Sqlite,
            product: "SQLite".into(),
            writable: false,
            sso: false,
            allowed: Vec::new(),
            directories: Vec::new(),
            hosts: Vec::new(),
            rules: Vec::new(),
            safe: Vec::new(),
            redactions: Vec::new(),
            shown: Vec::new(),
        };
        config().sources.iter().map(grant).collect()
    }

    fn presented() -> settings::Profile {
        settings::Profile::Native
    }

    fn builtin_tools() -> bool {
        true
    }

    fn profile_options() -> Vec<Fact> {
        Vec::new()
    }

    fn caps() -> settings::Limits {
        config().limits
    }
}

impl diagnostics::Guest for Provider {
    fn panicked(message: String) {
        eprintln!("sqlmoat: {message}");
    }

    fn failed(_: diagnostics::FailureKind) {}

    fn reading_catalog() {}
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
