//! Has the engine compile each published statement, by asking for its plan. No write and no query is run.

use std::time::Duration;

use sqlmoat_config::published::Published;
use sqlmoat_contract::published_types::{Content, ParameterKind, Query, Route};
use sqlmoat_contract::settings::Engine;
use sqlmoat_contract::types::{Dialect, Error, Scope, Statement, Value};
use sqlmoat_contract::{Call, Connection, Finish, Result};
use sqlmoat_policy::blaming;
use sqlmoat_sql::guard::main_word;
use sqlmoat_sql::{Tokens, introspection, is_in};

use super::claims::TrialClaims;
use super::report::Report;
use crate::config::Config;
use crate::grants::Granted;

/// Some engines run a subquery in order to plan a statement.
const PLAN_TIME: Duration = Duration::from_secs(10);
const QUERIES: &str = "from select table values";
const ROW_WRITES: &str = "delete insert merge replace update";
/// These have no plan, and read only the catalog.
const REPORTS: &str = "desc describe show";

enum Trial {
    Compiles,
    NotTried(String),
}

/// Tries what is published on one connection.
pub fn add(config: &Config, granted: &Granted, claims: &TrialClaims, report: &mut Report) {
    let mut outcomes = Vec::new();
    for item in &config.published {
        let Some(query) = item.query().filter(|query| query.connection == granted.grant.name) else { continue };
        let kind = if matches!(item.publication.content, Content::Tool(_)) { "tool" } else { "resource" };
        let name = &item.publication.name;
        match try_item(config, granted, claims, item, query) {
            Ok(Trial::Compiles) => outcomes.push((name.clone(), "compiled".into())),
            Ok(Trial::NotTried(reason)) => outcomes.push((name.clone(), format!("not tried, since {reason}"))),
            Err(error @ (Error::Refused(_) | Error::Blocked(_) | Error::NotARead(_))) => {
                report.fail(format!("the {kind} {name} is refused: {}", error.reason()));
            }
            Err(error) => report.fail(format!("the {kind} {name} does not compile: {}", error.reason())),
        }
    }
    report.say_grouped("published", outcomes);
}

fn try_item(
    config: &Config,
    granted: &Granted,
    claims: &TrialClaims,
    item: &Published,
    query: &Query,
) -> Result<Trial> {
    let attempt = |text: Value| {
        let call = claims.call(PLAN_TIME.min(config.limits.timeout));
        for mut statement in with_samples(item, &text, &call)? {
            if let Some(script) = &config.introspection
                && introspection::may_ask(&statement.sql)
            {
                statement.sql = script.describe(&config.published).expand(&statement.sql);
            }
            match try_statement(granted, query, statement, &call) {
                Ok(Trial::Compiles) => {}
                Err(Error::Timeout) => return Ok(Trial::NotTried("planning it takes too long".into())),
                // A later statement may need what an untried one makes.
                other => return other,
            }
        }
        Ok(Trial::Compiles)
    };
    // No text fits every type that it may be cast to, and NULL is no file's name. An error that stays is the SQL's.
    let has_text = item.publication.parameters.iter().any(|parameter| parameter.kind == ParameterKind::Text);
    match attempt(Value::Null) {
        Err(first) if has_text => match attempt(Value::Text("1".into())) {
            Err(second) if second.reason() != first.reason() => Ok(Trial::NotTried("it needs real arguments".into())),
            second => second,
        },
        first => first,
    }
}

/// Its statements, with `text` for each text parameter.
fn with_samples(item: &Published, text: &Value, call: &Call) -> Result<Vec<Statement>> {
    let mut item = item.clone();
    let mut values = Vec::new();
    for parameter in &mut item.publication.parameters {
        parameter.required = false;
        values.push(match parameter.kind {
            ParameterKind::Text => text.clone(),
            ParameterKind::Integer => Value::Integer(1),
            ParameterKind::Number => Value::Real(1.0),
            ParameterKind::Boolean => Value::Boolean(true),
        });
    }
    item.bind(&values, call.claims())
}

fn try_statement(granted: &Granted, query: &Query, mut statement: Statement, call: &Call) -> Result<Trial> {
    let not_tried = |reason: &str| Ok(Trial::NotTried(reason.into()));
    if granted.grant.engine == Engine::Sqlpad && !statement.params.is_empty() {
        return not_tried("SQLPad binds no parameters");
    }
    let mut held = granted.keeper.connect(call, &Scope::DEFAULT)?;
    let dialect = held.engine.traits()?.dialect;
    let word = main_word(&Tokens::of_any_length(&statement.sql, dialect.facts())?).to_owned();
    let is_write = is_in(ROW_WRITES, &word);
    if query.route == Route::Read && (is_write || is_in("alter create drop truncate", &word)) {
        return Err(Error::NotARead(format!("{} is not a read, and it lacks writes = true", word.to_uppercase())));
    }
    let mut blocked = Vec::new();
    if query.route == Route::Guarded {
        (statement, blocked) = match held.rehearse(&statement) {
            Err(Error::Unavailable(reason)) if reason.starts_with("the policy does not fit") => {
                return not_tried("a rule is wrong");
            }
            rehearsed => rehearsed?,
        };
    }

    let engine = held.engine.as_mut();
    let compiled = if is_in(REPORTS, &word) {
        start(engine, &statement)
    } else if dialect == Dialect::Generic {
        return not_tried("this server's SQL is not known");
    } else if is_in(QUERIES, &word) {
        start(engine, &plan(statement, dialect))
    } else if is_write {
        return try_write(engine, statement, dialect);
    } else {
        return not_tried(&format!("{} cannot be compiled without running it", word.to_uppercase()));
    };
    compiled.map(|()| Trial::Compiles).map_err(|error| blaming(&blocked, error))
}

/// Its plan is asked for as a read, so that the engine itself would stop any change.
fn try_write(engine: &mut dyn Connection, statement: Statement, dialect: Dialect) -> Result<Trial> {
    let unplanned = Ok(Trial::NotTried("this engine plans no write in a read-only session".into()));
    let plan = plan(statement, dialect);
    let compiled = match dialect {
        Dialect::Postgresql | Dialect::Mysql | Dialect::Duckdb => start(engine, &plan),
        // SQLite's readers compile no write, and its EXPLAIN runs nothing.
        Dialect::Sqlite => engine.write(&plan, Finish::RollBack, 1).map(drop),
        _ => return unplanned,
    };
    match compiled {
        Ok(()) => Ok(Trial::Compiles),
        // DuckDB says this only once it has bound every name.
        Err(Error::NotARead(reason)) if reason.contains("read-only mode") => Ok(Trial::Compiles),
        Err(Error::NotARead(_)) => unplanned,
        Err(Error::Refused(_)) if dialect == Dialect::Mysql => unplanned,
        Err(error) => Err(error),
    }
}

fn plan(statement: Statement, dialect: Dialect) -> Statement {
    let prefix = if dialect == Dialect::Sqlite { "EXPLAIN QUERY PLAN" } else { "EXPLAIN" };
    Statement { sql: format!("{prefix} {}", statement.sql), ..statement }
}

fn start(engine: &mut dyn Connection, statement: &Statement) -> Result<()> {
    engine.read(statement, Some(1))?.next_batch().map(drop)
}
