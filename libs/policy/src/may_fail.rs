//! Whether some row's values could make a row filter fail.
//!
//! If they could, no comparison of the agent's may pick rows before the filter. Otherwise `WHERE salary > 7000` would
//! fail just when the hidden row's salary is above that. So a filter may fail unless all of it is known not to.

use sqlmoat_sql::dialect::Protection;
use sqlmoat_sql::{Kind, Tokens, fold, is_in, type_family};

use crate::facts::Facts;

/// The words that a bracket can follow in a filter that no row can make fail.
const NEVER_FAIL: &str = "and any coalesce exists from in join lower not on or select upper where";

/// Operators that may fail, and types that a string can be given, as in `float8 '1'`.
const OTHER_WORDS: &str = "at collate div double escape float float4 float8 interval mod oid real regexp rlike similar";

/// The filter's tokens start after `SELECT 1 WHERE`.
pub(crate) const START: usize = 3;

/// Whether the filter has arithmetic, a function, a cast or a pattern that could fail.
pub(crate) fn by_form(tokens: &Tokens<'_>, protection: &Protection) -> bool {
    (START..tokens.all().len()).any(|at| could_fail(tokens, at, protection))
}

/// Whether the filter names a column of this table that could fail to be computed, or to be converted for a comparison.
pub(crate) fn by_columns(tokens: &Tokens<'_>, table: &Facts, protection: &Protection) -> bool {
    for (name, type_name) in &table.columns {
        let folded = fold(name);
        for at in (START..tokens.all().len()).filter(|at| tokens.name(*at) == Some(&folded)) {
            let is_tested_for_null =
                tokens.word(at + 1) == "is" && tokens.word(at + 2) != "distinct" && tokens.word(at + 3) != "distinct";
            let compares_safely = table.enums.contains(name) || is_plain(type_name, protection);
            let may_meet_other_collation = table.with_own_collation.contains(name) && !is_before_constant(tokens, at);
            if table.may_compute(name) || !(is_tested_for_null || (compares_safely && !may_meet_other_collation)) {
                return true;
            }
        }
    }
    false
}

/// As in `name = 'x'` or `name <> $1`.
fn is_before_constant(tokens: &Tokens<'_>, at: usize) -> bool {
    let operand = tokens.after_comparison(at + 1);
    operand > at + 1 && matches!(tokens.kind(operand), Some(Kind::Text | Kind::Placeholder(_)))
}

fn is_plain(type_name: &str, protection: &Protection) -> bool {
    let inner = type_name.trim_start_matches("LowCardinality(").trim_start_matches("Nullable(").trim_end_matches(')');
    !inner.ends_with(']') && is_in(protection.filter_types, &type_family(inner))
}

fn could_fail(tokens: &Tokens<'_>, at: usize, protection: &Protection) -> bool {
    let is_constant = |at: usize| matches!(tokens.kind(at), Some(Kind::Text | Kind::Number | Kind::Placeholder(_)));
    match tokens.kind(at) {
        // The column that a constant is compared with is converted to the constant's type.
        Some(Kind::Symbol(':')) if tokens.follows(at, ':') => {
            tokens.word(at + 1) != "int" && !is_in(protection.filter_types, tokens.word(at + 1))
        }
        Some(Kind::Symbol(':')) => !is_constant(at - 1),
        Some(Kind::Symbol(mark)) => !"()=<>!,.".contains(mark) || is_other_operator(tokens, at),
        Some(Kind::Word | Kind::Quoted) if tokens.is(at + 1, '(') => !is_in(NEVER_FAIL, tokens.word(at)),
        // A subquery that is compared may give several rows.
        Some(Kind::Word) if tokens.word(at) == "select" => !is_in("any exists in", tokens.word(at.wrapping_sub(2))),
        // A pattern that ends in its escape fails only on a text that matches up to there.
        Some(Kind::Word) if is_in("ilike like", tokens.word(at)) => {
            tokens.kind(at + 1) != Some(Kind::Text) || tokens.written(at + 1..at + 2).contains('\\')
        }
        Some(Kind::Word) => is_in(OTHER_WORDS, tokens.word(at)),
        _ => false,
    }
}

/// Whether the marks from there spell more than a comparison, as `<<` does.
fn is_other_operator(tokens: &Tokens<'_>, at: usize) -> bool {
    let end = tokens.after_comparison(at);
    end > at && !is_in("= <> != < <= > >=", tokens.written(at..end))
}

#[cfg(test)]
mod tests {
    use sqlmoat_sql::dialect::POSTGRESQL;

    use super::*;
    use crate::facts::Sort;

    fn may_fail(filter: &str) -> bool {
        let columns = "id integer,name text,code text,n numeric,x real,doc jsonb,mood mood,tenant integer,kept integer,ids integer[]";
        let pair = |text: &str| text.split_once(' ').map(|(left, right)| (left.into(), right.into())).unwrap();
        let table = Facts {
            sort: Sort::Table,
            columns: columns.split(',').map(pair).collect(),
            derived: vec![pair("tenant (name)::integer"), pair("kept (name)::integer")],
            stored: vec!["kept".into()],
            enums: vec!["mood".into()],
            with_own_collation: vec!["code".into()],
            ..Facts::default()
        };
        let query = format!("SELECT 1 WHERE ({filter})");
        let protection = POSTGRESQL.policy.as_ref().unwrap();
        let tokens = Tokens::of(&query, &POSTGRESQL).unwrap();
        by_form(&tokens, protection) || by_columns(&tokens, &table, protection)
    }

    #[test]
    fn comparisons_of_plain_stored_columns_cannot_fail() {
        for filter in [
            "id = $1 AND n >= 2.5",
            "lower(name) IN ('a', 'b') OR name LIKE 'x%'",
            "id = $1::int",
            "mood <> 'sad' AND kept = 42",
            "doc IS NOT NULL AND code = 'a'",
            "id IN (SELECT id FROM t)",
        ] {
            assert!(!may_fail(filter), "{filter}");
        }
    }

    #[test]
    fn anything_else_may() {
        for filter in [
            "tenant = 42",
            "tenant IS NULL",
            "name::int = 1",
            "n = 1::float8",
            "n = float8 '1'",
            "n = x",
            "name = code",
            "n IS DISTINCT FROM x",
            r"name LIKE 'x\'",
            "name LIKE $1",
            "id << 1 = 2",
            "1 = ANY (ids)",
            "id = (SELECT id FROM t)",
        ] {
            assert!(may_fail(filter), "{filter}");
        }
    }
}
