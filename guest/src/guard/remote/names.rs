//! All that a query names, for a policy to judge.

use super::lexer::Kind;
use super::{Tokens, is_in, reach};
use crate::guard::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::Dialect;

/// These show statistics, or reach a table without looking at `WITH`.
const NOT_PLAIN: [&str; 7] = ["describe", "explain", "pivot", "pivot_wider", "show", "summarize", "table"];

/// Every name is in lower case.
pub struct Names {
    /// Whatever may be a table, in its parts.
    pub tables: Vec<Vec<String>>,
    pub table_functions: Vec<String>,
    /// Every word before a bracket, keywords too.
    pub calls: Vec<String>,
    /// Every word and quoted name.
    pub words: Vec<String>,
    /// Those of them that follow a dot.
    pub members: Vec<String>,
    /// Whatever a `WITH` may define.
    pub defined: Vec<String>,
    /// Where the query's own `WITH` list begins, if it starts with one.
    pub with_list: Option<usize>,
}

impl Names {
    pub fn of(sql: &str, guard: &Guard) -> Result<Self> {
        let tokens = Tokens::of(sql, guard)?;
        let places = || 0..tokens.0.len();
        let is_query = ["select", "with", "from", "values"].contains(&tokens.word(0)) || tokens.is(0, '(');
        let odd = places().map(|at| tokens.word(at)).find(|word| NOT_PLAIN.contains(word));
        if let Some(word) = odd.or((!is_query).then(|| tokens.word(0))) {
            bail!(
                "Refused: under a data policy only plain queries run, with no {}. Quote it if it is a name.",
                word.to_uppercase()
            );
        }
        // ClickHouse does not carry the first WITH into a part of a UNION that has its own.
        let starts_list = |at: usize| {
            let follows_set =
                is_in("all distinct except intersect union", tokens.word(at - 1)) || tokens.is(at - 1, '(');
            tokens.word(at) == "with" && (follows_set || !is_in("cube fill rollup ties totals", tokens.word(at + 1)))
        };
        if guard.traits.dialect == Dialect::Clickhouse
            && places().skip(1).any(|at| starts_list(at) || tokens.word(at) == "settings")
        {
            bail!("Refused: under a data policy a query has no SETTINGS, and WITH only at its start.");
        }
        let named = |at: &usize| tokens.name(*at).map(str::to_owned);
        let defines = |at: &usize| tokens.word(tokens.after_brackets(at + 1)) == "as";
        let reached = reach::check(&tokens, guard, Intent::Read)?;
        let (functions, tables): (Vec<_>, Vec<_>) = reached.into_iter().partition(|reached| reached.is_function);
        if places().any(|at| matches!(tokens.kind(at), Some(Kind::Text(_))) && tokens.is(at + 1, '(')) {
            bail!("Refused: under a data policy a string cannot name a function.");
        }
        Ok(Self {
            tables: tables.into_iter().map(|table| table.parts).collect(),
            table_functions: functions.into_iter().map(|function| function.parts.join(".")).collect(),
            calls: places().filter(|at| tokens.is(at + 1, '(')).filter_map(|at| named(&at)).collect(),
            words: places().filter_map(|at| named(&at)).collect(),
            members: places().filter(|at| tokens.is(at.wrapping_sub(1), '.')).filter_map(|at| named(&at)).collect(),
            defined: places().filter(defines).filter_map(|at| named(&at)).collect(),
            with_list: (tokens.word(0) == "with")
                .then(|| tokens.0[usize::from(tokens.word(1) == "recursive")].span.end),
        })
    }
}
