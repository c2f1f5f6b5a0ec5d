//! What holds for a whole table: the operator's options, and what one column shows about another.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_select::nullif::nullif;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::kind::{Kind, Kinds};
use super::time::Order;
use super::{Leaf, Members, Shape};
use crate::Context;
use crate::catalog::Location;
use crate::format::Format;
use crate::options::{ColumnType, DateOrder, DecimalMark, FileOptions};
use crate::text::origin::Origin;

/// Words that mean NULL among numbers and dates. In text they may be real values.
const MARKERS: [&str; 12] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "NaN", "nan", "None", "<NA>", "-"];

pub(in crate::text) fn is_marker(text: &str) -> bool {
    MARKERS.contains(&text.trim())
}

#[derive(Default)]
pub(in crate::text) struct Rules {
    pub(super) markers: Vec<String>,
    markers_configured: bool,
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
    types: BTreeMap<String, ColumnType>,
    as_text: Vec<String>,
    /// The type of a column for which none is configured, if it is not to be worked out.
    assumed: Option<ColumnType>,
    has_durations: bool,
    /// See [`Location::is_survey`].
    pub(in crate::text) is_survey: bool,
    /// How notes name the table.
    pub(super) origin: Option<Origin>,
}

impl Rules {
    pub(in crate::text) fn new(context: &Context, location: &Location) -> Self {
        let mut options = location.options_for(context, &location.paths[0]);
        if location.is_survey {
            return Self { is_survey: true, ..Self::for_format(options, location.format) };
        }
        if location.filter.is_some() {
            options.nulls.get_or_insert_default();
            options.decimal.get_or_insert(DecimalMark::Point);
        }
        let assumed = location.filter.is_some().then_some(ColumnType::Text);
        let origin = Some(Origin::of_table(location));
        Self { as_text: location.as_text.clone(), assumed, origin, ..Self::for_format(options, location.format) }
    }

    pub(super) fn for_format(options: FileOptions, format: Format) -> Self {
        let usual: &[&str] = if format == Format::Json { &[] } else { &MARKERS };
        Self {
            markers_configured: options.nulls.is_some(),
            markers: options.nulls.unwrap_or_else(|| usual.iter().map(|marker| marker.to_string()).collect()),
            mark: match format {
                Format::Csv => options.decimal,
                // A sheet's own numbers have points, so a comma can hold only for some of its columns.
                Format::Xlsx => options.decimal.filter(|mark| *mark == DecimalMark::Point),
                _ => Some(DecimalMark::Point),
            },
            order: options.date_order,
            types: options.types,
            as_text: Vec::new(),
            assumed: None,
            has_durations: format == Format::Xlsx,
            is_survey: false,
            origin: None,
        }
    }

    pub(in crate::text) fn typed_columns(&self) -> impl Iterator<Item = &String> {
        self.types.keys()
    }

    pub(in crate::text) fn any_leaf(&self) -> Leaf {
        Leaf::new(Kinds::of(|kind| {
            (kind != Kind::Duration || self.has_durations)
                && self.mark.is_none_or(|mark| kind.allowed_with_mark(mark))
                && self.order.is_none_or(|order| kind.allowed_with_order(order))
        }))
    }

    pub(in crate::text) fn first_shape(&self, column: &str) -> Shape {
        let mut leaf = self.any_leaf();
        let is_text = self.as_text.iter().any(|name| name.eq_ignore_ascii_case(column));
        let in_any_case =
            || self.types.iter().find(|(name, _)| name.eq_ignore_ascii_case(column)).map(|(_, wanted)| wanted);
        let configured = self.types.get(column).or_else(in_any_case);
        let wanted = if is_text { Some(&ColumnType::Text) } else { configured.or(self.assumed.as_ref()) };
        if let Some(&wanted) = wanted {
            // Otherwise 1.234 would become the integer 1234.
            let mark = match self.mark {
                None if wanted == ColumnType::Integer => Some(DecimalMark::Point),
                mark => mark,
            };
            leaf.kinds =
                leaf.kinds.only(|kind| kind.gives(wanted) && mark.is_none_or(|mark| kind.allowed_with_mark(mark)));
            leaf.forced = true;
        }
        Shape::Leaf(leaf)
    }

    /// Decides what a column leaves open by what the others all agree on.
    pub(in crate::text) fn settle(&self, members: &mut Members) {
        let mut leaves: Vec<_> = members
            .values_mut()
            .filter_map(|shape| if let Shape::Leaf(leaf) = shape { Some(leaf) } else { None })
            .collect();
        let kinds = || leaves.iter().map(|leaf| leaf.kind());
        let mark = agreed(kinds().filter_map(Kind::evident_mark));
        let has_marks = kinds().any(|kind| kind.evident_mark().is_some());
        let dotted_dates = leaves.iter().any(|leaf| leaf.habits.dotted_dates && leaf.kind().is_value());
        let order = agreed(
            kinds().filter_map(|kind| if let Kind::Time(Order::Known(order), _) = kind { Some(order) } else { None }),
        );
        let in_use = leaves
            .iter()
            .filter(|leaf| leaf.kind().is_value() || leaf.kind() == Kind::Boolean)
            .fold(0, |all, leaf| all | leaf.markers);
        for leaf in &mut leaves {
            leaf.kinds = match (leaf.kind(), mark, order) {
                (Kind::EitherMark(own), Some(mark), _) if (own, mark) != (DecimalMark::Point, DecimalMark::Point) => {
                    leaf.kinds.only(|kind| kind.allowed_with_mark(mark))
                }
                // Where fields end with semicolons and dates have dots, a point most often groups thousands.
                (Kind::EitherMark(DecimalMark::Point), ..) if leaf.habits.semicolons && dotted_dates && !has_marks => {
                    leaf.habits.guessed_thousands = true;
                    leaf.kinds.only(|kind| kind.allowed_with_mark(DecimalMark::Comma))
                }
                (Kind::Integer, ..) if !leaf.habits.not_all_plus && !leaf.forced => {
                    leaf.habits.only_plus = true;
                    leaf.kinds.only(|kind| kind == Kind::Text)
                }
                (Kind::Number(..), ..) if leaf.habits.text_cells && leaf.habits.versions.is_some() => {
                    leaf.kinds.only(|kind| kind == Kind::Text)
                }
                (Kind::Time(Order::Either, _), _, Some(order)) => {
                    leaf.kinds.only(|kind| kind.allowed_with_order(order))
                }
                (Kind::Empty, ..) if leaf.markers & !in_use != 0 && !self.markers_configured => {
                    leaf.kinds.only(|kind| kind == Kind::Text)
                }
                _ => leaf.kinds,
            };
            leaf.null_markers = match leaf.kind() {
                Kind::Text if !self.markers_configured => {
                    if leaf.only_codes {
                        0
                    } else {
                        in_use
                    }
                }
                _ => u32::MAX,
            };
        }
    }

    /// Reads cells with a shape that is settled. One that does not fit it is NULL.
    pub(in crate::text) fn read_settled(&self, shape: &Shape, mut cells: Vec<Option<&str>>) -> Result<ArrayRef> {
        let leaf = shape.clone().leaf().clone();
        let read = |cells: &[Option<&str>]| leaf.clone().read_as(leaf.kind(), cells, &self.markers);
        let array = read(&cells).or_else(|_| {
            for cell in cells.iter_mut() {
                if read(&[*cell]).is_err() {
                    *cell = None;
                }
            }
            read(&cells)
        });
        let array = array.map_err(|_| Error::Invalid("a column's values do not share a type".into()))?;
        self.finish(shape, &arrow_cast::cast(&array, &leaf.data_type())?)
    }

    /// Makes NULL of the words that mean it in a column of text.
    pub(in crate::text) fn finish(&self, shape: &Shape, array: &ArrayRef) -> Result<ArrayRef> {
        let (Shape::Leaf(leaf), Some(texts)) = (shape, array.as_string_opt::<i32>()) else { return Ok(array.clone()) };
        let nulls = self.words(leaf.null_markers);
        if nulls.is_empty() {
            return Ok(array.clone());
        }
        Ok(nullif(array, &BooleanArray::from_unary(texts, |text| nulls.contains(&text)))?)
    }

    pub(super) fn words(&self, bits: u32) -> Vec<&str> {
        self.markers
            .iter()
            .enumerate()
            .filter(|(index, _)| bits >> index.min(&31) & 1 == 1)
            .map(|(_, word)| word.as_str())
            .collect()
    }
}

fn agreed<T: PartialEq + Copy>(mut opinions: impl Iterator<Item = T>) -> Option<T> {
    opinions.next().filter(|first| opinions.all(|other| other == *first))
}
