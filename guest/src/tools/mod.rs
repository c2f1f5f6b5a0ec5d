//! sqlmoat's own tools, on which the profiles are built too.

pub mod describe_table;
pub mod execute_statement;
pub mod explain_query;
pub mod export_query;
mod list_tables;
pub mod login_sso;
mod plot_query;
mod run_query;
mod server_info;
pub mod spec;
mod view;
mod whole;

use self::spec::Spec;
use crate::arguments::Arguments;
use crate::caps::caps;
use crate::params;
use crate::problem::Result;
use crate::render::clip;
use crate::wit::mcp::ToolResult;
use crate::wit::types::Statement;

pub const NATIVE: &[Spec] = &[
    run_query::SPEC,
    list_tables::SPEC,
    describe_table::SPEC,
    explain_query::SPEC,
    plot_query::SPEC,
    server_info::SPEC,
    export_query::SPEC,
    execute_statement::SPEC,
    login_sso::SPEC,
];

pub fn statement(arguments: &Arguments) -> Result<Statement> {
    Ok(Statement { sql: arguments.required_text("sql")?.into(), params: params::parse(arguments.list("params")?)? })
}

pub fn text_result(text: String) -> ToolResult {
    ToolResult { texts: vec![clip(text, caps().bytes)], structured: None, picture: None, is_error: false }
}
