//! The arguments of `read_csv` and its kin: paths, and a file's options under our names or DuckDB's.

use serde_json::{Map, Value, json};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;
use sqlmoat_duckdb::Arguments;

use crate::FileOptions;

/// What a statement asks to read.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Request {
    /// Each table, path or glob, in its parts.
    pub(super) names: Vec<Vec<String>>,
    options: Map<String, Value>,
}

impl Request {
    pub(super) fn of_name(parts: &[String]) -> Self {
        Self { names: vec![parts.to_vec()], options: Map::new() }
    }

    pub(super) fn of_call(arguments: Arguments) -> Result<Self> {
        let paths = match <[Value; 1]>::try_from(arguments.positional) {
            Ok([Value::String(path)]) => vec![path],
            Ok([list]) => serde_json::from_value(list).unwrap_or_default(),
            Err(_) => Vec::new(),
        };
        if paths.is_empty() {
            return Err(Error::Invalid(
                "give a path or a list of paths, then options by name: read_csv('x.csv', delimiter = ';')".into(),
            ));
        }
        let mut request = Self { names: paths.into_iter().map(|path| vec![path]).collect(), options: Map::new() };
        for (name, value) in arguments.named {
            match (name.as_str(), value) {
                ("sheet", Value::String(sheet)) => {
                    for parts in &mut request.names {
                        parts.push(sheet.clone());
                    }
                }
                (name, value) => request.options.extend(respelled(name, value)),
            }
        }
        Ok(request)
    }

    pub(super) fn options(&self) -> Result<FileOptions> {
        for (name, value) in &self.options {
            let alone = serde_json::from_value::<FileOptions>(json!({ name: value }));
            alone.map_err(|fault| Error::Invalid(format!("the option {name} cannot be used: {fault}")))?;
        }
        serde_json::from_value(self.options.clone().into()).map_err(|fault| Error::Invalid(fault.to_string()))
    }
}

/// Whether a reader of ours takes an argument of this name.
pub(crate) fn is_option(name: &str) -> bool {
    const DUCKDBS: &str = "auto_detect column_types columns decimal_separator delim dtypes format hive_partitioning \
        nullstr quote sample_size sep skip union_by_name";
    DUCKDBS.split(' ').any(|known| known == name) || json!(FileOptions::default()).get(name).is_some()
}

/// The option as the configuration spells it. None if it asks for what is always done.
fn respelled(name: &str, value: Value) -> Option<(String, Value)> {
    let (name, value) = match (name, value) {
        ("auto_detect" | "hive_partitioning" | "union_by_name", Value::Bool(true)) | ("sample_size", _) => return None,
        ("format", format) if format == "auto" || format == "array" || format == "newline_delimited" => return None,
        ("delim" | "delimiter" | "sep", tab) if tab == "\\t" => ("delimiter", "\t".into()),
        ("delim" | "sep", delimiter) => ("delimiter", delimiter),
        ("skip", lines) => ("skip_lines", lines),
        ("header", number) if number == 0 || number == 1 => ("header", (number == 1).into()),
        ("quote", quote) if quote == "" || quote == "\"" => ("quoted", (quote == "\"").into()),
        ("decimal_separator", mark) => ("decimal", mark),
        ("encoding", latin) if latin == "latin-1" => ("encoding", "latin1".into()),
        ("nulls" | "nullstr", word @ Value::String(_)) => ("nulls", json!([word])),
        ("nullstr", words) => ("nulls", words),
        ("column_types" | "columns" | "dtypes" | "types", Value::Object(types)) => {
            ("types", types.into_iter().map(|(column, name)| (column, column_type(name))).collect())
        }
        other => other,
    };
    Some((name.into(), value))
}

fn column_type(name: Value) -> Value {
    let Some(name) = name.as_str().map(str::to_lowercase) else { return name };
    match name.split('(').next().unwrap_or_default().trim() {
        "string" | "varchar" => "text",
        "bigint" | "int" | "smallint" | "tinyint" => "integer",
        "float" | "real" => "double",
        "numeric" => "decimal",
        "bool" => "boolean",
        "datetime" | "timestamptz" => "timestamp",
        ours => ours,
    }
    .into()
}
