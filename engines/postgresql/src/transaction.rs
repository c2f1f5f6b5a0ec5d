//! One request's transaction: how it begins, and how it leaves nothing behind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_contract::{Call, Result};

use crate::access::Shared;
use crate::connect::{self, Link};
use crate::protocol::{Fault, Outbox, Step, TextRow, Wire, tag, unexpected};

/// The guard's reading of strings, and our reading of values, rest on these.
const FIXED: [(&str, &str); 6] = [
    ("standard_conforming_strings", "on"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];
/// With this at 0, an error does not list the parameters. Before version 13 it never does.
const PARAMETERS_IN_ERRORS: &str = "log_parameter_max_length_on_error";
/// The server stops by itself this long after the call's deadline, in case this process is gone.
const GRACE: Duration = Duration::from_secs(1);

/// A rollback undoes all that a read can leave, but for these.
const AFTER_READ: &str = "ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all(); DEALLOCATE ALL";
/// `DISCARD ALL` cannot share a message with `COMMIT`, and between two messages a pooler may lend the session out.
macro_rules! after_write {
    ($ending:literal) => {
        concat!(
            $ending,
            "; CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; SET client_encoding = UTF8; ",
            "DEALLOCATE ALL; UNLISTEN *; SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES"
        )
    };
}

/// Whether the operator's `settings` may not name it.
pub(crate) fn is_reserved(name: &str) -> bool {
    let others = [PARAMETERS_IN_ERRORS, "statement_timeout", "transaction_read_only", "session_authorization"];
    FIXED.iter().map(|(name, _)| *name).chain(others).any(|reserved| reserved.eq_ignore_ascii_case(name))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Read-only, and sent whole with its own end.
    Read,
    /// Stays open for further exchanges.
    Write,
}

/// Who asks, and where their unqualified names are.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) shared: Arc<Shared>,
    pub(crate) call: Call,
    pub(crate) scope: Scope,
}

/// It is rolled back when dropped, and a statement that is still running is stopped.
pub(crate) struct Transaction {
    /// None once it has been given up.
    link: Option<Link>,
    pub(crate) request: Request,
    /// Whether its end and its clean-up have been sent.
    is_ended: bool,
    /// The identity's settings, as the server spelt them at the start.
    identity: TextRow,
}

impl Request {
    /// Sends the beginning together with what `queue` adds, and reads as far as the first answer to that.
    ///
    /// If a pooled connection turns out to be dead, all of it is sent again, so `queue` must run no write.
    pub(crate) fn begin(&self, mode: Mode, queue: &dyn Fn(&mut Outbox) -> Result<()>) -> Result<Transaction> {
        let identity = self.shared.settings.identity.values(self.call.claims())?;
        let mut pooled = self.shared.pool.take(&self.call)?;
        loop {
            let is_new = pooled.is_none();
            let link = match pooled.take() {
                Some(link) => link,
                None => connect::open(&self.shared.settings.target, &self.call)?,
            };
            let mut outbox = Outbox::default();
            outbox.run(if mode == Mode::Read { "BEGIN READ ONLY" } else { "BEGIN READ WRITE" }, &[])?;
            self.queue_setup(&mut outbox, &identity, link.wire.version)?;
            queue(&mut outbox)?;
            outbox.sync();
            if mode == Mode::Read {
                outbox.script(AFTER_READ);
            }
            let request = self.clone();
            let is_ended = mode == Mode::Read;
            let mut transaction = Transaction { link: Some(link), request, is_ended, identity: Vec::new() };
            match transaction.send(&outbox).and_then(|()| transaction.step(Wire::rows)) {
                Ok(_) => return transaction.confirm_setup(identity.len()).map(|()| transaction),
                Err(Error::Unavailable(_)) if !is_new && self.call.check().is_ok() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Runs a small read of our own.
    pub(crate) fn ask(&self, sql: &str, texts: &[&str]) -> Result<Vec<TextRow>> {
        let mut transaction = self.begin(Mode::Read, &|outbox| outbox.run(sql, texts))?;
        transaction.last_rows()
    }

    /// One query, whose row starts with the identity's values and ends with the catalog and the schema. It also takes
    /// the transaction's first snapshot, after which `READ ONLY` cannot be taken back.
    fn queue_setup(&self, outbox: &mut Outbox, identity: &[(&str, String)], version: u32) -> Result<()> {
        let set = |name: &str, value: &str| format!("pg_catalog.set_config({name}, {value}, true)");
        let mut columns = Vec::new();
        let mut texts = Vec::new();
        for (name, value) in identity {
            texts.extend([*name, value]);
            columns.push(set(&format!("${}", texts.len() - 1), &format!("${}", texts.len())));
        }
        let timeout = self.call.deadline().saturating_duration_since(Instant::now()) + GRACE;
        let timeout = timeout.as_millis().min(i32::MAX as u128).to_string();
        let fixed = FIXED.into_iter().chain([("statement_timeout", timeout.as_str())]);
        let fixed = fixed.chain((version >= 13).then_some((PARAMETERS_IN_ERRORS, "0")));
        columns.extend(fixed.map(|(name, value)| set(&format!("'{name}'"), &format!("'{value}'"))));
        if let Some(schema) = &self.scope.schema {
            // The usual path stays behind it, since extensions' types and operators are found there.
            texts.push(schema);
            let usual = "NULLIF(pg_catalog.current_setting('search_path'), '')";
            let path = format!("pg_catalog.concat_ws(', ', pg_catalog.quote_ident(${}), {usual})", texts.len());
            columns.push(set("'search_path'", &path));
        }
        if self.scope != Scope::DEFAULT {
            columns.push("pg_catalog.current_database(), pg_catalog.current_schema()".into());
        }
        outbox.run(&format!("SELECT {}", columns.join(", ")), &texts)
    }

    /// Asks for the identity's settings again, for [`Transaction::confirm_identity`].
    pub(crate) fn queue_identity_check(&self, outbox: &mut Outbox) -> Result<()> {
        let names = self.shared.settings.identity.names();
        if names.is_empty() {
            return Ok(());
        }
        let columns: Vec<_> =
            (1..=names.len()).map(|number| format!("pg_catalog.current_setting(${number})")).collect();
        outbox.run(&format!("SELECT {}", columns.join(", ")), &names)
    }
}

impl Transaction {
    pub(crate) fn send(&mut self, outbox: &Outbox) -> Result<()> {
        self.step(|wire, call| {
            call.check()?;
            wire.send(outbox, call)?;
            wire.is_busy = true;
            Ok(())
        })
    }

    /// Does a part of an exchange. If the call has stopped, so is the server's work.
    pub(crate) fn step<T>(&mut self, work: impl FnOnce(&mut Wire, &Call) -> Step<T>) -> Result<T> {
        Ok(self.try_step(work)?)
    }

    /// The same, for a caller that looks into the server's error.
    pub(crate) fn try_step<T>(&mut self, work: impl FnOnce(&mut Wire, &Call) -> Step<T>) -> Step<T> {
        let link = self.link.as_mut().ok_or(Error::Cancelled)?;
        let fault = match work(&mut link.wire, &self.request.call) {
            Ok(done) => return Ok(done),
            Err(fault) => fault,
        };
        let Err(stopped) = self.request.call.check() else { return Err(fault) };
        if self.stop() {
            return Err(stopped.into());
        }
        Err(Fault::Other(Error::Unavailable(format!(
            "{}, and the server has not confirmed that it stopped: the statement may still be running",
            stopped.reason()
        ))))
    }

    /// The rows of the last statement that was sent.
    pub(crate) fn last_rows(&mut self) -> Result<Vec<TextRow>> {
        let rows = self.step(Wire::rows)?;
        self.ready().map(|()| rows)
    }

    /// Reads the end of an exchange.
    pub(crate) fn ready(&mut self) -> Result<()> {
        self.step(|wire, call| wire.expect(tag::READY, call).map(drop))
    }

    /// Fails if the statement has changed the role or the settings, as a function that it calls can.
    pub(crate) fn confirm_identity(&mut self) -> Result<()> {
        if self.identity.is_empty() || self.step(Wire::rows)?.first() == Some(&self.identity) {
            return Ok(());
        }
        Err(Error::Refused("the statement changed the role or a setting that the operator fixed".into()))
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        let mut outbox = Outbox::default();
        outbox.script(after_write!("COMMIT"));
        self.request.call.check()?;
        self.is_ended = true;
        let outcome = self.send(&outbox).map_err(Fault::Other).and_then(|()| self.try_step(Wire::rows));
        let cause = match outcome {
            Ok(_) => {
                // What is left is the clean-up, which must not be cancelled.
                if let Some(link) = &mut self.link {
                    link.wire.is_busy = false;
                }
                return Ok(());
            }
            Err(Fault::Server(failure)) if !failure.is_fatal => return Err((*failure).into()),
            Err(fault) => Error::from(fault),
        };
        Err(Error::Unavailable(format!(
            "the commit got no answer ({}). Check whether the write took effect before you repeat it",
            cause.reason()
        )))
    }

    fn confirm_setup(&mut self, identity_count: usize) -> Result<()> {
        let mut row = self.step(Wire::rows)?.pop().ok_or_else(unexpected)?;
        let [.., catalog, schema] = row.as_slice() else { return Err(unexpected()) };
        let scope = &self.request.scope;
        if scope.catalog.as_ref().is_some_and(|wanted| wanted != catalog) {
            return Err(Error::NotFound("a PostgreSQL connection reaches one catalog, and this is another".into()));
        }
        // The server passes over a schema that is missing, and would find the names in the next one.
        if let Some(wanted) = scope.schema.as_ref().filter(|wanted| *wanted != schema) {
            return Err(Error::NotFound(format!("there is no schema {wanted} that this account may use")));
        }
        row.truncate(identity_count);
        self.identity = row;
        Ok(())
    }

    /// False if the server may still be working.
    fn stop(&mut self) -> bool {
        if let Some(link) = &mut self.link {
            link.wire.skip_arrived();
        }
        self.link.take_if(|link| link.wire.is_busy).is_none_or(Link::cancel)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.stop();
        let Some(mut link) = self.link.take().filter(|link| !link.wire.is_broken) else { return };
        if !self.is_ended {
            let mut outbox = Outbox::default();
            outbox.script(after_write!("ROLLBACK"));
            if link.wire.send(&outbox, &Call::new(GRACE)).is_err() {
                return;
            }
        }
        self.request.shared.pool.put(link);
    }
}
