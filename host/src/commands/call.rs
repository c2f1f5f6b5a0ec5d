use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use sqlmoat_contract::mcp::{Failure, ToolResult};
use sqlmoat_mcp::Guest;
use sqlmoat_mcp::asking::{Answer, Called, Person, Question};

use super::{print, with_sandbox};
use crate::config::Config;
use crate::sandbox::Sandbox;

/// Calls one tool. The answer goes to standard output, and errors and notes beside it to standard error.
pub fn call(config: &Config, tool: String, arguments: String) -> Result<ExitCode> {
    match with_sandbox(super::grants(config)?, |sandbox| async move { Ok(run(&sandbox, tool, arguments).await) })? {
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

async fn run(sandbox: &Sandbox, tool: String, arguments: String) -> Result<ToolResult, Failure> {
    let terminal = if sandbox.asks() { terminal() } else { None };
    let mut person = if terminal.is_some() { Person::Present } else { Person::Absent };
    loop {
        match sandbox.call_tool(tool.clone(), arguments.clone(), None, person).await? {
            Called::Done(result) => return Ok(result),
            Called::Asks(Question { text, ticket, .. }) => {
                let answer = terminal.as_ref().map_or(Answer::None, |terminal| ask(terminal, &text));
                person = Person::Answered { ticket, answer, through: "terminal".into() };
            }
        }
    }
}

/// The keyboard, so that no pipe can answer. The question goes to standard error, which must be seen.
fn terminal() -> Option<File> {
    if !std::io::stderr().is_terminal() {
        return None;
    }
    File::open(if cfg!(windows) { "CONIN$" } else { "/dev/tty" }).ok()
}

fn ask(terminal: &File, question: &str) -> Answer {
    // What was typed before the question is no answer to it.
    // SAFETY: the call takes only numbers, and the file is open.
    #[cfg(unix)]
    unsafe {
        libc::tcflush(std::os::fd::AsRawFd::as_raw_fd(terminal), libc::TCIFLUSH)
    };
    eprint!("{question}\n\nRun it? [y/N] ");
    let mut line = String::new();
    match BufReader::new(terminal).read_line(&mut line) {
        Ok(0) | Err(_) => Answer::None,
        Ok(_) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()) => Answer::Yes,
        Ok(_) => Answer::No,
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
