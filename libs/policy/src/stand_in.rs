//! The SQL of stand-ins, as entries for the head of a `WITH` list.

use sqlmoat_catalog::Grid;
use sqlmoat_contract::Result;
use sqlmoat_contract::name_types::Comparison;
use sqlmoat_contract::policy::Mask;
use sqlmoat_contract::types::{Error, Statement, Value};
use sqlmoat_sql::catalog::Access;
use sqlmoat_sql::dialect::{Gate, GateColumn, Protection};
use sqlmoat_sql::placeholders::Placeholders;
use sqlmoat_sql::{Dialect, Tokens, fold, is_in, mentions, type_family};

use crate::Held;
use crate::facts::Sort;
use crate::harmless::comparable;
use crate::judge::{Judged, Shown};
use crate::view::Body;

const BYTE_TYPES: &str = "binary blob bytea longblob mediumblob tinyblob varbinary";
/// MySQL gives these as bytes too.
const BYTE_LIKE_TYPES: &str = "bit geom* linestring multi* point polygon";

/// What one use of a table can do with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Narrowing<'a> {
    /// The SQL that reads it. A column that `*` leaves out is there only if this names it.
    pub(crate) reader: &'a str,
    /// A word to write after the real table.
    pub(crate) modifier: &'a str,
    pub(crate) comparisons: &'a [Comparison],
    /// The statement's folded words, if it needs no column that is not among them.
    pub(crate) words: Option<&'a [String]>,
    /// The columns that a summary reads, which needs no gate.
    pub(crate) summed: Option<&'a [&'a Shown]>,
}

impl<'a> Narrowing<'a> {
    /// For a use that may need all of it.
    pub(crate) fn for_reader(reader: &'a str) -> Self {
        Self { reader, ..Self::default() }
    }
}

/// A list of stand-ins, and the same list with no table behind them, which the engine is asked about.
///
/// Until it is bound, `$1` in it is the policy's first claim, and the two keys of a hash follow the last.
pub(crate) struct Definitions {
    dialect: &'static Dialect,
    protection: &'static Protection,
    claim_count: usize,
    names: Vec<String>,
    pub(crate) real: Vec<String>,
    pub(crate) empty: Vec<String>,
    pub(crate) has_gate: bool,
    /// Columns that `*` leaves out of their table, and would not leave out of its stand-in.
    pub(crate) unlisted: Vec<String>,
    pub(crate) filter_trials: Vec<FilterTrialSql>,
    /// The policy's claims that must be whole numbers.
    pub(crate) whole_claims: Vec<usize>,
    /// Whether they are for a statement in which any filter may fail, as in a write on MySQL.
    pub(crate) is_strict: bool,
}

/// A query that fails if a table's filter does, or the SQL that the server itself runs to give its rows.
pub(crate) struct FilterTrialSql {
    /// What has failed if it does.
    pub(crate) subject: String,
    pub(crate) sql: String,
    /// If not, it is run only to be sure, before an error is shown.
    pub(crate) may_fail: bool,
}

impl Definitions {
    fn new(dialect: &'static Dialect, protection: &'static Protection, claim_count: usize) -> Self {
        let (names, real, empty, unlisted, filter_trials) = Default::default();
        Self {
            dialect,
            protection,
            claim_count,
            names,
            real,
            empty,
            has_gate: false,
            unlisted,
            filter_trials,
            whole_claims: Vec::new(),
            is_strict: false,
        }
    }

    pub(crate) fn add(&mut self, name: &str, judged: &Judged, narrowing: Narrowing<'_>) {
        if self.names.iter().any(|known| known == name) {
            return;
        }
        if let Some(filter) = &judged.filter {
            self.whole_claims.extend(&filter.whole_claims);
            for read in &filter.reads {
                self.add(&read.inner_name, read, Narrowing::for_reader(&filter.sql));
            }
        }
        // Not every engine shows this list to a view's query, so that gets one of its own.
        let mut inner = Self::new(self.dialect, self.protection, self.claim_count);
        if let Some(body) = &judged.body {
            for read in &body.reads {
                inner.add(&read.inner_name, read, Narrowing::for_reader(&body.sql));
            }
        }
        self.has_gate |= inner.has_gate;
        self.whole_claims.append(&mut inner.whole_claims);
        self.filter_trials.append(&mut inner.filter_trials);
        let source = format!("{} {}", self.source(judged, &inner.real), narrowing.modifier);
        let columns = narrowing.summed.map_or_else(|| needed_columns(judged, narrowing), <[_]>::to_vec);
        let mut may_fail = false;
        if judged.filter.is_some() || judged.is_ruled_view || judged.is_trusted_view || judged.facts.has_row_security {
            let trial = self.trial(judged, &source, &columns);
            may_fail = trial.may_fail;
            self.filter_trials.push(trial);
        }
        // If a hidden row could fail the query, picking rows first would tell which row that is.
        let comparisons =
            if may_fail || self.is_strict || judged.is_trusted_view { &[] } else { narrowing.comparisons };
        let unlisted = columns.iter().find(|column| judged.facts.unlisted.contains(&column.name));
        self.unlisted.extend(unlisted.map(|column| column.name.clone()));
        let has_telling_mask = columns.iter().any(|column| column.needs_gate());
        let needs_gate = (judged.always_needs_gate || has_telling_mask) && narrowing.summed.is_none();
        let real = match self.protection.gated.filter(|_| needs_gate) {
            Some(gated) => self.gated(gated, judged, &source, &columns, comparisons),
            None => (self.protection.merged)(&self.merged(judged, &source, &columns)),
        };
        let quoted = self.dialect.quoted(name);
        self.real.push(format!("{quoted} AS {real}"));
        self.empty
            .push(format!("{quoted} AS ({})", self.emptied(judged, &self.source(judged, &inner.empty), &columns)));
        self.names.push(name.into());
        self.has_gate |= needs_gate;
    }

    /// An engine may compute a column before the filter has passed its row, so such columns are tried too.
    fn trial(&self, judged: &Judged, source: &str, columns: &[&Shown]) -> FilterTrialSql {
        let mut values = vec!["count(*) AS n".to_owned()];
        for column in columns.iter().filter(|column| judged.facts.may_compute(&column.name)) {
            let text = (self.protection.masks.as_text)(&self.stored_value(judged, column));
            values.push(format!("max(length({text})) AS n{}", values.len()));
        }
        let mut query = format!("SELECT {} FROM {source}", values.join(", "));
        let mut may_fail = judged.is_ruled_view;
        if let Some(filter) = &judged.filter {
            query += &format!(" WHERE {}", filter.sql);
            may_fail |= filter.may_fail || values.len() > 1 || judged.facts.sort == Sort::View;
        }
        let name = judged.facts.name();
        let subject =
            if judged.filter.is_some() { format!("the row filter of {name}") } else { format!("reading {name}") };
        FilterTrialSql { subject, sql: with(&self.real, &query), may_fail }
    }

    /// Hides a relation that cannot be read. It is left out of the empty list, so that the engine reports its use.
    pub(crate) fn hide(&mut self, name: &str) {
        if !self.names.iter().any(|known| known == name) {
            let column = self.dialect.quoted("withheld by policy");
            self.real.push(format!("{} AS (SELECT 1 AS {column} LIMIT 0)", self.dialect.quoted(name)));
            self.names.push(name.into());
        }
    }

    /// Has an open table's name mean that table, whatever the search path is.
    pub(crate) fn pin(&mut self, judged: &Judged) {
        let name = judged.facts.name();
        if !self.names.iter().any(|known| known == name) {
            let definition = format!("{} AS (SELECT * FROM {})", self.dialect.quoted(name), self.source(judged, &[]));
            self.real.push(definition);
            self.names.push(name.into());
        }
    }

    /// The table, or a view's query with the stand-ins that it reads.
    fn source(&self, judged: &Judged, stand_ins: &[String]) -> String {
        let path = self.dialect.quoted_path(&judged.facts.path);
        let name = self.dialect.quoted(judged.facts.name());
        if judged.keeps_order && judged.body.is_none() {
            return format!("(SELECT * FROM {path} {}) AS {name}", self.protection.keeps_inner_order);
        }
        let Some(body) = &judged.body else { return path };
        let query = if body.keeps_places && self.protection.with_names_columns {
            let columns: Vec<_> = judged.facts.columns.iter().map(|(name, _)| self.dialect.quoted(name)).collect();
            let view = format!("sqlmoat_view ({}) AS ({})", columns.join(", "), body.sql);
            with(&[stand_ins, &[view]].concat(), "SELECT * FROM sqlmoat_view")
        } else {
            with(stand_ins, &format!("SELECT {} FROM ({}) AS sqlmoat_view", self.as_declared(judged, body), body.sql))
        };
        format!("({query}) AS {name}")
    }

    /// All of a view's columns, with the types that it declares.
    fn as_declared(&self, view: &Judged, body: &Body) -> String {
        if body.converted.is_empty() {
            return "*".into();
        }
        let value = |column: &Shown| match self.dialect.quoted(&column.name) {
            name if body.converted.contains(&column.name) => format!("CAST({name} AS {}) AS {name}", column.type_name),
            name => name,
        };
        view.columns.iter().map(value).collect::<Vec<_>>().join(", ")
    }

    fn merged(&self, judged: &Judged, source: &str, columns: &[&Shown]) -> String {
        let names: Vec<_> = columns.iter().map(|column| self.dialect.quoted(&column.name)).collect();
        let values = columns.iter().zip(&names).map(|(column, name)| match column.mask {
            Some(_) => format!("{} AS {name}", self.value(judged, column)),
            None => name.clone(),
        });
        let values = if columns.is_empty() { "1 AS sqlmoat_row".into() } else { values.collect::<Vec<_>>().join(", ") };
        match &judged.filter {
            Some(filter) => format!("SELECT {values} FROM {source} WHERE {}", filter.sql),
            None => format!("SELECT {values} FROM {source}"),
        }
    }

    fn gated(
        &self,
        gated: fn(&Gate<'_>) -> String,
        judged: &Judged,
        source: &str,
        columns: &[&Shown],
        asked: &[Comparison],
    ) -> String {
        let mut conditions = Vec::from_iter(judged.filter.as_ref().map(|filter| filter.sql.clone()));
        let mut pinned = Vec::new();
        for comparison in asked {
            let Some(condition) = self.safe_condition(judged, comparison) else { continue };
            conditions.push(condition);
            if comparison.operator == "=" && matches!(comparison.values[..], [Value::Integer(_)]) {
                pinned.push(&comparison.column);
            }
        }
        let key = &judged.relation.key;
        let is_lookup = !key.is_empty() && key.iter().all(|column| pinned.contains(&column));
        let mut given: Vec<_> = columns.iter().map(|column| self.gate_column(judged, column)).collect();
        let sort_key = |column: &GateColumn| (self.protection.sort_key)(&column.name, &column.type_name);
        let tie_breaker = |column: &GateColumn| (self.protection.tie_breaker)(&column.name, &column.type_name);
        let of_key = key.iter().filter_map(|name| columns.iter().position(|column| column.name == *name));
        let order: Vec<_> = if is_lookup || judged.keeps_order || !judged.always_needs_gate {
            Vec::new()
        } else if key.is_empty() {
            given.iter().map(sort_key).chain(given.iter().filter_map(tie_breaker)).collect()
        } else {
            of_key.map(|index| sort_key(&given[index])).collect()
        };
        if given.is_empty() {
            given.push(GateColumn { name: "sqlmoat_row".into(), value: "1".into(), type_name: String::new() });
        }
        gated(&Gate { source, conditions: &conditions, columns: &given, order: &order, is_lookup })
    }

    fn gate_column(&self, judged: &Judged, column: &Shown) -> GateColumn {
        GateColumn {
            name: self.dialect.quoted(&column.name),
            value: self.value(judged, column),
            type_name: self.type_of(column).into(),
        }
    }

    fn type_of<'a>(&self, column: &'a Shown) -> &'a str {
        if column.mask.is_some() { self.protection.masks.text_type } else { &column.type_name }
    }

    /// None unless the column is shown as it is stored, and no row can make the comparison fail.
    fn safe_condition(&self, judged: &Judged, Comparison { column, operator, values }: &Comparison) -> Option<String> {
        let column =
            judged.columns.iter().find(|own| own.name == *column && own.mask.is_none() && judged.body.is_none())?;
        if judged.filter.is_some() && judged.facts.may_compute(&column.name) {
            return None;
        }
        let constant = |value: &Value| match comparable(self.protection, &judged.facts, column, value)? {
            Value::Integer(number) => Some(format!("({number})")),
            Value::Text(text) => self.dialect.string(&text).ok(),
            _ => None,
        };
        let name = self.dialect.quoted(&column.name);
        let constants = values.iter().map(constant).collect::<Option<Vec<_>>>()?;
        match (operator.as_str(), constants.as_slice()) {
            ("=" | "<" | "<=" | ">" | ">=", [only]) => Some(format!("{name} {operator} {only}")),
            ("=", [_, _, ..]) => Some(format!("{name} IN ({})", constants.join(", "))),
            _ => None,
        }
    }

    fn value(&self, judged: &Judged, column: &Shown) -> String {
        let stored = self.stored_value(judged, column);
        let masks = &self.protection.masks;
        let is_bytes = is_in(BYTE_TYPES, &type_family(&column.type_name));
        let is_like_bytes = is_bytes || is_in(BYTE_LIKE_TYPES, &type_family(&column.type_name));
        let text = masks.bytes_as_text.filter(|_| is_like_bytes).unwrap_or(masks.as_text)(&stored);
        let masked = match (column.mask, masks.hash) {
            (None, _) => return stored,
            (Some(Mask::Null), _) | (Some(Mask::Hash), None) => return format!("CAST(NULL AS {})", masks.text_type),
            (Some(Mask::Hash), Some(hash)) => {
                let bytes = if is_bytes { stored.clone() } else { (hash.bytes_of)(&text) };
                (hash.keyed)(&bytes, &format!("${}", self.claim_count + 1), &format!("${}", self.claim_count + 2))
            }
            (Some(Mask::Redact), _) => (masks.after_stars)("''"),
            (Some(Mask::Last4), _) => (masks.after_stars)(&(masks.last_four)(&text)),
            (Some(Mask::EmailDomain), _) => (masks.after_stars)(&(masks.domain)(&text)),
        };
        let shows_ending = matches!(column.mask, Some(Mask::Last4 | Mask::EmailDomain));
        (masks.like_column)(&masked, &column.type_name, shows_ending.then_some(&stored))
    }

    /// A column that could fail on a hidden row is fetched by the key, once its row has passed the filter.
    fn stored_value(&self, judged: &Judged, column: &Shown) -> String {
        let name = self.dialect.quoted(&column.name);
        if !judged.may_fail_to_read(column) || judged.facts.key.is_empty() {
            return name;
        }
        let table = self.dialect.quoted_path(&judged.facts.path);
        let is_same = |part: &String| format!("sqlmoat_again.{0} = {table}.{0}", self.dialect.quoted(part));
        let is_same_row = judged.facts.key.iter().map(is_same).collect::<Vec<_>>().join(" AND ");
        format!("(SELECT {name} FROM {table} AS sqlmoat_again WHERE {is_same_row})")
    }

    /// A view keeps its body, so that the engine reports what that reads too.
    fn emptied(&self, judged: &Judged, source: &str, columns: &[&Shown]) -> String {
        let value = |column: &&Shown| {
            let name = self.dialect.quoted(&column.name);
            if judged.body.is_some() && column.mask.is_none() {
                name
            } else {
                format!("{} AS {name}", (self.protection.empty_value)(self.type_of(column)))
            }
        };
        let values =
            if columns.is_empty() { "1".into() } else { columns.iter().map(value).collect::<Vec<_>>().join(", ") };
        if judged.body.is_some() { format!("SELECT {values} FROM {source}") } else { format!("SELECT {values}") }
    }
}

/// With a key, the rows are sorted by that, so it is needed too.
fn needed_columns<'j>(judged: &'j Judged, narrowing: Narrowing<'_>) -> Vec<&'j Shown> {
    let Some(words) = narrowing.words.filter(|_| judged.relation.access == Access::Gated) else {
        let is_wanted =
            |column: &&Shown| !judged.facts.unlisted.contains(&column.name) || mentions(narrowing.reader, &column.name);
        return judged.columns.iter().filter(is_wanted).collect();
    };
    // ClickHouse lists the field `x` of a nested column `n` as `n.x`, which SQL writes as two words.
    let is_named = |column: &Shown| {
        let name = fold(&column.name);
        words.iter().any(|word| name.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    let is_in_key = |column: &Shown| judged.relation.key.contains(&column.name);
    if !judged.always_needs_gate && !judged.columns.iter().any(is_named) {
        return Vec::new();
    }
    let mut needed: Vec<_> = judged.columns.iter().filter(|column| is_named(column) || is_in_key(column)).collect();
    // With nothing to sort by, the rows would come in the blocks that they are stored in, among the hidden ones.
    if needed.is_empty() {
        needed.extend(judged.columns.iter().find(|column| !judged.facts.unlisted.contains(&column.name)));
    }
    needed
}

fn with(definitions: &[String], query: &str) -> String {
    if definitions.is_empty() { query.into() } else { format!("WITH {} {query}", definitions.join(", ")) }
}

impl Held {
    pub(crate) fn definitions(&mut self) -> Result<Definitions> {
        Ok(Definitions::new(self.dialect()?, self.protection()?, self.keeper.policy().claims.len()))
    }

    /// Has the engine compile a stand-in with nothing around it. A name in it that is no column could otherwise be
    /// supplied by the agent's query.
    pub(crate) fn try_alone(&mut self, judged: &Judged) -> Result<()> {
        if judged.filter.is_none() && judged.body.is_none() {
            return Ok(());
        }
        let mut definitions = self.definitions()?;
        definitions.add(&judged.inner_name, judged, Narrowing::default());
        let trial =
            self.bound(&with(&definitions.real, &format!("SELECT 1 AS n FROM {} LIMIT 0", judged.inner_name)))?;
        Grid::collect(self.engine.read(&trial, Some(1))?).map(drop)
    }

    /// A statement of our own, with its claims and keys.
    pub(crate) fn bound(&mut self, sql: &str) -> Result<Statement> {
        let mut params = Vec::new();
        let as_constants = self.takes_no_parameters()?;
        let sql = self.bind(sql, &mut params, as_constants)?;
        Ok(Statement { sql: self.whole(sql)?, params })
    }

    /// SQLPad binds none, and nor do some of the Flight SQL servers whose catalog is only the protocol's listing.
    pub(crate) fn takes_no_parameters(&mut self) -> Result<bool> {
        Ok(self.keeper.settings.through_sqlpad || self.protection()?.relations_query.is_none())
    }

    /// SQL that SQLPad, if it is on the way, takes for one statement.
    pub(crate) fn whole(&mut self, sql: String) -> Result<String> {
        if self.keeper.settings.through_sqlpad {
            Ok(sqlmoat_sql::sqlpad::unsplittable(&sql, self.dialect()?, sqlmoat_sql::sqlpad::Place::Alone)?)
        } else {
            Ok(sql)
        }
    }

    /// Adds the claims and keys that `sql` uses to `params`, and numbers them so. Where the engine can take no
    /// parameter, claims are written `as_constants`.
    pub(crate) fn bind(&mut self, sql: &str, params: &mut Vec<Value>, as_constants: bool) -> Result<String> {
        if !sql.contains('$') {
            return Ok(sql.into());
        }
        let dialect = self.dialect()?;
        let policy = self.keeper.policy();
        let mut values = self.call.claims().all(&policy.claims)?;
        values.extend(policy.hash_pads().map(Value::Binary));
        // A list of definitions is no statement, but the lexer does not mind.
        let tokens = Tokens::of_any_length(sql, dialect)?;
        let placeholders = Placeholders::of(&tokens, false)?;
        let mut texts = vec![None; values.len()];
        for &(_, index) in placeholders.all() {
            let value = values
                .get(index)
                .ok_or_else(|| Error::Invalid("a filter has a placeholder that is no claim".into()))?;
            texts[index] = Some(match (texts[index].take(), value) {
                (Some(text), _) => text,
                _ if !as_constants => {
                    params.push(value.clone());
                    format!("${}", params.len())
                }
                (_, Value::Text(text)) => dialect.string(text)?,
                (_, Value::Integer(number)) => format!("({number})"),
                (_, Value::Real(number)) if number.is_finite() => format!("({number:?})"),
                (_, Value::Boolean(truth)) => truth.to_string(),
                _ => {
                    return Err(Error::Refused(
                        "this form of statement cannot read a hashed column. For a PIVOT, list its values with IN"
                            .into(),
                    ));
                }
            });
        }
        Ok(placeholders.rewrite(&tokens, |index| texts[index].clone().unwrap_or_default()))
    }
}
