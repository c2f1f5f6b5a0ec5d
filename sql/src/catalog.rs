//! What an engine says about the names in a statement, once the host has judged it by the policy.

use crate::dialect::{Case, Dialect};
use crate::fold;

/// Everything that goes by one of a statement's words.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Tables, views and the like, in every schema.
    pub relations: Vec<Relation>,
    /// One entry for each name, however many functions share it.
    pub functions: Vec<Function>,
}

/// A table, a view, or anything else that a query can read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    /// Its catalog and schema, where it has them, and then its name.
    pub path: Vec<String>,
    /// Of the relations that a name with no schema can mean, the engine takes the lowest rank.
    pub rank: Option<u8>,
    /// How it may be read.
    pub access: Access,
    /// The columns that the agent sees. Empty unless it has a stand-in.
    pub shown: Vec<String>,
    /// The columns that are left out.
    pub blocked: Vec<String>,
    /// Its primary key, if all of that is shown as it is.
    pub key: Vec<String>,
    /// Whether other tables' rows are read with its own.
    pub has_children: bool,
    /// What the agent is told of the policy on it, or why it is closed.
    pub note: Option<String>,
}

/// How a relation may be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// As it is.
    Open,
    /// Through a stand-in, which the engine may merge into the query.
    Replaced,
    /// Through a stand-in that nothing of the agent's can get behind, so that it has no indexes.
    Gated,
    /// Not at all, by the operator's rule.
    Blocked,
    /// Not at all, since it may show protected data or secrets.
    Closed,
}

/// All the functions of one name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// As [`fold`] gives it.
    pub name: String,
    /// Whether one of them gives a value.
    pub gives_value: bool,
    /// Whether one of them stands where a table does, on an engine that tells the two apart.
    pub gives_table: bool,
    /// Whether a user wrote all of them in SQL.
    pub written: bool,
    /// Whether one that gives a value may have an effect, or reach beyond the database.
    pub harmful: bool,
    /// Whether one that gives a value, or that a user wrote, may read what the policy protects.
    pub telling: bool,
}

/// What a parser finds in a statement.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// Each table's name in its parts, as it was written.
    pub tables: Vec<Vec<String>>,
    /// The functions that stand where a table does, folded, with any schema before a dot.
    pub table_functions: Vec<String>,
    /// The other functions, folded.
    pub functions: Vec<String>,
    /// Whether anything in it is more than a query.
    pub writes: bool,
}

impl Relation {
    /// Its own name.
    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// Whether it is read through a stand-in.
    pub fn has_stand_in(&self) -> bool {
        matches!(self.access, Access::Replaced | Access::Gated)
    }

    /// Whether `qualifier` is its schema or its catalog, in any letter case.
    pub fn is_within(&self, qualifier: &str) -> bool {
        self.path[..self.path.len() - 1].iter().any(|part| fold(part) == fold(qualifier))
    }
}

impl Catalog {
    /// The relations that have this name in any letter case.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Relation> {
        let name = fold(name);
        self.relations.iter().filter(move |relation| fold(relation.name()) == name)
    }

    /// The relation that the engine reads for a name such as `["public", "staff"]`.
    pub fn resolve(&self, parts: &[String], dialect: &Dialect) -> Option<&Relation> {
        let (name, qualifiers) = parts.split_last()?;
        let fits = |relation: &&Relation| match qualifiers {
            [] => relation.rank.is_some(),
            _ => qualifiers.iter().all(|qualifier| relation.is_within(qualifier)),
        };
        let is_exact = |relation: &Relation| relation.path.ends_with(parts);
        // In `a.t`, `a` is a schema before it is a catalog.
        let is_in_schema = |relation: &Relation| {
            relation.path.iter().rev().zip(parts.iter().rev()).all(|(own, written)| fold(own) == fold(written))
        };
        let is_spelt = |relation: &&Relation| match dialect.case {
            Case::Ignored | Case::UpToServer => true,
            Case::FoldedDown | Case::Kept => is_exact(relation),
        };
        self.named(name).filter(fits).filter(is_spelt).min_by_key(|relation| {
            let is_other_spelling = match dialect.case {
                Case::Ignored => !relation.name().eq_ignore_ascii_case(name),
                Case::UpToServer | Case::FoldedDown | Case::Kept => !is_exact(relation),
            };
            (!is_in_schema(relation), is_other_spelling, relation.rank.unwrap_or(u8::MAX))
        })
    }

    /// The functions of this folded name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}
