//! The SQL guard: it refuses what it cannot show to be safe, and says why.
//!
//! Every word is judged wherever it stands. One that could mean something dangerous refuses the statement, unless a
//! parser shows that it means something else. So a statement with no such word needs no parser that knows its syntax.

mod functions_and_tables;
mod kind;
mod qualify;
pub(crate) mod size;
#[cfg(test)]
mod tests;
mod walled;

use std::cell::OnceCell;

pub use self::functions_and_tables::{Question, check_account, check_words, is_syntax_word, may_be_table};
pub use self::kind::{ROW_CHANGES, changes_schema, has_nested_write, is_read, main_word, used_scope};
pub use self::qualify::qualify;
pub use self::size::check_length;
pub use self::walled::check_walled;
use crate::catalog::{Account, Catalog};
use crate::dialect::Parser;
use crate::placeholders::Placeholders;
use crate::tree::Tree;
use crate::{Dialect, Edits, Refusal, Tokens};

/// What one connection lets through.
#[derive(Clone)]
pub struct Guard {
    /// The SQL that it speaks.
    pub dialect: &'static Dialect,
    /// Whether the host confines the engine to the granted files, whatever a macro reads.
    pub is_confined: bool,
    /// How deep a statement may be once its subqueries are merged.
    pub max_depth: usize,
    /// The functions and statements that the operator allows although the guard would not, in lower case.
    pub allowed: Vec<String>,
    /// Under a policy, what the operator says reads nothing protected. None with no policy.
    pub safe: Option<Vec<String>>,
    /// Whether the statement reads a protected table.
    pub reads_stand_in: bool,
    /// The directories whose files SQL may name.
    pub directories: Vec<String>,
    /// The servers that SQL may name, as `host:port`.
    pub hosts: Vec<String>,
    /// The catalog and the schema that the call names.
    pub scope: [Option<String>; 2],
}

/// What a statement is sent as.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// It may change nothing.
    Read,
    /// It is committed.
    Write,
    /// It is rolled back.
    DryRun,
}

/// The engine's own parser, where its dialect has [`Parser::Engines`].
pub trait Engine {
    /// Why it could not be asked.
    type Error: From<Refusal>;

    /// What it finds in a statement with no placeholders. None if it cannot say.
    fn parse(&self, sql: &str) -> Result<Option<Account>, Self::Error>;
}

/// A statement's tokens, and what parsers make of them. Each is asked only when that is needed, and only once.
pub struct Parsed<'a> {
    /// The tokens.
    pub tokens: Tokens<'a>,
    tree: OnceCell<Option<Tree>>,
    engines: OnceCell<Option<Account>>,
}

impl<'a> Parsed<'a> {
    /// Parses nothing yet.
    pub fn new(tokens: Tokens<'a>) -> Self {
        Self { tokens, tree: OnceCell::new(), engines: OnceCell::new() }
    }

    /// sqlparser's account, if it can read the statement.
    pub fn tree(&self) -> Option<&Tree> {
        self.tree.get_or_init(|| Tree::of(&self.tokens)).as_ref()
    }

    /// The account of the engine's own parser, or else sqlparser's.
    fn account<E: Engine>(&self, engine: &E) -> Result<Option<Account>, E::Error> {
        if self.engines.get().is_none() && matches!(self.tokens.dialect.reach.parser, Parser::Engines { .. }) {
            let _ = self.engines.set(engine.parse(&text_to_parse(&self.tokens)?)?);
        }
        Ok(self.engines.get().cloned().flatten().or_else(|| Some(self.tree()?.account(&self.tokens))))
    }
}

/// The statement as an engine's parser can describe it: with no `EXPLAIN`, no `CALL` and no placeholder.
pub fn text_to_parse(tokens: &Tokens<'_>) -> crate::Result<String> {
    let start = tokens.after_explain();
    let mut edits = Edits::default();
    edits.replace(0..start, "");
    if tokens.word(start) == "call" {
        edits.replace(start..start + 1, "FROM");
    }
    for (at, _) in Placeholders::of(tokens, false)?.all() {
        edits.replace(*at..at + 1, "NULL");
    }
    Ok(edits.apply(tokens).trim_start().into())
}

impl Guard {
    /// With nothing allowed, and no policy.
    pub fn new(dialect: &'static Dialect) -> Self {
        Self {
            dialect,
            is_confined: false,
            max_depth: usize::MAX,
            allowed: Vec::new(),
            safe: None,
            reads_stand_in: false,
            directories: Vec::new(),
            hosts: Vec::new(),
            scope: [None, None],
        }
    }

    /// Refuses a statement of a sort that `intent` does not allow. That is all that the operator's own SQL must pass.
    pub fn check_kind<E: Engine>(&self, parsed: &Parsed<'_>, intent: Intent, engine: &E) -> Result<(), E::Error> {
        kind::check(parsed, self, intent, engine)
    }

    /// Passes the agent's statement. `catalog` is the answer to its [`Question`].
    pub fn admit<E: Engine>(
        &self,
        parsed: &Parsed<'_>,
        intent: Intent,
        catalog: &Catalog,
        engine: &E,
    ) -> Result<(), E::Error> {
        self.check_kind(parsed, intent, engine)?;
        check_words(&parsed.tokens, self, intent, catalog)?;
        functions_and_tables::check_table_places(parsed, self, intent, catalog, engine)?;
        Ok(functions_and_tables::check_unlisted_functions(parsed, self, catalog)?)
    }

    /// Whether the operator allows this name.
    pub(crate) fn allows(&self, name: &str) -> bool {
        self.allowed.iter().any(|allowed| allowed == name)
    }

    /// Whether there is no policy, or it lists this name as safe.
    pub(crate) fn is_safe(&self, name: &str) -> bool {
        self.safe.as_ref().is_none_or(|safe| safe.iter().any(|listed| listed == name))
    }

    /// Whether a name that may show anything can be used.
    pub(crate) fn lifts(&self, name: &str) -> bool {
        self.allows(name) && self.is_safe(name)
    }
}
