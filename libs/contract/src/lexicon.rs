//! The words of a whole catalog, kept between searches, since describing thousands of tables is slow.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::types::{ColumnType, Depth, Scope, Table, TableEntry, TableWords, Value};
use crate::{Connection, Result, locked};

/// For an engine that cannot say whether its schema has changed. A new or dropped table shows at once.
const KEPT_FOR: Duration = Duration::from_secs(30);
const TABLES_PER_REQUEST: usize = 1000;
/// Beyond this many sorts of caller, the oldest one's words are dropped.
const MAX_KEPT: usize = 16;

/// One source's words, apart for each scope and each set of claims, since a claim can choose the caller's role.
#[derive(Default)]
pub struct Lexicon(Mutex<Vec<Arc<Edition>>>);

/// The words as they were read at one time.
#[derive(Clone)]
pub struct Edition {
    /// No other edition in this process has it.
    pub number: u64,
    /// For each table, in the order of the list.
    pub words: Vec<TableWords>,
    scope: Scope,
    claims: Vec<Value>,
    state: State,
    read: Instant,
    /// The places in `words` of the tables that could not be described. Such a table is found by its name alone,
    /// and the next search tries it again.
    undescribed: Vec<usize>,
}

#[derive(Clone, PartialEq)]
enum State {
    Version(u64),
    Tables(Vec<TableEntry>),
}

impl Lexicon {
    /// `claims` are the caller's values for those that the source binds. `annotate` adds what the operator says of a table.
    pub fn current(
        &self,
        connection: &mut dyn Connection,
        scope: &Scope,
        claims: &[Value],
        annotate: impl Fn(&mut Table),
    ) -> Result<Arc<Edition>> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let state = match connection.schema_version()? {
            Some(version) => State::Version(version),
            None => State::Tables(connection.tables()?),
        };
        let is_own = |kept: &Edition| kept.scope == *scope && kept.claims == claims;
        let kept = self.kept().iter().find(|kept| is_own(kept)).cloned();
        let is_current = |kept: &Edition| {
            kept.state == state && (matches!(state, State::Version(_)) || kept.read.elapsed() < KEPT_FOR)
        };
        let mut fresh = match kept.filter(|kept| is_current(kept)) {
            Some(kept) if kept.undescribed.is_empty() => return Ok(kept),
            Some(kept) => Edition::clone(&kept),
            None => {
                let entries =
                    if let State::Tables(entries) = &state { entries.clone() } else { connection.tables()? };
                let words =
                    entries.iter().map(|entry| words_of(entry, Table::new(entry.clone(), Vec::new()))).collect();
                let undescribed = (0..entries.len()).collect();
                let scope = scope.clone();
                Edition { number: 0, words, scope, claims: claims.into(), state, read: Instant::now(), undescribed }
            }
        };
        let began = Instant::now();
        fresh.describe_the_rest(connection, annotate)?;
        // The time that describing takes is not taken from the time for which its words are kept.
        fresh.read += began.elapsed();
        fresh.number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let fresh = Arc::new(fresh);
        let mut all = self.kept();
        all.retain(|kept| !is_own(kept));
        if all.len() == MAX_KEPT {
            all.remove(0);
        }
        all.push(fresh.clone());
        Ok(fresh)
    }

    /// For after a write.
    pub fn forget(&self) {
        self.kept().clear();
    }

    fn kept(&self) -> MutexGuard<'_, Vec<Arc<Edition>>> {
        locked(&self.0)
    }
}

impl Edition {
    fn describe_the_rest(&mut self, connection: &mut dyn Connection, annotate: impl Fn(&mut Table)) -> Result<()> {
        for places in std::mem::take(&mut self.undescribed).chunks(TABLES_PER_REQUEST) {
            let names: Vec<_> = places.iter().map(|place| self.words[*place].entry.name.clone()).collect();
            for (&place, described) in places.iter().zip(connection.describe(&names, Depth::Commented)?) {
                let entry = &self.words[place].entry;
                let mut table = match described {
                    Ok(table) => table,
                    Err(_) => {
                        self.undescribed.push(place);
                        Table::new(entry.clone(), Vec::new())
                    }
                };
                annotate(&mut table);
                self.words[place] = words_of(entry, table);
            }
        }
        Ok(())
    }
}

fn words_of(entry: &TableEntry, table: Table) -> TableWords {
    let names: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
    let mut details: Vec<_> = table.columns.iter().filter_map(|column| column.comment.as_deref()).collect();
    let types = table.columns.iter().map(|column| match &column.data_type {
        ColumnType::Declared(name) | ColumnType::Arrow(name) => name,
    });
    let checks = table.constraints.iter().filter(|rule| rule.kind == "CHECK").map(|rule| &rule.sql);
    // The labels of enums, and the values that a check allows, stand between quotes.
    details.extend(types.chain(checks).flat_map(|sql| sql.split('\'').skip(1).step_by(2)));
    details.extend(table.metrics.iter().filter_map(|metric| metric.description.as_deref()));
    let metrics = table.metrics.iter().flat_map(|metric| [&metric.name].into_iter().chain(&metric.synonyms));
    TableWords {
        entry: entry.clone(),
        comment: table.comment.iter().chain(metrics).map(String::as_str).collect::<Vec<_>>().join(" "),
        columns: names.join("\t"),
        column_comments: details.join(" "),
        foreign_keys: table.foreign_keys,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rows;
    use crate::types::{Error, Fact, Statement, TableName, Traits};

    /// A role for which the table cannot be described.
    const FAILING: &str = "failing";

    /// Every role lists the same table, and has its own comment on it.
    struct AsRole(&'static str);

    impl Connection for AsRole {
        fn traits(&mut self) -> Result<Traits> {
            unreachable!()
        }

        fn about(&mut self) -> Result<Vec<Fact>> {
            unreachable!()
        }

        fn read(&mut self, _: &Statement, _: Option<u32>) -> Result<Box<dyn Rows>> {
            unreachable!()
        }

        fn tables(&mut self) -> Result<Vec<TableEntry>> {
            Ok(vec![TableEntry { name: TableName::bare("t".to_owned()), view: false }])
        }

        fn describe(&mut self, _: &[TableName], _: Depth) -> Result<Vec<Result<Table>>> {
            if self.0 == FAILING {
                return Ok(vec![Err(Error::Invalid("it is being written".into()))]);
            }
            let table = Table::new(self.tables()?.remove(0), Vec::new());
            Ok(vec![Ok(Table { comment: Some(self.0.into()), ..table })])
        }
    }

    #[test]
    fn each_set_of_claims_keeps_its_own_words() {
        let lexicon = Lexicon::default();
        let comment = |role: &str, present: &'static str| {
            let edition = lexicon.current(&mut AsRole(present), &Scope::DEFAULT, &[Value::Text(role.into())], |_| {});
            edition.unwrap().words[0].comment.clone()
        };
        assert_eq!([comment("hr", "pay"), comment("sales", "leads")], ["pay", "leads"]);
        assert_eq!([comment("hr", "changed"), comment("sales", "changed")], ["pay", "leads"]);
        lexicon.forget();
        assert_eq!(comment("hr", "changed"), "changed");
    }

    #[test]
    fn a_table_that_could_not_be_described_is_tried_again() {
        let lexicon = Lexicon::default();
        let current = |present| lexicon.current(&mut AsRole(present), &Scope::DEFAULT, &[], |_| {}).unwrap();
        let first = current(FAILING);
        assert_eq!(first.words[0].entry.name.name, "t");
        let second = current("pay");
        assert_eq!(second.words[0].comment, "pay");
        assert_ne!(second.number, first.number);
        assert_eq!(current(FAILING).number, second.number, "once it is described, it is kept");
    }
}
