//! The names of connections.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use crate::faults::Faults;

const MAX_NAME_CHARS: usize = 64;

/// Splits `[NAME=]TARGET`.
pub fn split_argument(argument: &OsStr) -> (Option<String>, &OsStr) {
    // A file or directory may have `=` in its own name.
    let named = argument.to_str().filter(|text| !Path::new(text).exists()).and_then(|text| text.split_once('='));
    match named {
        Some((name, location)) if is_name(name) => (Some(name.to_owned()), OsStr::new(location)),
        _ => (None, argument),
    }
}

/// Makes a valid name of any text, such as a file's stem.
pub fn to_name(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).map(|letter| if fits_name(letter) { letter } else { '_' }).collect()
}

/// Reports a name that is not valid.
pub fn check_name(name: &str, faults: &mut Faults) {
    if !is_name(name) {
        faults
            .add(&format!("connection \"{name}\""), format!("a name is 1 to {MAX_NAME_CHARS} letters, digits and ._-"));
    }
}

/// Reports each name that an earlier one has taken, in any letter case.
pub fn check_distinct<'a>(names: impl IntoIterator<Item = &'a String>, faults: &mut Faults) {
    let mut taken = HashSet::new();
    for name in names {
        if !taken.insert(name.to_lowercase()) {
            faults.add(name, "two connections have this name; tell them apart with NAME=TARGET");
        }
    }
}

fn fits_name(letter: char) -> bool {
    letter.is_alphanumeric() || "._-".contains(letter)
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && text.chars().all(fits_name)
}
