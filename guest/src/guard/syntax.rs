//! The checks that a syntax tree allows, for the SQL that sqlparser can read.

use std::ops::ControlFlow;

use sqlparser::ast::{Select, Statement, Visit, Visitor};
use sqlparser::dialect::{GenericDialect, PostgreSqlDialect, SQLiteDialect, SparkSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{Guard, Intent, size};
use crate::problem::{Result, bail};
use crate::wit::types::Dialect;

pub fn grammar(dialect: Dialect) -> &'static dyn sqlparser::dialect::Dialect {
    match dialect {
        Dialect::Sqlite => &SQLiteDialect {},
        Dialect::Spark => &SparkSqlDialect {},
        Dialect::Postgresql => &PostgreSqlDialect {},
        _ => &GenericDialect {},
    }
}

pub(super) fn check(sql: &str, guard: &Guard, intent: Intent) -> Result<()> {
    let grammar = grammar(guard.traits.dialect);
    let mut tokens = Vec::new();
    if let Err(error) = Tokenizer::new(grammar, sql).tokenize_with_location_into_buf(&mut tokens) {
        let unread = sql.lines().skip((error.location.line as usize).saturating_sub(1)).map(str::len).sum();
        return size::check_depth(&tokens, unread, guard.max_depth);
    }
    size::check_depth(&tokens, 0, guard.max_depth)?;
    let mut write = leading_write(&tokens);
    let mut parser = Parser::new(grammar).with_recursion_limit(size::MAX_RECURSION).with_tokens_with_locations(tokens);
    match parser.parse_statements().as_deref() {
        Ok([]) => bail!("The SQL holds no statement."),
        Ok([statement]) => write = write.or(statement.visit(&mut FindWrite).break_value().map(str::to_owned)),
        Ok(_) => bail!("Refused: send one statement at a time. Nothing was run."),
        Err(_) => {}
    }
    match write {
        Some(write) if intent == Intent::Read => bail!("Refused: {write} is not a read, and only reads run here."),
        _ => Ok(()),
    }
}

/// Names the write even if the rest of it cannot be parsed.
fn leading_write(tokens: &[TokenWithSpan]) -> Option<String> {
    use Keyword::*;
    match &tokens.iter().find(|token| !matches!(token.token, Token::Whitespace(_)))?.token {
        Token::Word(word)
            if matches!(
                word.keyword,
                ALTER | ATTACH | COPY | CREATE | DELETE | DROP | INSERT | MERGE | REPLACE | SET | UPDATE | VACUUM
            ) =>
        {
            Some(word.value.to_uppercase())
        }
        _ => None,
    }
}

/// Stops at the first write, however deep, with its name.
struct FindWrite;

impl Visitor for FindWrite {
    type Break = &'static str;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Self::Break> {
        use Statement::*;
        match statement {
            // The statement inside an EXPLAIN is visited next. Pragmas and calls are judged by their names, later.
            Query(_) | Explain { .. } | ExplainTable { .. } | Pragma { .. } | Call(_) => ControlFlow::Continue(()),
            ShowCatalogs { .. } | ShowDatabases { .. } | ShowSchemas { .. } | ShowTables { .. } | ShowViews { .. } => {
                ControlFlow::Continue(())
            }
            ShowColumns { .. } | ShowFunctions { .. } | ShowCreate { .. } | ShowVariable { .. } => {
                ControlFlow::Continue(())
            }
            Insert(_) => ControlFlow::Break("INSERT"),
            Update { .. } => ControlFlow::Break("UPDATE"),
            Delete(_) => ControlFlow::Break("DELETE"),
            _ => ControlFlow::Break("this statement"),
        }
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Self::Break> {
        if select.into.is_some() { ControlFlow::Break("SELECT INTO") } else { ControlFlow::Continue(()) }
    }
}
