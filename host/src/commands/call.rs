use std::process::ExitCode;

use anyhow::Result;
use sqlmoat_contract::mcp::Failure;
use sqlmoat_mcp::Guest;

use super::{print, with_sandbox};
use crate::config::Config;

/// Calls one tool. The answer goes to standard output, and errors and notes beside it to standard error.
pub fn call(config: &Config, tool: String, arguments: String) -> Result<ExitCode> {
    match with_sandbox(
        super::grants(config)?,
        |sandbox| async move { Ok(sandbox.call_tool(tool, arguments, None).await) },
    )? {
        Ok(result) => {
            for (index, text) in result.texts.iter().enumerate() {
                if index == 0 && !result.is_error { print(text)? } else { eprintln!("{text}") }
            }
            Ok(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        }
        Err(Failure::NotFound(reason) | Failure::Invalid(reason) | Failure::Failed(reason)) => {
            eprintln!("{reason}");
            Ok(crate::BAD_SETTINGS.into())
        }
    }
}
