//! Takes what looks like personal data or a secret out of text cells. It is best effort: SQL can disguise a value.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, LargeStringArray, RecordBatch, RecordBatchOptions, StringArray, StringViewArray, make_array,
};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::DataType;
use regex_lite::{Captures, Regex};

use crate::problem::{Problem, Result};
use crate::render::decode;
use crate::wit::settings::Redaction;

const REPLACEMENT: &str = "[redacted]";

const EMAIL: &str = r"[^\s@<>(),;:\[\]\x22]+@[^\s@<>(),;:\[\]\x22]+\.[A-Za-z]{2,}";
const CARD: &str = r"\b(?:\d{13,19}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})\b";

/// AWS, GitHub, Slack, Google and `sk-` keys, JSON Web Tokens and private keys.
const ACCESS_KEY: &str = concat!(
    r"\b(?:A[KS]IA[0-9A-Z]{16}|(?:gh[pousr]_|github_pat_|xox[abprs]-|AIza|[sr]k[-_])[\w-]{20,}|eyJ[\w-]+\.[\w-]+\.[\w-]*)",
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$)",
);

/// Each pattern, with the test that a match must also pass.
pub struct Redactor(Vec<(Regex, Confirm)>);

type Confirm = fn(&str) -> bool;

impl Redactor {
    pub fn new(redactions: &[Redaction]) -> Result<Self> {
        let compile = |redaction: &Redaction| {
            let (pattern, confirm): (_, Confirm) = match redaction {
                Redaction::Email => (EMAIL, |_| true),
                Redaction::Card => (CARD, passes_luhn),
                Redaction::AccessKey => (ACCESS_KEY, |_| true),
                Redaction::Pattern(pattern) => (pattern.as_str(), |found| !found.is_empty()),
            };
            Ok((
                Regex::new(pattern).map_err(|error| Problem::new(format!("A redaction pattern is wrong: {error}")))?,
                confirm,
            ))
        };
        redactions.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.iter().fold(text.into(), |text, (pattern, confirm)| {
            let replace = |found: &Captures<'_>| if confirm(&found[0]) { REPLACEMENT } else { &found[0] }.to_owned();
            match pattern.replace_all(&text, replace) {
                Cow::Owned(changed) => changed.into(),
                Cow::Borrowed(_) => text,
            }
        })
    }

    /// An engine's error can quote a value.
    pub fn problem(&self, problem: impl Into<Problem>) -> Problem {
        problem.into().reworded(|message| self.text(&message).into())
    }

    pub fn batch(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if self.0.is_empty() {
            return Ok(bytes);
        }
        let batch = decode(bytes)?;
        let columns = batch.columns().iter().map(|column| self.array(column)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)?;
        Ok(writer.into_inner()?)
    }

    fn array(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let cell = |text: Option<&str>| text.map(|text| self.text(text).into_owned());
        Ok(match array.data_type() {
            DataType::Utf8 => Arc::new(array.as_string::<i32>().iter().map(cell).collect::<StringArray>()),
            DataType::LargeUtf8 => Arc::new(array.as_string::<i64>().iter().map(cell).collect::<LargeStringArray>()),
            DataType::Utf8View => Arc::new(array.as_string_view().iter().map(cell).collect::<StringViewArray>()),
            // Text within lists, structs, unions and dictionaries.
            _ => {
                let data = array.to_data();
                let children =
                    data.child_data().iter().map(|child| Ok(self.array(&make_array(child.clone()))?.to_data()));
                let children = children.collect::<Result<_>>()?;
                make_array(data.into_builder().child_data(children).build()?)
            }
        })
    }
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|letter| letter.to_digit(10));
    let weigh = |(place, digit): (usize, u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    digits.enumerate().map(weigh).sum::<u32>() % 10 == 0
}
