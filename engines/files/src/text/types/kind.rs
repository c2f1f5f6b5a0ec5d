//! The ways to read a column, narrowest first.

use super::number::Width;
use super::time::{Order, Precision};
use crate::options::{ColumnType, DateOrder, DecimalMark};

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Kind {
    Empty,
    /// Digits alone.
    Integer,
    /// Like `1.234` or `1,234`, in which the mark may as well group thousands.
    EitherMark(DecimalMark),
    Number(DecimalMark, Width),
    Time(Order, Precision),
    /// Like `3/4/24`, whose century is not known.
    ShortYear,
    /// Like `PT36H30M0S`, which stands for a workbook's `36:30:00`.
    Duration,
    Boolean,
    Text,
}

const ORDER: [Kind; 26] = {
    use DecimalMark::*;
    use Kind::*;
    use Order::*;
    use Precision::*;
    [
        Empty,
        Integer,
        EitherMark(Point),
        EitherMark(Comma),
        Number(Point, Width::Integer),
        Number(Point, Width::Double),
        Number(Point, Width::Decimal),
        Number(Comma, Width::Integer),
        Number(Comma, Width::Double),
        Number(Comma, Width::Decimal),
        Time(Evident, Day),
        Time(Evident, Local),
        Time(Evident, Zoned),
        Time(Either, Day),
        Time(Either, Local),
        Time(Either, Zoned),
        Time(Known(DateOrder::DayFirst), Day),
        Time(Known(DateOrder::DayFirst), Local),
        Time(Known(DateOrder::DayFirst), Zoned),
        Time(Known(DateOrder::MonthFirst), Day),
        Time(Known(DateOrder::MonthFirst), Local),
        Time(Known(DateOrder::MonthFirst), Zoned),
        ShortYear,
        Duration,
        Boolean,
        Text,
    ]
};

impl Kind {
    pub(super) fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::EitherMark(_) | Self::Number(..))
    }

    /// A number or a time.
    pub(super) fn is_value(self) -> bool {
        self.is_number() || matches!(self, Self::Time(..) | Self::ShortYear | Self::Duration)
    }

    /// The decimal mark that its values show.
    pub(super) fn evident_mark(self) -> Option<DecimalMark> {
        if let Self::Number(mark, _) = self { Some(mark) } else { None }
    }

    pub(super) fn allowed_with_mark(self, mark: DecimalMark) -> bool {
        match self {
            Self::EitherMark(_) => false,
            Self::Number(own, _) => own == mark,
            _ => true,
        }
    }

    pub(super) fn allowed_with_order(self, order: DateOrder) -> bool {
        !matches!(self, Self::Time(own, _) if own != Order::Evident && own != Order::Known(order))
    }

    /// Whether it gives the type that the configuration asks for.
    pub(super) fn gives(self, wanted: ColumnType) -> bool {
        use ColumnType as Wanted;
        matches!(
            (self, wanted),
            (Self::Text, Wanted::Text)
                | (Self::Boolean, Wanted::Boolean)
                | (Self::Number(_, Width::Integer), Wanted::Integer)
                | (Self::EitherMark(_) | Self::Number(_, Width::Double), Wanted::Double)
                | (Self::Number(_, Width::Decimal), Wanted::Decimal)
                | (Self::Time(_, Precision::Day), Wanted::Date)
                | (Self::Time(_, Precision::Local | Precision::Zoned), Wanted::Timestamp)
        )
    }
}

/// The kinds that no value has ruled out yet.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kinds(u32);

impl Kinds {
    pub(super) const ALL: Self = Self((1 << ORDER.len()) - 1);

    pub(super) fn of(keep: impl FnMut(Kind) -> bool) -> Self {
        Self::ALL.only(keep)
    }

    pub(super) fn only(self, mut keep: impl FnMut(Kind) -> bool) -> Self {
        Self((0..ORDER.len()).filter(|&bit| self.0 >> bit & 1 == 1 && keep(ORDER[bit])).map(|bit| 1 << bit).sum())
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Kind> {
        ORDER.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, kind)| kind)
    }

    pub(super) fn first(self) -> Option<Kind> {
        ORDER.get(self.0.trailing_zeros() as usize).copied()
    }
}
