//! What the operator withholds from a connection, and the masks, which give the same text on every engine.

use std::collections::BTreeMap;

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::types::{Column, ColumnType, Error, Protection};

/// What stands for hidden characters, however many they are.
pub const REDACTED: &str = "***";

/// In a rule, this stands for every table that has the column.
pub const ANY_TABLE: &str = "*";

/// A connection's rules. Names are in ASCII lower case.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    /// The rules as the operator named them: by `table`, `schema.table` or [`ANY_TABLE`]. See [`Self::rules_for`].
    pub tables: BTreeMap<String, TableRules>,
    /// Tables and `table.column`s that may hold copies of protected data, and that the operator says do not.
    pub safe: Vec<String>,
    /// The claims that the filters bind. A filter has `$1` for the first, or on SQLite a function of that number.
    pub claims: Vec<String>,
    /// The key of [`Mask::Hash`].
    pub hash_key: Vec<u8>,
}

/// One table's rules.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TableRules {
    /// Whether all of it is blocked.
    pub blocked: bool,
    /// What happens to each column that has a rule.
    pub columns: BTreeMap<String, Treatment>,
    /// A condition in SQL that the permitted rows meet.
    pub rows: Option<String>,
}

/// What happens to a column.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Treatment {
    /// It is left out.
    Block,
    /// Its values are replaced.
    Mask(Mask),
}

/// What replaces a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mask {
    /// NULL.
    Null,
    /// [`REDACTED`], even for NULL.
    Redact,
    /// The last four characters, if there are more than four.
    Last4,
    /// What follows the last `@`.
    EmailDomain,
    /// 128 bits of its HMAC-SHA-256, in hexadecimal.
    Hash,
}

impl From<Treatment> for Protection {
    fn from(treatment: Treatment) -> Self {
        if treatment == Treatment::Block { Self::Blocked } else { Self::Masked }
    }
}

impl Policy {
    /// Blocks `TABLE.COLUMN` or `TABLE.*`, which wins over a mask.
    pub fn block(&mut self, name: &str) -> Result<(), String> {
        let (table, column) = split_name(name)?;
        if table == ANY_TABLE && column == "*" {
            return Err("\"*.*\" would block everything".into());
        }
        let rules = self.tables.entry(table).or_default();
        if column == "*" {
            rules.blocked = true;
        } else {
            rules.columns.insert(column, Treatment::Block);
        }
        Ok(())
    }

    /// All the rules that hold for one table, or None if none does. `path` ends in the table's name, as in
    /// `["public", "staff"]`, which the rules for `staff`, `public.staff` and `*` all reach.
    pub fn rules_for(&self, path: &[&str], columns: &[&str]) -> Option<TableRules> {
        let mut merged = None::<TableRules>;
        for name in rule_names(path).filter(|name| name != ANY_TABLE) {
            if let Some(rules) = self.tables.get(&name) {
                merged.get_or_insert_default().add(rules);
            }
        }
        if let Some(mut shared) = self.tables.get(ANY_TABLE).cloned() {
            shared.columns.retain(|name, _| columns.iter().any(|column| column.eq_ignore_ascii_case(name)));
            if !shared.columns.is_empty() {
                merged.get_or_insert_default().add(&shared);
            }
        }
        merged
    }

    /// The rules that no data could fit.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        if self.tables.get(ANY_TABLE).is_some_and(|rules| rules.rows.is_some()) {
            faults.push(format!("a row filter cannot be named {ANY_TABLE}; give each table its own"));
        }
        faults
    }

    /// HMAC's inner and outer keys, with which any engine that has SHA-256 gives the same hash as [`Mask::masker`].
    pub fn hash_pads(&self) -> [Vec<u8>; 2] {
        const BLOCK_BYTES: usize = 64;
        let mut key = if self.hash_key.len() > BLOCK_BYTES {
            Sha256::digest(&self.hash_key).to_vec()
        } else {
            self.hash_key.clone()
        };
        key.resize(BLOCK_BYTES, 0);
        [0x36, 0x5c].map(|pad| key.iter().map(|byte| byte ^ pad).collect())
    }

    /// Whether `safe` lists this table or column, with as much of its path as the operator chose to write.
    pub fn is_safe(&self, path: &[&str]) -> bool {
        rule_names(path).any(|name| self.safe.contains(&name))
    }
}

/// The names by which a rule can mean `path`: for `["public", "staff"]`, `public.staff` and `staff`.
pub fn rule_names(path: &[&str]) -> impl Iterator<Item = String> {
    (0..path.len()).map(|start| path[start..].join(".").to_ascii_lowercase())
}

/// A table's name may hold dots. A column's may if it is in double quotes, within which `""` is a quote.
pub fn split_name(name: &str) -> Result<(String, String), String> {
    let folded = name.trim().to_ascii_lowercase();
    let parts = split_quoted(&folded).or_else(|| folded.rsplit_once('.').map(|(table, column)| (table, column.into())));
    match parts {
        Some((table, column)) if !table.is_empty() && !column.is_empty() => Ok((table.into(), column)),
        _ => Err(format!("\"{name}\" is not TABLE.COLUMN or TABLE.*")),
    }
}

fn split_quoted(name: &str) -> Option<(&str, String)> {
    let name = name.strip_suffix('"')?;
    name.match_indices(".\"").find_map(|(at, opening)| {
        let column = &name[at + opening.len()..];
        let has_lone_quote = column.replace("\"\"", "").contains('"');
        (!has_lone_quote).then(|| (&name[..at], column.replace("\"\"", "\"")))
    })
}

/// The name of a rule that [`split_name`] reads as this table and column, if there is one.
pub fn join_name(table: &str, column: &str) -> Option<String> {
    let wanted = Ok((table.to_ascii_lowercase(), column.to_ascii_lowercase()));
    let spellings = [format!("{table}.{column}"), format!("{table}.\"{}\"", column.replace('"', "\"\""))];
    spellings.into_iter().find(|name| column != "*" && split_name(name) == wanted)
}

impl TableRules {
    /// Adds other rules to these. A row must pass both filters, and a column that they treat differently
    /// is blocked if either blocks it, and otherwise shows nothing.
    pub fn add(&mut self, other: &Self) {
        self.blocked |= other.blocked;
        for (column, &added) in &other.columns {
            let own = self.columns.entry(column.clone()).or_insert(added);
            if added == Treatment::Block {
                *own = Treatment::Block;
            } else if *own != added && *own != Treatment::Block {
                *own = Treatment::Mask(Mask::Null);
            }
        }
        self.rows = match (self.rows.take(), &other.rows) {
            (Some(own), Some(added)) if own != *added => Some(format!("({own}\n) AND ({added}\n)")),
            (own, added) => own.or(added.clone()),
        };
    }

    /// The rule for a column, in any ASCII letter case.
    pub fn treatment(&self, column: &str) -> Option<Treatment> {
        self.columns.get(&column.to_ascii_lowercase()).copied()
    }

    /// A fault for each rule that names none of the table's columns.
    pub fn missing_columns<'a>(&self, table: &str, columns: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
        let missing =
            self.columns.keys().filter(|rule| !columns.clone().any(|column| column.eq_ignore_ascii_case(rule)));
        missing.map(|column| format!("there is no column {table}.{column}")).collect()
    }
}

impl Column {
    /// Describes it as the agent gets it. A mask gives text, which may be NULL.
    pub fn protect(&mut self, protection: Option<Protection>) {
        self.protection = protection;
        if protection == Some(Protection::Masked) {
            self.data_type = ColumnType::Declared("TEXT".into());
            self.nullable = true;
        }
    }
}

impl Mask {
    /// The function that masks a value, given as its text or bytes.
    pub fn masker(self, hash_key: &[u8]) -> impl Fn(Option<&[u8]>) -> Option<String> + Send + use<> {
        let keyed = Hmac::<Sha256>::new_from_slice(hash_key).expect("HMAC takes any key");
        move |value| match self {
            Self::Null => None,
            Self::Redact => Some(REDACTED.into()),
            Self::Last4 => {
                Some(ending(value?, |text| text.char_indices().nth_back(3).map(|(at, _)| at).filter(|at| *at > 0)))
            }
            Self::EmailDomain => Some(ending(value?, |text| text.rfind('@').filter(|at| is_domain(&text[at + 1..])))),
            Self::Hash => Some(format!("{:.32x}", keyed.clone().chain_update(value?).finalize().into_bytes())),
        }
    }
}

fn ending(value: &[u8], start: impl Fn(&str) -> Option<usize>) -> String {
    let text = String::from_utf8_lossy(value);
    [REDACTED, start(&text).map_or("", |at| &text[at..])].concat()
}

/// Free text after an address is not shown.
fn is_domain(text: &str) -> bool {
    // Every engine's SQL can test for these ranges, which hold the letters of nearly all scripts.
    let is_letter = |letter| matches!(letter, '\u{c0}'..='\u{1fff}' | '\u{3041}'..='\u{d7a3}');
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-".contains(letter) || is_letter(letter))
}

/// The refusal for SQL that names a blocked table or column.
pub fn blocked(name: &str) -> Error {
    Error::Blocked(format!("{name} is blocked by policy"))
}

/// Tells the agent what is withheld from a table.
pub fn note<'a>(
    table: &str,
    columns: impl Iterator<Item = (&'a str, Option<Protection>)> + Clone,
    filtered: bool,
) -> String {
    let listed = |verb: &str, wanted| {
        let names: Vec<_> =
            columns.clone().filter(|(_, protection)| *protection == Some(wanted)).map(|(name, _)| name).collect();
        (!names.is_empty()).then(|| format!("{verb} {}", names.join(", ")))
    };
    let rows = filtered.then(|| "filters the rows".into());
    let parts = [listed("withholds", Protection::Blocked), listed("masks", Protection::Masked), rows];
    format!("in {table}, policy {}.", parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// The error for rules that cannot be held, which fails every call until they can.
pub fn misfit(faults: &[String]) -> Error {
    Error::Unavailable(format!("the policy does not fit the data: {}", faults.join("; ")))
}

/// An engine's own message would show the agent the filter.
pub fn bad_filter(table: &str) -> String {
    format!("the row filter of {table} is not a condition on that table's columns")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_can_name_an_odd_column() {
        for (table, column, name) in [
            ("a.b", "c", Some("a.b.c")),
            ("t", "user.ssn", Some(r#"t."user.ssn""#)),
            ("t", "ssn ", Some(r#"t."ssn ""#)),
            ("t", r#"a."b""#, Some(r#"t."a.""b""""#)),
            ("t", "*", None),
            (" t", "ssn", None),
        ] {
            assert_eq!(join_name(table, column).as_deref(), name);
        }
    }

    #[test]
    fn masks_show_only_what_they_name() {
        for (mask, value, shown) in [
            (Mask::Null, Some("a"), None),
            (Mask::Redact, None, Some("***")),
            (Mask::Last4, Some("555-01é1"), Some("***01é1")),
            (Mask::Last4, Some("1234"), Some("***")),
            (Mask::Last4, None, None),
            (Mask::EmailDomain, Some("a@b@example.com"), Some("***@example.com")),
            (Mask::EmailDomain, Some("a@example.com, pin 12"), Some("***")),
            (Mask::EmailDomain, Some("none"), Some("***")),
            // RFC 4231, test case 2.
            (Mask::Hash, Some("what do ya want for nothing?"), Some("5bdcc146bf60754e6a042426089575c7")),
        ] {
            assert_eq!(mask.masker(b"Jefe")(value.map(str::as_bytes)).as_deref(), shown, "{mask:?}");
        }
    }
}
