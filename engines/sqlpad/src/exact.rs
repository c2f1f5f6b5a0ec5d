//! Gets PostgreSQL's values past SQLPad's driver, which loses NaN, microseconds and columns that share a name, and
//! calls a result of exactly its most rows incomplete. Beside each row PostgreSQL is asked for its own JSON of it.

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;
use sqlmoat_sql::dialect::POSTGRESQL;
use sqlmoat_sql::{Tokens, guard, is_in};

use crate::api::unreadable;
use crate::values::NOT_FINITE;
use crate::{items, text};

const EXACT: &str = "sqlmoat_exact";
const MORE: &str = "sqlmoat_more";

/// None for a statement that cannot be a subquery.
pub(crate) fn wrapped(sql: &str) -> Option<String> {
    let tokens = Tokens::of_any_length(sql, &POSTGRESQL).ok()?;
    let query = tokens.written(tokens.places());
    is_in("select table values", guard::main_word(&tokens)).then(|| {
        format!(
            "SELECT q.*, pg_catalog.to_json(q.*)::text AS {EXACT}, pg_catalog.lead(true) OVER () AS {MORE} FROM ({query}) q"
        )
    })
}

/// Whether the query may get another error by itself, or none on a server that only resembles PostgreSQL.
pub(crate) fn may_be_to_blame(error: &Error) -> bool {
    matches!(error, Error::Invalid(reason) if ["syntax error at or near \")\"", "to_json"].iter().any(|sign| reason.contains(sign)))
}

/// Makes the outcome of a [`wrapped`] query that of the query itself.
pub(crate) fn unwrap(statement: &mut Value, rows: &mut [Box<RawValue>]) -> Result<()> {
    let sent: Vec<String> = items(&statement["columns"]).iter().map(|column| text(&column["name"]).into()).collect();
    let place = |name: &str| sent.iter().position(|own| own == name);
    let (Some(exact), Some(more)) = (place(EXACT), place(MORE)) else { return Ok(()) };
    let mut names = Vec::new();
    let mut places = Vec::new();
    let mut has_more = false;
    for row in rows {
        let theirs: Value = serde_json::from_str(row.get()).map_err(unreadable)?;
        let fields =
            serde_json::Deserializer::from_str(text(&theirs[exact])).deserialize_map(Fields).map_err(unreadable)?;
        if names.is_empty() {
            names = fields.iter().map(|(name, _)| name.clone()).collect();
            // SQLPad has only the last of the columns with one name.
            places = (0..names.len())
                .map(|at| place(&names[at]).filter(|_| !names[at + 1..].contains(&names[at])))
                .collect();
        }
        let cells = fields.iter().zip(&places).map(|((_, own), place)| cell(own, place.map(|at| &theirs[at])));
        *row = to_raw_value(&cells.collect::<Vec<_>>()).map_err(unreadable)?;
        has_more = theirs[more] == true;
    }
    statement["columns"] = names.iter().map(|name| json!({"name": name})).collect();
    statement["incomplete"] = has_more.into();
    Ok(())
}

fn cell(own: &RawValue, theirs: Option<&Value>) -> Value {
    let is_nested = own.get().starts_with(['[', '{']);
    match (serde_json::from_str(own.get()).unwrap_or_default(), theirs) {
        // As text, its numbers keep every digit.
        _ if is_nested => own.get().into(),
        (Value::String(word), Some(Value::Null)) if ["NaN", "Infinity", "-Infinity"].contains(&word.as_str()) => {
            json!({"type": NOT_FINITE, "data": word})
        }
        // Only SQLPad's form tells bytes from text, and has every digit of a bigint or a numeric.
        (Value::String(_), Some(bytes)) if bytes["type"] == "Buffer" => bytes.clone(),
        (Value::Number(_), Some(digits @ Value::String(_))) => digits.clone(),
        (Value::Number(number), None) if number.to_string() != own.get() => own.get().into(),
        (value, _) => value,
    }
}

/// An object's fields in order, also those with the same name.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a row as an object")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<Self::Value, Map::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
