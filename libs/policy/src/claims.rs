//! Has a row filter compare a claim with a column as the column's type.
//!
//! MySQL takes `'7f3a' = 7` and `'acme' = 0` for true, and DuckDB rounds `'1.4'` to 1. Either would give one tenant
//! another's rows.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_sql::dialect::Protection;
use sqlmoat_sql::{Edits, Kind, Tokens, fold, is_in, type_family};

use crate::Held;
use crate::facts::Facts;
use crate::may_fail::after_comparison;

const INTEGER_TYPES: &str =
    "bigint decimal hugeint int integer mediumint smallint tinyint ubigint uinteger usmallint utinyint";
const TEXT_TYPES: &str = "char longtext mediumtext text tinytext varchar";

/// A claim that a filter compares directly with a column of a table.
struct Compared {
    place: usize,
    /// Among the policy's claims.
    index: usize,
    column_type: String,
}

fn compared(tokens: &Tokens<'_>, table: &Facts) -> Vec<Compared> {
    let mut found = Vec::new();
    for left in tokens.places() {
        for (place, column) in operands(tokens, left) {
            let Some(Kind::Placeholder(Some(number @ 1..))) = tokens.kind(place) else { continue };
            let is_cast = tokens.is(place + 1, ':');
            let column = table.columns.iter().find(|(name, _)| tokens.name(column) == Some(&fold(name)));
            if let Some((_, type_name)) = column.filter(|_| !is_cast) {
                found.push(Compared { place, index: number - 1, column_type: type_family(type_name) });
            }
        }
    }
    found
}

/// For a comparison that starts there, each pair of places that could be a claim's and a column's.
fn operands(tokens: &Tokens<'_>, left: usize) -> Vec<(usize, usize)> {
    if tokens.word(left + 1) == "in" && !is_in("from select with", tokens.word(left + 3)) {
        return (left + 3..tokens.after_brackets(left + 2)).map(|item| (item, left)).collect();
    }
    let right = after_comparison(tokens, left + 1);
    // The column's name is the last part of `orders.tenant`.
    let right_column = if tokens.is(right + 1, '.') { right + 2 } else { right };
    if right > left + 1 { vec![(right, left), (left, right_column)] } else { Vec::new() }
}

/// Makes text of each claim that is compared with a text column of `table`. Returns the claims that must be whole numbers.
pub(crate) fn fit(tokens: &Tokens<'_>, table: &Facts, protection: &Protection, edits: &mut ClaimEdits) -> Vec<usize> {
    let Some(as_text) = protection.claim_as_text else { return Vec::new() };
    let mut whole = Vec::new();
    for Compared { place, index, column_type } in compared(tokens, table) {
        if is_in(INTEGER_TYPES, &column_type) {
            whole.push(index);
        } else if is_in(TEXT_TYPES, &column_type) {
            edits.0.insert(place, as_text(tokens.written(place..place + 1)));
        }
    }
    whole
}

/// What takes the place of some placeholders.
#[derive(Default)]
pub(crate) struct ClaimEdits(std::collections::BTreeMap<usize, String>);

impl ClaimEdits {
    pub(crate) fn add_to(self, edits: &mut Edits) {
        for (place, text) in self.0 {
            edits.replace(place..place + 1, text);
        }
    }
}

impl Held {
    pub(crate) fn confirm_whole_claims(&self, indexes: &[usize]) -> Result<()> {
        for name in indexes.iter().filter_map(|index| self.keeper.policy().claims.get(*index)) {
            let is_whole = match self.call.claims().get(name)? {
                Value::Text(text) => text.parse::<i128>().is_ok(),
                _ => true,
            };
            if !is_whole {
                return Err(Error::Refused(format!("a row filter needs the claim {name} to be a whole number")));
            }
        }
        Ok(())
    }
}
