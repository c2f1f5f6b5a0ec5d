//! A table with rules: what it shows, and which of its indexes give nothing away.

use rusqlite::Connection as Db;
use sqlmoat_contract::policy::{self, Mask, Policy, REDACTED, TableRules, Treatment};
use sqlmoat_contract::types::Protection;
use sqlmoat_sql::dialect::SQLITE;
use sqlmoat_sql::{Tokens, is_in};

use super::listed::Listed;
use super::{CLAIM_FUNCTION, RAW, SCHEMA, mask_function, quote};
use crate::catalog::all;

pub(super) struct Protected {
    pub(super) name: String,
    /// All of them, in order.
    pub(super) columns: Vec<String>,
    pub(super) shown: Vec<Shown>,
    pub(super) blocked: Vec<String>,
    pub(super) filter: Option<String>,
    /// SQL for the values that tell rows apart.
    pub(super) key: Vec<String>,
    /// Whether rows are stored in the order of protected values.
    pub(super) key_is_protected: bool,
    /// The table itself, then each index that holds only permitted columns.
    pub(super) indexes: Vec<Index>,
    /// Whether SQLite's planner must be kept from the real table.
    pub(super) needs_gate: bool,
    has_protected_index: bool,
}

pub(super) struct Shown {
    pub(super) name: String,
    pub(super) mask: Option<Mask>,
    pub(super) affinity: &'static str,
    pub(super) collation: String,
}

pub(super) struct Index {
    /// What makes a query use it.
    pub(super) clause: String,
    /// The leading columns that can be searched, as places in `shown`, each with its collation.
    pub(super) columns: Vec<(usize, String)>,
    pub(super) unique: bool,
}

impl Protected {
    /// None if no column is left.
    pub(super) fn read(
        db: &Db,
        listed: &Listed,
        rules: &TableRules,
        policy: &Policy,
        faults: &mut Vec<String>,
    ) -> rusqlite::Result<Option<Self>> {
        let name = listed.name.clone();
        let without_rowid = listed.without_rowid;
        let strict = listed.strict;
        let sql = "SELECT name, type, hidden > 0, pk > 0 FROM pragma_table_xinfo(?1, ?2)";
        let columns: Vec<(String, String, bool, bool)> = all(db, sql, [&name, RAW], |row| row.try_into())?;
        let exists = |wanted: &str| columns.iter().any(|(column, ..)| column.eq_ignore_ascii_case(wanted));
        faults.extend(rules.missing_columns(&name, columns.iter().map(|(column, ..)| column)));

        let mut shown = Vec::new();
        let mut blocked = Vec::new();
        for (column, declared, generated, _) in &columns {
            let key = column.to_ascii_lowercase();
            let is_safe = || policy.is_safe(&[SCHEMA, &format!("{name}.{column}")]);
            let may_derive = *generated && !rules.columns.is_empty() && !is_safe();
            let mask = match rules.columns.get(&key) {
                Some(Treatment::Mask(mask)) => Some(*mask),
                None if !may_derive => None,
                _ => {
                    blocked.push(column.clone());
                    continue;
                }
            };
            let collation = db.column_metadata(Some(RAW), &name, column)?.1.filter(|_| mask.is_none());
            shown.push(Shown {
                name: column.clone(),
                mask,
                affinity: affinity(if mask.is_some() || (strict && declared == "ANY") { "" } else { declared }),
                collation: collation.map_or("BINARY".into(), |collation| collation.to_string_lossy().into()),
            });
        }
        if shown.is_empty() {
            return Ok(None);
        }

        let primary: Vec<_> = columns.iter().filter(|(.., primary)| *primary).map(|(column, ..)| column).collect();
        let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(|alias| !exists(alias));
        let key = match rowid {
            _ if without_rowid => primary.iter().map(|column| quote(column)).collect(),
            Some(alias) => vec![alias.into()],
            None => return Ok(None),
        };
        let mut table = Self {
            filter: rules.rows.clone(),
            name,
            columns: columns.iter().map(|(column, ..)| column.clone()).collect(),
            shown,
            blocked,
            key,
            key_is_protected: false,
            indexes: vec![Index { clause: "NOT INDEXED".into(), columns: Vec::new(), unique: true }],
            needs_gate: false,
            has_protected_index: false,
        };
        let generated: Vec<_> =
            columns.iter().filter(|(_, _, generated, _)| *generated).map(|(name, ..)| name).collect();
        table.read_indexes(db, &primary, &generated, without_rowid)?;
        Ok(Some(table))
    }

    fn read_indexes(
        &mut self,
        db: &Db,
        primary: &[&String],
        generated: &[&String],
        without_rowid: bool,
    ) -> rusqlite::Result<()> {
        let sql = r#"SELECT name, "unique", partial, origin = 'pk' FROM pragma_index_list(?1, ?2) ORDER BY name"#;
        let listed: Vec<(String, bool, bool, bool)> = all(db, sql, [&self.name, RAW], |row| row.try_into())?;
        let permitted = |name: &String| self.shown.iter().position(|shown| shown.name == *name && shown.mask.is_none());
        // A primary key with no index is the row id.
        if without_rowid || !listed.iter().any(|(.., is_primary)| *is_primary) {
            self.key_is_protected = primary.iter().any(|column| permitted(column).is_none());
            self.indexes[0]
                .columns
                .extend(primary.first().and_then(|column| Some((permitted(column)?, "BINARY".into()))));
        }
        for (name, unique, partial, is_primary) in listed {
            let sql = "SELECT name, coll FROM pragma_index_xinfo(?1, ?2) WHERE key ORDER BY seqno";
            let parts: Vec<(Option<String>, String)> = all(db, sql, [&name, RAW], |row| row.try_into())?;
            // Comparing a generated column could compute it for a hidden row, and fail.
            let place = |name: &String| permitted(name).filter(|_| !generated.contains(&name));
            let columns: Vec<_> =
                parts.iter().map_while(|(name, order)| Some((place(name.as_ref()?)?, order.clone()))).collect();
            let is_whole = columns.len() == parts.len();
            let index = Index { clause: format!("INDEXED BY {}", quote(&name)), columns, unique: unique && is_whole };
            if is_primary && without_rowid {
                self.indexes[0] = index;
            } else if is_whole && !partial {
                self.indexes.push(index);
            } else {
                self.has_protected_index = true;
            }
        }
        // NOT INDEXED rules out every index or none, and a table with no row id ignores it.
        let must_choose = self.has_protected_index && (self.indexes.len() > 1 || without_rowid);
        self.needs_gate = self.filter.is_some() || self.key_is_protected || must_choose;
        Ok(())
    }

    /// The stand-in of a table that needs no gate, which SQLite folds into the agent's query.
    pub(super) fn direct_query(&self) -> String {
        let columns: Vec<_> =
            self.shown.iter().map(|shown| format!("{} AS {}", shown.value(), quote(&shown.name))).collect();
        let clause = if self.has_protected_index { "NOT INDEXED" } else { "" };
        format!("SELECT {} FROM {} {clause}", columns.join(", "), self.real_name())
    }

    /// Its name as the survey has it.
    pub(super) fn key_name(&self) -> String {
        self.name.to_ascii_lowercase()
    }

    pub(super) fn real_name(&self) -> String {
        format!("{RAW}.{}", quote(&self.name))
    }

    /// The filter, in a form for which no index can be chosen.
    pub(super) fn condition(&self) -> String {
        self.filter.as_ref().map_or("1".into(), |filter| format!("CASE WHEN ({filter}\n) THEN 1 END"))
    }

    /// Gives a row if the one whose key is given is permitted.
    pub(super) fn verdict_sql(&self) -> String {
        self.select_by_key("1")
    }

    /// Selects from the row whose key is given, if it is permitted. A column's own collation may take two keys for equal.
    pub(super) fn select_by_key(&self, values: &str) -> String {
        let mut sql = format!("SELECT {values} FROM {} WHERE ", self.real_name());
        for (slot, part) in (1..).zip(&self.key) {
            sql += &format!("{part} = ?{slot} AND {part} = ?{slot} COLLATE BINARY AND ");
        }
        sql + &self.condition()
    }

    /// Runs the filter on a row of NULLs, so that it fails only if a subquery of the filter does. None if the filter
    /// has no subquery or calls no function, since the trial takes as long as the subquery.
    pub(super) fn subquery_trial(&self) -> Option<String> {
        let filter = self.filter.as_ref()?;
        let tokens = Tokens::of_any_length(filter, &SQLITE).ok()?;
        let has_subquery = tokens.places().any(|at| tokens.word(at) == "select");
        let is_function =
            |name: &str| name != CLAIM_FUNCTION && !is_in("and exists from in join not on or where", name);
        let calls_function = tokens.calls().any(|(_, name)| is_function(name));
        let sql = format!("SELECT ({filter}\n) FROM (SELECT 1) LEFT JOIN {} ON 0", self.real_name());
        (has_subquery && calls_function).then_some(sql)
    }

    pub(super) fn filter_fault(&self, db: &Db) -> Option<String> {
        self.filter.as_ref()?;
        let compiled = db.prepare(&format!("SELECT 1 FROM {} WHERE {}", self.real_name(), self.condition()));
        (!compiled.is_ok_and(|compiled| compiled.parameter_count() == 0)).then(|| policy::bad_filter(&self.name))
    }

    pub(super) fn blocked_column(&self, name: &str) -> Option<String> {
        let column = self.blocked.iter().find(|column| column.eq_ignore_ascii_case(name))?;
        Some(format!("{}.{column}", self.name))
    }

    pub(super) fn note(&self) -> String {
        let blocked = self.blocked.iter().map(|name| (&**name, Some(Protection::Blocked)));
        let shown = self.shown.iter().map(|shown| (&*shown.name, shown.mask.map(|_| Protection::Masked)));
        policy::note(&self.name, blocked.chain(shown), self.filter.is_some())
    }
}

impl Shown {
    /// Whether SQLite converts text to a number, if it can, before it stores it here or compares it with this.
    pub(super) fn holds_numbers(&self) -> bool {
        !["TEXT", "BLOB"].contains(&self.affinity)
    }

    /// SQL for what the agent sees.
    pub(super) fn value(&self) -> String {
        self.mask.map_or_else(|| quote(&self.name), |mask| masked(&self.name, mask))
    }
}

/// SQL for a column under a mask.
pub(super) fn masked(column: &str, mask: Mask) -> String {
    match mask {
        Mask::Null => "NULL".into(),
        Mask::Redact => format!("'{REDACTED}'"),
        _ => format!("{}({})", mask_function(mask), quote(column)),
    }
}

/// SQLite's own rule, from the declared type.
fn affinity(declared: &str) -> &'static str {
    let declared = declared.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    if has(&["INT"]) {
        "INTEGER"
    } else if has(&["CHAR", "CLOB", "TEXT"]) {
        "TEXT"
    } else if has(&["BLOB"]) || declared.is_empty() {
        "BLOB"
    } else if has(&["REAL", "FLOA", "DOUB"]) {
        "REAL"
    } else {
        "NUMERIC"
    }
}
