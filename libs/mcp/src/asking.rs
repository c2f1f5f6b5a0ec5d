//! Puts a guest's question to the person behind the client, by MCP's elicitation.
//!
//! The call ends with its question, and is made again with the answer. From revision 2026-07-28 the client does
//! that. For an older one it is done here.

use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::*;
use rmcp::service::PeerRequestOptions;
use serde_json::{Value, json};
use sqlmoat_contract::mcp::ToolResult;
use tokio::sync::{mpsc, oneshot};

use crate::Context;

/// Names both the request and its one field.
const KEY: &str = "approve";

/// How a call ended.
pub enum Called {
    /// With its answer.
    Done(ToolResult),
    /// With a write that waits for a person.
    Asks(Question),
}

/// A write to approve.
pub struct Question {
    /// What the person is shown.
    pub text: String,
    /// What the answer must come back with.
    pub ticket: String,
    /// How long an answer is good for.
    pub life: Duration,
}

/// The person's part in a call.
pub enum Person {
    /// Nobody can be asked.
    Absent,
    /// Somebody can.
    Present,
    /// Somebody was asked.
    Answered {
        /// That of the question, as the client gave it back.
        ticket: String,
        /// What they said.
        answer: Answer,
        /// The program that asked them, by its own account.
        through: String,
    },
}

/// What came of a question.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    /// A plain yes.
    Yes,
    /// A no.
    No,
    /// It was dismissed, or never reached anyone.
    None,
}

/// Carries a request to an older client over HTTP, where rmcp keeps no session, and its result back.
/// The transport puts it in the extensions of a request's head.
#[derive(Clone)]
pub struct BackChannel(pub mpsc::Sender<(ElicitRequest, oneshot::Sender<Value>)>);

/// Whether a client says that it can show a form. One that names no mode can.
pub fn shows_forms(capabilities: &ClientCapabilities) -> bool {
    capabilities.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub(crate) enum Way<'a> {
    /// The question is the call's result.
    Result,
    Peer,
    Back(&'a BackChannel),
}

impl<'a> Way<'a> {
    /// None if this client cannot ask anybody.
    pub(crate) fn of(context: &'a Context) -> Option<Self> {
        let can_ask = || context.client_capabilities().is_some_and(|capabilities| shows_forms(&capabilities));
        if context.protocol_version().is_some_and(|own| own.as_str() >= ProtocolVersion::V_2026_07_28.as_str()) {
            return can_ask().then_some(Self::Result);
        }
        match context.extensions.get::<http::request::Parts>() {
            Some(head) => head.extensions.get().map(Self::Back),
            None => can_ask().then_some(Self::Peer),
        }
    }
}

/// For a call as the client sent it.
pub(crate) fn person(request: &CallToolRequestParams, context: &Context) -> Person {
    match (Way::of(context), &request.request_state) {
        (None, _) => Person::Absent,
        (Some(Way::Result), Some(ticket)) => {
            answered(ticket.clone(), request.input_responses.as_ref().and_then(|all| all.get(KEY)), context)
        }
        (Some(_), _) => Person::Present,
    }
}

pub(crate) fn input_required(question: Question) -> Result<InputRequiredResult, ErrorData> {
    let requests = [(KEY.into(), InputRequest::Elicitation(form(&question)?))];
    Ok(InputRequiredResult::new(Some(requests.into()), Some(question.ticket)))
}

/// Waits for an older client's answer, until the question expires or the call is withdrawn.
pub(crate) async fn ask(question: Question, context: &Context) -> Result<Person, ErrorData> {
    let form = form(&question)?;
    let result = match Way::of(context) {
        Some(Way::Back(BackChannel(channel))) => {
            let (sender, receiver) = oneshot::channel();
            let _ = channel.try_send((form, sender));
            patiently(receiver, &question, context).await.and_then(Result::ok)
        }
        _ => ask_peer(form, &question, context).await,
    };
    Ok(answered(question.ticket, result.as_ref(), context))
}

async fn ask_peer(form: ElicitRequest, question: &Question, context: &Context) -> Option<Value> {
    let request = ServerRequest::ElicitRequest(form);
    let mut sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await.ok()?;
    let Some(result) = patiently(&mut sent.rx, question, context).await else {
        // So that the client takes the form away.
        let _ = sent.cancel(None).await;
        return None;
    };
    serde_json::to_value(result.ok()?.ok()?).ok()
}

async fn patiently<T>(result: impl Future<Output = T>, question: &Question, context: &Context) -> Option<T> {
    context.ct.run_until_cancelled(tokio::time::timeout(question.life, result)).await?.ok()
}

/// It has a field, so that a client which accepts forms unseen approves nothing.
fn form(question: &Question) -> Result<ElicitRequest, ErrorData> {
    let field = json!({"type": "boolean", "title": "Run this write", "default": false});
    let schema = json!({"type": "object", "properties": {KEY: field}, "required": [KEY]});
    let requested_schema =
        serde_json::from_value(schema).map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
    let message = question.text.clone();
    Ok(ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }))
}

fn answered(ticket: String, result: Option<&Value>, context: &Context) -> Person {
    let result = result.unwrap_or(&Value::Null);
    let answer = match result["action"].as_str() {
        Some("accept") if result["content"][KEY] == true => Answer::Yes,
        Some("accept" | "decline") => Answer::No,
        _ => Answer::None,
    };
    // For an older client over HTTP, rmcp makes a name up.
    let client = context.client_info().filter(|_| !matches!(Way::of(context), Some(Way::Back(_))));
    Person::Answered { ticket, answer, through: client.map_or("client".into(), |client| client.name) }
}
