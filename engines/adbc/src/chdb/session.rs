//! Connections to the engine, each set up for one purpose and lent to one statement at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_contract::{Call, Result, StopHook, locked};

use super::library::{Api, Bound, Link};
use super::mutation;
use super::params::bind;
use crate::access::Request;
use crate::{Product, Settings};

const MAX_IDLE: usize = 8;
const READ_ONLY: u32 = 0;
/// It changes a database, and nothing beside one.
const MUTATING: u32 = 1;
const UNPARSED: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Rows,
    /// The engine stops at `most` bytes in memory, or an eighth as many rows.
    Render {
        most: u64,
    },
    Write,
}

pub(super) struct Pool {
    api: Arc<Api>,
    settings: Arc<Settings>,
    /// The engine shuts down with its last connection, so one is kept. It also stops the others' queries.
    keeper: Mutex<Option<Link>>,
    idle: Mutex<Vec<Tagged>>,
    next_tag: AtomicU64,
}

struct Tagged {
    link: Link,
    purpose: Purpose,
    tag: u64,
}

pub(super) struct Session {
    _stop: StopHook,
    tagged: Option<Tagged>,
    /// After an error chDB puts part of the failed result before the next one.
    reusable: bool,
    call: Call,
    pool: Arc<Pool>,
}

impl Pool {
    pub(super) fn new(api: Arc<Api>, settings: Arc<Settings>) -> Self {
        Self { api, settings, keeper: Mutex::default(), idle: Mutex::default(), next_tag: 0.into() }
    }

    /// Refuses a statement that does more than its purpose allows.
    pub(super) fn admit(
        self: &Arc<Self>,
        request: &Request,
        purpose: Purpose,
        statement: &Statement,
    ) -> Result<(Session, Bound)> {
        let bound = bind(statement)?;
        let mut session = self.lend(&request.call, purpose)?;
        if let Some(database) = request.scope.schema.as_ref().or(request.scope.catalog.as_ref()) {
            if database == "system" {
                return Err(Error::Refused("write system.NAME for a system table".into()));
            }
            session.reusable = false;
            let sql = format!("USE {}", sqlmoat_sql::dialect::CLICKHOUSE.quoted(database));
            session.with(|link| link.query(&Bound { sql, params: Vec::new() }, "Null"))?;
        }
        let analysis = session.with(|link| Ok(link.classify(&bound.sql)))?;
        match (analysis.statements, analysis.class, purpose) {
            (1, READ_ONLY, _) | (1, MUTATING, Purpose::Write) => Ok((session, bound)),
            (_, UNPARSED, _) => {
                // This gives the parser's message, and runs nothing.
                let explain = Bound {
                    sql: "SELECT formatQuery({sql:String})".into(),
                    params: vec![("sql".into(), super::params::escaped(bound.sql.as_bytes()))],
                };
                let failed = session.with(|link| link.query(&explain, "Null")).err();
                Err(failed
                    .unwrap_or_else(|| Error::Refused("ClickHouse does not say what this statement would do".into())))
            }
            (1, _, Purpose::Write) => {
                Err(Error::Refused("this statement reaches beyond a database's own tables".into()))
            }
            _ => Err(Error::NotARead("only one statement that reads can run here".into())),
        }
    }

    fn lend(self: &Arc<Self>, call: &Call, purpose: Purpose) -> Result<Session> {
        let mut idle = locked(&self.idle);
        let kept = idle.iter().rposition(|tagged| tagged.purpose == purpose).map(|index| idle.remove(index));
        drop(idle);
        let tagged = match kept {
            Some(tagged) => tagged,
            None => self.connect(purpose)?,
        };
        let pool = self.clone();
        let tag = tagged.tag;
        let stop = call.on_stop(move || pool.kill(tag));
        Ok(Session { _stop: stop, tagged: Some(tagged), reusable: true, call: call.clone(), pool: self.clone() })
    }

    fn connect(&self, purpose: Purpose) -> Result<Tagged> {
        let tag = self.next_tag.fetch_add(1, Ordering::Relaxed);
        let memory = self.settings.memory_bytes;
        let Product::Chdb { path } = &self.settings.product else { unreachable!("it is made for no other") };
        let path = path.clone().unwrap_or_else(|| self.settings.private.join("chdb"));
        let mut arguments = vec!["clickhouse".into(), format!("--path={}", path.display())];
        let failed = || Error::Unavailable("chDB cannot open its directory, which another process may be using".into());
        let mut keeper = locked(&self.keeper);
        if keeper.is_none() {
            // The last worker may have been killed in the middle of one.
            mutation::end(&self.settings, keeper.insert(self.api.connect(&arguments).ok_or_else(failed)?));
        }
        drop(keeper);

        let own = match purpose {
            Purpose::Rows => "readonly=2 date_time_output_format=iso output_format_decimal_trailing_zeros=1 \
                output_format_json_quote_denormals=1 output_format_json_named_tuples_as_objects=0 \
                output_format_json_escape_forward_slashes=0 output_format_json_quote_64bit_integers=0"
                .into(),
            Purpose::Render { most } => {
                format!("readonly=2 max_result_bytes={most} max_result_rows={} result_overflow_mode=break", most / 8)
            }
            Purpose::Write => "mutations_sync=2 async_insert=0".into(),
        };
        let shared = format!(
            "log_comment=sqlmoat-{tag} max_memory_usage={} max_bytes_before_external_group_by={spill} \
             max_bytes_before_external_sort={spill} max_temporary_data_on_disk_size_for_query={} http_max_tries=1",
            memory / 2,
            self.settings.spill_bytes.max(1),
            spill = memory / 5,
        );
        arguments.extend(shared.split(' ').chain(own.split(' ')).map(|setting| format!("--{setting}")));
        Ok(Tagged { link: self.api.connect(&arguments).ok_or_else(failed)?, purpose, tag })
    }

    /// Cancelling a stream acts only between batches, but this stops an aggregate too.
    fn kill(self: &Arc<Self>, tag: u64) {
        let pool = self.clone();
        let _ = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
            let sql = format!("KILL QUERY WHERE Settings['log_comment'] = 'sqlmoat-{tag}' ASYNC");
            locked(&pool.keeper).as_mut().map(|keeper| keeper.query(&Bound { sql, params: Vec::new() }, "Null").is_ok())
        });
    }

    /// Leaves nothing of what `work` starts running in the background.
    pub(super) fn mutate<T>(&self, call: &Call, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _turn = mutation::begin(&self.settings, call)?;
        let outcome = work();
        if let Some(keeper) = locked(&self.keeper).as_mut() {
            mutation::end(&self.settings, keeper);
        }
        outcome
    }
}

impl Session {
    pub(super) fn with<T>(&mut self, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        self.call.check()?;
        let outcome = work(&mut self.tagged.as_mut().expect("it is taken only when dropped").link);
        self.reusable &= outcome.is_ok();
        self.call.check()?;
        outcome.map_err(explain)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let reusable =
            self.tagged.take_if(|tagged| self.reusable && !tagged.link.is_streaming() && self.call.check().is_ok());
        let mut idle = locked(&self.pool.idle);
        let has_room = idle.len() < MAX_IDLE;
        idle.extend(reusable.filter(|_| has_room));
    }
}

fn explain(error: Error) -> Error {
    let reason = error.reason().split_once("DB::Exception: ").map_or(error.reason(), |(_, reason)| reason);
    let reason = reason.split(": In scope SELECT formatQuery(").next().unwrap_or(reason).trim();
    let reason = reason.split(", Stack trace (").next().unwrap_or(reason);
    if reason.contains("(MEMORY_LIMIT_EXCEEDED)") || reason.contains("std::bad_alloc") {
        Error::TooLarge("the query needs more memory than the worker has".into())
    } else if reason.contains("Permission denied") {
        Error::Refused("that file or server is not granted".into())
    } else if reason.ends_with("(READONLY)") {
        Error::NotARead("only reads run here".into())
    } else {
        Error::Invalid(reason.into())
    }
}
