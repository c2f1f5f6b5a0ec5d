//! A call of a tool, which may end with a question for a person, or bring the answer to one.

use sqlmoat_contract::mcp::{Failure, ToolResult};
use sqlmoat_mcp::Progress;
use sqlmoat_mcp::asking::{Answer, Called, Person, Question};
use wasmtime::Store;

use super::approval::{Approval, Tickets};
use super::instance::State;
use super::sink_imports::Reporter;
use super::{Exports, Sandbox};

const MAX_PICTURE_BYTES: usize = 2 << 20;

type Outcome = (Result<ToolResult, Failure>, Approval);

impl Sandbox {
    pub(super) async fn call(
        &self,
        tool: String,
        arguments: String,
        progress: Option<Progress>,
        person: Person,
    ) -> Result<Called, Failure> {
        let asking = self.0.grants.time_to_approve.map(|life| (life, Tickets::call(&tool, &arguments)));
        let approval = asking.map_or(Ok(Approval::NotNeeded), |(_, call)| self.approval(&person, call));
        let name = tool.clone();
        let work = async |trail| {
            let approval = approval?;
            let export = move |exports: &Exports, store: &mut Store<State>| -> wasmtime::Result<Outcome> {
                (store.data_mut().reporter, store.data_mut().approval) = (Reporter::new(progress), approval);
                let answer = exports.call_call_tool(&mut *store, &name, &arguments);
                store.data_mut().reporter = Reporter::default();
                Ok((answer?, std::mem::take(&mut store.data_mut().approval)))
            };
            Ok(match (self.traced(trail, export).await?, asking) {
                ((_, Approval::Asking(text, permit)), Some((life, call))) => {
                    Ok(Called::Asks(Question { text, ticket: self.0.tickets.issue(call, permit, life), life }))
                }
                ((answer, _), _) => answer.map(Called::Done),
            })
        };
        let answer = self.logged(&tool, work, |answer| matches!(answer, Ok(Called::Done(result)) if !result.is_error));
        let failed = |reason| {
            Ok(Called::Done(ToolResult { texts: vec![reason], structured: None, picture: None, is_error: true }))
        };
        match answer.await.and_then(|answer| self.bounded(answer, size)) {
            Ok(Ok(Called::Done(ToolResult { picture: Some(png), .. }))) if png.len() > MAX_PICTURE_BYTES => {
                failed("Too large: the picture passed 2 MiB.".into())
            }
            answer => answer.unwrap_or_else(failed),
        }
    }

    /// The error is the reply to a call that is not to run.
    fn approval(&self, person: &Person, call: [u8; 32]) -> Result<Approval, String> {
        let (ticket, answer) = match person {
            Person::Absent => return Ok(Approval::Impossible),
            Person::Present => return Ok(Approval::Possible),
            Person::Answered { ticket, answer, .. } => (ticket, answer),
        };
        let reason = match (self.0.tickets.redeem(ticket, call), answer) {
            (Some(permit), Answer::Yes) => return Ok(Approval::Given(permit)),
            (_, Answer::No) => {
                "the person did not approve the write, so it was not run. Do not send it again unless they ask"
            }
            (_, Answer::None) => "the question about the write got no answer, so it was not run",
            (None, Answer::Yes) => {
                "the approval has expired, was used, or is for another call, so the write was not run. Send it again to ask anew"
            }
        };
        Err(format!("Refused: {reason}."))
    }
}

fn size(called: &Called) -> usize {
    // A question has a limit of its own, and is not for the model.
    let Called::Done(result) = called else { return 0 };
    let texts: usize = result.texts.iter().map(|text| text.len().max(1)).sum();
    texts.max(result.structured.as_ref().map_or(0, String::len))
}
