//! Splits names and questions into words, and says how alike two words are.

use sqlmoat_sql::is_in;

/// Words of a question that say nothing about a table.
const FILLERS: &str = "a about all an and any are as at be been by can did do does each for from get had has have how i in \
    is it list many me most much my of on or our per show table than that the their there this to us was we were what when \
    where which who whose with";

/// Across camelCase, snake_case and digits.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    let is_small = |byte: &u8| byte.is_ascii_lowercase() || !byte.is_ascii();
    let run = move |from: usize, is_part: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| is_part(byte)).count()
    };
    std::iter::from_fn(move || {
        let start = run(end, |byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        let capitals = run(start, u8::is_ascii_uppercase);
        end = match capitals - start {
            _ if bytes.get(start)?.is_ascii_digit() => run(start, u8::is_ascii_digit),
            0 | 1 => capitals + bytes[capitals..].iter().take_while(|byte| is_small(byte)).count(),
            // As in `HTTPLog`.
            _ => capitals - usize::from(bytes.get(capitals).is_some_and(u8::is_ascii_lowercase)),
        };
        Some(&text[start..end])
    })
}

/// What to look for. Fillers count only if there is nothing else.
pub fn terms(question: &str) -> Vec<String> {
    let mut words: Vec<_> = split(question).map(str::to_lowercase).collect();
    let is_filler = |word: &String| is_in(FILLERS, word);
    if !words.iter().all(is_filler) {
        words.retain(|word| !is_filler(word));
    }
    words
}

/// The same for a word's singular and plural.
pub fn singular(word: &str) -> &str {
    match word {
        "people" => "person",
        "children" => "child",
        _ if word.len() <= 3 => word,
        _ if word.ends_with("ss") || word.ends_with("us") => word,
        _ => ["ies", "es", "s", "ie", "e", "y"]
            .iter()
            .find_map(|ending| word.strip_suffix(ending).filter(|rest| rest.len() > 2))
            .unwrap_or(word),
    }
}

/// The same for `shipped`, `shipping` and `shipments`.
fn root(word: &str) -> &str {
    let word = singular(word);
    let endings = ["ation", "ment", "ing", "ion", "ed", "er"];
    let Some(rest) = endings.iter().find_map(|ending| word.strip_suffix(ending).filter(|rest| rest.len() > 2)) else {
        return word;
    };
    match rest.as_bytes() {
        [.., before, last] if before == last && b"bgmnpt".contains(last) => &rest[..rest.len() - 1],
        _ => singular(rest),
    }
}

/// From 0 to 1: how surely `word`, of a name, stands for `term`.
pub fn likeness(term: &str, word: &str) -> f32 {
    let (wanted, found) = (singular(term), singular(word));
    if wanted == found {
        1.0
    } else if term.starts_with(char::is_numeric) || word.starts_with(char::is_numeric) {
        0.0
    } else if root(term) == root(word) {
        0.8
    } else if is_near_miss(term, word) || is_near_miss(wanted, found) {
        0.65
    } else if is_short_for(word.strip_suffix('s').unwrap_or(word), term)
        || (wanted.len() > 2 && word.starts_with(wanted))
    {
        0.55
    } else if (wanted.len() > 3 && word.contains(wanted))
        || (found.len() > 3 && wanted.ends_with(found))
        || (!term.is_ascii() && word.contains(term))
    {
        0.45
    } else {
        0.0
    }
}

fn is_near_miss(term: &str, word: &str) -> bool {
    let slips = term.len().min(word.len()).saturating_sub(1) / 4;
    slips > 0
        && term.len().abs_diff(word.len()) <= slips
        && term.as_bytes()[0] == word.as_bytes()[0]
        && strsim::osa_distance(term, word) <= slips.min(2)
}

/// As `cust` is for `customer`, and `qty` for `quantity`.
fn is_short_for(short: &str, term: &str) -> bool {
    let mut letters = term.bytes();
    let has_no_vowel = || !short.bytes().skip(1).any(|letter| b"aeiou".contains(&letter));
    short.len() > 2
        && short.as_bytes()[0] == term.as_bytes()[0]
        && (term.starts_with(short) || (has_no_vowel() && short.bytes().all(|letter| letters.any(|own| own == letter))))
}
