//! How a gate reaches rows. The choice rests on the schema alone, since statistics count hidden rows.

use rusqlite::vtab::{IndexConstraintOp as Op, IndexInfo};

use super::protected::{Index, Protected};
use super::quote;

/// What the planner is told of a table's size.
const ASSUMED_ROWS: f64 = 1e6;

/// A search of one index.
pub(super) struct Path {
    index: usize,
    /// Comparisons, which cannot fail and so may run before the filter: the index's column, and the operator.
    pub(super) bounds: Vec<(usize, &'static str)>,
    /// A bit for each column that is read. The last stands for all that follow.
    used: u64,
}

const OPERATORS: [(Op, &str); 5] = [
    (Op::SQLITE_INDEX_CONSTRAINT_EQ, "="),
    (Op::SQLITE_INDEX_CONSTRAINT_GT, ">"),
    (Op::SQLITE_INDEX_CONSTRAINT_GE, ">="),
    (Op::SQLITE_INDEX_CONSTRAINT_LT, "<"),
    (Op::SQLITE_INDEX_CONSTRAINT_LE, "<="),
];

struct Offer {
    /// Each bound, after its place among the planner's constraints.
    bounds: Vec<(usize, (usize, &'static str))>,
    rows: f64,
}

impl Path {
    /// Answers the planner, which goes on checking every constraint itself.
    pub(super) fn choose(table: &Protected, info: &mut IndexInfo) -> rusqlite::Result<()> {
        let offers = table.indexes.iter().map(|index| offer(table, index, info)).enumerate();
        let (index, best) = offers.min_by(|(_, a), (_, b)| a.rows.total_cmp(&b.rows)).expect("the table is one");
        let mut text = format!("{index} {:x}", info.col_used());
        for (argument, (constraint, (column, operator))) in best.bounds.into_iter().enumerate() {
            info.constraint_usage(constraint).set_argv_index(argument as i32 + 1);
            text += &format!(" {column} {operator}");
        }
        info.set_estimated_rows(best.rows as i64);
        info.set_estimated_cost(best.rows + 5.0);
        info.set_idx_str(&text)
    }

    /// Reads what [`Self::choose`] wrote.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let index = words.next()?.parse().ok()?;
        let used = u64::from_str_radix(words.next()?, 16).ok()?;
        let bound = || {
            let column = words.next()?.parse().ok()?;
            let operator = words.next()?;
            Some((column, OPERATORS.iter().find(|(_, known)| *known == operator)?.1))
        };
        Some(Self { index, used, bounds: std::iter::from_fn(bound).collect() })
    }

    pub(super) fn is_on_numbers(&self, table: &Protected, (column, _): (usize, &str)) -> bool {
        table.shown[table.indexes[self.index].columns[column].0].holds_numbers()
    }

    /// Where a shown column is in the result of [`Self::sql`].
    pub(super) fn position(&self, column: usize) -> usize {
        (self.used & ((1 << column.min(63)) - 1)).count_ones() as usize + column.saturating_sub(63)
    }

    pub(super) fn uses(&self, column: usize) -> bool {
        self.used >> column.min(63) & 1 == 1
    }

    /// Selects the columns that are read, then the key.
    pub(super) fn sql(&self, table: &Protected) -> String {
        self.search(table, &self.values(table), &table.condition())
    }

    /// Selects the key of each row within the bounds, whether it is permitted or not, in the order of [`Self::sql`].
    pub(super) fn keys_sql(&self, table: &Protected) -> String {
        self.search(table, &table.key.join(", "), "1")
    }

    /// Like [`Self::sql`], for the one row whose key is given.
    pub(super) fn row_sql(&self, table: &Protected) -> String {
        table.select_by_key(&self.values(table))
    }

    fn values(&self, table: &Protected) -> String {
        let used = table.shown.iter().enumerate().filter(|(column, _)| self.uses(*column));
        let values: Vec<_> = used.map(|(_, shown)| shown.value()).chain(table.key.iter().cloned()).collect();
        values.join(", ")
    }

    fn search(&self, table: &Protected, values: &str, condition: &str) -> String {
        let index = &table.indexes[self.index];
        let mut sql = format!("SELECT {values} FROM {} {} WHERE {condition}", table.real_name(), index.clause);
        for (column, operator) in &self.bounds {
            let (place, collation) = &index.columns[*column];
            sql += &format!(" AND {} {operator} ? COLLATE {}", table.shown[*place].value(), quote(collation));
        }
        if table.key_is_protected {
            let order = table.shown.iter().map(|shown| sort_keys(&shown.value()));
            sql += &format!(" ORDER BY {}", order.collect::<Vec<_>>().join(", "));
        }
        sql
    }
}

/// Equalities on the leading columns, then a range on the next.
fn offer(table: &Protected, index: &Index, info: &IndexInfo) -> Offer {
    let mut offer = Offer { bounds: Vec::new(), rows: ASSUMED_ROWS };
    for (column, (place, collation)) in index.columns.iter().enumerate() {
        // SQLite would give the values of an IN one by one, without the affinity and the collation of its subquery.
        let takes_in = table.shown[*place].holds_numbers();
        let find = |operators: &[(Op, &'static str)]| {
            info.constraints().enumerate().find_map(|(at, constraint)| {
                let (_, operator) = operators.iter().find(|(known, _)| *known == constraint.operator())?;
                let fits = constraint.is_usable()
                    && constraint.column() == *place as i32
                    && (takes_in || info.is_in_constraint(at).is_ok_and(|is_in| !is_in))
                    && info.collation(at).is_ok_and(|used| used.eq_ignore_ascii_case(collation));
                fits.then_some((at, (column, *operator)))
            })
        };
        let Some(equality) = find(&OPERATORS[..1]) else {
            for bound in [&OPERATORS[1..3], &OPERATORS[3..]].into_iter().filter_map(find) {
                offer.bounds.push(bound);
                offer.rows /= 4.0;
            }
            offer.rows = offer.rows.max(2.0);
            break;
        };
        offer.bounds.push(equality);
        offer.rows =
            if index.unique && column + 1 == index.columns.len() { 1.0 } else { 20.0 / (column + 1) as f64 + 2.0 };
    }
    offer
}

/// These also tell apart values that compare as equal: 1 and 1.0 by their type, 0.0 and -0.0 by their inverse.
fn sort_keys(value: &str) -> String {
    format!("{value} COLLATE BINARY, CASE typeof({value}) WHEN 'real' THEN pow({value}, -1) END")
}
