//! Finds the place in a statement where the stand-ins go.

use sqlmoat_contract::Result;
use sqlmoat_sql::guard::Intent;
use sqlmoat_sql::{Edits, Tokens, is_in, refuse};

const QUERY_STARTS: &str = "from pivot pivot_longer pivot_wider select table unpivot values with";

/// Where the parts of a statement start.
pub(crate) struct Head {
    /// The word before the query, such as `explain`, or an empty one.
    pub(crate) prefix: String,
    /// The query or write itself.
    pub(crate) start: usize,
    /// How many pairs of brackets are around all of it.
    brackets: usize,
    /// Where our definitions go.
    list: usize,
    /// Whether they join a `WITH` of the agent's.
    joins: bool,
    /// What we add to a summary's `ORDER BY`, and where.
    pub(crate) ordering: Option<(usize, String)>,
    /// The places of the words that have moved into a stand-in.
    pub(crate) moved: Vec<usize>,
}

impl Head {
    pub(crate) fn of(tokens: &Tokens<'_>, intent: Intent) -> Result<Self> {
        let (prefix, start) = match tokens.word(0) {
            "explain" => ("explain", tokens.after_explain()),
            word @ ("desc" | "describe" | "summarize") => (word, 1),
            _ => ("", 0),
        };
        // Engines differ on which side of brackets around the whole query WITH can stand, so those are left out.
        let mut inner = start;
        while tokens.is(inner, '(') && tokens.after_brackets(inner) + (inner - start) == tokens.all().len() {
            inner += 1;
        }
        let first = (inner..).find(|at| !tokens.is(*at, '(')).unwrap_or(inner);
        let word = tokens.word(first);
        match intent {
            Intent::Read if !is_in(QUERY_STARTS, word) => {
                let start = if word.is_empty() { tokens.word(0) } else { word }.to_uppercase();
                refuse!(Unsafe, "under a data policy only queries run, and {start} does not start one")
            }
            Intent::Write | Intent::DryRun if !prefix.is_empty() || !is_in("delete insert update with", word) => {
                refuse!(Unsafe, "under a data policy only INSERT, UPDATE and DELETE can write")
            }
            _ => {}
        }
        let joins = tokens.word(inner) == "with";
        let is_recursive = tokens.word(inner + 1) == "recursive" && tokens.word(inner + 2) != "as";
        let list = match word {
            _ if joins => inner + 1 + usize::from(is_recursive),
            // Not every engine takes WITH before INSERT, but all do before its query.
            "insert" => tokens
                .level_from(inner)
                .find(|at| is_in("select with", tokens.word(*at)) && !tokens.is_label(*at))
                .unwrap_or(inner),
            _ => inner,
        };
        let (joins, list) = if !joins && tokens.word(list) == "with" {
            (true, list + 1 + usize::from(tokens.word(list + 1) == "recursive"))
        } else {
            (joins, list)
        };
        Ok(Self {
            prefix: prefix.into(),
            start,
            brackets: inner - start,
            list,
            joins,
            ordering: None,
            moved: Vec::new(),
        })
    }

    /// Whether the list comes after the start of a write, before its query.
    pub(crate) fn is_within_write(&self, tokens: &Tokens<'_>) -> bool {
        self.list > 1 + usize::from(tokens.word(1) == "recursive")
    }

    /// The statement with `list` at the head of its `WITH`, and with `prefix` in place of its own.
    pub(crate) fn compose(&self, tokens: &Tokens<'_>, prefix: Option<&str>, list: &str) -> String {
        let mut edits = Edits::default();
        if let Some(prefix) = prefix.filter(|_| self.start > 0) {
            edits.replace(0..self.start, prefix);
        }
        if self.brackets > 0 {
            let end = tokens.all().len();
            edits.replace(self.start..self.start + self.brackets, "");
            edits.replace(end - self.brackets..end, "");
        }
        if let Some((at, text)) = &self.ordering {
            edits.insert(*at, text);
        }
        for &at in &self.moved {
            edits.replace(at..at + 1, "");
        }
        let precedes_brackets = tokens.dialect.policy.as_ref().is_some_and(|policy| policy.with_precedes_brackets);
        if list.is_empty() {
            return edits.apply(tokens);
        }
        if self.joins {
            edits.insert(self.list, format!("{list},"));
        } else if tokens.is(self.list, '(') && !precedes_brackets {
            edits.insert(self.list, format!("WITH {list} SELECT * FROM ("));
            edits.insert(tokens.all().len() - self.brackets, ")");
        } else {
            edits.insert(self.list, format!("WITH {list}"));
        }
        edits.apply(tokens)
    }
}
