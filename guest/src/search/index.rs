//! All that a search needs and that does not depend on the question. Making it takes longer than a search does.

use std::cell::RefCell;
use std::rc::Rc;

use super::families::Families;
use super::graph::Graph;
use super::vocabulary::Vocabulary;
use super::{choose, rank};
use crate::catalog::Catalog;
use crate::wit::types::{Error, TableWords};

thread_local! {
    /// The index that was made last, after the edition of its words.
    static LAST: RefCell<Option<(u64, Rc<Index>)>> = const { RefCell::new(None) };
}

pub struct Index {
    pub tables: Rc<[TableWords]>,
    pub families: Families,
    pub graph: Graph,
    vocabulary: Vocabulary,
}

impl Index {
    pub fn of(catalog: &Catalog) -> Result<Rc<Self>, Error> {
        let edition = catalog.words_edition()?;
        // One that is out of date is dropped first, so that the memory never holds two.
        let index = match LAST.take().filter(|(last, _)| Some(*last) == edition) {
            Some((_, index)) => index,
            None => Rc::new(Self::new(catalog.words()?.into())),
        };
        LAST.set(edition.map(|edition| (edition, index.clone())));
        Ok(index)
    }

    fn new(tables: Rc<[TableWords]>) -> Self {
        let families = Families::of(&tables);
        let graph = Graph::of(tables.clone(), &families);
        let vocabulary = Vocabulary::of(&tables, &families);
        Self { tables, families, graph, vocabulary }
    }

    /// The places of the tables that a question needs, best first.
    pub fn find(&self, question: &str) -> Vec<usize> {
        choose::choose(&rank::rank(&self.tables, &self.vocabulary, question), &self.graph)
    }
}
