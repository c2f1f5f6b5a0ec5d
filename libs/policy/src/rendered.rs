//! Keeps ClickHouse's own output to the rows of a result.
//!
//! Some of its formats also count the rows and bytes that were read from the real tables. With the count for
//! `WHERE email >= 'd'`, an agent could search for a hidden address.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Rendered};
use sqlmoat_sql::dialect::CLICKHOUSE;
use sqlmoat_sql::{Tokens, fold, is_in};

/// These have only names, types and values.
const PLAIN_FORMATS: &str = "csv* customseparated* hash jsoncolumns jsoncompactcolumns jsoncompacteachrow \
    jsoncompacteachrowwithnames* jsoncompactstringseachrow jsoncompactstringseachrowwithnames* jsoneachrow jsonl jsonlines \
    jsonobjecteachrow jsonstringseachrow lineasstring* markdown md ndjson null pretty* raw* sqlinsert tabseparated* tskv \
    tsv* values vertical";

/// These are one JSON object, in which the counts follow the member `rows`.
const FORMATS_WITH_COUNTS: &str = "json jsoncolumnswithmetadata jsoncompact jsoncompactstrings jsonstrings";

/// A string in JSON has no line break, so no value can hold this.
const ROWS_MEMBER: &[u8] = b"\n\t\"rows\": ";

/// More than the counts can take. Without this room, their length could decide whether the output is cut.
pub(crate) const ROOM_FOR_COUNTS: usize = 1024;

/// A format from which the counts can be kept.
pub(crate) struct OutputFormat {
    has_counts: bool,
}

impl OutputFormat {
    pub(crate) fn of(sql: &str, name: &str) -> Result<Self> {
        // A clause would win over the format that is judged here. Under a policy no `SETTINGS` can follow it.
        let tokens = Tokens::of_any_length(sql, &CLICKHOUSE)?;
        let last = tokens.all().len() - 1;
        let ends_in_name = tokens.name(last).is_some() && !is_in("asc desc end", tokens.word(last));
        if ends_in_name && tokens.word_before(last) == "format" {
            return Err(Error::Invalid("leave out the FORMAT clause, and use the format argument".into()));
        }
        let has_counts = is_in(FORMATS_WITH_COUNTS, &fold(name));
        if !has_counts && !is_in(PLAIN_FORMATS, &fold(name)) {
            return Err(Error::Refused(format!(
                "under a data policy the format {name} cannot be used, since it may count hidden rows. \
                 Use JSONCompact, JSONEachRow, CSVWithNames or Pretty"
            )));
        }
        Ok(Self { has_counts })
    }

    /// `rendered` was made with [`ROOM_FOR_COUNTS`] beyond `max_bytes`.
    pub(crate) fn without_counts(&self, rendered: Rendered, max_bytes: usize) -> Rendered {
        let Rendered { mut bytes, cut } = rendered;
        let member = bytes.windows(ROWS_MEMBER.len()).rposition(|window| window == ROWS_MEMBER);
        if let Some(start) = member.filter(|_| self.has_counts) {
            let number = start + ROWS_MEMBER.len();
            let digits = bytes[number..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            bytes.truncate(number + digits);
            bytes.extend(b"\n}\n");
        }
        let cut = cut || bytes.len() > max_bytes;
        bytes.truncate(max_bytes);
        Rendered { bytes, cut }
    }
}
