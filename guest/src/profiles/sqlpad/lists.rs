//! The lists that SQLPad gives whole, and the administrator's calls.

use serde_json::json;

use super::reply::{Room, reply};
use super::{ask, items};
use crate::arguments::Arguments;
use crate::problem::{Problem, Result};
use crate::wit::mcp::ToolResult;
use crate::wit::sqlpad_types::Request;

pub fn connections(arguments: &Arguments) -> Result<ToolResult> {
    list("connections", &Request::Connections, None, arguments.count_within("limit", 100, 500)?)
}

pub fn drivers(arguments: &Arguments) -> Result<ToolResult> {
    list("drivers", &Request::Drivers, None, arguments.count_within("limit", 100, 500)?)
}

pub fn users(arguments: &Arguments) -> Result<ToolResult> {
    list("users", &Request::Users, None, arguments.count_within("limit", 100, 500)?)
}

pub fn tags(arguments: &Arguments) -> Result<ToolResult> {
    let (offset, limit) = page(arguments)?;
    list("tags", &Request::Tags, Some(offset), limit)
}

pub fn history(arguments: &Arguments) -> Result<ToolResult> {
    let (offset, limit) = page(arguments)?;
    list("history", &Request::History, Some(offset), limit)
}

pub fn page(arguments: &Arguments) -> Result<(u32, u32)> {
    Ok((arguments.count("offset")?.unwrap_or(0), arguments.count_within("limit", 50, 100)?))
}

fn list(key: &str, request: &Request, offset: Option<u32>, limit: u32) -> Result<ToolResult> {
    let all = items(ask(request)?);
    let skipped = offset.unwrap_or(0) as usize;
    let total = all.len();
    let shown = Room::beside(0).fill(all.into_iter().skip(skipped).take(limit as usize));
    let mut fields = json!({key: shown, "totalCount": total, "returnedCount": shown.len(), "truncated": skipped + shown.len() < total});
    if let Some(offset) = offset {
        (fields["limit"], fields["offset"]) = (limit.into(), offset.into());
    }
    reply(fields)
}

pub fn connection(arguments: &Arguments) -> Result<ToolResult> {
    reply(json!({"connection": ask(&Request::Connection(arguments.required_text("connectionId")?.into()))?}))
}

pub fn test_connection(arguments: &Arguments) -> Result<ToolResult> {
    let fields = arguments.object("connection")?.ok_or_else(|| Problem::new("The argument connection is missing."))?;
    reply(json!({"result": ask(&Request::TestConnection(fields.to_string()))?}))
}
