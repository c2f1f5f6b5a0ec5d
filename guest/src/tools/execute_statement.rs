use super::spec::{Argument, CATALOG, CONNECTION, Kind, PARAMS, SCHEMA, SQL, Spec};
use super::{statement, text_result};
use crate::arguments::Arguments;
use crate::caps::caps;
use crate::grants;
use crate::problem::Result;
use crate::render::{self, Caps, Format, Page, counted};
use crate::source::Source;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::types::Written;

pub const SPEC: Spec = Spec {
    name: "execute_statement",
    description: "Run one SQL statement that changes data or schema, and commit it.",
    effect: Effect::Destroys,
    usable: |grants| grants.iter().any(|grant| grant.writable),
    arguments: &[
        SQL,
        PARAMS,
        Argument::new("dry_run", Kind::Flag).described("Roll back instead"),
        CONNECTION.only_if(|grants| grants::browsable(grants).count() > 1),
        CATALOG,
        SCHEMA,
    ],
    run,
};

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let statement = statement(arguments)?;
    let dry_run = arguments.flag("dry_run")?;
    Ok(text_result(report(Source::from_arguments(arguments)?.write(statement, dry_run)?, dry_run)))
}

pub fn report(written: Written, dry_run: bool) -> String {
    let mut text = match (written.affected.map(|count| counted(count, "row")), dry_run) {
        (Some(rows), false) => format!("{rows} affected."),
        (Some(rows), true) => format!("{rows} would be affected. Rolled back: this was a dry run."),
        (None, false) => "Done.".into(),
        (None, true) => "The statement would succeed. Rolled back: this was a dry run.".into(),
    };
    if let Some(returned) = written.returned {
        text += "\n\n";
        // The write is done, so nothing below may turn the reply into an error.
        text += &returned_rows(returned, Caps { bytes: caps().bytes - text.len(), ..caps() })
            .unwrap_or_else(|_| "Note: the returned rows are too large to show.".into());
    }
    text
}

fn returned_rows(batch: Vec<u8>, caps: Caps) -> Result<String> {
    let mut batch = Some(render::decode(batch)?);
    let page = Page::fill(Format::Markdown, caps, || Ok(batch.take()))?;
    Ok(page.with_advice("Query the table for them; do not repeat the write").finish(Vec::new())?.texts.concat())
}
