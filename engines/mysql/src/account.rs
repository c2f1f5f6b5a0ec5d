//! Asks the server which tables a query reads, and runs none of it.
//!
//! `EXPLAIN` cannot be used: it runs subqueries, and leaves out tables that it has already read. Instead each
//! mention of a table's name gets a suffix, and the server prepares the result. An alias or a `WITH` query is renamed
//! along with its uses, but a real table is no longer found. The server opens every table before it looks at a column.

use std::ops::Range;

use mysql_common::constants::Command;
use sqlmoat_contract::types::{Error, Statement, TableName};
use sqlmoat_contract::{Account, Call, Result};

use crate::fault::{Answer, Fault, UNKNOWN_COLUMN};
use crate::mentions::{Known, Text, is_current, schema_of};
use crate::pool::Request;
use crate::session::Session;
use crate::wall;

/// Errors that are about names, rights and syntax, and so quote nothing but the statement and the catalog.
const QUOTE_NO_DATA: [u16; 20] = [
    1044, 1046, 1049, 1052, 1054, 1055, 1060, 1064, 1066, 1109, 1111, 1140, 1142, 1143, 1146, 1191, 1214, 1222, 1248,
    1305,
];

/// Bad syntax, or a function that is missing or denied. Renaming a table causes neither.
const WAS_KEYWORD: [u16; 4] = [1064, 1305, 1370, 1630];

impl Request {
    pub(crate) fn account(&self, statement: &Statement, stamp: Option<&str>) -> Result<Option<Account>> {
        if !wall::has_plain_start(&statement.sql) {
            return Err(Error::Refused("the statement must start with a keyword, such as SELECT".into()));
        }
        if !wall::is_query(&statement.sql) {
            return Ok(None);
        }
        // Renaming a table called `M` would turn one into a plain comment.
        if ["/*!", "/*M!"].iter().any(|opener| statement.sql.contains(opener)) {
            return Err(Error::Refused("the SQL cannot have an executable comment; write it out".into()));
        }
        let known = Known::as_of(stamp, self)?;
        let text = Text::new(&statement.sql)?;
        let tables = self.tables_named(&known, &text)?;
        let mut reach = known.through_views(tables, self)?;
        reach.functions.extend(known.functions_in(&text).cloned());
        reach.functions.sort();
        reach.functions.dedup();
        Ok(Some(Account { tables: reach.tables, table_functions: Vec::new(), functions: reach.functions }))
    }

    fn tables_named(&self, known: &Known, text: &Text<'_>) -> Result<Vec<TableName>> {
        let call = &self.call;
        let (mut lease, as_written) = self.begin(None, |session| try_preparing(session, text.sql, call))?;
        if let Err(fault) = as_written {
            lease.give_back();
            return Err(without_data(fault));
        }
        let suffix = unused_suffix(known, text);
        let mut tables = Vec::new();
        for table in known.tables_in(text) {
            call.check()?;
            let mentions = self.mentions_of(table, known, text);
            let error_for = |session: &mut Session, names: &[Range<usize>]| {
                Ok(try_preparing(session, &text.renamed(names, &suffix), call)?.err().map(|fault| fault.number))
            };
            if !mentions.is_empty() && lease.run(|session| is_table(mentions, |names| error_for(session, names)))? {
                tables.push(table.clone());
            }
        }
        lease.give_back();
        Ok(tables)
    }

    /// The places where the table's name could mean this table, and not one in another schema.
    fn mentions_of(&self, table: &TableName, known: &Known, text: &Text<'_>) -> Vec<Range<usize>> {
        let mut mentions = text.find(&table.name);
        if mentions.is_empty() || !text.may_reach(table, self) {
            return Vec::new();
        }
        let namesakes = known.tables.iter().filter(|other| other.name.name == table.name);
        let schemas: Vec<_> = namesakes.map(|other| schema_of(&other.name)).collect();
        // A comment can stand between a schema and its table.
        let has_comment = ["/*", "--", "#"].iter().any(|opener| text.sql.contains(opener));
        mentions.retain(|name| {
            if schemas.iter().any(|schema| text.is_qualified_by(name, schema)) {
                return text.is_qualified_by(name, schema_of(table));
            }
            is_current(table, self) || has_comment || text.before(name).trim_end().ends_with('.')
        });
        mentions
    }
}

/// `error_for` gives the server's error, if any, for the statement with some of the mentions renamed.
fn is_table(
    mut mentions: Vec<Range<usize>>,
    mut error_for: impl FnMut(&[Range<usize>]) -> Result<Option<u16>>,
) -> Result<bool> {
    let is_keyword = |error: Option<u16>| error.is_some_and(|number| WAS_KEYWORD.contains(&number));
    let mut error = error_for(&mentions)?;
    if is_keyword(error) {
        // A table may be called `order` or `year`.
        for mention in std::mem::take(&mut mentions) {
            if !is_keyword(error_for(std::slice::from_ref(&mention))?) {
                mentions.push(mention);
            }
        }
        error = error_for(&mentions)?;
    }
    // An error that is not understood counts as a table.
    Ok(!matches!(error, None | Some(UNKNOWN_COLUMN)))
}

fn try_preparing(session: &mut Session, sql: &str, call: &Call) -> Result<Answer<()>> {
    let prepared = session.prepare(sql, call)?;
    Ok(prepared.map(|prepared| session.wire.command(Command::COM_STMT_CLOSE, &prepared.statement_id().to_le_bytes())))
}

/// With it no name becomes another that the statement or the catalog has.
fn unused_suffix(known: &Known, text: &Text<'_>) -> String {
    let is_unused = |suffix: &String| {
        !text.folded.contains(suffix) && !known.tables.iter().any(|table| table.name.name.ends_with(suffix))
    };
    // Not digits alone, since each try reads the catalog, and sharded tables use up thousands of those.
    (0_u64..).map(|number| format!("_z{number}")).find(is_unused).expect("the text is finite")
}

fn without_data(fault: Fault) -> Error {
    if QUOTE_NO_DATA.contains(&fault.number) {
        return fault.into();
    }
    Fault { message: "the server cannot prepare the statement".into(), ..fault }.into()
}
