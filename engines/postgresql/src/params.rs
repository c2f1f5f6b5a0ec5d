//! Parameters behave as literals would: a whole number is the narrowest of `integer` and `bigint` that holds it, and
//! a string or NULL takes the type that its place needs.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Value};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::protocol::{Bound, oid};

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// A value's type, and its form on the wire.
pub(crate) fn encode(value: &Value) -> Result<(u32, Bound<'_>)> {
    let binary = |bytes: &[u8]| Bound::Binary(bytes.to_vec().into());
    let too_early = || Error::Invalid("a date or time parameter is out of range".into());
    Ok(match value {
        Value::Null => (oid::UNSPECIFIED, Bound::Null),
        Value::Text(text) => (oid::UNSPECIFIED, Bound::Text(text.into())),
        Value::Boolean(truth) => (oid::BOOL, binary(&[u8::from(*truth)])),
        Value::Integer(number) => match i32::try_from(*number) {
            Ok(small) => (oid::INT4, binary(&small.to_be_bytes())),
            Err(_) => (oid::INT8, binary(&number.to_be_bytes())),
        },
        Value::Real(number) => (oid::FLOAT8, binary(&number.to_be_bytes())),
        Value::Decimal(digits) => (oid::NUMERIC, Bound::Text(digits.into())),
        Value::Binary(bytes) => (oid::BYTEA, Bound::Binary(bytes.into())),
        Value::Date(days) => (oid::DATE, binary(&days.checked_sub(EPOCH_DAYS).ok_or_else(too_early)?.to_be_bytes())),
        Value::Timestamp(time) => {
            let micros = time.micros.checked_sub(EPOCH_MICROS).ok_or_else(too_early)?;
            (if time.utc { oid::TIMESTAMPTZ } else { oid::TIMESTAMP }, binary(&micros.to_be_bytes()))
        }
    })
}

/// The server cannot type `$1 IS NULL OR born = $1`, since the first use says nothing. So in such a test a parameter
/// that is also used elsewhere gives way to a constant that is NULL just if it is. None if there is no such test.
pub(crate) fn without_null_tests(sql: &str, values: &[Value]) -> Option<String> {
    let mut tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location().ok()?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let is_test = |place: usize| {
        let keyword = |place: usize| match tokens.get(place).map(|token| &token.token) {
            Some(Token::Word(word)) => word.keyword,
            _ => Keyword::NoKeyword,
        };
        // After an operator, as in `doc -> $1 IS NULL`, the value itself matters.
        let stands_alone = place > 0
            && (matches!(tokens[place - 1].token, Token::LParen | Token::Comma)
                || [
                    Keyword::AND,
                    Keyword::NOT,
                    Keyword::ON,
                    Keyword::OR,
                    Keyword::SELECT,
                    Keyword::WHEN,
                    Keyword::WHERE,
                ]
                .contains(&keyword(place - 1)));
        let after = [1, 2, 3].map(|ahead| keyword(place + ahead));
        stands_alone && matches!(after, [Keyword::IS, Keyword::NULL, _] | [Keyword::IS, Keyword::NOT, Keyword::NULL])
    };
    let uses = tokens.iter().enumerate().filter_map(|(place, token)| Some((place, index_of(token)?)));
    let (tests, others): (Vec<_>, Vec<_>) = uses.partition(|(place, _)| is_test(*place));

    let mut rewritten = String::new();
    let mut copied = 0;
    let mut offsets = Offsets::new(sql);
    for (place, index) in tests.into_iter().filter(|(_, index)| others.iter().any(|(_, other)| other == index)) {
        let constant = match values.get(index) {
            Some(Value::Null) => " NULL ",
            Some(Value::Text(_)) => " 0 ",
            _ => continue,
        };
        rewritten += &sql[copied..offsets.of(tokens[place].span.start)];
        rewritten += constant;
        copied = offsets.of(tokens[place].span.end);
    }
    (copied > 0).then(|| rewritten + &sql[copied..])
}

fn index_of(token: &TokenWithSpan) -> Option<usize> {
    let Token::Placeholder(mark) = &token.token else { return None };
    mark.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

/// Turns lines and columns, in ascending order, into offsets.
struct Offsets<'a> {
    letters: std::str::CharIndices<'a>,
    here: Location,
}

impl<'a> Offsets<'a> {
    fn new(sql: &'a str) -> Self {
        Self { letters: sql.char_indices(), here: Location::new(1, 1) }
    }

    fn of(&mut self, place: Location) -> usize {
        while self.here < place {
            self.here = match self.letters.next() {
                Some((_, '\n')) => Location::new(self.here.line + 1, 1),
                Some(_) => Location::new(self.here.line, self.here.column + 1),
                None => break,
            };
        }
        self.letters.offset()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_of_the_parameter_alone_is_replaced() {
        let values = [Value::Text("a".into()), Value::Null];
        let sql = "SELECT 'é $1 IS NULL'\nWHERE ($1 IS NULL OR a = $1) AND $2 IS NOT NULL AND b = $2";
        let rewritten = "SELECT 'é $1 IS NULL'\nWHERE ( 0  IS NULL OR a = $1) AND  NULL  IS NOT NULL AND b = $2";
        assert_eq!(without_null_tests(sql, &values).unwrap(), rewritten);
        for sql in ["SELECT $1 IS NULL", "SELECT doc -> $1 IS NULL, a = $1", "SELECT $1 IS TRUE, a = $1"] {
            assert_eq!(without_null_tests(sql, &values), None, "{sql}");
        }
    }
}
