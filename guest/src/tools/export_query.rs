use super::spec::{Argument, CATALOG, CONNECTION, Kind, PARAMS, SCHEMA, SQL, Spec};
use super::whole::WholeResult;
use super::{statement, text_result};
use crate::arguments::Arguments;
use crate::problem::{Result, bail};
use crate::render::{Document, Format, Sheet, counted, one_line};
use crate::source::Source;
use crate::wit::export_directory::{self, FileKind};
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::sink_types::Chunk;
use crate::wit::sinks::Sink;
use crate::wit::types::Statement;

pub const PATH: Argument = Argument::new("path", Kind::Text)
    .required()
    .described("Relative, ending in .csv, .json, .jsonl, .parquet or .xlsx");

pub const SPEC: Spec = Spec {
    name: "export_query",
    description: "Write a query's whole result to a new file in the export directory.",
    effect: Effect::Adds,
    usable: |_| export_directory::granted(),
    arguments: &[SQL, PATH, PARAMS, CONNECTION, CATALOG, SCHEMA],
    run,
};

enum Output {
    Text(Format),
    Parquet,
    Xlsx,
}

fn run(arguments: &Arguments) -> Result<ToolResult> {
    export(&Source::from_arguments(arguments)?, statement(arguments)?, arguments.required_text("path")?)
}

pub fn export(source: &Source, statement: Statement, path: &str) -> Result<ToolResult> {
    let output = match path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "csv" => Output::Text(Format::Csv),
        "json" => Output::Text(Format::Json),
        "jsonl" | "ndjson" => Output::Text(Format::JsonLines),
        "parquet" => Output::Parquet,
        "xlsx" => Output::Xlsx,
        _ => bail!("The path must end in .csv, .json, .jsonl, .parquet or .xlsx."),
    };
    let start = || WholeResult::start(source, statement);
    // Where it can, the file is started first, so that a bad path is refused before the query runs.
    let (sink, result, mut notes) = match output {
        Output::Text(format) => write_text(export_directory::create(path, &FileKind::Text)?, start()?, format)?,
        Output::Xlsx => write_sheet(export_directory::create(path, &FileKind::Xlsx)?, start()?)?,
        Output::Parquet => {
            let mut result = start()?;
            let (columns, renamed) = result.distinct_columns();
            let sink = export_directory::create(path, &FileKind::Parquet(columns))?;
            while result.copy_next(&sink)?.is_some() {}
            (sink, result, renamed)
        }
    };
    let receipt = sink.finish()?;
    notes.extend(receipt.notes.into_iter().chain(result.notes()));
    let notes: String = notes.iter().map(|note| format!("\nNote: {}", one_line(note))).collect();
    Ok(text_result(format!(
        "Wrote {} to {} ({} bytes).{notes}",
        counted(result.row_count(), "row"),
        receipt.name,
        receipt.bytes
    )))
}

type Written = (Sink, WholeResult, Vec<String>);

fn write_text(sink: Sink, mut result: WholeResult, format: Format) -> Result<Written> {
    let mut document = Document::new(format, result.schema());
    let emit = |text| Ok(sink.write(&Chunk::Text(text))?);
    while let Some(batch) = result.next()? {
        document.append(&batch, emit)?;
    }
    let notes = document.finish(emit)?;
    Ok((sink, result, notes))
}

fn write_sheet(sink: Sink, mut result: WholeResult) -> Result<Written> {
    sink.write(&Chunk::Cells(vec![Sheet::header(result.schema())]))?;
    let mut sheet = Sheet::default();
    while let Some(batch) = result.next()? {
        sheet.append(&batch, |rows| Ok(sink.write(&Chunk::Cells(rows))?))?;
    }
    Ok((sink, result, sheet.notes()))
}
