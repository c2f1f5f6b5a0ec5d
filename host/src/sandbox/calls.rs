//! A call of a tool, which may end with a question for a person, or bring the answer to one.

use sqlmoat_config::caller::Caller;
use sqlmoat_contract::mcp::{Failure, ToolResult};
use sqlmoat_contract::published_types::Content;
use sqlmoat_mcp::Progress;
use sqlmoat_mcp::asking::{Answer, Called, Person, Question};
use wasmtime::Store;

use super::approval::{Approval, Tickets};
use super::instance::State;
use super::sink_imports::Reporter;
use super::{Exports, Sandbox};
use crate::audit::{self, Reason, Trail};

const MAX_PICTURE_BYTES: usize = 2 << 20;

/// What sqlmoat's tools and the profiles' call their SQL.
const SQL_ARGUMENTS: [&str; 4] = ["sql", "statement", "query", "queryText"];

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
        let name = tool.clone();
        let reporter = Reporter::new(progress);
        let work = async |trail: Trail| {
            trail.given(|| self.agents_sql(&name, &arguments));
            let approval = asking.map_or(Ok(Approval::NotNeeded), |(_, call)| self.approval(&person, call, &trail))?;
            let export = move |exports: &Exports, store: &mut Store<State>| -> wasmtime::Result<Outcome> {
                store.data_mut().reporter = reporter;
                store.data_mut().approval = approval;
                let answer = exports.call_call_tool(&mut *store, &name, &arguments);
                store.data_mut().reporter = Reporter::default();
                Ok((answer?, std::mem::take(&mut store.data_mut().approval)))
            };
            Ok(match (self.traced(trail.clone(), export).await?, asking) {
                ((_, Approval::Asking(text, permit)), Some((life, call))) => {
                    let rows = permit.rows;
                    let ticket = self.0.tickets.issue(call, permit, life);
                    trail.approval(audit::Approval::new(&ticket, "asked", rows));
                    Ok(Called::Asks(Question { text, ticket, life }))
                }
                ((Err(unknown @ Failure::NotFound(_)), _), _) => {
                    trail.failed(Reason::NotFound);
                    Err(unknown)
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

    /// Taken from the arguments here, so that the guest has no say in it. A published tool's are all parameters.
    fn agents_sql(&self, tool: &str, arguments: &str) -> Option<String> {
        let mut published = self.0.grants.published.iter().map(|item| &item.publication);
        if published.any(|item| item.name == tool && matches!(item.content, Content::Tool(_))) {
            return None;
        }
        let arguments: serde_json::Value = serde_json::from_str(arguments).ok()?;
        SQL_ARGUMENTS.iter().find_map(|name| arguments[name].as_str().filter(|sql| !sql.is_empty())).map(Into::into)
    }

    /// The error is the reply to a call that is not to run.
    fn approval(&self, person: &Person, call: [u8; 32], trail: &Trail) -> Result<Approval, String> {
        let (ticket, answer, through) = match person {
            Person::Absent => return Ok(Approval::Impossible),
            Person::Present => return Ok(Approval::Possible),
            Person::Answered { ticket, answer, through } => (ticket, answer, through),
        };
        let permit = self.0.tickets.redeem(ticket, call);
        let rows = permit.as_ref().and_then(|permit| permit.rows);
        let (state, outcome) = match (permit, answer) {
            (Some(permit), Answer::Yes) => ("approved", Ok(Approval::Given(permit))),
            (_, Answer::No) => (
                "declined",
                Err("the person did not approve the write, so it was not run. Do not send it again unless they ask"),
            ),
            (_, Answer::None) => ("unanswered", Err("the question about the write got no answer, so it was not run")),
            (None, Answer::Yes) => (
                "void",
                Err("the approval has expired, was used, or is for another call, so the write was not run. \
                     Send it again to ask anew"),
            ),
        };
        trail.approval(audit::Approval::new(ticket, state, rows).answered(name_of_person(self.caller()), through));
        outcome.map_err(|words| {
            trail.failed(Reason::NotApproved);
            format!("Refused: {words}.")
        })
    }
}

/// On stdio and the command line it is the user who started sqlmoat.
fn name_of_person(caller: &Caller) -> String {
    let is_local = caller.subject.is_none() && caller.name == "stdio";
    let user = ["USER", "LOGNAME", "USERNAME"].iter().filter(|_| is_local).find_map(|name| std::env::var(name).ok());
    user.unwrap_or_else(|| caller.name.clone())
}

fn size(called: &Called) -> usize {
    // A question has a limit of its own, and is not for the model.
    let Called::Done(result) = called else { return 0 };
    let texts: usize = result.texts.iter().map(|text| text.len().max(1)).sum();
    texts.max(result.structured.as_ref().map_or(0, String::len))
}
