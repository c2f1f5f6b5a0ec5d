//! The capabilities that are not granted.

use sqlmoat_contract::Result;
use sqlmoat_contract::name_types::{Account, Known, StandIn};
use sqlmoat_contract::sink_types::{Chunk, Columns, FileKind, Receipt};
use sqlmoat_contract::sqlpad_types::{Request, Rights};
use sqlmoat_contract::types::{Error, Fact, Rendered, Scope, SignIn, Statement};

use crate::Provider;
use crate::exports::database::{Connection, ConnectionBorrow};
use crate::exports::*;

pub fn not_granted<T>() -> Result<T> {
    Err(Error::NotGranted("this is not granted here, where only SQLite files can be read".into()))
}

/// Implements an interface whose functions each give a fixed answer.
macro_rules! answering {
    ($interface:ident $(, $name:ident($($parameter:ty),*) -> $answer:ty = $value:expr)*) => {
        impl $interface::Guest for Provider {
            $(fn $name($(_: $parameter),*) -> $answer {
                $value
            })*
        }
    };
}

answering!(names,
    look_up(ConnectionBorrow<'_>, Vec<String>, Vec<String>) -> Result<Known> = not_granted(),
    parse(ConnectionBorrow<'_>, String) -> Result<Option<Account>> = not_granted(),
    declare(StandIn) -> Result<()> = not_granted());
answering!(files, open(String) -> Result<Connection> = not_granted());
answering!(adbc, open(String, Scope) -> Result<Connection> = not_granted());
answering!(servers, open(String, Scope) -> Result<Connection> = not_granted());
answering!(flight_sql,
    open(String, Scope) -> Result<Connection> = not_granted(),
    single_sign_on(String, u32) -> Result<SignIn> = not_granted());
answering!(sqlpad, open(String, Scope) -> Result<Connection> = not_granted());
answering!(saved,
    create(String, Columns) -> Result<sinks::Sink> = not_granted(),
    open() -> Result<Connection> = not_granted());
answering!(export_directory,
    granted() -> bool = false,
    create(String, FileKind) -> Result<sinks::Sink> = not_granted());
answering!(view, show(String) -> () = ());
answering!(profiles,
    profile_options() -> Vec<Fact> = Vec::new(),
    connection_facts(String) -> Vec<Fact> = Vec::new(),
    self_description() -> Option<String> = None,
    reading_catalog() -> () = (),
    render(ConnectionBorrow<'_>, Statement, String) -> Result<Rendered> = not_granted(),
    current_scope(ConnectionBorrow<'_>) -> Result<Scope> = not_granted(),
    schemas(ConnectionBorrow<'_>) -> Result<Vec<Scope>> = not_granted());
answering!(sqlpad_requests,
    rights_on(String) -> Rights = Rights { saved_queries: false, admin: false },
    ask(String, Request) -> Result<String> = not_granted());
answering!(caller_state,
    about() -> Vec<Fact> = Vec::new(),
    take_reset() -> Option<String> = None,
    load() -> String = String::new(),
    store(String) -> () = ());

pub enum NoSink {}

impl sinks::Guest for Provider {
    type Sink = NoSink;
}

impl sinks::GuestSink for NoSink {
    fn write(&self, _: Chunk) -> Result<()> {
        match *self {}
    }

    fn finish(&self) -> Result<Receipt> {
        match *self {}
    }
}
