//! Finds each column's type from all of its values, and never changes a value to make it fit.

mod habits;
mod kind;
mod leaf;
mod notes;
mod number;
mod rules;
#[cfg(test)]
mod tests;
mod time;

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indexmap::IndexMap;

use self::kind::{Kind, Kinds};
pub(super) use self::leaf::Leaf;
pub(super) use self::rules::{Rules, is_marker};
use crate::options::DecimalMark;

/// What is known of a column so far. More values only ever widen it.
#[derive(Clone)]
pub(super) enum Shape {
    Leaf(Leaf),
    List(Box<Shape>),
    Struct(Members),
}

pub(super) type Members = IndexMap<String, Shape>;

impl Shape {
    /// Gives up any structure.
    pub(super) fn leaf(&mut self) -> &mut Leaf {
        match self {
            Self::Leaf(leaf) => leaf,
            nested => {
                *nested = Self::Leaf(Leaf::new(Kinds::of(|kind| kind == Kind::Text)));
                nested.leaf()
            }
        }
    }

    /// Whether it has held nothing but NULL.
    pub(super) fn is_blank(&self) -> bool {
        matches!(self, Self::Leaf(leaf) if leaf.kind() == Kind::Empty)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Leaf(ours), Self::Leaf(theirs)) => ours.merge(theirs),
            (Self::List(ours), Self::List(theirs)) => ours.merge(theirs),
            (Self::Struct(ours), Self::Struct(theirs)) => {
                for (name, shape) in theirs {
                    ours.entry(name.clone()).and_modify(|known| known.merge(shape)).or_insert_with(|| shape.clone());
                }
            }
            _ if other.is_blank() => {}
            (ours, _) if ours.is_blank() => *self = other.clone(),
            (ours, _) => *ours.leaf() = Leaf::new(Kinds::of(|kind| kind == Kind::Text)),
        }
    }

    /// Whether values read with this shape are those that `last` would give.
    pub(super) fn fits(&self, last: &Self) -> bool {
        match (self, last) {
            // A word such as NA was taken for NULL, which in text it may not be.
            (Self::Leaf(leaf), _) if self.is_blank() => {
                leaf.markers == 0 || last.data_type() != DataType::Utf8 || last.is_blank()
            }
            _ => self.reads_like(last),
        }
    }

    fn reads_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(ours), Self::Leaf(theirs)) => {
                ours.kind() == theirs.kind() && self.data_type() == other.data_type()
            }
            (Self::List(ours), Self::List(theirs)) => ours.reads_like(theirs),
            (Self::Struct(ours), Self::Struct(theirs)) => {
                ours.keys().eq(theirs.keys())
                    && ours.values().zip(theirs.values()).all(|(ours, theirs)| ours.reads_like(theirs))
            }
            _ => false,
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Leaf(leaf) => leaf.data_type(),
            Self::List(item) => DataType::new_list(item.data_type(), true),
            Self::Struct(members) => DataType::Struct(schema(members).fields().clone()),
        }
    }
}

pub(super) fn schema(members: &Members) -> SchemaRef {
    Arc::new(Schema::new(
        members.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect::<Vec<_>>(),
    ))
}

/// Whether text is a number or a date, as a column's name seldom is.
pub(super) fn looks_like_data(text: &str) -> bool {
    let text = text.trim();
    is_value(text) || (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_value(text: &str) -> bool {
    let fits = |kind: Kind| Leaf::new(Kinds::ALL).read_as(kind, &[Some(text)], &[]).is_ok();
    text.contains(|letter: char| letter.is_ascii_digit()) && Kinds::of(Kind::is_value).iter().any(fits)
}

/// The number that text stands for with this decimal mark, perhaps rounded.
pub(super) fn approximate_with(text: &str, mark: DecimalMark) -> Option<f64> {
    number::double(text.trim(), mark, true)
}

/// The same with either mark.
pub(super) fn approximate(text: &str) -> Option<f64> {
    approximate_with(text, DecimalMark::Point).or_else(|| approximate_with(text, DecimalMark::Comma))
}

/// The values of a partition column, in the narrowest type that holds them all. An empty one is NULL.
pub(crate) fn typed_array(values: &[String]) -> ArrayRef {
    let cells: Vec<_> = values.iter().map(|value| Some(value.as_str()).filter(|value| !value.is_empty())).collect();
    let rules = Rules::default();
    rules.any_leaf().read(&cells, &rules, |_| String::new()).expect("anything is text")
}
