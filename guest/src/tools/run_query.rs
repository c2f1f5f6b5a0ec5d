use super::spec::{ALWAYS, Argument, CAN_SAVE, CATALOG, CONNECTION, Kind, PARAMS, SCHEMA, SQL, Spec};
use super::view::{TableView, VIEW};
use super::whole::WholeResult;
use super::{statement, text_result};
use crate::arguments::Arguments;
use crate::caps::asked_caps;
use crate::problem::Result;
use crate::render::{Caps, Format, Page, counted};
use crate::source::Source;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::saved;
use crate::wit::settings::Engine;
use crate::{grants, notes};

pub const SPEC: Spec = Spec {
    name: "run_query",
    description: "Run one read-only SQL statement.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[
        SQL,
        PARAMS,
        Argument::new("max_rows", Kind::Integer),
        Argument::new("format", Kind::OneOf(Format::NAMES)),
        Argument::new("save_as", Kind::Text)
            .described("Keep the whole result as a table of the connection saved")
            .only_if(CAN_SAVE),
        CONNECTION,
        CATALOG,
        SCHEMA,
        VIEW,
    ],
    run,
};

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let statement = statement(arguments)?;
    let format = match arguments.text("format")? {
        Some(name) => Format::named(name)?,
        None => Format::Markdown,
    };
    let source = Source::from_arguments(arguments)?;
    let is_drop = statement.sql.split_whitespace().next().is_some_and(|first| first.eq_ignore_ascii_case("drop"));
    if is_drop && source.grant.engine == Engine::Saved {
        // The host answers this itself, and no engine sees it.
        saved::open()?.read(&statement, Some(0))?;
        return Ok(text_result("Dropped.".into()));
    }
    let can_save = CAN_SAVE(grants::all());
    let caps =
        Caps { whole_if_alone: source.grant.engine == Engine::Saved, can_save, ..asked_caps(arguments, "max_rows")? };
    let mut view = TableView::new(arguments, format, caps)?;
    if let Some(label) = arguments.text("save_as")? {
        return save(WholeResult::start(&source, statement)?, label, format, caps, view);
    }
    let rows = source.read(statement.clone(), Some(caps.rows + 1))?;
    let mut first = None;
    let page = Page::fill(format, caps, || {
        let batch = rows.next_batch()?;
        first = first.take().or_else(|| batch.clone().filter(|batch| batch.num_rows() > 0));
        Ok(view.keep(batch))
    })?;
    let own_notes = rows.notes();
    // The engine stops before it is asked anything more.
    drop(rows);
    let notes = [notes::about(&source, &statement, first.as_ref()), own_notes].concat();
    view.show(&notes, None);
    page.finish(notes)
}

/// Stores every row, and shows the first as usual.
fn save(mut result: WholeResult, label: &str, format: Format, caps: Caps, mut view: TableView) -> Result<ToolResult> {
    let (columns, renamed) = result.distinct_columns();
    let sink = saved::create(label, &columns)?;
    let page = Page::fill(format, caps, || Ok(view.keep(result.copy_next(&sink)?)))?;
    while result.copy_next(&sink)?.is_some() {}
    let receipt = sink.finish()?;
    let kept =
        format!("saved {} as table {} on the connection saved.", counted(result.row_count(), "row"), receipt.name);
    let notes = [renamed, receipt.notes, result.notes()].concat();
    view.show(&notes, Some((&receipt.name, result.row_count())));
    page.saved(kept).finish(notes)
}
