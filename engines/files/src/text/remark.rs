//! What a reader has to say about a file as a whole, and not about one column.

use crate::tables::Note;

/// A folder of many files may have the same thing to say about each.
const MAX_FILES_A_TOPIC: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Topic {
    Delimiter,
    Titles,
    Header,
    Units,
    SecondTable,
    ShortRow,
    LongRow,
    Footer,
    Total,
    Records,
    Sheets,
    ExcelTable,
    Formula,
    MergedNumber,
    StrayCell,
}

#[derive(Clone)]
pub(super) struct Remark {
    topic: Topic,
    /// The file or sheet.
    source: String,
    text: String,
}

impl Remark {
    pub(super) fn new(topic: Topic, source: &str, text: String) -> Self {
        Self { topic, source: source.into(), text }
    }

    pub(super) fn note(&self) -> Note {
        Note { column: None, text: self.text.clone() }
    }

    /// Whether it tells of a guess that left lines out, or put values in columns that may not be theirs.
    pub(super) fn doubts_rows(&self) -> bool {
        use Topic::*;
        matches!(self.topic, Units | SecondTable | ShortRow | LongRow | Footer | StrayCell | Formula)
    }

    pub(super) fn shares_topic_with(&self, other: &Self) -> bool {
        self.topic == other.topic
    }
}

/// The first remark on each topic, for a few files.
pub(super) fn few<'a>(remarks: impl Iterator<Item = &'a Remark>) -> Vec<Remark> {
    let mut kept: Vec<Remark> = Vec::new();
    for remark in remarks {
        let alike = || kept.iter().filter(|other| other.topic == remark.topic);
        if alike().count() < MAX_FILES_A_TOPIC && alike().all(|other| other.source != remark.source) {
            kept.push(remark.clone());
        }
    }
    kept
}
