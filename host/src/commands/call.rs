use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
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
            if let Some(png) = &result.picture {
                print(&format!("Saved as {}", save(png)?))?;
            }
            Ok(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        }
        Err(Failure::NotFound(reason) | Failure::Invalid(reason) | Failure::Failed(reason)) => {
            eprintln!("{reason}");
            Ok(crate::BAD_SETTINGS.into())
        }
    }
}

/// In the working directory, under a name that is free.
fn save(png: &[u8]) -> Result<String> {
    let mut names = (1..).map(|number| if number == 1 { "plot.png".into() } else { format!("plot-{number}.png") });
    loop {
        let name: String = names.next().expect("they never end");
        match File::create_new(&name).and_then(|mut file| file.write_all(png)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            written => return written.with_context(|| format!("{name} cannot be written")).map(|()| name),
        }
    }
}
