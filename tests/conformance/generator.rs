//! Makes statements from `shapes.txt` and an engine's own keywords. It knows no grammar: the engine says which are valid.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rand::prelude::*;

use super::engines::Engine;
use super::table::entries;
use crate::support::Client;

/// Gives a few statements from a fixed seed. With `FUZZ_SECONDS` it goes on for that long from a fresh seed,
/// which `FUZZ_SEED` can give again.
pub struct Generator {
    pub seed: u64,
    pub made: usize,
    engine: &'static Engine,
    parts: Vec<(String, String)>,
    keywords: Vec<String>,
    chance: StdRng,
    quick_rounds: usize,
    end: Instant,
}

impl Generator {
    pub fn new(engine: &'static Engine, keywords: &[String], quick_rounds: usize) -> Self {
        let number = |name| std::env::var(name).ok().map(|digits| digits.parse::<u64>().unwrap());
        let seconds = number("FUZZ_SECONDS");
        let seed = number("FUZZ_SEED").unwrap_or_else(|| if seconds.is_some() { rand::random() } else { 1 });
        let (mut chance, mut keywords) = (StdRng::seed_from_u64(seed), keywords.to_vec());
        keywords.shuffle(&mut chance);
        let (parts, end) = (entries("shapes.txt", engine), Duration::from_secs(seconds.unwrap_or(0)));
        Self { seed, made: 0, engine, parts, keywords, chance, quick_rounds, end: Instant::now() + end }
    }

    fn pick(&mut self, sort: &str) -> String {
        let choices = self.parts.iter().filter(|(own, _)| *own == sort);
        choices.choose(&mut self.chance).unwrap().1.clone()
    }

    /// The word in some letter case, and sometimes in quotes.
    fn spell(&mut self, word: &str) -> String {
        // Without quotes these read the clock, on which no two replies agree.
        let is_clock = ["current_time", "localtime", "utc_time", "sysdate"].iter().any(|start| word.starts_with(start));
        match self.chance.random_range(0..8) {
            _ if is_clock => self.engine.quote(word),
            0 | 1 => self.engine.quote(word),
            2 => word.to_uppercase(),
            _ => word.into(),
        }
    }
}

impl Iterator for Generator {
    /// A statement, and the protected table that it names.
    type Item = (String, String);

    fn next(&mut self) -> Option<Self::Item> {
        if self.made >= self.quick_rounds && Instant::now() >= self.end {
            return None;
        }
        // The keywords take turns, so that a long run has each in every place.
        let mut word = self.keywords[self.made % self.keywords.len()].clone();
        self.made += 1;
        if self.chance.random_ratio(1, 8) {
            word = self.pick("name");
        }
        let mut shape = self.pick("shape");
        if self.chance.random_ratio(1, 3) {
            shape = self.pick("wrapper").replace("{q}", &shape);
        }
        let name = self.pick("table");
        let table = self.pick("spelling").replace("{name}", &name).replace("{quoted}", &self.engine.quote(&name));
        let shape = shape.replace("{t}", &table).replace("{c}", &self.pick("columns")).replace("{name}", &name);

        let mut sql = String::new();
        for piece in shape.replace("{k}", &self.spell(&word)).split(' ') {
            let gap = if self.chance.random_ratio(1, 12) { self.pick("gap").replace('·', " ") } else { " ".into() };
            sql += &format!("{piece}{gap}");
        }
        Some((sql, name))
    }
}

pub async fn keywords(engine: &Engine, client: &Client) -> Vec<String> {
    let listed = match entries("shapes.txt", engine).iter().find(|(sort, _)| *sort == "keywords") {
        Some((_, query)) => serde_json::from_value::<Vec<[String; 1]>>(client.rows(query).await).unwrap().concat(),
        // DataFusion and Spark list none.
        None => sqlite_keywords(),
    };
    // Some are several words, or operators.
    let words = listed.iter().flat_map(|keyword| keyword.split(' ')).map(str::to_lowercase);
    let words: BTreeSet<_> = words.filter(|word| word.starts_with(char::is_alphabetic)).collect();
    assert!(words.len() > 100, "{words:?}");
    words.into_iter().collect()
}

fn sqlite_keywords() -> Vec<String> {
    let mut keywords = Vec::new();
    let (mut start, mut length) = (std::ptr::null(), 0);
    // SAFETY: SQLite points `start` at `length` bytes of a static table, or fails once the index is past its end.
    unsafe {
        while rusqlite::ffi::sqlite3_keyword_name(keywords.len() as i32, &mut start, &mut length) == 0 {
            keywords.push(String::from_utf8_lossy(std::slice::from_raw_parts(start.cast(), length as usize)).into());
        }
    }
    keywords
}
