//! The SQL guard: it refuses early, and says why.
//!
//! On these engines the host's wall stands behind it. So SQL that the parser does not know goes on
//! to the engine: a guard that refuses good reads gets switched off.

mod size;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use sqlparser::ast::{Select, Statement, Visit, Visitor};
use sqlparser::dialect::{GenericDialect, SQLiteDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Tokenizer;

use crate::problem::{Result, bail};
use crate::wit::types::Dialect;

/// Passes one statement that does not write.
pub fn check_read(sql: &str, dialect: Dialect) -> Result<()> {
    match parse_one(sql, dialect)?.map(|statement| statement.visit(&mut FindWrite)) {
        Some(ControlFlow::Break(write)) => bail!("Refused: {write} is not a read, and only reads run here."),
        _ => Ok(()),
    }
}

/// Passes one statement of any kind.
pub fn check_write(sql: &str, dialect: Dialect) -> Result<()> {
    parse_one(sql, dialect).map(drop)
}

/// The statement, or none if the parser cannot read it.
fn parse_one(sql: &str, dialect: Dialect) -> Result<Option<Statement>> {
    let grammar: &dyn sqlparser::dialect::Dialect = match dialect {
        Dialect::Sqlite => &SQLiteDialect {},
        Dialect::Datafusion => &GenericDialect {},
    };
    size::check_length(sql)?;
    let Ok(tokens) = Tokenizer::new(grammar, sql).tokenize_with_location() else { return Ok(None) };
    size::check_depth(&tokens)?;
    let mut parser = Parser::new(grammar).with_recursion_limit(size::MAX_RECURSION).with_tokens_with_locations(tokens);
    match parser.parse_statements() {
        Ok(statements) if statements.len() > 1 => bail!("Refused: send one statement at a time. Nothing was run."),
        Ok(statements) if statements.is_empty() => bail!("The SQL holds no statement."),
        Ok(mut statements) => Ok(statements.pop()),
        Err(_) => Ok(None),
    }
}

/// Stops at the first write, however deep, with its name.
struct FindWrite;

impl Visitor for FindWrite {
    type Break = &'static str;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Self::Break> {
        use Statement::*;
        ControlFlow::Break(match statement {
            // The statement inside an EXPLAIN is visited next. The host knows which pragmas only read.
            Query(_) | Explain { .. } | ExplainTable { .. } | Pragma { .. } => return ControlFlow::Continue(()),
            ShowTables { .. } | ShowColumns { .. } | ShowFunctions { .. } | ShowCreate { .. } | ShowVariable { .. } => {
                return ControlFlow::Continue(());
            }
            Insert(_) => "INSERT",
            Update { .. } => "UPDATE",
            Delete(_) => "DELETE",
            _ => "this statement",
        })
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        if select.into.is_some() { ControlFlow::Break("SELECT INTO") } else { ControlFlow::Continue(()) }
    }
}
