//! Views and functions that read protected data, and run only because the operator lists them as safe.
//!
//! The operator vouches for what they give. So the agent must not change what they read, or learn what they meet on the way.

use sqlmoat_contract::Result;
use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::types::Scope;
use sqlmoat_sql::catalog::Catalog;
use sqlmoat_sql::{Kind, Tokens, is_in, refuse};

use crate::Held;
use crate::facts::{Facts, Sort};
use crate::functions::Written;
use crate::judge::borrowed;
use crate::view::has_clause;

impl Held {
    /// Whether it is such a view, or one that calls such a function.
    pub(crate) fn is_trusted_view(&mut self, facts: &Facts) -> Result<bool> {
        if facts.sort != Sort::View {
            return Ok(false);
        }
        Ok(self.is_safe_and_telling(facts)? || self.trusted_function(&facts.definition)?.is_some())
    }

    fn is_safe_and_telling(&mut self, view: &Facts) -> Result<bool> {
        if !self.keeper.policy().is_safe(&borrowed(&view.path)) {
            return Ok(false);
        }
        Ok(view.definition.is_empty() || self.may_read_protected(&view.definition, Written::View)?)
    }

    /// Whether a view, or one that it reads, has an `ORDER BY` for all of its rows.
    pub(crate) fn asks_for_order(&mut self, definition: &str) -> Result<bool> {
        let dialect = self.dialect()?;
        let is_sorted =
            |text: &String| Tokens::of_any_length(text, dialect).is_ok_and(|tokens| has_clause(&tokens, "order"));
        Ok(self.reached_from(definition)?.texts.iter().any(is_sorted))
    }

    /// Refuses a statement that could change what such a function reads. Returns the name of one that it may reach.
    pub(crate) fn confirm_trusted_calls(
        &mut self,
        tokens: &Tokens<'_>,
        catalog: &Catalog,
        stand_ins: &[&StandIn],
    ) -> Result<Option<String>> {
        // The SQL may spell a function with escapes, and names a table by its stand-in.
        let mut texts = vec![tokens.sql.to_owned()];
        texts.extend(catalog.functions.iter().map(|function| format!("{}()", tokens.dialect.quoted(&function.name))));
        texts.extend(stand_ins.iter().map(|stand_in| tokens.dialect.quoted_path(&stand_in.path)));
        let Some(function) = self.trusted_function(&texts.join("\n"))? else { return Ok(None) };
        if self.scope != Scope::DEFAULT {
            refuse!(
                Unsafe,
                "{function}() reads protected data, and the schema could change which. \
                 Leave out the schema and catalog arguments"
            );
        }
        if self.protection()?.functions_are_macros {
            self.confirm_macro_calls(tokens, catalog, &function)?;
        }
        Ok(Some(function))
    }

    /// A macro runs its arguments as SQL on the real tables that it reads, and takes the caller's `WITH` for them.
    fn confirm_macro_calls(&mut self, tokens: &Tokens<'_>, catalog: &Catalog, reached: &str) -> Result<()> {
        const CONSTANTS_ONLY: &str = "give it only constants, with no dot before it and no WITH in the query";
        if tokens.places().any(|at| tokens.word(at) == "with") {
            refuse!(Unsafe, "{reached}() reads protected data, so {CONSTANTS_ONLY}");
        }
        let is_constant = |at: usize| {
            matches!(tokens.kind(at), Some(Kind::Number | Kind::Text | Kind::Placeholder(_) | Kind::Symbol(',' | '-')))
                || is_in("false null true", tokens.word(at))
        };
        for (at, name) in tokens.calls().filter(|(_, name)| catalog.function(name).is_some_and(|known| known.written)) {
            let mut arguments = at + 2..tokens.after_brackets(at + 1).saturating_sub(1);
            // In `x.f()` the first argument stands before the dot.
            let has_only_constants = !tokens.follows(at, '.') && arguments.all(is_constant);
            if !has_only_constants && self.trusted_function(&format!("{}()", tokens.dialect.quoted(name)))?.is_some() {
                refuse!(Unsafe, "{name}() reads protected data, so {CONSTANTS_ONLY}");
            }
        }
        Ok(())
    }

    /// The name of such a function that `sql` may reach, through views and other functions too.
    fn trusted_function(&mut self, sql: &str) -> Result<Option<String>> {
        let mut trusted = Vec::new();
        for name in self.keeper.policy().safe.clone() {
            if self.is_trusted_function(&name)? {
                trusted.push(name);
            }
        }
        if trusted.is_empty() {
            return Ok(None);
        }
        let reached = self.reached_from(sql)?.user_functions;
        Ok(trusted.into_iter().find(|name| reached.contains(name)))
    }

    /// A view with parameters counts as one.
    fn is_trusted_function(&mut self, name: &String) -> Result<bool> {
        let name = std::slice::from_ref(name);
        for view in self.facts_named(name)?.iter().filter(|facts| facts.sort == Sort::View && facts.columns.is_empty())
        {
            if self.is_safe_and_telling(view)? {
                return Ok(true);
            }
        }
        Ok(self.judge_functions(name)?.iter().any(|function| function.telling))
    }
}
