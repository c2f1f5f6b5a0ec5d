//! Where SQL mentions the names in the catalog, and what views read. No grammar is followed: a name counts wherever
//! it stands, in a string or a comment too.

use std::ops::Range;
use std::sync::Arc;

use sqlmoat_contract::types::{Error, Scope, TableEntry, TableName};
use sqlmoat_contract::{Result, locked};
use sqlmoat_sql::dialect::MYSQL;
use sqlmoat_sql::{fold, may_be_alike};

use crate::pool::Request;
use crate::wall::is_in_name;

const QUOTES: [char; 2] = ['`', '"'];

/// SQL that can be searched without regard to case.
pub(crate) struct Text<'a> {
    pub(crate) sql: &'a str,
    pub(crate) folded: String,
    /// For each byte of `folded` and its end, the place in `sql`.
    places: Vec<usize>,
}

/// Letters that the server may take for the same become the same.
fn fold_letter(letter: char) -> char {
    letter.to_uppercase().next().and_then(|upper| upper.to_lowercase().next()).unwrap_or(letter)
}

/// Each way to write a name, inside either kind of quotes or none.
pub(crate) fn spellings(name: &str) -> Vec<String> {
    let folded: String = name.chars().map(fold_letter).collect();
    let mut spellings = vec![folded.replace('`', "``"), folded.replace('"', "\"\"")];
    spellings.dedup();
    spellings
}

impl<'a> Text<'a> {
    pub(crate) fn new(sql: &'a str) -> Result<Self> {
        let mut folded = String::new();
        let mut places = Vec::new();
        for (place, letter) in sql.char_indices() {
            folded.push(fold_letter(letter));
            places.resize(folded.len(), place);
        }
        places.push(sql.len());
        // MariaDB reads what follows as a file's name, which spells a table in another way.
        if folded.contains("#mysql50#") {
            return Err(Error::Refused("a name cannot start with #mysql50#; write the table's own name".into()));
        }
        Ok(Self { sql, folded, places })
    }

    /// Where `name` stands as a whole word. Digits before it may be an executable comment's version.
    pub(crate) fn find(&self, name: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for spelling in spellings(name).iter().filter(|spelling| !spelling.is_empty()) {
            let mut from = 0;
            while let Some(start) = self.folded[from..].find(spelling).map(|at| from + at) {
                let end = start + spelling.len();
                let is_joined = self.folded[..start].ends_with(|letter| is_in_name(letter) && !letter.is_ascii_digit());
                if !is_joined && !self.folded[end..].starts_with(is_in_name) {
                    found.push(start..end);
                }
                from = self.folded.ceil_char_boundary(start + 1);
            }
        }
        found
    }

    pub(crate) fn mentions(&self, name: &str) -> bool {
        !self.find(name).is_empty()
    }

    fn may_mention_without_accents(&self, name: &str) -> bool {
        let name = fold(name);
        let is_alike =
            |word: &str| may_be_alike(word, &name) || may_be_alike(word.trim_start_matches(char::is_numeric), &name);
        !name.chars().all(is_in_name) || self.folded.split(|letter| !is_in_name(letter)).any(is_alike)
    }

    /// Whether the table's schema is the current one, or is mentioned.
    pub(crate) fn may_reach(&self, table: &TableName, request: &Request) -> bool {
        is_current(table, request) || self.mentions(schema_of(table))
    }

    /// What stands before a name's opening quote, if it has one.
    pub(crate) fn before(&self, name: &Range<usize>) -> &str {
        let before = &self.folded[..name.start];
        before.strip_suffix(QUOTES).unwrap_or(before)
    }

    /// Whether `schema` and a dot stand directly before the name.
    pub(crate) fn is_qualified_by(&self, name: &Range<usize>, schema: &str) -> bool {
        let Some(before) = self.before(name).strip_suffix('.') else { return false };
        let before = before.strip_suffix(QUOTES).unwrap_or(before);
        let is_whole = |rest: &str| !rest.ends_with(|letter| is_in_name(letter) && !letter.is_ascii_digit());
        spellings(schema).iter().any(|spelling| before.strip_suffix(spelling).is_some_and(is_whole))
    }

    /// The SQL with `suffix` after each of `names`.
    pub(crate) fn renamed(&self, names: &[Range<usize>], suffix: &str) -> String {
        let mut spans: Vec<_> = names.iter().map(|name| (self.places[name.end], self.places[name.start])).collect();
        spans.sort_unstable();
        spans.dedup_by_key(|(end, _)| *end);
        let mut sql = String::new();
        let mut from = 0;
        for (end, start) in spans {
            // A name has at most 64 characters, so in a long one the suffix takes the place of the last few.
            let name = &self.sql[start..end];
            let has_plain_end =
                name.bytes().rev().take(suffix.len()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let cut = if name.chars().count() + suffix.len() > 64 && has_plain_end { suffix.len() } else { 0 };
            sql.extend([&self.sql[from..(end - cut).max(from)], suffix]);
            from = end;
        }
        sql + &self.sql[from..]
    }
}

pub(crate) fn schema_of(table: &TableName) -> &str {
    table.scope.schema.as_deref().unwrap_or_default()
}

pub(crate) fn is_current(table: &TableName, request: &Request) -> bool {
    request.database.as_deref().is_some_and(|current| spellings(current) == spellings(schema_of(table)))
}

/// Everything that the account has some right to.
pub(crate) struct Known {
    /// Only views that somebody defined count as views.
    pub(crate) tables: Vec<TableEntry>,
    /// The spellings of each one's name.
    spelt: Vec<Vec<String>>,
    functions: Vec<String>,
}

/// What some tables and views read, themselves included.
pub(crate) struct Reach {
    pub(crate) tables: Vec<TableName>,
    pub(crate) functions: Vec<String>,
}

impl Known {
    pub(crate) fn load(request: &Request) -> Result<Self> {
        let tables = request.ask(
            "SELECT NULL, table_schema, table_name, IF(table_type = 'VIEW', 'VIEW', 'TABLE') FROM information_schema.tables",
        )?;
        let functions =
            request.ask("SELECT routine_name FROM information_schema.routines WHERE routine_type <> 'PROCEDURE'")?;
        let tables = tables.entries();
        let spelt = tables.iter().map(|table| spellings(&table.name.name)).collect();
        Ok(Self { tables, spelt, functions: functions.rows().map(|row| row.name(0)).collect() })
    }

    /// Reads the catalog only if its stamp is new.
    pub(crate) fn as_of(stamp: Option<&str>, request: &Request) -> Result<Arc<Self>> {
        let kept = locked(&request.pool.known).clone();
        if let Some((_, known)) = kept.filter(|(its_stamp, _)| Some(its_stamp.as_str()) == stamp) {
            return Ok(known);
        }
        let known = Arc::new(Self::load(request)?);
        *locked(&request.pool.known) = stamp.map(|stamp| (stamp.into(), known.clone()));
        Ok(known)
    }

    /// The tables whose names are in the text, if only as a part of a word.
    pub(crate) fn tables_in<'a>(&'a self, text: &'a Text<'_>) -> impl Iterator<Item = &'a TableName> {
        let is_in_text = |spellings: &[String]| spellings.iter().any(|spelling| text.folded.contains(spelling));
        self.tables.iter().zip(&self.spelt).filter(move |(_, spelt)| is_in_text(spelt)).map(|(table, _)| &table.name)
    }

    /// The stored functions that the text may call.
    pub(crate) fn functions_in<'a>(&'a self, text: &'a Text<'_>) -> impl Iterator<Item = &'a String> {
        // Routines' names are compared without accents, so any other letter could be part of one.
        let calls_unusual_name = text.sql.split('(').rev().skip(1).any(|before| {
            let name = before.trim_end().trim_end_matches(QUOTES).rsplit(|letter| !is_in_name(letter)).next();
            name.is_some_and(|name| !name.is_ascii())
        });
        let may_be_called = move |name: &&String| {
            calls_unusual_name || text.mentions(name) || (!name.is_ascii() && text.may_mention_without_accents(name))
        };
        self.functions.iter().filter(may_be_called)
    }

    /// Fails if the account cannot see into one of the views.
    pub(crate) fn through_views(&self, tables: Vec<TableName>, request: &Request) -> Result<Reach> {
        let mut reach = Reach { tables, functions: Vec::new() };
        let mut next = 0;
        while let Some(name) = reach.tables.get(next).cloned() {
            next += 1;
            match self.tables.iter().find(|table| table.name == name) {
                Some(TableEntry { view: false, .. }) => {}
                Some(TableEntry { view: true, .. }) => reach.add(&definition(&name, request)?, self),
                None => return Err(opaque("a view reads a table that the account has no right to")),
            }
        }
        Ok(reach)
    }
}

fn opaque(reason: &str) -> Error {
    Error::Refused(format!(
        "{reason}, so what the statement reaches is not known. Use the tables themselves, or have the account \
         granted SHOW VIEW, and SELECT on the view's tables"
    ))
}

fn definition(view: &TableName, request: &Request) -> Result<String> {
    let schema = MYSQL.string(schema_of(view))?;
    let name = MYSQL.string(&view.name)?;
    let grid = request.ask(&format!(
        "SELECT NULL, table_schema, table_name, view_definition FROM information_schema.views
        WHERE table_schema = {schema} AND table_name = {name}"
    ))?;
    let definition = grid.rows().find(|row| row.table_name(0) == *view).map(|row| row.name(3));
    let hidden = || opaque(&format!("the account cannot see the definition of the view {}", view.name));
    definition.filter(|sql| !sql.is_empty()).ok_or_else(hidden)
}

impl Reach {
    /// The server stores a view with every name in backticks, and each table with its schema.
    fn add(&mut self, definition: &str, known: &Known) {
        for (start, _) in definition.match_indices('`') {
            let (before, Some((first, rest))) = (&definition[..start], quoted(&definition[start..])) else { continue };
            if rest.starts_with('(') && before.ends_with([' ', '(', ',', '.']) {
                self.functions.push(first);
            } else if let Some((name, rest)) = rest.strip_prefix('.').and_then(quoted) {
                let table = TableName { scope: Scope { catalog: None, schema: Some(first) }, name };
                let is_table = known.tables.iter().any(|known| known.name == table)
                    || (leads_to_table(before) && !rest.starts_with(['.', '(']));
                if is_table && !self.tables.contains(&table) {
                    self.tables.push(table);
                }
            }
        }
    }
}

/// Whether a table follows this part of a view's definition. In `extract(year from x)` none does.
fn leads_to_table(before: &str) -> bool {
    let before = before.trim_end_matches('(');
    let Some(before) = before.strip_suffix(" from ") else { return before.ends_with("join ") };
    !before.trim_end_matches(|letter: char| letter.is_ascii_alphabetic() || letter == '_').ends_with("extract(")
}

/// The name in backticks at the start, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut name = String::new();
    let mut rest = text.strip_prefix('`')?;
    loop {
        let (part, after) = rest.split_once('`')?;
        name.push_str(part);
        let Some(more) = after.strip_prefix('`') else { return Some((name, after)) };
        name.push('`');
        rest = more;
    }
}
