//! Turns rows of the binary protocol into Arrow, changing no value.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, Float32Builder, Float64Builder, Int64Builder, StringBuilder, UInt64Builder};
use arrow_array::{RecordBatch, StringArray};
use arrow_schema::{DataType, TimeUnit};
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;
use sqlmoat_contract::Result;
use sqlmoat_typed::{Order, Shape, batch, column, from_text, ordered};

use crate::fault::garbled;

const BINARY_CHARACTER_SET: u16 = 63;

/// The first two bits of a row's map of NULLs are unused.
const NULLS_OFFSET: usize = 2;

/// A batch that is being filled.
pub(crate) struct Batch<'a> {
    columns: Vec<(&'a Column, Cells)>,
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(columns: &'a [Column]) -> Self {
        Self { columns: columns.iter().map(|column| (column, Cells::of(column))).collect(), rows: 0, bytes: 0 }
    }

    pub(crate) fn push(&mut self, row: &[u8]) -> Result<()> {
        let mut rest = ParseBuf(row.get(1..).ok_or_else(garbled)?);
        let nulls = rest.checked_eat((self.columns.len() + NULLS_OFFSET).div_ceil(8)).ok_or_else(garbled)?;
        for (bit, (column, cells)) in (NULLS_OFFSET..).zip(&mut self.columns) {
            match nulls[bit / 8] & (1 << (bit % 8)) {
                0 => cells.push(column, &mut rest).ok_or_else(garbled)?,
                _ => cells.push_null(),
            }
        }
        self.rows += 1;
        // A NULL takes no room in the packet, but does here.
        self.bytes += row.len() + 8 * self.columns.len();
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<RecordBatch> {
        batch(self.columns.into_iter().map(|(column, cells)| cells.finish(column)).collect(), self.rows)
    }
}

enum Cells {
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Bits(UInt64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    /// Written as the server would, so that a zero date or a negative time can stay text.
    Temporal(StringBuilder),
    Bytes(BinaryBuilder),
}

impl Cells {
    fn of(column: &Column) -> Self {
        match column.column_type() {
            MYSQL_TYPE_LONGLONG if is_unsigned(column) => Self::Unsigned(UInt64Builder::with_capacity(0)),
            MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
            | MYSQL_TYPE_LONGLONG => Self::Signed(Int64Builder::with_capacity(0)),
            MYSQL_TYPE_BIT => Self::Bits(UInt64Builder::with_capacity(0)),
            MYSQL_TYPE_FLOAT => Self::Float(Float32Builder::with_capacity(0)),
            MYSQL_TYPE_DOUBLE => Self::Double(Float64Builder::with_capacity(0)),
            MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIME => {
                Self::Temporal(StringBuilder::with_capacity(0, 0))
            }
            _ => Self::Bytes(BinaryBuilder::with_capacity(0, 0)),
        }
    }

    fn push(&mut self, column: &Column, row: &mut ParseBuf<'_>) -> Option<()> {
        match self {
            Self::Signed(cells) => cells.append_value(integer(column, row)?),
            Self::Unsigned(cells) => cells.append_value(row.checked_eat_u64_le()?),
            Self::Bits(cells) => cells.append_value(bits(column, row.checked_eat_lenenc_str()?)?),
            Self::Float(cells) => cells.append_value(row.checked_eat_f32_le()?),
            Self::Double(cells) => cells.append_value(row.checked_eat_f64_le()?),
            Self::Temporal(cells) => {
                write_temporal(cells, column, row.checked_eat_u8_str()?)?;
                cells.append_value("");
            }
            Self::Bytes(cells) => cells.append_value(row.checked_eat_lenenc_str()?),
        }
        Some(())
    }

    fn push_null(&mut self) {
        match self {
            Self::Signed(cells) => cells.append_null(),
            Self::Unsigned(cells) | Self::Bits(cells) => cells.append_null(),
            Self::Float(cells) => cells.append_null(),
            Self::Double(cells) => cells.append_null(),
            Self::Temporal(cells) => cells.append_null(),
            Self::Bytes(cells) => cells.append_null(),
        }
    }

    fn finish(self, of: &Column) -> sqlmoat_typed::Column {
        let name = &of.name_str();
        match self {
            Self::Signed(mut cells) => column(name, Arc::new(cells.finish())),
            Self::Unsigned(mut cells) | Self::Bits(mut cells) => column(name, Arc::new(cells.finish())),
            Self::Float(mut cells) => column(name, Arc::new(cells.finish())),
            Self::Double(mut cells) => column(name, Arc::new(cells.finish())),
            Self::Temporal(mut cells) => {
                let target = match of.column_type() {
                    MYSQL_TYPE_DATE => DataType::Date32,
                    MYSQL_TYPE_TIME => DataType::Time64(TimeUnit::Microsecond),
                    _ => DataType::Timestamp(TimeUnit::Microsecond, None),
                };
                let (field, values) = from_text(name, cells.finish(), &Shape::Plain(target));
                // A time that is no time of day stays text, in which 100:00:00 would come before 24:00:00.
                if of.column_type() == MYSQL_TYPE_TIME && values.data_type() == &DataType::Utf8 {
                    return ordered(name, values, "TIME", &Order::Interval);
                }
                (field, values)
            }
            Self::Bytes(mut cells) => {
                let bytes = cells.finish();
                match text_shape(of).and_then(|shape| Some((StringArray::try_from_binary(bytes.clone()).ok()?, shape)))
                {
                    Some((texts, shape)) => from_text(name, texts, &shape),
                    None => column(name, Arc::new(bytes)),
                }
            }
        }
    }
}

/// None for bytes.
fn text_shape(column: &Column) -> Option<Shape> {
    match column.column_type() {
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Some(Shape::Numeric),
        MYSQL_TYPE_JSON => Some(Shape::Named("JSON".into())),
        MYSQL_TYPE_NULL => Some(Shape::Plain(DataType::Utf8)),
        _ if column.character_set() == BINARY_CHARACTER_SET => None,
        _ => Some(Shape::Plain(DataType::Utf8)),
    }
}

fn is_unsigned(column: &Column) -> bool {
    column.flags().contains(ColumnFlags::UNSIGNED_FLAG)
}

fn integer(column: &Column, row: &mut ParseBuf<'_>) -> Option<i64> {
    Some(match (column.column_type(), is_unsigned(column)) {
        (MYSQL_TYPE_TINY, false) => row.checked_eat_i8()?.into(),
        (MYSQL_TYPE_TINY, true) => row.checked_eat_u8()?.into(),
        (MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR, false) => row.checked_eat_i16_le()?.into(),
        (MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR, true) => row.checked_eat_u16_le()?.into(),
        (MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG, false) => row.checked_eat_i32_le()?.into(),
        (MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG, true) => row.checked_eat_u32_le()?.into(),
        _ => row.checked_eat_i64_le()?,
    })
}

/// A `BIT` is big-endian, except that MariaDB sends digits for a subquery's, which it marks as binary.
fn bits(column: &Column, bytes: &[u8]) -> Option<u64> {
    let is_marked = column.flags().contains(ColumnFlags::BINARY_FLAG);
    if is_marked
        && let Ok(digits) = str::from_utf8(bytes)
        && let Ok(number) = digits.parse()
    {
        return Some(number);
    }
    if bytes.len() > 8 {
        return None;
    }
    Some(bytes.iter().fold(0, |number, byte| (number << 8) | u64::from(*byte)))
}

/// The server leaves out trailing parts that are zero.
fn write_temporal(out: &mut impl Write, column: &Column, sent: &[u8]) -> Option<()> {
    let mut whole = [0; 12];
    whole.get_mut(..sent.len())?.copy_from_slice(sent);
    let mut parts = ParseBuf(&whole);
    let hours = if column.column_type() == MYSQL_TYPE_TIME {
        out.write_str(if parts.eat_u8() == 0 { "" } else { "-" }).ok()?;
        u64::from(parts.eat_u32_le()) * 24 + u64::from(parts.eat_u8())
    } else {
        write!(out, "{:04}-{:02}-{:02}", parts.eat_u16_le(), parts.eat_u8(), parts.eat_u8()).ok()?;
        if column.column_type() == MYSQL_TYPE_DATE {
            return Some(());
        }
        out.write_char(' ').ok()?;
        parts.eat_u8().into()
    };
    write!(out, "{hours:02}:{:02}:{:02}", parts.eat_u8(), parts.eat_u8()).ok()?;
    match parts.eat_u32_le() {
        0 => Some(()),
        micros => write!(out, ".{micros:06}").ok(),
    }
}
