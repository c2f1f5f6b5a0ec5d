//! Reads arrays as the server writes them: <https://www.postgresql.org/docs/current/arrays.html#ARRAYS-IO>.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ListArray, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use sqlmoat_typed::{self as typed, Column};

/// An item of two bytes can take 32 in Arrow, so more than this in a batch stay text.
const MAX_ITEMS: usize = 1 << 20;
/// PostgreSQL's own limit.
const MAX_DIMENSIONS: usize = 6;

/// A column of arrays, taken apart.
pub(super) struct Split {
    pub(super) items: StringArray,
    /// For each dimension, outermost first: each list's length, or none for NULL.
    pub(super) levels: Vec<Vec<Option<usize>>>,
}

/// None if Arrow's lists cannot hold them: their dimensions differ in number, or one does not start at 1.
pub(super) fn split(texts: &StringArray, delimiter: u8) -> Option<Split> {
    let depth = |text: &str| text.bytes().take_while(|byte| *byte == b'{').count();
    let dimensions = texts.iter().flatten().find(|text| *text != "{}").map_or(1, depth);
    if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
        return None;
    }
    let items = BinaryBuilder::new();
    let levels = vec![Vec::new(); dimensions];
    let mut reader = Reader { rest: &[], delimiter, items, levels, count: 0 };
    for text in texts {
        match text {
            None => reader.levels[0].push(None),
            Some(text) => {
                reader.rest = text.as_bytes();
                reader.list(0).filter(|()| reader.rest.is_empty())?;
            }
        }
    }
    Some(Split { items: StringArray::try_from_binary(reader.items.finish()).ok()?, levels: reader.levels })
}

/// Puts the items back in their lists.
pub(super) fn nest(name: &str, items: Column, levels: Vec<Vec<Option<usize>>>) -> Column {
    let (field, lists) = levels.into_iter().rev().fold(items, |(field, values), lengths| {
        let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
        let nulls: NullBuffer = lengths.iter().map(Option::is_some).collect();
        typed::column("item", Arc::new(ListArray::new(field.into(), offsets, values, Some(nulls))))
    });
    (field.with_name(name), lists)
}

struct Reader<'a> {
    rest: &'a [u8],
    delimiter: u8,
    items: BinaryBuilder,
    levels: Vec<Vec<Option<usize>>>,
    count: usize,
}

impl Reader<'_> {
    fn list(&mut self, level: usize) -> Option<()> {
        self.skip(b'{')?;
        let mut length = 0;
        while self.skip(b'}').is_none() {
            if length > 0 {
                self.skip(self.delimiter)?;
            }
            length += 1;
            self.count += 1;
            match level + 1 {
                _ if self.count > MAX_ITEMS => return None,
                inner if inner < self.levels.len() => self.list(inner)?,
                _ => self.item()?,
            }
        }
        self.levels[level].push(Some(length));
        Some(())
    }

    fn item(&mut self) -> Option<()> {
        if self.skip(b'"').is_some() {
            let mut text = Vec::new();
            loop {
                match *self.rest.split_off_first()? {
                    b'"' => break,
                    b'\\' => text.push(*self.rest.split_off_first()?),
                    byte => text.push(byte),
                }
            }
            self.items.append_value(text);
            return Some(());
        }
        let end = self.rest.iter().position(|byte| [self.delimiter, b'{', b'}'].contains(byte))?;
        match self.rest.split_off(..end)? {
            b"" => return None,
            b"NULL" => self.items.append_null(),
            text => self.items.append_value(text),
        }
        Some(())
    }

    fn skip(&mut self, byte: u8) -> Option<()> {
        self.rest = self.rest.strip_prefix(&[byte])?;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_nulls_and_dimensions_are_read() {
        let texts = StringArray::from(vec![Some("{}"), None, Some(r#"{{a,NULL},{"NULL","\"},\\"}}"#)]);
        let Split { items, levels } = split(&texts, b',').unwrap();
        assert_eq!(items, StringArray::from(vec![Some("a"), None, Some("NULL"), Some(r#""},\"#)]));
        assert_eq!(levels, [vec![Some(0), None, Some(2)], vec![Some(2), Some(2)]]);
    }

    #[test]
    fn what_a_list_cannot_hold_is_left() {
        for texts in [["{1}", "{{1}}"], ["{{1}}", "{1}"], ["{1}", "[0:0]={1}"], ["{1}", "{1"], ["{1}", "{1}x"]] {
            assert!(split(&StringArray::from(texts.to_vec()), b',').is_none(), "{texts:?}");
        }
    }
}
