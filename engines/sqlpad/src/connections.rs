//! The server's connections, as far as they are granted, without their secrets.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;
use sqlmoat_contract::types::{Dialect, Error};
use sqlmoat_contract::{Result, locked};

use crate::api::{Api, Route, segment};
use crate::{items, only_fields, text};

/// SQLPad blanks `password` alone, so only fields that are known to be harmless are kept.
const SHOWN: &str = "id name description driver editable maxRows supportsConnectionClient isAsynchronous \
    multiStatementTransactionEnabled idleTimeoutSeconds createdAt updatedAt host port database schema catalog keyspace \
    filename readonly projectId datasetName awsRegion";
/// How long a connection's driver is taken to be the same.
const KEPT_FOR: Duration = Duration::from_secs(10);

pub(crate) type Cache = Mutex<Option<(Instant, Vec<Value>)>>;

#[derive(Clone)]
pub(crate) struct Known {
    pub(crate) id: String,
    pub(crate) dialect: Dialect,
    pub(crate) can_cancel: bool,
}

pub(crate) fn list(api: &Api) -> Result<Vec<Value>> {
    let only = api.server.settings.only.as_deref();
    let all = api.get(Route::Open, "connections")?;
    let granted: Vec<_> =
        items(&all).iter().filter(|found| only.is_none_or(|id| found["id"] == id)).map(shown).collect();
    *locked(&api.server.connections) = Some((Instant::now(), granted.clone()));
    Ok(granted)
}

pub(crate) fn details(api: &Api, id: &str) -> Result<Value> {
    Ok(shown(&api.get(Route::Admin, &format!("connections/{}", segment(&find(api, Some(id))?.id)?))?))
}

fn shown(connection: &Value) -> Value {
    let mut shown = only_fields(connection, SHOWN);
    if let Some(data) = connection.get("data") {
        shown["data"] = only_fields(data, SHOWN);
    }
    shown
}

/// By its id or its name, or else the only one. SQLPad itself would leave a batch for an unknown id stuck.
pub(crate) fn find(api: &Api, wanted: Option<&str>) -> Result<Known> {
    let kept = locked(&api.server.connections).clone();
    let kept = kept.filter(|(listed, _)| listed.elapsed() < KEPT_FOR);
    if let Some(known) = kept.and_then(|(_, all)| pick(&all, wanted)) {
        return Ok(known);
    }
    let all = list(api)?;
    pick(&all, wanted).ok_or_else(|| {
        Error::Refused(match wanted {
            _ if all.is_empty() => "SQLPad gives the token access to no connection that is granted".into(),
            Some(wanted) => {
                format!("SQLPad gives the token access to no connection {wanted}. There are: {}", labels(&all))
            }
            None => format!("name one of SQLPad's connections as the catalog: {}", labels(&all)),
        })
    })
}

fn pick(all: &[Value], wanted: Option<&str>) -> Option<Known> {
    let is_named = |found: &&Value| wanted.is_none_or(|wanted| text(&found["name"]).eq_ignore_ascii_case(wanted));
    let named: Vec<_> = all.iter().filter(is_named).collect();
    let by_id = all.iter().find(|found| found["id"].as_str() == wanted);
    let found = match (by_id, &named[..]) {
        (Some(found), _) | (None, &[found]) => found,
        _ => return None,
    };
    let dialect = match text(&found["driver"]) {
        "sqlite" => Dialect::Sqlite,
        "postgres" => Dialect::Postgresql,
        "mysql" | "mysql2" => Dialect::Mysql,
        "clickhouse" => Dialect::Clickhouse,
        _ => Dialect::Generic,
    };
    Some(Known { id: text(&found["id"]).into(), dialect, can_cancel: found["isAsynchronous"] == true })
}

pub(crate) fn labels(all: &[Value]) -> String {
    let label =
        |found: &Value| format!("{} ({}, {})", text(&found["id"]), text(&found["name"]), text(&found["driver"]));
    all.iter().map(label).collect::<Vec<_>>().join(", ")
}
