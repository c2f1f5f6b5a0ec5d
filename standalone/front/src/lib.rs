//! What the components' three entry points share: their imports, and the guest that they are composed with.

#![cfg(target_family = "wasm")]

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../wit"],
        world: "sqlmoat:standalone/front",
        generate_all,
        with: { "sqlmoat:core/mcp@0.2.0": sqlmoat_contract::mcp },
    });
}

use sqlmoat_contract::mcp::{Failure, Offer, ResourceEntry, ResourceText, ToolResult};
use sqlmoat_mcp::asking::{Called, Person};
use sqlmoat_mcp::{Guest, Progress};

use crate::bindings::sqlmoat::core::server;
pub use crate::bindings::sqlmoat::standalone::control;

/// For a caller, who is not shown the faults themselves, since they can quote paths and rules.
pub const BAD_SETTINGS: &str = "sqlmoat's settings are wrong, so it serves nothing. Its standard error says why";

/// What the guest offers under the settings.
pub fn offer() -> Offer {
    control::begin_call();
    server::get_offer()
}

/// Calls a tool with a JSON object of arguments, under the time limit.
pub fn call_tool(name: &str, arguments: &str) -> Result<ToolResult, Failure> {
    control::begin_call();
    server::call_tool(name, arguments)
}

/// The guest, for an MCP server. Each call runs to its end before its future yields.
#[derive(Clone)]
pub struct Composed;

impl Guest for Composed {
    async fn call_tool(
        &self,
        name: String,
        arguments: String,
        _: Option<Progress>,
        _: Person,
    ) -> Result<Called, Failure> {
        call_tool(&name, &arguments).map(Called::Done)
    }

    async fn list_resources(&self) -> Result<Vec<ResourceEntry>, Failure> {
        control::begin_call();
        Ok(server::list_resources())
    }

    async fn read_resource(&self, uri: String) -> Result<ResourceText, Failure> {
        control::begin_call();
        server::read_resource(&uri)
    }

    async fn get_prompt(&self, name: String, arguments: String) -> Result<String, Failure> {
        control::begin_call();
        server::get_prompt(&name, &arguments)
    }
}
