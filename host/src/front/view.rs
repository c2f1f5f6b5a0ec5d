//! MCP Apps: the page in `host/view`, for the clients that can show one.

use std::sync::LazyLock;

use hyper::http::request::Parts;
use rmcp::model::{CallToolResult, ClientCapabilities, ReadResourceResult, ResourceContents, Tool};
use serde_json::{Value, json};
use sqlmoat_contract::published_types::Content;
use sqlmoat_contract::settings::Profile;

use super::Context;
use crate::grants::Common;

pub const URI: &str = "ui://sqlmoat/result";

/// Asks the guest for the page's data. See `view` in `wit/settings.wit`.
pub const ARGUMENT: &str = "_view";

const EXTENSION: &str = "io.modelcontextprotocol/ui";
const MEDIA_TYPE: &str = "text/html;profile=mcp-app";
const TOOLS: [&str; 2] = ["run_query", "plot_query"];

/// Marks an HTTP request whose client said in an earlier one that it shows views.
#[derive(Clone)]
pub struct ShowsViews;

/// The modules become one, each after those that it imports.
static PAGE: LazyLock<String> = LazyLock::new(|| {
    let modules = [
        include_str!("../../view/dom.js"),
        include_str!("../../view/client.js"),
        include_str!("../../view/rows.js"),
        include_str!("../../view/table.js"),
        include_str!("../../view/chart.js"),
        include_str!("../../view/main.js"),
    ];
    let script: Vec<_> = modules.into_iter().flat_map(str::lines).filter(|line| !line.starts_with("import ")).collect();
    include_str!("../../view/page.html")
        .replace("/* STYLE */", include_str!("../../view/style.css"))
        .replace("/* SCRIPT */", &script.join("\n"))
});

pub fn is_declared(capabilities: &ClientCapabilities) -> bool {
    let types = capabilities.extensions.as_ref().and_then(|all| all.get(EXTENSION)?.get("mimeTypes")?.as_array());
    types.is_some_and(|types| types.iter().any(|listed| listed == MEDIA_TYPE))
}

/// Whether this client gets a view of this tool. A profile's tool, or a published one, of the same name has none.
pub(super) fn is_for(tool: &str, common: &Common, context: &Context) -> bool {
    if !TOOLS.contains(&tool) || common.profile != Profile::Native {
        return false;
    }
    let mut published = common.published.iter().map(|item| &item.publication);
    if published.any(|own| own.name == tool && matches!(own.content, Content::Tool(_))) {
        return false;
    }
    let is_marked = context.extensions.get::<Parts>().is_some_and(|head| head.extensions.get::<ShowsViews>().is_some());
    is_marked || context.client_capabilities().is_some_and(|capabilities| is_declared(&capabilities))
}

pub(super) fn name_in(tool: &mut Tool) {
    tool.meta.get_or_insert_default().0.insert("ui".into(), json!({"resourceUri": URI}));
}

/// Clients give `_meta` to the page, and not to the model.
pub(super) fn attach(result: &mut CallToolResult, data: &str) {
    if let Ok(data) = serde_json::from_str::<Value>(data) {
        result.meta.get_or_insert_default().0.insert("sqlmoat/view".into(), data);
    }
}

/// It names no domain, so the client lets it reach none.
pub(super) fn page() -> ReadResourceResult {
    ReadResourceResult::new(vec![ResourceContents::text(PAGE.as_str(), URI).with_mime_type(MEDIA_TYPE)])
}
