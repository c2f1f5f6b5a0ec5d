//! What the configuration can say about a text file or spreadsheet.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// Each of these is worked out from the file unless it is set.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileOptions {
    pub(crate) delimiter: Option<Delimiter>,
    /// Whether `"` quotes a field.
    pub(crate) quoted: Option<bool>,
    pub(crate) header: Option<bool>,
    /// Lines above the header.
    pub(crate) skip_lines: Option<usize>,
    pub(crate) encoding: Option<Encoding>,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) date_order: Option<DateOrder>,
    /// The words that mean NULL, in every column.
    pub(crate) nulls: Option<Vec<String>>,
    pub(crate) types: BTreeMap<String, ColumnType>,
    /// The columns that rules name, in lower case. They come from the policy, not from the operator's options.
    #[serde(skip)]
    pub(crate) protected: Vec<String>,
}

impl FileOptions {
    /// Takes from `other` what is not set here.
    pub(crate) fn or(self, mut other: Self) -> Self {
        other.types.extend(self.types);
        Self {
            delimiter: self.delimiter.or(other.delimiter),
            quoted: self.quoted.or(other.quoted),
            header: self.header.or(other.header),
            skip_lines: self.skip_lines.or(other.skip_lines),
            encoding: self.encoding.or(other.encoding),
            decimal: self.decimal.or(other.decimal),
            date_order: self.date_order.or(other.date_order),
            nulls: self.nulls.or(other.nulls),
            ..other
        }
    }
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) enum DateOrder {
    #[serde(rename = "dmy")]
    DayFirst,
    #[serde(rename = "mdy")]
    MonthFirst,
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnType {
    Text,
    Integer,
    Double,
    Decimal,
    Boolean,
    Date,
    Timestamp,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "char", into = "char")]
pub(crate) struct Delimiter(pub(crate) u8);

impl TryFrom<char> for Delimiter {
    type Error = &'static str;

    fn try_from(letter: char) -> Result<Self, Self::Error> {
        let usable = letter.is_ascii() && !"\"\r\n".contains(letter);
        usable.then_some(Self(letter as u8)).ok_or("a delimiter is one ASCII character, not a quote or a line break")
    }
}

impl From<Delimiter> for char {
    fn from(delimiter: Delimiter) -> Self {
        delimiter.0.into()
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub(crate) struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        encoding.map(Self).ok_or_else(|| format!("{label} is not an encoding's name, as windows-1252 or utf-16le is"))
    }
}

impl From<Encoding> for &str {
    fn from(encoding: Encoding) -> Self {
        encoding.0.name()
    }
}

/// A path, or a glob in which only `**` crosses folders.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(GlobMatcher);

impl Pattern {
    pub(crate) fn matches(&self, path: &str) -> bool {
        self.0.glob().glob() == path || self.0.is_match(path)
    }
}

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(glob: String) -> Result<Self, Self::Error> {
        Ok(Self(GlobBuilder::new(&glob).literal_separator(true).build()?.compile_matcher()))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.glob().glob().into()
    }
}

impl crate::Settings {
    pub(crate) fn options_for(&self, path: &str) -> FileOptions {
        let matched = self.options.iter().find(|(pattern, _)| pattern.matches(path));
        matched.map(|(_, options)| options.clone()).unwrap_or_default()
    }
}
