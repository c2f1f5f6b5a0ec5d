//! Each dialect's facts, in a file of its own. No fact has a default, so a dialect that lacks one does not compile.
//!
//! A list of words is for [`is_in`](crate::is_in), in lower case.

mod clickhouse;
mod datafusion;
mod duckdb;
mod facts;
mod generic;
mod mysql;
mod postgresql;
mod spark;
mod sqlite;

pub use self::clickhouse::CLICKHOUSE;
pub use self::datafusion::DATAFUSION;
pub use self::duckdb::DUCKDB;
pub use self::facts::*;
pub use self::generic::GENERIC;
pub use self::mysql::MYSQL;
pub use self::postgresql::POSTGRESQL;
pub use self::spark::SPARK;
pub use self::sqlite::SQLITE;

/// Every dialect.
pub static ALL: [&Dialect; 8] = [&SQLITE, &DATAFUSION, &DUCKDB, &SPARK, &POSTGRESQL, &MYSQL, &CLICKHOUSE, &GENERIC];

/// Gives WIT's enum `dialect` the method `facts`. It is a macro because the guest and the host each generate that enum.
#[macro_export]
macro_rules! dialect_facts {
    ($enum:ty) => {
        impl $enum {
            /// All that is known of this dialect.
            pub fn facts(self) -> &'static $crate::Dialect {
                match self {
                    Self::Sqlite => &$crate::dialect::SQLITE,
                    Self::Datafusion => &$crate::dialect::DATAFUSION,
                    Self::Duckdb => &$crate::dialect::DUCKDB,
                    Self::Spark => &$crate::dialect::SPARK,
                    Self::Postgresql => &$crate::dialect::POSTGRESQL,
                    Self::Mysql => &$crate::dialect::MYSQL,
                    Self::Clickhouse => &$crate::dialect::CLICKHOUSE,
                    Self::Generic => &$crate::dialect::GENERIC,
                }
            }
        }
    };
}

impl Dialect {
    /// A name in quotes, which can be nothing but that name.
    pub fn quoted(&self, name: &str) -> String {
        let mark = self.spelling.name_quote;
        let name = if self.spelling.backslash_escapes_names { &name.replace('\\', r"\\") } else { name };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    /// A name of several parts, each in quotes.
    pub fn quoted_path(&self, parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        parts.into_iter().map(|part| self.quoted(part.as_ref())).collect::<Vec<_>>().join(".")
    }

    /// An engine's error, up to where it starts to quote the SQL.
    pub fn without_echo<'a>(&self, error: &'a str) -> &'a str {
        let echo = self.errors.echoes.iter().filter_map(|echo| error.find(echo)).min();
        error[..echo.unwrap_or(error.len())].trim_end()
    }

    /// Text as a string that can be nothing but that text.
    pub fn string(&self, text: &str) -> crate::Result<String> {
        match (self.spelling.string)(text) {
            Some(string) if !text.contains('\0') => Ok(string),
            _ => {
                crate::refuse!(Unsafe, "a text holds a NUL or a backslash, which cannot be written safely in this SQL")
            }
        }
    }
}

/// A string in which only the quote is special.
fn plain_string(text: &str) -> Option<String> {
    Some(format!("'{}'", text.replace('\'', "''")))
}

/// A string in which a backslash is special too.
fn escaped_string(text: &str) -> Option<String> {
    plain_string(&text.replace('\\', r"\\"))
}

/// A date or a time as the SQL standard writes it.
fn standard_moment(moment: Moment, text: &str) -> String {
    match moment {
        Moment::Date => format!("CAST('{text}' AS DATE)"),
        Moment::Clock => format!("CAST('{text}' AS TIMESTAMP)"),
        Moment::Instant => format!("CAST('{text}+00:00' AS TIMESTAMP WITH TIME ZONE)"),
    }
}

/// The characters of a domain, for a pattern's `[...]`. The masks in Rust take the same.
const DOMAIN_LETTERS: &str = "0-9A-Za-z\u{c0}-\u{1fff}\u{3041}-\u{d7a3}.-";

/// `SELECT ... FROM` the permitted rows, with the conditions on them.
fn permitted_rows(gate: &Gate<'_>, selected: &str) -> String {
    match gate.conditions {
        [] => format!("SELECT {selected} FROM {}", gate.source),
        conditions => format!("SELECT {selected} FROM {} WHERE {}", gate.source, conditions.join(" AND ")),
    }
}

/// The permitted rows as the agent sees them, in an order that shows nothing else.
fn sorted_rows(gate: &Gate<'_>) -> String {
    let values: Vec<_> = gate.columns.iter().map(|column| format!("{} AS {}", column.value, column.name)).collect();
    let rows = format!("SELECT * FROM ({}) AS permitted", permitted_rows(gate, &values.join(", ")));
    if gate.order.is_empty() { rows } else { format!("{rows} ORDER BY {}", gate.order.join(", ")) }
}

/// Stands for a function that reads files, where there is none that the operator could allow.
pub const OTHER_READER: &str = "";

/// The function that reads a file with this ending.
fn reader_by_ending(ending: &str) -> Option<&'static str> {
    const OTHERS: &str = "arrow arrows fgb gpkg gz lance orc pbf shp sqlite vortex xml zst";
    match ending {
        "csv" | "tsv" => Some("read_csv"),
        "json" | "jsonl" | "ndjson" => Some("read_json"),
        "parquet" => Some("read_parquet"),
        "xlsx" => Some("read_xlsx"),
        "avro" => Some("read_avro"),
        "db" | "ddb" | "duckdb" => Some("read_duckdb"),
        _ => crate::is_in(OTHERS, ending).then_some(OTHER_READER),
    }
}

/// For an engine that may take a quoted name such as `"data/x.csv"` for a path.
fn reader_of_quoted_path(parts: &[String]) -> Option<&'static str> {
    let path = parts.iter().find(|part| part.contains(['/', '\\', '.', '*']))?;
    Some(path.split(['.', '?']).skip(1).find_map(reader_by_ending).unwrap_or(OTHER_READER))
}
