//! The lines about one connection, kept short however large its catalog is.

use std::collections::HashMap;
use std::fmt::Display;

/// A list shows this many names, and counts the rest.
const MAX_NAMES: usize = 12;
/// A section shows this many groups, and counts the rest.
const MAX_GROUPS: usize = 40;

/// What was found. The faults come last, where they are seen.
#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    faults: Vec<String>,
}

impl Report {
    pub fn say(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    pub fn fail(&mut self, fault: impl Display) {
        // An engine's error may have several lines.
        self.faults.push(format!("FAILED: {}", fault.to_string().trim_end().replace('\n', "\n    ")));
    }

    /// Takes names, each with what is to be said of it. Those of which the same is said share a line.
    pub fn say_grouped(&mut self, label: &str, items: Vec<(String, String)>) {
        let groups = grouped(items);
        for (names, text) in groups.iter().take(MAX_GROUPS) {
            let joint = if text.starts_with('\n') { "" } else { " " };
            self.say(format!("{label} {}:{joint}{text}", listed(names)));
        }
        let left_out: Vec<_> = groups.iter().skip(MAX_GROUPS).flat_map(|(names, _)| names).collect();
        if !left_out.is_empty() {
            self.say(format!("also {label}: {}", listed(left_out)));
        }
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    pub fn text(&self) -> String {
        self.lines.iter().chain(&self.faults).map(|line| format!("  {line}\n")).collect()
    }
}

/// The names that have each text, in the order in which the texts first come.
pub fn grouped(items: Vec<(String, String)>) -> Vec<(Vec<String>, String)> {
    let mut groups = Vec::<(Vec<String>, String)>::new();
    let mut places = HashMap::new();
    for (name, text) in items {
        let place = *places.entry(text.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((Vec::new(), text));
        }
        groups[place].0.push(name);
    }
    groups
}

/// The first few, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(MAX_NAMES).map(|name| name.to_string()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
