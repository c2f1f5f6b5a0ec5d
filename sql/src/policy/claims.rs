//! Finds where a row filter compares a claim directly with a column.

use crate::{Kind, Tokens, is_in};

/// A claim, and the name that it is compared with.
pub struct ComparedClaim<'a> {
    /// Of its placeholder.
    pub place: usize,
    /// Among the policy's claims.
    pub index: usize,
    /// Folded.
    pub column: &'a str,
}

/// As in `tenant = $1`, `$1 = orders.tenant` and `tenant IN ($1, $2)`. A claim that the filter casts is left out.
pub fn compared_claims<'a>(tokens: &'a Tokens<'_>) -> Vec<ComparedClaim<'a>> {
    let mut found = Vec::new();
    for left in tokens.places() {
        for (place, column) in operands(tokens, left) {
            let Some(Kind::Placeholder(Some(number @ 1..))) = tokens.kind(place) else { continue };
            let Some(column) = tokens.name(column) else { continue };
            if !tokens.is(place + 1, ':') {
                found.push(ComparedClaim { place, index: number - 1, column });
            }
        }
    }
    found
}

/// For a comparison that starts there, each pair of places that could be a claim's and a column's.
fn operands(tokens: &Tokens<'_>, left: usize) -> Vec<(usize, usize)> {
    if tokens.word(left + 1) == "in" && !is_in("from select with", tokens.word(left + 3)) {
        return (left + 3..tokens.after_brackets(left + 2)).map(|item| (item, left)).collect();
    }
    let right = tokens.after_comparison(left + 1);
    // The column's name is the last part of `orders.tenant`.
    let right_column = if tokens.is(right + 1, '.') { right + 2 } else { right };
    if right > left + 1 { vec![(right, left), (left, right_column)] } else { Vec::new() }
}
