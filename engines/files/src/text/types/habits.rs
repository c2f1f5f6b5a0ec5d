//! How a column's values are written, where that bears on what they mean.

use std::collections::HashSet;

#[derive(Clone, Default)]
pub(in crate::text) struct Habits {
    /// Whether its file has semicolons between fields, as files with decimal commas do.
    pub(in crate::text) semicolons: bool,
    /// Whether some of its cells in a workbook hold text.
    pub(in crate::text) text_cells: bool,
    /// Whether it has dates like `31.12.2023`.
    pub(super) dotted_dates: bool,
    /// Whether any of its numbers has no plus before it, unlike a list of dialling codes.
    pub(super) not_all_plus: bool,
    /// Whether it stays text because each has.
    pub(super) only_plus: bool,
    /// Two values such as `3.1` and `3.10`, which may be versions or sections.
    pub(super) versions: Option<(String, String)>,
    /// Whether points were taken to group thousands for no better reason than the file's other habits.
    pub(super) guessed_thousands: bool,
}

impl Habits {
    pub(super) fn merge(&mut self, other: &Self) {
        self.semicolons |= other.semicolons;
        self.text_cells |= other.text_cells;
        self.dotted_dates |= other.dotted_dates;
        self.not_all_plus |= other.not_all_plus;
        self.only_plus |= other.only_plus;
        self.guessed_thousands |= other.guessed_thousands;
        self.versions = self.versions.take().or_else(|| other.versions.clone());
    }
}

/// A number with one place, and one with two that ends in zero. Unless `any_pair`, they share their whole part.
pub(super) fn find_versions(cells: &[Option<&str>], any_pair: bool) -> Option<(String, String)> {
    let whole = |text| if any_pair { "" } else { str::split_once(text, '.').unwrap_or_default().0 };
    let texts = || cells.iter().flatten().copied();
    let short = || texts().filter(|text| matches!(text.as_bytes(), [.., b'.', _]));
    short().next()?;
    let long: Vec<_> = texts().filter(|text| matches!(text.as_bytes(), [.., b'.', b'1'..=b'9', b'0'])).collect();
    let wholes: HashSet<_> = long.iter().map(|text| whole(text)).collect();
    let short = short().find(|text| wholes.contains(whole(text)))?;
    Some((short.into(), long.into_iter().find(|text| whole(text) == whole(short))?.into()))
}
