//! Tells an engine how many rows will be taken, so that it sorts or sends no more.

use crate::{Dialect, Kind, Tokens, guard, is_in};

/// Clauses that already bound the rows, or that `LIMIT` cannot follow.
const ENDINGS: &str = "fetch for format into limit settings";

/// The query with a `LIMIT` after it. None unless that surely gives the same first rows.
///
/// The query is never wrapped in another, since that renames columns, and on DataFusion loses the order.
pub fn limited(sql: &str, dialect: &'static Dialect, rows: u32) -> Option<String> {
    if !dialect.spelling.has_limit {
        return None;
    }
    let tokens = Tokens::of(sql, dialect).ok()?;
    let is_query = is_in("from select with", tokens.word(0)) && is_in("from select", guard::main_word(&tokens));
    let outer = || tokens.level_from(0).filter(|at| !tokens.is_label(*at)).map(|at| tokens.word(at));
    // An inner query's order holds only by an engine's habit, which a limit may change.
    let has_only_inner_order =
        tokens.places().any(|at| tokens.word(at) == "order") && !outer().any(|word| word == "order");
    // SQLite takes no LIMIT after VALUES.
    let may_end_in_values = outer().any(|word| word == "values");
    let is_unfinished = matches!(tokens.all().last()?.kind, Kind::Symbol(mark) if !")]}*".contains(mark));
    let takes_no_limit = outer().any(|word| is_in(ENDINGS, word)) || may_end_in_values || is_unfinished;
    // Under a LIMIT, ROAPI forgets a subquery's OFFSET.
    let has_offset = tokens.places().any(|at| tokens.word(at) == "offset" && !tokens.is_label(at));
    if !is_query || takes_no_limit || has_only_inner_order || has_offset {
        return None;
    }
    // On a line of its own, it is not in an error's echo of the SQL.
    Some(format!("{}\nLIMIT {rows}", &sql[..tokens.span(tokens.places()).end]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::DUCKDB;

    #[test]
    fn a_limit_is_added_only_where_it_changes_no_row() {
        for (sql, kept) in [
            ("FROM t ORDER BY a; -- done", "FROM t ORDER BY a"),
            ("WITH c AS (FROM t ORDER BY a LIMIT 9) SELECT 1 AS limit FROM c ORDER BY 1", ""),
            ("SELECT a FROM t UNION SELECT 'limit'", ""),
        ] {
            let kept = if kept.is_empty() { sql } else { kept };
            assert_eq!(limited(sql, &DUCKDB, 7), Some(format!("{kept}\nLIMIT 7")));
        }
        for sql in [
            "FROM t LIMIT 900",
            "FROM t OFFSET 1",
            "SELECT count(*) FROM (FROM t OFFSET 1)",
            "FROM t FETCH FIRST 9 ROWS ONLY",
            "FROM (FROM t ORDER BY a)",
            "(FROM t ORDER BY a)",
            "SELECT 1 UNION VALUES (2)",
            "WITH c AS (FROM t) INSERT INTO u FROM c",
            "EXPLAIN FROM t",
            "SUMMARIZE t",
            "SELECT 1; SELECT 2",
            "SELECT a +",
        ] {
            assert_eq!(limited(sql, &DUCKDB, 7), None, "{sql}");
        }
    }
}
