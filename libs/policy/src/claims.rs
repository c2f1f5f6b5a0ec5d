//! Has a row filter compare a claim with a column as the column's type.
//!
//! MySQL takes `'7f3a' = 7` and `'acme' = 0` for true, and DuckDB rounds `'1.4'` to 1. Either would give one tenant
//! another's rows.

use sqlmoat_contract::Result;
use sqlmoat_sql::dialect::Protection;
use sqlmoat_sql::policy::{ComparedClaim, compared_claims};
use sqlmoat_sql::{Edits, Tokens, fold, is_in, type_family};

use crate::Held;
use crate::facts::Facts;

const INTEGER_TYPES: &str =
    "bigint decimal hugeint int integer mediumint smallint tinyint ubigint uinteger usmallint utinyint";
const TEXT_TYPES: &str = "char longtext mediumtext text tinytext varchar";

/// Makes text of each claim that is compared with a text column of `table`. Returns the claims that must be whole numbers.
pub(crate) fn fit(tokens: &Tokens<'_>, table: &Facts, protection: &Protection, edits: &mut ClaimEdits) -> Vec<usize> {
    let Some(as_text) = protection.claim_as_text else { return Vec::new() };
    let mut whole = Vec::new();
    for ComparedClaim { place, index, column } in compared_claims(tokens) {
        let Some((_, type_name)) = table.columns.iter().find(|(name, _)| fold(name) == column) else { continue };
        let column_type = type_family(type_name);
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
            self.call.claims().confirm_whole(name)?;
        }
        Ok(())
    }
}
