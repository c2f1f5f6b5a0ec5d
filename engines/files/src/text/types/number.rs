//! Numbers as people write them. Text that would lose something as a number, like `007`, is not one.

use std::borrow::Cow;

use crate::options::DecimalMark;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Width {
    Integer,
    Double,
    Decimal,
}

/// A double holds any number of this many digits.
const SAFE_DIGITS: usize = 15;
const TELEPHONE_LENGTH: usize = 8;
const MAX_DECIMAL_DIGITS: u32 = 38;

/// These group thousands whichever the decimal mark is.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[inline]
pub(super) fn plain_integer(text: &str) -> Option<i64> {
    match text.as_bytes() {
        [b'0', _, ..] | [b'-', b'0', ..] | [b'+', b'0', _, ..] => None,
        [b'+', digits @ ..] if digits.len() >= TELEPHONE_LENGTH => None,
        // The commonest cell of all, and too short to overflow.
        digits @ [b'0'..=b'9', ..] if digits.len() <= 18 => digits
            .iter()
            .try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit & 15))),
        _ => text.parse().ok(),
    }
}

/// Whether it is a whole number, or one in which `mark` may be either a decimal mark or a thousands separator.
pub(super) fn could_be_either(text: &str, mark: DecimalMark) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    match digits.split_once(symbols(mark).0) {
        Some((whole, rest)) => is_first_group(whole) && is_group(rest),
        None => digits.len() <= SAFE_DIGITS && plain_integer(text).is_some(),
    }
}

pub(super) fn integer(text: &str, mark: DecimalMark, forced: bool) -> Option<i64> {
    normalise(text, mark, forced)?.parse().ok()
}

/// Refuses a number that has digits which the double would not give back.
pub(super) fn double(text: &str, mark: DecimalMark, forced: bool) -> Option<f64> {
    let Some(plain) = normalise(text, mark, forced) else {
        return text.parse().ok().filter(|number: &f64| number.is_infinite() && text.ends_with(char::is_alphabetic));
    };
    let number = plain.parse().ok().filter(|number: &f64| number.is_finite())?;
    if forced || plain.len() <= SAFE_DIGITS || plain.contains(['e', 'E']) {
        return Some(number);
    }
    let digits: String = plain.chars().filter(char::is_ascii_digit).collect();
    let digits = digits.trim_matches('0');
    let exact = if plain.contains('.') {
        digits.len() <= SAFE_DIGITS
            || [format!("{number:e}"), format!("{number:.*e}", digits.len() - 1)].iter().any(|printed| {
                printed.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).eq(digits.bytes())
            })
    } else {
        number.abs() < 2f64.powi(53)
    };
    exact.then_some(number)
}

pub(super) fn scale(text: &str, mark: DecimalMark, forced: bool) -> Option<u8> {
    let places = normalise(text, mark, forced)?.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    u8::try_from(places).ok().filter(|places| u32::from(*places) <= MAX_DECIMAL_DIGITS)
}

/// The number in units of its last place at this `scale`.
pub(super) fn decimal(text: &str, mark: DecimalMark, scale: u8, forced: bool) -> Option<i128> {
    let plain = normalise(text, mark, forced)?;
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let missing_places = u32::from(scale).checked_sub(fraction.len() as u32)?;
    let units = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(10_i128.pow(missing_places))?;
    (units.unsigned_abs() < 10_u128.pow(MAX_DECIMAL_DIGITS)).then_some(units)
}

/// The decimal mark, and the other of the two, which groups thousands.
fn symbols(mark: DecimalMark) -> (char, char) {
    if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_group(text: &str) -> bool {
    text.len() == 3 && is_digits(text)
}

fn is_first_group(text: &str) -> bool {
    (1..=3).contains(&text.len()) && is_digits(text) && !text.starts_with('0')
}

/// The number as Rust reads it.
fn normalise(text: &str, mark: DecimalMark, forced: bool) -> Option<Cow<'_, str>> {
    let (point, separator) = symbols(mark);
    let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.bytes().position(|byte| byte | 0x20 == b'e').unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
    let grouped = !is_digits(whole);
    let well_grouped = || {
        let mut groups = whole.split(|letter| letter == separator || SPACERS.contains(&letter));
        groups.next().is_some_and(is_first_group) && groups.all(is_group)
    };
    // A zero in front marks a code, and a plus before a long whole number a telephone.
    let is_telephone =
        text.starts_with('+') && whole == unsigned && whole.len() >= TELEPHONE_LENGTH && !whole.contains(separator);
    let is_label = (whole.len() > 1 && whole.starts_with('0')) || is_telephone;
    // `12E3` may be a part number. A program that writes an exponent gives it a sign or the number a fraction.
    let odd_exponent =
        !exponent.is_empty() && fraction.is_empty() && !exponent.contains(['+', '-']) && exponent.starts_with('E');
    let is_malformed = whole.len() + fraction.len() == 0 || !is_digits(fraction) || (grouped && !well_grouped());
    let stays_text = (is_label || odd_exponent) && !forced;
    if is_malformed || stays_text {
        return None;
    }
    if !grouped && mark == DecimalMark::Point && !text.starts_with('−') {
        return Some(text.into());
    }
    let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
    let digits: String = whole.chars().filter(char::is_ascii_digit).collect();
    Some(format!("{sign}{digits}{}{fraction}{exponent}", if fraction.is_empty() { "" } else { "." }).into())
}
