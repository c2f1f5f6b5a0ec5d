//! chDB. ClickHouse's own parser says what a statement does, and the system says what it may touch.

mod library;
mod mutation;
mod params;
mod session;
mod types;
mod write;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use libloading::Library;
use sqlmoat_contract::types::{Error, Rendered, Statement, Written};
use sqlmoat_contract::{Finish, Result, Rows};
use sqlmoat_sql::Dialect;
use sqlmoat_sql::dialect::CLICKHOUSE;
use sqlmoat_sql::script::{ScriptTokens, Token};

use self::library::{Api, Output};
use self::session::{Pool, Purpose, Session};
use crate::access::{Backend, Request};
use crate::{Settings, driver};

/// A line of names, a line of types, then a line for each row.
const ROWS_FORMAT: &str = "JSONCompactEachRowWithNamesAndTypes";

/// How many writes have ended in this worker.
static WRITES: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Chdb(Arc<Pool>);

impl Chdb {
    pub(crate) fn new(library: Library, settings: Arc<Settings>) -> Result<Self> {
        let api = Api::new(library).map_err(|error| driver::unusable(&settings, &error.to_string()))?;
        Ok(Self(Arc::new(Pool::new(api, settings))))
    }
}

impl Backend for Chdb {
    fn dialect(&self) -> Option<&'static Dialect> {
        Some(&CLICKHOUSE)
    }

    /// Only this process can change the databases.
    fn catalog_stamp(&self) -> Option<String> {
        Some(format!("{} {}", std::process::id(), WRITES.load(Ordering::SeqCst)))
    }

    fn read(&self, request: &Request, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let notes = unusual_output(&statement.sql)?;
        let (mut session, bound) = self.0.admit(request, Purpose::Rows, statement)?;
        let whole = session.with(|link| match link.start_stream(&bound, ROWS_FORMAT) {
            Err(error) if error.reason().contains("Streaming query is not supported") => {
                link.query(&bound, ROWS_FORMAT).map(Some)
            }
            started => started.map(|()| None),
        })?;
        Ok(Box::new(Lines { whole, left: limit.map_or(usize::MAX, |limit| limit as usize), notes, session }))
    }

    fn render(&self, request: &Request, statement: &Statement, format: &str, max_bytes: usize) -> Result<Rendered> {
        // A value takes more room in memory than as text, but seldom this much more.
        let most = 8 * max_bytes as u64;
        let (mut session, bound) = self.0.admit(request, Purpose::Render { most }, statement)?;
        let output = session.with(|link| link.query(&bound, format))?;
        let bytes = output.bytes();
        let [rows, memory, _] = output.counts();
        // At these limits the engine stops without a word.
        let cut = bytes.len() > max_bytes || rows >= most / 8 || memory >= most;
        Ok(Rendered { bytes: bytes[..bytes.len().min(max_bytes)].into(), cut })
    }

    fn write(&self, request: &Request, statement: &Statement, finish: Finish, _limit: u32) -> Result<Written> {
        if finish.may_roll_back() {
            return Err(Error::no_dry_run("ClickHouse has no transaction to roll back"));
        }
        let outcome = write::run(&self.0, request, statement);
        WRITES.fetch_add(1, Ordering::SeqCst);
        outcome
    }
}

/// Notes on what rows cannot show.
fn unusual_output(sql: &str) -> Result<Vec<String>> {
    let lower = sql.to_ascii_lowercase();
    let Some(Ok(tokens)) =
        (lower.contains("format") || lower.contains("totals")).then(|| ScriptTokens::of(sql, &CLICKHOUSE))
    else {
        return Ok(Vec::new());
    };
    let ends = |place| matches!(tokens.at(place), Token::EOF | Token::SemiColon) || tokens.word(place) == "settings";
    let names_format = |place: usize| {
        tokens.word(place) == "format" && matches!(tokens.at(place + 1), Token::Word(_)) && ends(place + 2)
    };
    if tokens.places().any(|place| names_format(place) && !["asc", "desc"].contains(&tokens.word(place + 1).as_str())) {
        return Err(Error::Invalid("leave out the FORMAT clause, and use the format argument".into()));
    }
    let has_totals = tokens.places().any(|place| tokens.word(place) == "with" && tokens.word(place + 1) == "totals");
    Ok(has_totals.then(|| "the row of WITH TOTALS is left out; WITH ROLLUP gives it.".into()).into_iter().collect())
}

struct Lines {
    /// The result of a statement that cannot be streamed.
    whole: Option<Output>,
    left: usize,
    notes: Vec<String>,
    session: Session,
}

impl Rows for Lines {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let next = match self.whole.take() {
            Some(whole) => Some(whole),
            None => self.session.with(|link| link.fetch())?,
        };
        let Some(part) = next else { return Ok(None) };
        let mut lines = part.bytes().split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let mut header =
            || serde_json::from_str::<Vec<String>>(&String::from_utf8_lossy(lines.next().unwrap_or(b"[]")));
        let (Ok(names), Ok(type_names)) = (header(), header()) else {
            return Err(Error::Invalid("the result is not in the format that was asked for".into()));
        };
        let fields: Vec<_> = names.into_iter().zip(type_names.iter().map(|name| types::shape(name))).collect();
        let rows: Vec<_> = lines.take(self.left).map(sqlmoat_typed::items).collect();
        self.left -= rows.len();
        sqlmoat_typed::batch(sqlmoat_typed::transpose(&rows, &fields)?, rows.len()).map(Some)
    }

    fn notes(&mut self) -> Vec<String> {
        self.notes.clone()
    }
}
