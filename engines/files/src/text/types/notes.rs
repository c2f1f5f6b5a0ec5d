//! Says why a doubtful column was read as it was, and how to read it the other way.

use serde_json::json;

use super::kind::Kind;
use super::time::Order;
use super::{Leaf, Members, Rules, Shape};
use crate::options::DecimalMark;
use crate::tables::Note;
use crate::text::origin::Origin;

impl Rules {
    pub(in crate::text) fn notes(&self, members: &Members) -> Vec<Note> {
        let Some(origin) = &self.origin else { return Vec::new() };
        let leaves = || {
            members
                .iter()
                .filter_map(|(name, shape)| if let Shape::Leaf(leaf) = shape { Some((name, leaf)) } else { None })
        };
        let has_marks = leaves().any(|(_, leaf)| leaf.kind().evident_mark().is_some());
        let note = |(name, leaf): (&String, &Leaf)| {
            let doubt = self.doubt(name, leaf, has_marks, origin)?;
            Some(Note { column: Some(name.clone()), text: format!("{}: the column {name} {doubt}.", origin.name) })
        };
        leaves().filter_map(note).collect()
    }

    /// `has_marks` says that some column shows the file's decimal mark.
    fn doubt(&self, name: &str, leaf: &Leaf, has_marks: bool, origin: &Origin) -> Option<String> {
        let with_mark = |mark: &str| origin.sql(json!({"decimal": mark}));
        let with_type = |wanted: &str| origin.sql(json!({"types": {name: wanted}}));
        let habits = &leaf.habits;
        let kept = self.words(leaf.markers & !leaf.null_markers);
        Some(match (leaf.kind(), &leaf.misfit, &habits.versions) {
            (Kind::Time(Order::Either, _), ..) => format!(
                "is text: its dates could be day-first or month-first. Use {}, or 'mdy'",
                origin.sql(json!({"date_order": "dmy"}))
            ),
            (Kind::ShortYear, ..) => {
                "is text: its years have two digits, so the century is not known. Use strptime with a format".into()
            }
            (Kind::EitherMark(DecimalMark::Comma), ..) => format!(
                "is text: its commas could mark decimals or thousands. Use {} for decimals, or '.' for thousands",
                with_mark(",")
            ),
            (Kind::EitherMark(DecimalMark::Point), ..) if habits.semicolons && !has_marks => {
                format!("has points that are read as decimal marks. If they group thousands, use {}", with_mark(","))
            }
            (Kind::Number(..), ..) if habits.guessed_thousands => {
                format!("has points that are read as grouping thousands. If they mark decimals, use {}", with_mark("."))
            }
            (Kind::Number(..), _, Some((short, long))) => format!(
                "has {short} and {long}, which are read as numbers. If they are versions or codes, use {}",
                with_type("text")
            ),
            (Kind::Text, Some((value, place)), _) => format!(
                "is text because of \"{value}\" ({place}). Clean it with replace, or skip such values with TRY_CAST"
            ),
            (Kind::Text, _, Some((short, long))) if habits.text_cells => format!(
                "is text, as its cells are, so that {short} and {long} keep their digits. For numbers, use {}",
                with_type("double")
            ),
            (Kind::Text, ..) if habits.only_plus => format!(
                "is text: each value has a plus, as dialling codes do. For numbers, use {}",
                with_type("integer")
            ),
            (Kind::Text, ..) => {
                format!("holds \"{}\", kept as text since it may be a real value. nullif makes it NULL", kept.first()?)
            }
            _ => return None,
        })
    }
}
