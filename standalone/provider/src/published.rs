//! The operator's own SQL, which the guest runs by number and cannot change.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Instant;

use sqlmoat_config::published::Published;
use sqlmoat_contract::Result;
use sqlmoat_contract::published_types::{Content, Publication};
use sqlmoat_contract::types::{Error, Statement, Value, Written};

use crate::database::Open;
use crate::exports::database::{GuestConnection, Rows};
use crate::exports::published;
use crate::ungranted::not_granted;
use crate::{Provider, call, config};

thread_local! {
    /// The text of each resource that has a refresh interval, and when it was made.
    static RESOURCES: RefCell<HashMap<u32, (Instant, String)>> = RefCell::default();
}

pub fn is_tool(item: &Published) -> bool {
    matches!(item.publication.content, Content::Tool(_))
}

impl published::Guest for Provider {
    fn publications() -> Vec<Publication> {
        config().published.iter().map(|item| item.publication.clone()).collect()
    }

    fn find_tool(name: String) -> Option<u32> {
        config().published.iter().position(|item| is_tool(item) && item.publication.name == name).map(|id| id as u32)
    }

    /// On SQLite, whatever is published and does not write is a single statement that takes this route.
    fn read(id: u32, values: Vec<Value>) -> Result<Rows> {
        let missing = || Error::NotGranted("no such statement is published".into());
        let item = config().published.get(id as usize).ok_or_else(missing)?;
        let query = item.query().ok_or_else(missing)?;
        let statement = item.bind(&values, call().claims())?.swap_remove(0);
        Open::named(&query.connection)?.read(statement, Some(u32::MAX))
    }

    fn run(_: u32, _: Vec<Value>) -> Result<Written> {
        not_granted()
    }

    fn statement_of(_: u32, _: Vec<Value>) -> Result<Statement> {
        not_granted()
    }

    fn recall(id: u32) -> Option<String> {
        let refresh = config().published.get(id as usize)?.refresh?;
        let (made, text) = RESOURCES.with_borrow(|kept| kept.get(&id).cloned())?;
        (made.elapsed() < refresh).then_some(text)
    }

    fn remember(id: u32, text: String) {
        let is_kept = config().published.get(id as usize).is_some_and(|item| item.refresh.is_some());
        if is_kept && text.len() <= config().limits.max_result_bytes as usize {
            RESOURCES.with_borrow_mut(|kept| kept.insert(id, (Instant::now(), text)));
        }
    }
}
