//! Small helpers for names.

/// Whether a list with spaces between its words has `name`. A word that ends in `*` is any name that starts so.
pub fn is_in(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|word| match word.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => word == name,
    })
}

/// A name in lower case, letter by letter. Two names that any engine takes for the same fold alike.
pub fn fold(name: &str) -> String {
    name.chars().map(|letter| letter.to_lowercase().next().unwrap_or(letter)).collect()
}

/// Whether MySQL may take two folded names of routines for the same, as it does `café` and `cafe`.
pub fn may_be_alike(one: &str, other: &str) -> bool {
    let may_match = |(left, right): (char, char)| left == right || !left.is_ascii() || !right.is_ascii();
    one.chars().count() == other.chars().count() && one.chars().zip(other.chars()).all(may_match)
}

/// Whether `name` stands in `text` as a whole word, in any letter case.
pub fn mentions(text: &str, name: &str) -> bool {
    let text = fold(text);
    let name = fold(name);
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let stands_in = |name: &str| {
        text.match_indices(name)
            .any(|(at, _)| !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word))
    };
    // Within quotes, a quote is doubled, or has a backslash before it as a backslash does.
    let with_backslashes = name.replace('\\', r"\\").replace('`', r"\`");
    stands_in(&name)
        || [name.replace('"', "\"\""), name.replace('`', "``"), with_backslashes].iter().any(|form| stands_in(form))
}

/// A type's name in lower case, without its size or options: `varchar` for `VARCHAR(80) COLLATE x`.
pub fn type_family(type_name: &str) -> String {
    fold(type_name.split(['(', ' ']).next().unwrap_or_default())
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
