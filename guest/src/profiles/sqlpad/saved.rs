//! Saved queries, and formatting.

use serde_json::{Value, json};

use super::reply::{Room, reply};
use super::{ask, items, lists};
use crate::arguments::Arguments;
use crate::problem::{Result, bail};
use crate::wit::mcp::ToolResult;
use crate::wit::sqlpad_types::{QueryFilter, Request, SavedQuery, Share};

pub const ORDERS: &[&str] = &["+name", "-name", "+updatedAt", "-updatedAt"];

pub fn list(arguments: &Arguments) -> Result<ToolResult> {
    let ((offset, limit), owned) = (lists::page(arguments)?, arguments.truth("ownedByUser")?);
    let text = |name| arguments.text(name).map(|text| text.map(str::to_owned));
    let filter = QueryFilter {
        connection: text("connectionId")?,
        search: text("search")?,
        tags: tags(arguments)?.unwrap_or_default(),
        sort_by: text("sortBy")?,
        owned,
        created_by: text("createdBy")?,
        offset,
        // One more shows whether the list goes on.
        limit: limit + 1,
    };
    let found = items(ask(&Request::Queries(filter))?);
    let total = found.len();
    let shown = Room::beside(0).fill(found.into_iter().take(limit as usize));
    reply(
        json!({"queries": shown, "limit": limit, "offset": offset, "returnedCount": shown.len(), "truncated": shown.len() < total}),
    )
}

pub fn get(arguments: &Arguments) -> Result<ToolResult> {
    reply(json!({"query": ask(&Request::Query(arguments.required_text("id")?.into()))?}))
}

pub fn create(arguments: &Arguments) -> Result<ToolResult> {
    stored(ask(&Request::CreateQuery(query(arguments)?))?)
}

pub fn update(arguments: &Arguments) -> Result<ToolResult> {
    stored(ask(&Request::UpdateQuery((arguments.required_text("id")?.into(), query(arguments)?)))?)
}

/// It is stored, so its size may not turn the reply into an error.
fn stored(query: Value) -> Result<ToolResult> {
    reply(json!({"query": query}))
        .or_else(|_| reply(json!({"query": {"id": query["id"], "warning": query["warning"]}})))
}

pub fn delete(arguments: &Arguments) -> Result<ToolResult> {
    let id = arguments.required_text("id")?;
    ask(&Request::DeleteQuery(id.into())).and_then(|_| reply(json!({"id": id, "deleted": true})))
}

pub fn format(arguments: &Arguments) -> Result<ToolResult> {
    match arguments.required_text("query")? {
        sql if sql.chars().count() > 100_000 => bail!("The query is longer than 100000 characters."),
        sql => reply(json!({"query": ask(&Request::Format(sql.into()))?["query"]})),
    }
}

fn query(arguments: &Arguments) -> Result<SavedQuery> {
    let share = |entry: &Value| {
        let [user, group] = ["userId", "groupId"].map(|key| entry[key].as_str().map(str::to_owned));
        (user.is_some() != group.is_some()).then_some(Share { user, group, write: entry["write"] == true })
    };
    let chart = arguments.object("chart")?.or(arguments.is_null("chart").then_some(Value::Null));
    Ok(SavedQuery {
        name: arguments.required_text("name")?.into(),
        connection: arguments.required_text("connectionId")?.into(),
        sql: arguments.required_text("queryText")?.into(),
        tags: tags(arguments)?,
        chart: chart.map(|chart| chart.to_string()),
        shares: arguments.list_of("acl", "an array of {userId or groupId, write}", share)?,
    })
}

fn tags(arguments: &Arguments) -> Result<Option<Vec<String>>> {
    arguments.list_of("tags", "an array of strings", |tag| tag.as_str().map(Into::into))
}
