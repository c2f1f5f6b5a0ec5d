//! Recognises a query that only counts and totals one table, such as
//! `SELECT city, count(*) AS n FROM people WHERE age > 30 GROUP BY city`.
//!
//! No expression in it can fail on a row, and with its groups sorted its answer is the same in whatever order the rows
//! come. So it needs no gate, if its columns' types are right. The host decides this, so it goes by tokens alone.

use crate::tree::Operand;
use crate::{Kind, Tokens, is_in};

const AGGREGATES: &str = "avg count max min round sum";

/// A query of that form. Its columns are named in folded case.
#[derive(Debug, Default, PartialEq)]
pub struct Summary {
    /// The place of the table's name.
    pub table: usize,
    /// The columns whose values reach the answer, as groups, totals or extremes.
    pub valued: Vec<String>,
    /// The columns that are only counted, or tested for NULL.
    pub counted: Vec<String>,
    /// Each column that is compared, and the constant.
    pub compared: Vec<(String, Operand)>,
    /// What to insert, and where, to leave no two groups in an order of the engine's choice.
    pub ordering: Option<(usize, String)>,
}

impl Summary {
    /// None for a statement of any other form.
    pub fn of(tokens: &Tokens<'_>) -> Option<Self> {
        Reader { tokens, at: 0, qualifiers: Vec::new(), summary: Self::default() }.query()
    }
}

/// A column, folded and as it is written.
type Column = (String, String);

struct Reader<'a> {
    tokens: &'a Tokens<'a>,
    at: usize,
    qualifiers: Vec<String>,
    summary: Summary,
}

impl Reader<'_> {
    fn query(mut self) -> Option<Summary> {
        self.word("select")?;
        let items = self.list(Self::item)?;
        self.word("from")?;
        self.summary.table = self.at;
        let mut called = self.name()?;
        if self.word("as").is_some() || !is_in("group having limit order where", self.tokens.word(self.at)) {
            called = self.name().unwrap_or(called);
        }
        if self.word("where").is_some() {
            self.conditions()?;
        }
        let mut groups = Vec::new();
        if self.word("group").is_some() {
            self.word("by")?;
            groups = self.list(|reader| match reader.whole() {
                Some(number) => items.get(usize::try_from(number).ok()?.checked_sub(1)?)?.0.clone(),
                None => reader.column(),
            })?;
        }
        if self.word("having").is_some() {
            self.aggregate()?;
            self.operator()?;
            self.whole()?;
        }
        let aliases: Vec<_> = items.iter().filter_map(|(_, alias)| alias.as_ref()).collect();
        let is_group = |name: &String| groups.iter().any(|(group, _)| group == name);
        let is_sorted = self.word("order").is_some();
        if is_sorted {
            self.word("by")?;
            self.list(|reader| reader.sort_key(|name| is_group(name) || aliases.contains(&name)))?;
        }
        if !groups.is_empty() {
            let written: Vec<_> = groups.iter().map(|(_, written)| written.as_str()).collect();
            let start = if is_sorted { "," } else { "ORDER BY" };
            self.summary.ordering = Some((self.at, format!("{start} {}", written.join(", "))));
        }
        if self.word("limit").is_some() {
            self.whole()?;
        }

        // An engine may take a name for an alias or an aggregate, where we took it for the column.
        let is_compared = |name: &String| self.summary.compared.iter().any(|(column, _)| column == name);
        let is_summary = self.at == self.tokens.all().len()
            && items.iter().filter_map(|(column, _)| column.as_ref()).all(|(name, _)| is_group(name))
            && !aliases.iter().any(|alias| is_group(alias) || is_compared(alias))
            && !groups.iter().any(|(name, _)| is_in(AGGREGATES, name))
            && self.qualifiers.iter().all(|qualifier| *qualifier == called);
        self.summary.valued.extend(groups.into_iter().map(|(name, _)| name));
        is_summary.then_some(self.summary)
    }

    /// The column, unless it is an aggregate, and the alias.
    fn item(&mut self) -> Option<(Option<Column>, Option<String>)> {
        let column = if self.tokens.is(self.at + 1, '(') {
            self.aggregate()?;
            None
        } else {
            Some(self.column()?)
        };
        let alias = if self.word("as").is_some() { Some(self.name()?) } else { None };
        Some((column, alias))
    }

    fn aggregate(&mut self) -> Option<()> {
        let function = self.word(AGGREGATES)?;
        self.symbol('(')?;
        match function.as_str() {
            "round" => {
                self.aggregate()?;
                if self.symbol(',').is_some() {
                    self.whole()?;
                }
            }
            "count" if self.symbol('*').is_some() => {}
            "count" => {
                self.word("distinct");
                let (name, _) = self.column()?;
                self.summary.counted.push(name);
            }
            _ => {
                let (name, _) = self.column()?;
                self.summary.valued.push(name);
            }
        }
        self.symbol(')')
    }

    fn conditions(&mut self) -> Option<()> {
        loop {
            self.condition()?;
            if self.word("and or").is_none() {
                return Some(());
            }
        }
    }

    fn condition(&mut self) -> Option<()> {
        let (name, _) = self.column()?;
        let mut constants = Vec::new();
        if self.word("is").is_some() {
            self.word("not");
            self.word("null")?;
            self.summary.counted.push(name.clone());
        } else if self.word("in").is_some() {
            self.symbol('(')?;
            constants = self.list(Self::constant)?;
            self.symbol(')')?;
        } else if self.word("between").is_some() {
            constants.push(self.constant()?);
            self.word("and")?;
            constants.push(self.constant()?);
        } else {
            self.operator()?;
            constants.push(self.constant()?);
        }
        self.summary.compared.extend(constants.into_iter().map(|constant| (name.clone(), constant)));
        Some(())
    }

    fn sort_key(&mut self, is_in_answer: impl Fn(&String) -> bool) -> Option<()> {
        if self.tokens.is(self.at + 1, '(') {
            self.aggregate()?;
        } else if self.whole().is_none() {
            self.column().filter(|(name, _)| is_in_answer(name))?;
        }
        self.word("asc desc");
        Some(())
    }

    fn operator(&mut self) -> Option<()> {
        let start = self.at;
        while "<>=!".chars().any(|mark| self.tokens.is(self.at, mark)) {
            self.at += 1;
        }
        (self.at > start && is_in("= <> != < <= > >=", self.tokens.written(start..self.at))).then_some(())
    }

    fn constant(&mut self) -> Option<Operand> {
        let constant = match self.tokens.kind(self.at)? {
            Kind::Placeholder(_) => Operand::Placeholder(self.at),
            Kind::Text if self.tokens.written(self.at..self.at + 1).starts_with('\'') => {
                Operand::Text(self.tokens.text(self.at)?.into())
            }
            _ => return self.whole().map(Operand::Whole),
        };
        self.at += 1;
        Some(constant)
    }

    fn column(&mut self) -> Option<Column> {
        let start = self.at;
        let mut name = self.name()?;
        if self.symbol('.').is_some() {
            self.qualifiers.push(name);
            name = self.name()?;
        }
        Some((name, self.tokens.written(start..self.at).into()))
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut list = vec![read(self)?];
        while self.symbol(',').is_some() {
            list.push(read(self)?);
        }
        Some(list)
    }

    // Each of these takes one token, or leaves it and gives None.

    fn name(&mut self) -> Option<String> {
        let is_name = self.tokens.kind(self.at) != Some(Kind::Text) && !is_in("all not", self.tokens.word(self.at));
        let name = self.tokens.name(self.at).filter(|_| is_name)?;
        self.at += 1;
        Some(name.into())
    }

    fn word(&mut self, any_of: &str) -> Option<String> {
        let word = Some(self.tokens.word(self.at)).filter(|word| is_in(any_of, word))?;
        self.at += 1;
        Some(word.into())
    }

    fn symbol(&mut self, symbol: char) -> Option<()> {
        self.tokens.is(self.at, symbol).then(|| self.at += 1)
    }

    fn whole(&mut self) -> Option<i64> {
        if self.tokens.kind(self.at) != Some(Kind::Number) {
            return None;
        }
        let number = self.tokens.written(self.at..self.at + 1).parse().ok()?;
        self.at += 1;
        Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::POSTGRESQL;

    fn summary(sql: &str) -> Option<Summary> {
        Summary::of(&Tokens::of(sql, &POSTGRESQL).unwrap())
    }

    #[test]
    fn a_summary_tells_how_it_uses_each_column() {
        let found = summary(
            "SELECT o.City, count(id), round(avg(x), 2) AS m FROM t o WHERE a <> 1 OR b IN ('x') AND c IS NULL \
             GROUP BY 1 HAVING count(*) > 1 ORDER BY m DESC LIMIT 3",
        )
        .unwrap();
        assert_eq!((found.valued, found.counted), (vec!["x".into(), "city".into()], vec!["id".into(), "c".into()]));
        assert_eq!(found.compared, [("a".into(), Operand::Whole(1)), ("b".into(), Operand::Text("x".into()))]);
        assert_eq!(found.ordering.unwrap().1, ", o.City");
        assert_eq!(summary("SELECT count(*) FROM t").unwrap().ordering, None);
        assert_eq!(summary("SELECT a FROM t GROUP BY a").unwrap().ordering, Some((7, "ORDER BY a".into())));
    }

    #[test]
    fn what_can_fail_on_a_row_or_follow_their_order_is_no_summary() {
        for sql in [
            "SELECT a FROM t",
            "SELECT a, b FROM t GROUP BY a",
            "SELECT sum(1 / a) FROM t",
            "SELECT array_agg(a) FROM t",
            "SELECT count(*) OVER () FROM t",
            "SELECT count(*) FROM t, u",
            "SELECT count(*) FROM t x(a, b) WHERE a = 1",
            "SELECT count(*) FROM t WHERE a = b",
            "SELECT count(*) FROM t WHERE a = 1.5",
            "SELECT count(*) FROM t WHERE a = x'00'",
            "SELECT count(*) FROM t WHERE a = '1'::int",
            "SELECT count(*) FROM t WHERE a << 1",
            "SELECT count(*) FROM t WHERE a.b = 1",
            "SELECT a AS b FROM t WHERE b = 1 GROUP BY a",
            "SELECT count(*) AS a FROM t GROUP BY a",
            "SELECT a FROM t GROUP BY a ORDER BY b",
            "SELECT a FROM t GROUP BY a LIMIT 1 OFFSET 1",
        ] {
            assert_eq!(summary(sql), None, "{sql}");
        }
    }
}
