//! The prompts. They hold instructions only, never data.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::arguments::Arguments;
use crate::grants;
use crate::problem::Result;
use crate::wit::mcp::{Prompt, PromptArgument};
use crate::wit::settings::{self, Profile};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

pub fn listed() -> Vec<Prompt> {
    let argument = |name: &str, description: &str, required| PromptArgument {
        name: name.into(),
        description: description.into(),
        required,
    };
    let connection =
        (grants::browsable(grants::all()).count() > 1).then(|| argument("connection", "The connection to use", false));
    vec![
        Prompt {
            name: "analyze_table".into(),
            description: "Profile one table and summarise what it holds".into(),
            arguments: [argument("table", "The table's name", true)].into_iter().chain(connection.clone()).collect(),
        },
        Prompt {
            name: "data_quality_report".into(),
            description: "Look through a database for duplicates, orphans and impossible values".into(),
            arguments: connection.into_iter().collect(),
        },
    ]
}

pub fn fill(name: &str, arguments: &str) -> Option<Result<String>> {
    match name {
        "analyze_table" => Some(analyze_table(arguments)),
        "data_quality_report" => Some(data_quality_report(arguments)),
        _ => None,
    }
}

fn analyze_table(arguments: &str) -> Result<String> {
    let arguments = Arguments::parse(arguments, &["table", "connection"], |_| true)?;
    // As a JSON string the name cannot end the sentence and start another.
    let name = arguments.required_text("table")?;
    let table = serde_json::Value::from(name);
    let columns = if is_sql_explorer() {
        format!("from schema://{}", utf8_percent_encode(name, ESCAPED))
    } else {
        "with describe_table".into()
    };
    Ok(format!(
        "Analyse the table {table} on {}. Read its columns {columns}, then use run_query to find:\n\
         1. how many rows it has;\n\
         2. the count of each value, for text columns with few distinct ones;\n\
         3. the minimum, maximum and mean of each numeric column, and the range of each date;\n\
         4. the NULLs and empty strings in each column;\n\
         5. the most extreme rows.\n\
         {} End with a short summary in plain words.",
        connection(&arguments)?,
        advice_on_caps()
    ))
}

fn data_quality_report(arguments: &str) -> Result<String> {
    let arguments = Arguments::parse(arguments, &["connection"], |_| true)?;
    let start = if is_sql_explorer() { "schema://tables" } else { "list_tables" };
    Ok(format!(
        "Report on the quality of the data on {}. Start with {start}, then use run_query to look for:\n\
         1. rows or keys that are repeated;\n\
         2. references to rows that do not exist;\n\
         3. values that cannot be true, such as negative amounts or dates out of order;\n\
         4. columns that are nearly all one value, or nearly all NULL.\n\
         {} For each finding give the query, the number of rows and one example. If you find nothing, say so.",
        connection(&arguments)?,
        advice_on_caps()
    ))
}

fn connection(arguments: &Arguments) -> Result<String> {
    Ok(format!("the connection {}", grants::label(&grants::find(arguments.text("connection")?)?)))
}

fn advice_on_caps() -> String {
    let blocked = if is_sql_explorer() { " Leave out the columns that are marked [blocked]." } else { "" };
    format!("A result stops at {} rows, so aggregate in SQL.{blocked}", settings::caps().max_rows)
}

fn is_sql_explorer() -> bool {
    settings::presented() == Profile::SqlExplorer
}
