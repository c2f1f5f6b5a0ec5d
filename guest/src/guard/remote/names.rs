//! All that a query names, for a policy to judge.

use super::lexer::Kind;
use super::{Tokens, reach};
use crate::guard::{Guard, Intent};
use crate::problem::{Result, bail};

/// These show statistics, or reach a table without looking at `WITH`.
const NOT_PLAIN: [&str; 7] = ["describe", "explain", "pivot", "pivot_wider", "show", "summarize", "table"];

/// Every name is in lower case.
pub struct Names {
    /// Whatever may be a table, in its parts.
    pub tables: Vec<Vec<String>>,
    pub table_functions: Vec<String>,
    /// Every word before a bracket, keywords too.
    pub calls: Vec<String>,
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
            defined: places().filter(defines).filter_map(|at| named(&at)).collect(),
            with_list: (tokens.word(0) == "with")
                .then(|| tokens.0[usize::from(tokens.word(1) == "recursive")].span.end),
        })
    }
}
