//! Finds duckdb_mcp's calls in a statement. DuckDB works out their arguments, and each result takes its call's place.

use sqlmoat_sql::script::{ScriptTokens, Token};

use super::calls::is_call;
use super::{Outcome, Run, literal, tokens};

/// Each as text, or None for NULL.
pub type Arguments = Vec<Option<String>>;

impl Run {
    pub(super) fn pragma(&mut self, tokens: &ScriptTokens<'_>, name: &str) -> Outcome<()> {
        let places = if *tokens.at(2) == Token::LParen {
            tokens.arguments(2).ok_or("a bracket never closes")?.0
        } else {
            Vec::new()
        };
        let written = places
            .into_iter()
            .map(|places| self.make_calls(tokens.text(places).into(), ""))
            .collect::<Outcome<Vec<_>>>()?;
        let arguments = self.evaluate(&written, "")?.concat();
        self.call(name, &arguments).map(drop)
    }

    /// Makes the calls from the inside out, and from left to right.
    pub(super) fn make_calls(&mut self, mut sql: String, origin: &str) -> Outcome<String> {
        loop {
            let tokens = tokens(&sql)?;
            let starts =
                tokens.places().filter(|place| *tokens.at(place + 1) == Token::LParen && is_call(&tokens.word(*place)));
            let calls = starts.filter_map(|start| Some((start, tokens.arguments(start + 1)?)));
            let Some((start, (places, end))) = calls.min_by_key(|(_, (_, end))| *end) else { return Ok(sql) };
            let written: Vec<_> = places.into_iter().map(|places| tokens.text(places).to_owned()).collect();
            let name = tokens.word(start);

            // `SELECT f(a) FROM t` is a call for each row.
            let from = end + if tokens.word(end) == "as" { 2 } else { 0 };
            let is_per_row = start == 1 && tokens.word(0) == "select" && tokens.word(from) == "from";
            let rest = if is_per_row { tokens.text(from..tokens.places().end) } else { "" };
            let mut results = Vec::new();
            for arguments in self.evaluate(&written, rest)? {
                results.push(self.call(&name, &arguments).unwrap_or_else(|fault| {
                    self.errors.push(format!("{origin}: {fault}"));
                    literal(&format!("ERROR: {fault}"))
                }));
            }
            sql = if is_per_row {
                format!("SELECT unnest([{}])", results.join(", "))
            } else {
                [
                    &sql[..tokens.span(start..end).start],
                    "(",
                    &results.concat(),
                    ")",
                    &sql[tokens.span(start..end).end..],
                ]
                .concat()
            };
        }
    }

    fn evaluate(&self, written: &[String], from: &str) -> Outcome<Vec<Arguments>> {
        let columns: String = written.iter().map(|argument| format!(", CAST(({argument}\n) AS VARCHAR)")).collect();
        let grid = self.sql(&format!("SELECT 1{columns} {from}"))?;
        Ok(grid.rows().map(|row| (1..=written.len()).map(|column| row.text(column)).collect()).collect())
    }
}
