//! Saved queries.

use serde_json::{Value, json};
use sqlmoat_contract::Result;
use sqlmoat_contract::sqlpad_types::{QueryFilter, SavedQuery, Share};
use sqlmoat_contract::types::Error;

use crate::api::{Api, Route, escaped, is_internal, segment};
use crate::{connections, items};

const ORPHAN: &str = "SQLPad fails with a 500 on a query that a service token created. It shows in list_queries, \
    but cannot be read, changed or deleted by its id";

pub(crate) fn list(api: &Api, filter: &QueryFilter) -> Result<Value> {
    let optional = [
        ("connectionId", filter.connection.clone()),
        ("search", filter.search.clone()),
        ("sortBy", filter.sort_by.clone()),
        ("ownedByUser", filter.owned.map(|owned| owned.to_string())),
        ("createdBy", filter.created_by.clone()),
    ];
    let tags = filter.tags.iter().map(|tag| ("tags[]", Some(tag.clone())));
    let pairs = optional
        .into_iter()
        .chain(tags)
        .filter_map(|(key, value)| Some(format!("&{}={}", escaped(key), escaped(&value?))));
    api.get(
        Route::Open,
        &format!("queries?limit={}&offset={}{}", filter.limit, filter.offset, pairs.collect::<String>()),
    )
}

pub(crate) fn get(api: &Api, id: &str) -> Result<Value> {
    on_one(api, "GET", id, &Value::Null)
}

pub(crate) fn update(api: &Api, id: &str, query: &SavedQuery) -> Result<Value> {
    on_one(api, "PUT", id, &body(api, query)?)
}

pub(crate) fn delete(api: &Api, id: &str) -> Result<Value> {
    on_one(api, "DELETE", id, &Value::Null)
}

fn on_one(api: &Api, method: &str, id: &str, body: &Value) -> Result<Value> {
    let answer = api.send(method, Route::Query, &format!("queries/{}", segment(id)?), body);
    answer.map_err(|error| if is_internal(&error) { Error::Unavailable(ORPHAN.into()) } else { error })
}

/// For a service token SQLPad stores the query, then fails while it builds the answer.
pub(crate) fn create(api: &Api, query: &SavedQuery) -> Result<Value> {
    let newest = || api.get(Route::Open, "queries?ownedByUser=true&sortBy=-updatedAt&limit=50&offset=0");
    let body = body(api, query)?;
    let before = newest()?;
    match api.send("POST", Route::Open, "queries", &body) {
        Err(error) if is_internal(&error) => {
            let unsure = |_| {
                Error::Unavailable(format!(
                    "{}, and may have stored the query; look before you repeat this",
                    error.reason()
                ))
            };
            let after = newest().map_err(unsure)?;
            let is_new = |found: &&Value| {
                found["name"] == query.name && items(&before).iter().all(|old| old["id"] != found["id"])
            };
            let mut stored = items(&after).iter().find(is_new).ok_or(error)?.clone();
            stored["warning"] = format!("Stored, so do not repeat this. {ORPHAN}.").into();
            Ok(stored)
        }
        answer => answer,
    }
}

fn body(api: &Api, query: &SavedQuery) -> Result<Value> {
    let connection = connections::find(api, Some(&query.connection))?.id;
    let mut body = json!({"name": query.name, "connectionId": connection, "queryText": query.sql});
    if let Some(tags) = &query.tags {
        body["tags"] = json!(tags);
    }
    if let Some(chart) = &query.chart {
        body["chart"] = serde_json::from_str(chart).map_err(|_| Error::Refused("the chart is not JSON".into()))?;
    }
    if let Some(shares) = &query.shares {
        let entry = |share: &Share| json!({"userId": share.user, "groupId": share.group, "write": share.write});
        body["acl"] = shares.iter().map(entry).collect();
    }
    Ok(body)
}
