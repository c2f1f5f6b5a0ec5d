//! A write as the host will run it, and the question that is made from that.

use chrono::DateTime;
use sha2::{Digest as _, Sha256};
use sqlmoat_contract::Result;
use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::types::{Error, Scope, Statement, Value};

use super::{Digest, Rehearsal};

/// A write is shown whole or not at all.
const MAX_SHOWN_CHARS: usize = 20_000;

#[derive(Debug)]
pub struct Proposal<'a> {
    pub connection: &'a str,
    pub scope: &'a Scope,
    pub statements: &'a [Statement],
    pub stand_ins: &'a [StandIn],
}

impl Proposal<'_> {
    pub(super) fn digest(&self) -> Digest {
        Sha256::digest(format!("{self:?}")).into()
    }

    /// All that the guest chose. Every line is indented, so none can pass for ours, or be taken for Markdown.
    pub(super) fn shown(&self) -> Result<String> {
        let places = [("catalog", &self.scope.catalog), ("schema", &self.scope.schema)];
        let places = places.iter().filter_map(|(kind, name)| Some(format!("{kind} {:?}", name.as_ref()?)));
        let mut parts = vec![("In", places.collect::<Vec<_>>())];
        for Statement { sql, params } in self.statements {
            let numbered = params.iter().zip(1..).map(|(param, number)| format!("{number}: {}", literal(param)));
            parts.push(("Statement", sql.lines().map(Into::into).collect()));
            parts.push(("Parameters", numbered.collect()));
        }
        parts.push(("Tables that are read through the policy", self.stand_ins.iter().map(meaning).collect()));
        let mut text = String::new();
        for (title, lines) in parts.iter().filter(|(_, lines)| !lines.is_empty()) {
            text += &format!("\n\n{title}:\n");
            text.extend(lines.iter().map(|line| format!("\n    {}", visible(line))));
        }
        if text.chars().count() > MAX_SHOWN_CHARS {
            return Err(Error::Refused(format!(
                "a person must read this write, and with its parameters it passes {MAX_SHOWN_CHARS} characters. \
                 Send it in smaller parts"
            )));
        }
        Ok(text)
    }

    pub(super) fn question(&self, shown: &str, rehearsal: &Rehearsal) -> String {
        let effect = match rehearsal {
            Rehearsal::Counted(rows) => format!(
                "In a dry run it changed {rows} {}, not counting triggers, cascades and replaced rows. If it changes more, it is rolled back.",
                if *rows == 1 { "row" } else { "rows" }
            ),
            Rehearsal::Uncounted => {
                "It passed a dry run, which gave no count. It may change any number of rows.".into()
            }
            Rehearsal::Impossible => "No dry run was possible. It may change any number of rows.".into(),
        };
        format!("Run this write on the connection {}?\n{effect}{shown}", self.connection)
    }
}

fn meaning(stand_in: &StandIn) -> String {
    let conditions = stand_in.comparisons.iter().map(|asked| {
        let values: Vec<_> = asked.values.iter().map(literal).collect();
        format!(", where {:?} {} {}", asked.column, asked.operator, values.join(" or "))
    });
    format!("{} is {}{}", stand_in.name, stand_in.path.join("."), conditions.collect::<String>())
}

fn literal(value: &Value) -> String {
    let time = |micros: Option<i64>, format| {
        micros
            .and_then(DateTime::from_timestamp_micros)
            .map_or(format!("{value:?}"), |time| time.format(format).to_string())
    };
    match value {
        Value::Null => "NULL".into(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => format!("{number:?}"),
        Value::Decimal(digits) => format!("DECIMAL '{digits}'"),
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Binary(bytes) => format!("x'{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
        Value::Date(days) => time(i64::from(*days).checked_mul(86_400_000_000), "DATE '%F'"),
        Value::Timestamp(at) if at.utc => time(Some(at.micros), "TIMESTAMP '%F %T%.f UTC'"),
        Value::Timestamp(at) => time(Some(at.micros), "TIMESTAMP '%F %T%.f'"),
    }
}

/// Spells out what does not print, which could move a terminal's cursor or turn the text around.
fn visible(line: &str) -> String {
    let mut text = String::new();
    for letter in line.replace("\\u{", "\\u{5c}u{").chars() {
        // After another letter, an accent counts as printing.
        let prints = "\t'\"\\".contains(letter) || format!("a{letter}").escape_debug().count() == 2;
        if prints && !is_blank(letter) { text.push(letter) } else { text.extend(letter.escape_default()) }
    }
    text
}

/// Fillers, variation selectors and the empty Braille cell, which Unicode counts as printing.
fn is_blank(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0x34f | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x2800 | 0x3164 | 0xfe00..=0xfe0f | 0xffa0 | 0xe0100..=0xe01ef
    )
}
