//! The SQLPad capability: a fixed set of requests to one server, and its connections as databases.

mod admin;
mod api;
mod batches;
mod catalog;
mod connections;
mod database;
mod exact;
mod ledger;
mod saved;
mod schema;
mod statement;
mod values;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sqlmoat_contract::sqlpad_types::{Request, Rights};
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_contract::{Call, Connection, Result, Source};

use crate::api::{Api, Route};
pub use crate::ledger::Ledger;

/// What the operator set for one server.
#[derive(Clone)]
pub struct Settings {
    /// With its subpath, and no slash at the end.
    pub base_url: String,
    /// A service token.
    pub token: String,
    /// PEM roots to trust in place of the system's.
    pub roots: Option<Vec<u8>>,
    /// The one connection that is granted, if not all that the token may use.
    pub only: Option<String>,
    /// What is granted beyond reading.
    pub rights: Rights,
    /// The servers that a test may name, each as `host:port` in lower case.
    pub hosts: Vec<String>,
    /// Whether the guest holds a policy, which needs more of the catalog.
    pub has_policy: bool,
}

/// A SQLPad server. Nothing is sent until a call needs it.
#[derive(Clone)]
pub struct Sqlpad(Arc<Server>);

struct Server {
    settings: Settings,
    client: api::Client,
    connections: connections::Cache,
    reloads: schema::Reloads,
}

impl Sqlpad {
    /// Reaches nothing.
    pub fn new(settings: Settings) -> Self {
        let (client, connections, reloads) = Default::default();
        Self(Arc::new(Server { settings, client, connections, reloads }))
    }

    /// What is granted beyond reading.
    pub fn rights(&self) -> Rights {
        self.0.settings.rights
    }

    /// With a ledger, only the batches in it exist for this caller.
    pub fn ask(&self, call: &Call, request: &Request, ledger: Option<&Ledger>, max_rows: u32) -> Result<Value> {
        let api = Api::new(&self.0, call);
        self.confirm_right(request)?;
        match request {
            Request::Connections => Ok(connections::list(&api)?.into()),
            Request::Drivers => api.get(Route::Open, "drivers"),
            Request::Start(batch) => {
                let started = batches::start(&api, batch)?;
                if let Some(ledger) = ledger {
                    ledger.add(&started, batch);
                }
                Ledger::own_batch(ledger, text(&started["id"]), || Ok(started.clone()))
            }
            Request::Wait((id, millis)) => {
                Ledger::own_batch(ledger, id, || batches::wait(&api, id, Duration::from_millis((*millis).into())))
            }
            Request::Cancel(id) => Ledger::own_batch(ledger, id, || batches::cancel(&api, id)),
            Request::Results(page) => {
                Ledger::own_statement(ledger, &page.statement, || batches::page(&api, page, max_rows))
            }
            Request::History => Ok(Ledger::own_history(ledger, batches::history(&api)?).into()),
            Request::Queries(filter) => saved::list(&api, filter),
            Request::Query(id) => saved::get(&api, id),
            Request::Tags => api.get(Route::Open, "tags"),
            Request::Format(sql) => api.send("POST", Route::Open, "format-sql", &json!({"query": sql})),
            Request::CreateQuery(query) => saved::create(&api, query),
            Request::UpdateQuery((id, query)) => saved::update(&api, id, query),
            Request::DeleteQuery(id) => saved::delete(&api, id),
            Request::Connection(id) => connections::details(&api, id),
            Request::TestConnection(fields) => admin::test_connection(&api, fields),
            Request::Users => admin::users(&api),
        }
    }

    /// Fails for a request that the operator has not granted.
    pub fn confirm_right(&self, request: &Request) -> Result<()> {
        use Request::*;
        match request {
            CreateQuery(_) | UpdateQuery(_) | DeleteQuery(_) if !self.rights().saved_queries => {
                Err(Error::NotGranted("saved queries cannot be changed without --allow-writes".into()))
            }
            Connection(_) | TestConnection(_) | Users if !self.rights().admin => {
                Err(Error::NotGranted("this call needs --allow-admin".into()))
            }
            _ => Ok(()),
        }
    }
}

impl Source for Sqlpad {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(database::Database::new(Api::new(&self.0, call), scope)))
    }
}

/// Empty for anything but a string.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but an array.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object with only the fields that are listed, with spaces between them.
fn only_fields(object: &Value, listed: &str) -> Value {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(name, _)| is_in(listed, name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}
