//! Seeded fuzzing. Each test is quick, unless `FUZZ_SECONDS` gives it that long. The unit tests include this file too.

use std::time::{Duration, Instant};

use rand::prelude::*;

const PIECES: [&str; 40] = [
    "'",
    "\"",
    "`",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ";",
    ",",
    ".",
    "$",
    "$$",
    "$0",
    "$1",
    "$18446744073709551615",
    "?",
    "--",
    "/*",
    "*/",
    "\\",
    "\n",
    "\r",
    "\0",
    " ",
    "é",
    "İ",
    "𝔸",
    "\u{2028}",
    "=",
    "://",
    "@",
    ":",
    "%",
    "#",
    "e'",
    "-",
    "9e999",
    "0x",
];

/// Gives `check` texts that are spliced from `seeds` and from awkward pieces. A panic names the text.
pub fn fuzz(seeds: &[&str], quick_rounds: usize, mut check: impl FnMut(&str)) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let mut chance = StdRng::seed_from_u64(seconds);
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut rounds = 0;
    while rounds < quick_rounds || Instant::now() < end {
        let mut text = seeds.choose(&mut chance).unwrap().to_string();
        for _ in 0..chance.random_range(1..4) {
            let other = seeds.choose(&mut chance).unwrap();
            let piece =
                if chance.random() { PIECES.choose(&mut chance).unwrap() } else { &other[part(other, &mut chance)] };
            text.replace_range(part(&text, &mut chance), piece);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&text)));
        assert!(outcome.is_ok(), "on {text:?}");
        rounds += 1;
    }
    println!("{rounds} rounds");
}

/// Often whole words, which leave SQL valid.
fn part(text: &str, chance: &mut StdRng) -> std::ops::Range<usize> {
    let by_word = chance.random_bool(0.6);
    let cuts: Vec<_> = text
        .char_indices()
        .filter(|(at, letter)| !by_word || *at == 0 || *letter == ' ')
        .map(|(at, _)| at)
        .chain([text.len()])
        .collect();
    let start = chance.random_range(0..cuts.len());
    cuts[start]..cuts[(start + chance.random_range(0..4)).min(cuts.len() - 1)]
}
