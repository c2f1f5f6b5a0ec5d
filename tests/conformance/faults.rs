//! Collects what went wrong, so that one run shows all of it.

use std::fmt::Display;
use std::time::Instant;

use super::engines::Engine;

pub struct Faults {
    engine: &'static Engine,
    check: &'static str,
    started: Instant,
    found: Vec<String>,
}

impl Faults {
    pub fn new(engine: &'static Engine) -> Self {
        Self { engine, check: "", started: Instant::now(), found: Vec::new() }
    }

    /// Names the check that comes next, and says whether `CHECKS` lets it run.
    pub fn begin(&mut self, check: &'static str) -> bool {
        self.check = check;
        let is_wanted = std::env::var("CHECKS").map_or(true, |names| names.split(',').any(|name| name == check));
        if is_wanted {
            self.note(format!("starts after {:.0?}", self.started.elapsed()));
        }
        is_wanted
    }

    pub fn note(&self, text: impl Display) {
        println!("{}, {}: {text}", self.engine.name, self.check);
    }

    /// Keeps an outcome's error, if it has one.
    pub fn add(&mut self, subject: impl Display, outcome: Result<(), String>) {
        if let Err(fault) = outcome {
            self.found.push(format!("[{}] {subject}\n    {fault}", self.check));
        }
    }

    pub fn require(&mut self, holds: bool, subject: impl Display, fault: impl Display) {
        self.add(subject, if holds { Ok(()) } else { Err(fault.to_string()) });
    }

    pub fn report(self) {
        assert!(self.found.is_empty(), "{} on {}:\n{}", self.found.len(), self.engine.name, self.found.join("\n"));
    }
}

/// The start of a long text, on one line.
pub fn brief(text: &str) -> String {
    text[..text.floor_char_boundary(300)].replace('\n', "↵")
}

/// Two texts, from a little before the place where they part.
pub fn contrast(one: &str, other: &str) -> String {
    let same = one.bytes().zip(other.bytes()).take_while(|(left, right)| left == right).count();
    let start = one.floor_char_boundary(same.saturating_sub(80));
    format!("\n      {}\n      {}", brief(&one[start..]), brief(&other[start..]))
}
