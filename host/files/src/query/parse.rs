//! Parses a statement, lets only a read through, and lines up its parameters.

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Statement as Ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Statement, Value};

const MAX_RECURSION: usize = 220;

pub(super) fn parse(statement: &Statement) -> Result<(Ast, Vec<ScalarValue>)> {
    let dialect = GenericDialect {};
    let mut tokens = Tokenizer::new(&dialect, &statement.sql).tokenize_with_location().map_err(invalid)?;
    sqlmoat_contract::confirm_parameter_count(number_placeholders(&mut tokens)?, statement)?;
    let mut parser = Parser::new(&dialect).with_recursion_limit(MAX_RECURSION).with_tokens_with_locations(tokens);
    let Ok([parsed]) = <[Ast; 1]>::try_from(parser.parse_statements().map_err(invalid)?) else {
        return Err(Error::Refused("send one statement at a time".into()));
    };
    let inner = if let Ast::Explain { statement, .. } = &parsed { statement } else { &parsed };
    if !matches!(inner, Ast::Query(_)) {
        return Err(Error::Refused(
            "only queries and EXPLAIN run on files; list_tables and describe_table show the catalog".into(),
        ));
    }
    Ok((parsed, statement.params.iter().map(scalar).collect::<Result<_>>()?))
}

fn invalid(error: impl ToString) -> Error {
    Error::Invalid(error.to_string())
}

/// DataFusion knows only `$n`. Returns how many parameters the statement takes.
fn number_placeholders(tokens: &mut [TokenWithSpan]) -> Result<usize> {
    let (mut unnumbered, mut highest) = (0, 0);
    for token in tokens {
        let Token::Placeholder(name) = &mut token.token else { continue };
        if name == "?" {
            unnumbered += 1;
            *name = format!("${unnumbered}");
        } else {
            let unsupported = || Error::Invalid(format!("the placeholder {name} is not supported; use ? or $1, $2"));
            highest =
                highest.max(name.strip_prefix('$').and_then(|digits| digits.parse().ok()).ok_or_else(unsupported)?);
        }
    }
    if unnumbered > 0 && highest > 0 {
        return Err(Error::Invalid("the SQL mixes ? with $n; use one kind of placeholder".into()));
    }
    Ok(unnumbered.max(highest))
}

pub(crate) fn scalar(value: &Value) -> Result<ScalarValue> {
    Ok(match value {
        Value::Null => ScalarValue::Null,
        Value::Boolean(truth) => (*truth).into(),
        Value::Integer(number) => (*number).into(),
        Value::Real(number) => (*number).into(),
        Value::Decimal(digits) => {
            let (units, precision, scale) = sqlmoat_contract::parse_decimal(digits)?;
            ScalarValue::Decimal128(Some(units), precision, scale)
        }
        Value::Text(text) => text.as_str().into(),
        Value::Binary(bytes) => ScalarValue::Binary(Some(bytes.clone())),
        Value::Date(days) => ScalarValue::Date32(Some(*days)),
        Value::Timestamp(time) => ScalarValue::TimestampMicrosecond(Some(time.micros), time.utc.then(|| "UTC".into())),
    })
}
