//! The words of a whole catalog, kept between searches, since describing thousands of tables is slow.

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
pub struct Lexicon(Mutex<Vec<Arc<Kept>>>);

struct Kept {
    scope: Scope,
    claims: Vec<Value>,
    state: State,
    read: Instant,
    words: Vec<TableWords>,
}

#[derive(PartialEq)]
enum State {
    Version(u64),
    Tables(Vec<TableEntry>),
}

impl Lexicon {
    /// `claims` are the caller's values for those that the source binds. `annotate` adds what the operator says of a table.
    pub fn words(
        &self,
        connection: &mut dyn Connection,
        scope: &Scope,
        claims: &[Value],
        annotate: impl Fn(&mut Table),
    ) -> Result<Vec<TableWords>> {
        let state = match connection.schema_version()? {
            Some(version) => State::Version(version),
            None => State::Tables(connection.tables()?),
        };
        let is_own = |kept: &Kept| kept.scope == *scope && kept.claims == claims;
        let kept = self.kept().iter().find(|kept| is_own(kept)).cloned();
        if let Some(kept) = kept.filter(|kept| {
            kept.state == state && (matches!(state, State::Version(_)) || kept.read.elapsed() < KEPT_FOR)
        }) {
            return Ok(kept.words.clone());
        }
        let entries = if let State::Tables(entries) = &state { entries.clone() } else { connection.tables()? };
        let mut words = Vec::new();
        for entries in entries.chunks(TABLES_PER_REQUEST) {
            let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
            for (entry, table) in entries.iter().zip(connection.describe(&names, Depth::Commented)?) {
                let mut table = table.unwrap_or_else(|_| Table::new(entry.clone(), Vec::new()));
                annotate(&mut table);
                words.push(words_of(entry, table));
            }
        }
        let fresh =
            Kept { scope: scope.clone(), claims: claims.into(), state, read: Instant::now(), words: words.clone() };
        let mut all = self.kept();
        all.retain(|kept| !is_own(kept));
        if all.len() == MAX_KEPT {
            all.remove(0);
        }
        all.push(fresh.into());
        Ok(words)
    }

    /// For after a write.
    pub fn forget(&self) {
        self.kept().clear();
    }

    fn kept(&self) -> MutexGuard<'_, Vec<Arc<Kept>>> {
        locked(&self.0)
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
    use crate::types::{Fact, Statement, TableName, Traits};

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
            let table = Table::new(self.tables()?.remove(0), Vec::new());
            Ok(vec![Ok(Table { comment: Some(self.0.into()), ..table })])
        }
    }

    #[test]
    fn each_set_of_claims_keeps_its_own_words() {
        let lexicon = Lexicon::default();
        let comment = |role: &str, present: &'static str| {
            let words = lexicon.words(&mut AsRole(present), &Scope::DEFAULT, &[Value::Text(role.into())], |_| {});
            words.unwrap().remove(0).comment
        };
        assert_eq!([comment("hr", "pay"), comment("sales", "leads")], ["pay", "leads"]);
        assert_eq!([comment("hr", "changed"), comment("sales", "changed")], ["pay", "leads"]);
        lexicon.forget();
        assert_eq!(comment("hr", "changed"), "changed");
    }
}
