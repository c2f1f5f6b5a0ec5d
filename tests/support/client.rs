//! The server behind rmcp's client.

use std::ops::Deref;

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientConfig, ClientRequest, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RequestHandle, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};

pub struct Client {
    service: RunningService<RoleClient, ClientConfig>,
    pub pid: u32,
}

#[derive(Debug)]
pub struct Reply {
    /// The text blocks, with a line of `+` between them.
    pub text: String,
    pub structured: Option<Value>,
    pub is_error: bool,
}

impl Client {
    pub async fn start(command: std::process::Command) -> Self {
        Self::start_at(command, ProtocolVersion::V_2025_11_25).await
    }

    pub async fn start_at(command: std::process::Command, version: ProtocolVersion) -> Self {
        let transport = TokioChildProcess::new(tokio::process::Command::from(command)).unwrap();
        let pid = transport.id().unwrap();
        let lifecycle = if version.as_str() < ProtocolVersion::V_2026_07_28.as_str() {
            ClientLifecycleMode::Initialize
        } else {
            ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] }
        };
        let config = ClientConfig::default().with_protocol_version(version);
        Self { service: config.serve_with_lifecycle(transport, lifecycle).await.unwrap(), pid }
    }

    pub fn request(tool: &str, arguments: Value) -> CallToolRequestParams {
        CallToolRequestParams::new(tool.to_owned()).with_arguments(serde_json::from_value(arguments).unwrap())
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        let result = self.service.call_tool(Self::request(tool, arguments)).await.unwrap();
        let texts: Vec<_> = result
            .content
            .iter()
            .map(|block| block.as_text().map_or("[picture]", |block| block.text.trim_end_matches('\n')))
            .collect();
        Reply {
            text: texts.join("\n+\n"),
            structured: result.structured_content,
            is_error: result.is_error == Some(true),
        }
    }

    /// The text of a resource, or the error's message.
    pub async fn resource(&self, uri: &str) -> Result<String, String> {
        let read = self.read_resource(rmcp::model::ReadResourceRequestParams::new(uri)).await;
        let contents = serde_json::to_value(read.map_err(|error| error.to_string())?.contents).unwrap();
        Ok(contents[0]["text"].as_str().unwrap().into())
    }

    /// Ends the server, so that another can open its files.
    pub async fn cancel(self) {
        self.service.cancel().await.unwrap();
    }

    pub async fn query(&self, sql: &str) -> Reply {
        self.call("run_query", json!({"sql": sql})).await
    }

    /// Sends a query without waiting for it.
    pub async fn start_query(&self, sql: &str) -> RequestHandle<RoleClient> {
        self.start_call("run_query", json!({"sql": sql})).await
    }

    pub async fn start_call(&self, tool: &str, arguments: Value) -> RequestHandle<RoleClient> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(Self::request(tool, arguments)));
        self.send_cancellable_request(request, PeerRequestOptions::no_options()).await.unwrap()
    }

    /// The rows of a query that must succeed.
    pub async fn rows(&self, sql: &str) -> Value {
        self.call("run_query", json!({"sql": sql, "format": "json"})).await.json()["rows"].take()
    }
}

impl Deref for Client {
    type Target = Peer<RoleClient>;

    fn deref(&self) -> &Self::Target {
        self.service.peer()
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(!self.is_error, "{}", self.text);
        self.text
    }

    #[track_caller]
    pub fn json(mut self) -> Value {
        let structured = self.structured.take();
        let parsed: Value = serde_json::from_str(&self.ok()).unwrap();
        assert_eq!(structured.as_ref(), Some(&parsed), "both forms must be complete");
        parsed
    }

    #[track_caller]
    pub fn fails_with(self, reason: &str) {
        super::assert_contains(&self.text, reason);
        assert!(self.is_error, "{}", self.text);
    }
}
