//! What the transport must know of a message before rmcp serves it.
//!
//! A message can hold many thousands of values, and a tree of them takes far more memory than their text. So the
//! parts of a message stay text here, until one turns out to be needed.

use rmcp::model::ClientCapabilities;
use serde::Deserialize;
use serde_json::value::RawValue;
use sqlmoat_mcp::asking::shows_forms;

use crate::front::view;

/// The header through which an older client is reminded of its [`Greeting`]. The server keeps no session under it.
pub const SESSION_ID: &str = "mcp-session-id";

/// The top level of one message.
#[derive(Default, Deserialize)]
pub struct Glance<'a> {
    method: Option<String>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

/// What a client from before revision 2026-07-28 says only in `initialize`.
#[derive(Debug, Default, PartialEq)]
pub struct Greeting {
    pub can_ask: bool,
    pub shows_views: bool,
}

impl<'a> Glance<'a> {
    /// Text that is no message looks empty here. rmcp tells the client what is wrong with it.
    pub fn at(text: &'a [u8]) -> Self {
        serde_json::from_slice(text).unwrap_or_default()
    }

    /// Any message but `initialize` declares nothing.
    pub fn greeting(&self) -> Greeting {
        #[derive(Deserialize)]
        struct Params {
            capabilities: ClientCapabilities,
        }
        if self.method.as_deref() == Some("initialize")
            && let Some(params) = self.params
            && let Ok(Params { capabilities }) = serde_json::from_str(params.get())
        {
            return Greeting { can_ask: shows_forms(&capabilities), shows_views: view::is_declared(&capabilities) };
        }
        Greeting::default()
    }

    /// The id of the server's request that this message answers, if it answers one.
    pub fn answered_id(&self) -> Option<String> {
        if self.method.is_some() {
            return None;
        }
        serde_json::from_str(self.id?.get()).ok()
    }

    /// An answer's result. It is null if the answer is an error.
    pub fn result(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(self.result.map_or("null", RawValue::get))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_initialize_greets() {
        let views = json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
        for (method, capabilities, can_ask, shows_views) in [
            ("initialize", json!({}), false, false),
            ("initialize", json!({"elicitation": {}}), true, false),
            ("initialize", json!({"elicitation": {"url": {}}, "extensions": views}), false, true),
            ("initialize", json!("no object"), false, false),
            ("tools/call", json!({"elicitation": {}, "extensions": views}), false, false),
        ] {
            let text = json!({"id": 1, "method": method, "params": {"capabilities": capabilities}}).to_string();
            assert_eq!(Glance::at(text.as_bytes()).greeting(), Greeting { can_ask, shows_views }, "{text}");
        }
    }

    #[test]
    fn only_a_message_with_no_method_is_an_answer() {
        let answer = Glance::at(br#"{"id": "q", "result": {"action": "accept"}}"#);
        assert_eq!(answer.answered_id().as_deref(), Some("q"));
        assert_eq!(answer.result().unwrap(), json!({"action": "accept"}));
        assert_eq!(Glance::at(br#"{"id": "q", "error": {}}"#).result().unwrap(), json!(null));
        for other in [r#"{"id": "q", "method": "ping"}"#, r#"{"id": 1, "result": {}}"#, "{"] {
            assert_eq!(Glance::at(other.as_bytes()).answered_id(), None, "{other}");
        }
    }
}
