//! One connection, and the state that every call finds it in.

use std::time::Instant;

use mysql_common::constants::{Command, StatusFlags};
use mysql_common::packets::StmtPacket;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::Settings;
use crate::fault::Answer;
use crate::handshake::{self, Greeted};
use crate::pool::Request;
use crate::wire::Wire;

/// The guard reads SQL as the server does only in utf8mb4 and without these three modes.
const LEXICAL_RULES: &str = "SET NAMES utf8mb4, SESSION autocommit = 1, SESSION sql_mode = TRIM(BOTH ',' FROM \
    REPLACE(REPLACE(REPLACE(CONCAT(',', @@SESSION.sql_mode, ','), \
    ',NO_BACKSLASH_ESCAPES,', ','), ',ORACLE,', ','), ',MSSQL,', ','))";

/// Unlike `START TRANSACTION READ ONLY`, this also stops DDL.
const READ_ONLY: &str = "SET SESSION TRANSACTION READ ONLY";

pub(crate) struct Session {
    pub(crate) wire: Wire,
    /// What `KILL` calls it.
    pub(crate) id: u32,
    /// Tells the servers behind one address apart.
    pub(crate) server: String,
    pub(crate) is_mariadb: bool,
    /// A reset keeps this, and nothing can unset it.
    pub(crate) database: Option<String>,
    /// The limits that are in force, as assignments.
    limits: String,
    /// How many commands that give no rows have yet to be answered.
    unanswered: usize,
    /// The id that the server gave the last statement. It counts up, through failures and resets.
    last_statement: u32,
}

impl Session {
    pub(crate) fn open(settings: &Settings, call: &Call) -> Result<Self> {
        let Greeted { mut wire, id, is_mariadb } = handshake::open(settings, call)?;
        wire.query("SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id) LIMIT 1");
        let mut session = Self {
            wire,
            id,
            server: String::new(),
            is_mariadb,
            database: None,
            limits: String::new(),
            unanswered: 0,
            last_statement: 0,
        };
        session.reset();
        session.server = session.wire.text(call)?;
        session.confirm(call)?;
        Ok(session)
    }

    /// Queues what drops every variable, lock, temporary table, statement and transaction.
    pub(crate) fn reset(&mut self) {
        self.wire.command(Command::COM_RESET_CONNECTION, &[]);
        self.unanswered += 1;
        // The next call probably wants the same limits.
        self.order(&format!("{LEXICAL_RULES}{}{}", if self.limits.is_empty() { "" } else { ", " }, self.limits));
        self.order(READ_ONLY);
    }

    /// Queues what this request needs: its role, its database and its limits.
    pub(crate) fn adapt(&mut self, request: &Request, rows: Option<u32>) {
        if let Some(role) = &request.role {
            self.order(&format!("SET ROLE {}", sqlmoat_sql::dialect::MYSQL.quoted(role)));
        }
        // Another role may have no right to the same database.
        if let Some(database) = &request.database
            && (self.database != request.database || request.role.is_some())
        {
            self.wire.command(Command::COM_INIT_DB, database.as_bytes());
            self.unanswered += 1;
            self.database = Some(database.clone());
        }
        // The server's own clock matters only if sqlmoat is not there to stop the query.
        let seconds = request.call.deadline().saturating_duration_since(Instant::now()).as_secs() + 3;
        let time = if self.is_mariadb {
            format!("max_statement_time = {seconds}")
        } else {
            format!("max_execution_time = {}", (seconds * 1000).min(u32::MAX.into()))
        };
        let limits = format!("SESSION sql_select_limit = {}, SESSION {time}", rows.map_or(u64::MAX, u64::from));
        if limits != self.limits {
            self.order(&format!("SET {limits}"));
            self.limits = limits;
        }
    }

    /// Queues SQL that gives no rows. [`confirm`](Self::confirm) reads its reply.
    pub(crate) fn order(&mut self, sql: &str) {
        self.wire.query(sql);
        self.unanswered += 1;
    }

    /// Waits until all that was ordered is done. After a failure the session is of no more use.
    pub(crate) fn confirm(&mut self, call: &Call) -> Result<()> {
        while self.unanswered > 0 {
            let status = self.wire.done(call)??.status_flags();
            self.unanswered -= 1;
            if self.unanswered == 0 && status.contains(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES) {
                return Err(Error::Unavailable("the server keeps NO_BACKSLASH_ESCAPES in sql_mode; remove it".into()));
            }
        }
        Ok(())
    }

    /// Queues a statement to be prepared, and gives the id that it will probably get.
    pub(crate) fn send_prepare(&mut self, sql: &str) -> u32 {
        self.wire.command(Command::COM_STMT_PREPARE, sql.as_bytes());
        self.last_statement = self.last_statement.wrapping_add(1);
        // To MariaDB this means the last statement, whatever its id.
        if self.is_mariadb { u32::MAX } else { self.last_statement }
    }

    /// The reply to [`send_prepare`](Self::send_prepare).
    pub(crate) fn prepared(&mut self, call: &Call) -> Result<Answer<StmtPacket>> {
        self.confirm(call)?;
        Ok(self.wire.prepared(call)?.inspect(|prepared| self.last_statement = prepared.statement_id()))
    }

    /// Has the server parse a statement and resolve its names. Nothing of it runs.
    pub(crate) fn prepare(&mut self, sql: &str, call: &Call) -> Result<Answer<StmtPacket>> {
        call.check()?;
        self.send_prepare(sql);
        self.prepared(call)
    }

    /// Queues a run of a prepared statement, with parameters that [`crate::params`] encoded.
    pub(crate) fn execute(&mut self, id: u32, params: &[u8]) {
        let no_cursor_and_once = [0, 1, 0, 0, 0];
        self.wire.command(Command::COM_STMT_EXECUTE, &[&id.to_le_bytes(), &no_cursor_and_once[..], params].concat());
    }
}
