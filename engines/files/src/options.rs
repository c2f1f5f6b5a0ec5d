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
    /// What stands before a quote within quotes.
    pub(crate) escape: Option<Escape>,
    pub(crate) header: Option<bool>,
    /// How many rows the names are joined from.
    pub(crate) header_rows: Option<usize>,
    /// Lines above the header.
    pub(crate) skip_lines: Option<usize>,
    /// The line from which on a table is looked for, below any titles.
    pub(crate) first_line: Option<usize>,
    /// The line of the table's last row.
    pub(crate) last_line: Option<usize>,
    /// Whether fields beyond the header become further columns, or are an error.
    pub(crate) extra_fields: Option<bool>,
    /// Whether rows that look like totals are left out. If it is not set, they are kept with a note.
    pub(crate) skip_totals: Option<bool>,
    pub(crate) encoding: Option<Encoding>,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) date_order: Option<DateOrder>,
    /// The words that mean NULL, in every column.
    pub(crate) nulls: Option<Vec<String>>,
    pub(crate) types: BTreeMap<String, ColumnType>,
    /// Adds a column with the path of each row's file.
    pub(crate) filename: Option<AddedColumn>,
    /// The file to read in a zip archive.
    pub(crate) member: Option<String>,
    /// The keys that lead to a JSON document's array of rows, with dots between them. Empty for no array.
    pub(crate) records: Option<String>,
    pub(crate) sheet: Option<String>,
    /// Reads a workbook's sheets as one table, and adds a column with each row's sheet.
    pub(crate) all_sheets: Option<AddedColumn>,
    /// The Excel Table to read. Empty for the whole sheet.
    pub(crate) excel_table: Option<String>,
    /// Whether a number that is merged over several rows stands in each of them.
    pub(crate) fill_merged: Option<bool>,
    /// The columns that rules name, in lower case. They come from the policy, not from the operator's options.
    #[serde(skip)]
    pub(crate) protected: Vec<String>,
    /// Those of them that are blocked.
    #[serde(skip)]
    pub(crate) blocked: Vec<String>,
    /// The policy's condition on its rows.
    #[serde(skip)]
    pub(crate) filter: Option<String>,
}

impl FileOptions {
    /// Takes from `other` what is not set here.
    pub(crate) fn or(self, mut other: Self) -> Self {
        other.types.extend(self.types);
        Self {
            delimiter: self.delimiter.or(other.delimiter),
            quoted: self.quoted.or(other.quoted),
            escape: self.escape.or(other.escape),
            header: self.header.or(other.header),
            header_rows: self.header_rows.or(other.header_rows),
            skip_lines: self.skip_lines.or(other.skip_lines),
            first_line: self.first_line.or(other.first_line),
            last_line: self.last_line.or(other.last_line),
            extra_fields: self.extra_fields.or(other.extra_fields),
            skip_totals: self.skip_totals.or(other.skip_totals),
            encoding: self.encoding.or(other.encoding),
            decimal: self.decimal.or(other.decimal),
            date_order: self.date_order.or(other.date_order),
            nulls: self.nulls.or(other.nulls),
            filename: self.filename.or(other.filename),
            member: self.member.or(other.member),
            records: self.records.or(other.records),
            sheet: self.sheet.or(other.sheet),
            all_sheets: self.all_sheets.or(other.all_sheets),
            excel_table: self.excel_table.or(other.excel_table),
            fill_merged: self.fill_merged.or(other.fill_merged),
            ..other
        }
    }

    pub(crate) fn protects(&self, column: &str) -> bool {
        self.protected.iter().any(|name| name.eq_ignore_ascii_case(column.trim()))
    }

    pub(crate) fn blocks(&self, column: &str) -> bool {
        self.blocked.iter().any(|name| name.eq_ignore_ascii_case(column.trim()))
    }

    /// Whether the row filter holds this name, outside its strings.
    pub(crate) fn filters_by(&self, column: &str) -> bool {
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let Some(filter) = &self.filter else { return false };
        if !column.contains(char::is_alphabetic) {
            return false;
        }
        let filter = filter.to_lowercase();
        let name = column.trim().to_lowercase();
        filter.split('\'').step_by(2).any(|sql| {
            let stands_alone =
                |at: usize| !sql[..at].ends_with(is_in_name) && !sql[at + name.len()..].starts_with(is_in_name);
            sql.match_indices(&name).any(|(at, _)| stands_alone(at))
        })
    }

    /// Whether the file may hold protected values.
    pub(crate) fn is_guarded(&self) -> bool {
        self.filter.is_some() || !self.protected.is_empty()
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Escape {
    #[serde(rename = "\"")]
    Quote,
    #[serde(rename = "\\")]
    Backslash,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "true, false or a name for the column")]
pub(crate) enum AddedColumn {
    Wanted(bool),
    Named(String),
}

impl AddedColumn {
    pub(crate) fn name(&self, usual: &str) -> Option<String> {
        match self {
            Self::Wanted(wanted) => wanted.then(|| usual.into()),
            Self::Named(name) => Some(name.clone()),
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
        if !letter.is_ascii() || "\"\r\n".contains(letter) {
            return Err("a delimiter is one ASCII character, not a quote or a line break");
        }
        Ok(Self(letter as u8))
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
