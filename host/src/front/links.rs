//! Links to exports, in MCP's terms.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::ErrorData;
use rmcp::model::{ContentBlock, ProtocolVersion, ReadResourceResult, Resource, ResourceContents};
use sqlmoat_contract::mcp::Failure;

use crate::sandbox::Sandbox;
use crate::sinks::{Contents, Link};

/// A client from before there were resource links is told in words.
pub fn block(link: &Link, revision: Option<&ProtocolVersion>) -> ContentBlock {
    if revision.is_none_or(|revision| revision.as_str() < ProtocolVersion::V_2025_06_18.as_str()) {
        return ContentBlock::text(link.how_to_read());
    }
    let resource = Resource::new(&link.uri, &link.name).with_mime_type(link.media_type()).with_size(link.bytes);
    ContentBlock::resource_link(resource.with_description(link.how_to_read()))
}

pub async fn read(sandbox: &Sandbox, uri: String) -> Result<ReadResourceResult, ErrorData> {
    let read = sandbox.read_export(uri.clone()).await;
    let outcome = if read.is_ok() { "ok" } else { "error" };
    tracing::info!(caller = sandbox.caller().name, outcome, "export read");
    let (contents, media_type) = read.map_err(|failure| match failure {
        Failure::NotFound(reason) => ErrorData::resource_not_found(reason, Some(serde_json::json!({"uri": uri}))),
        Failure::Invalid(reason) => ErrorData::invalid_params(reason, None),
        Failure::Failed(reason) => ErrorData::internal_error(reason, None),
    })?;
    let contents = match contents {
        Contents::Text(text) => ResourceContents::text(text, uri),
        Contents::Bytes(bytes) => ResourceContents::blob(BASE64_STANDARD.encode(bytes), uri),
    };
    Ok(ReadResourceResult::new(vec![contents.with_mime_type(media_type)]))
}
