//! How messages name what is being read, and the SQL that would read it another way.

use serde_json::{Map, Value};

use crate::catalog::Location;
use crate::format::Format;
use crate::options::FileOptions;

#[derive(Clone)]
pub(super) struct Origin {
    /// Such as `sales.csv` or `book.xlsx, sheet Q1`.
    pub(super) name: String,
    path: String,
    format: Format,
    /// The options that the query gave, which any advice must keep.
    given: Map<String, Value>,
}

impl Origin {
    pub(super) fn new(path: &str, format: Format, given: &FileOptions) -> Self {
        let Ok(Value::Object(mut given)) = serde_json::to_value(given) else { unreachable!("options are a struct") };
        given.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|types| !types.is_empty()));
        Self { name: path.into(), path: path.into(), format, given }
    }

    /// The table as a whole, which may be a folder or a glob.
    pub(super) fn of_table(location: &Location) -> Self {
        let mut origin = Self::new(&location.label, location.format, &location.options);
        origin.given.extend(location.sheet.clone().map(|sheet| ("sheet".into(), sheet.into())));
        origin
    }

    /// One sheet of the file.
    pub(super) fn sheet(mut self, name: &str) -> Self {
        self.name = format!("{}, sheet {name}", self.name);
        self.given.insert("sheet".into(), name.into());
        self.given.remove("all_sheets");
        self
    }

    /// A call such as `read_csv('a.csv', header = true)`. A null takes an option away.
    pub(super) fn sql(&self, options: Value) -> String {
        let mut all = self.given.clone();
        all.extend(options.as_object().cloned().unwrap_or_default());
        let function = match self.format {
            Format::Json => "read_json",
            Format::Xlsx => "read_xlsx",
            _ => "read_csv",
        };
        let set = all.iter().filter(|(_, value)| !value.is_null());
        let arguments: String = set.map(|(name, value)| format!(", {name} = {}", literal(value))).collect();
        format!("{function}({}{arguments})", quoted(&self.path))
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let members: Vec<_> =
                members.iter().map(|(key, value)| format!("{}: {}", quoted(key), literal(value))).collect();
            format!("{{{}}}", members.join(", "))
        }
        plain => plain.to_string(),
    }
}
