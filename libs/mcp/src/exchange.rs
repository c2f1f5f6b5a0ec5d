//! Which requests on standard input are still to be answered. The answers to a batch leave together.

use std::collections::{HashSet, VecDeque};
use std::io;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId, ServerJsonRpcMessage};

use crate::lines::{self, Line};

/// The state of a transport over standard input and output.
#[derive(Default)]
pub struct Exchange {
    /// Read, but not yet given to the server.
    unread: VecDeque<ClientJsonRpcMessage>,
    owed: HashSet<RequestId>,
    batches: Vec<Batch>,
    /// The server's own requests, which the client has not answered.
    asked: HashSet<RequestId>,
}

#[derive(Default)]
struct Batch {
    owed: HashSet<RequestId>,
    answers: Vec<ServerJsonRpcMessage>,
}

impl Exchange {
    /// Takes in a line's messages, which [`Self::next_message`] then gives.
    pub fn accept(&mut self, line: Line) -> io::Result<()> {
        let (messages, answers) = match line {
            Line::One(message) => {
                self.unread.push_back(*message);
                return Ok(());
            }
            Line::Batch { messages, rejections } => (messages, rejections),
        };
        let mut batch = Batch { answers, ..Batch::default() };
        for message in messages {
            match &message {
                // The server would answer only one of two requests with the same id.
                JsonRpcMessage::Request(request)
                    if self.owed.contains(&request.id) || !batch.owed.insert(request.id.clone()) =>
                {
                    let error = ErrorData::invalid_request("Another request has this id", None);
                    batch.answers.push(JsonRpcMessage::error(error, Some(request.id.clone())));
                }
                _ => self.unread.push_back(message),
            }
        }
        self.batches.push(batch);
        self.send_whole_batches()
    }

    /// The next message for the server.
    pub fn next_message(&mut self) -> io::Result<Option<ClientJsonRpcMessage>> {
        let message = self.unread.pop_front();
        match &message {
            Some(JsonRpcMessage::Request(request)) => _ = self.owed.insert(request.id.clone()),
            Some(JsonRpcMessage::Notification(notice)) => {
                // A request that is withdrawn gets no answer.
                if let ClientNotification::CancelledNotification(cancel) = &notice.notification
                    && let Some(id) = &cancel.params.request_id
                    && self.owed.contains(id)
                {
                    self.settle(id);
                    self.send_whole_batches()?;
                }
            }
            Some(JsonRpcMessage::Response(response)) => _ = self.asked.remove(&response.id),
            _ => {}
        }
        Ok(message)
    }

    /// Writes a message, or keeps it until its batch is whole.
    pub fn send(&mut self, message: ServerJsonRpcMessage) -> io::Result<()> {
        let id = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            JsonRpcMessage::Request(request) => {
                self.asked.insert(request.id.clone());
                None
            }
            JsonRpcMessage::Notification(_) => None,
        };
        let Some(batch) = id.and_then(|id| self.settle(id)) else { return lines::write(&message) };
        batch.answers.push(message);
        self.send_whole_batches()
    }

    /// Once the input has ended: an error in place of an answer that the server still waits for.
    pub fn give_up_one(&mut self) -> Option<ClientJsonRpcMessage> {
        let id = self.asked.iter().next().cloned()?;
        self.asked.remove(&id);
        Some(JsonRpcMessage::error(ErrorData::internal_error("The input has ended", None), Some(id)))
    }

    /// Whether the server has a request that it has not answered.
    pub fn owes_answer(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Gives the request's batch, if it came in one.
    fn settle(&mut self, id: &RequestId) -> Option<&mut Batch> {
        self.owed.remove(id);
        let batch = self.batches.iter_mut().find(|batch| batch.owed.contains(id))?;
        batch.owed.remove(id);
        Some(batch)
    }

    fn send_whole_batches(&mut self) -> io::Result<()> {
        let whole = self.batches.extract_if(.., |batch| batch.owed.is_empty());
        whole.filter(|batch| !batch.answers.is_empty()).try_for_each(|batch| lines::write(&batch.answers))
    }
}
