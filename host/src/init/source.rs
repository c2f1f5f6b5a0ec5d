//! A script's steps: its statements, and the dot commands of DuckDB's shell.

use std::path::Path;

use sqlmoat_sql::script::Token;

use super::{Outcome, tokens};

const MAX_DEPTH: usize = 16;
/// These only change how the shell shows a result.
const IGNORED: &str = "bail changes columns echo header headers highlight maxrows maxwidth mode nullvalue once output rows separator timer width";

pub enum Step {
    Sql(String),
    Print(String),
}

/// Each step, with the file and line that it is on.
pub fn read(path: &Path) -> Outcome<Vec<(String, Step)>> {
    let mut steps = Vec::new();
    read_into(&mut steps, path, 0)?;
    Ok(steps)
}

/// Returns whether the script goes on.
fn read_into(steps: &mut Vec<(String, Step)>, path: &Path, depth: usize) -> Outcome<bool> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let text = text.trim_start_matches('\u{feff}');
    let origin = |line: usize| format!("{}:{line}", path.display());
    let mut start = 0;
    let mut first_line = 1;
    let mut offset = 0;
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let pending = &text[start..offset];
        offset += line.len();
        // Within a statement, a line can start with the dot of a name.
        let Some(command) = line.trim().strip_prefix('.') else { continue };
        if !is_complete(pending) {
            continue;
        }
        add_statements(steps, pending, first_line, &origin)?;
        start = offset;
        first_line = number + 1;
        let (name, argument) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let argument = argument.trim().trim_matches(['\'', '"']);
        match name {
            "print" => steps.push((origin(number), Step::Print(argument.into()))),
            "read" if depth == MAX_DEPTH => {
                return Err(format!("{}: .read goes more than {MAX_DEPTH} files deep", origin(number)));
            }
            "read" => {
                // The shell looks in the working directory, but a client starts a server anywhere.
                let beside = path.with_file_name(argument);
                if !read_into(steps, if Path::new(argument).exists() { argument.as_ref() } else { &beside }, depth + 1)?
                {
                    return Ok(false);
                }
            }
            "exit" | "quit" => return Ok(false),
            _ if IGNORED.split(' ').any(|ignored| ignored == name) => {}
            _ => return Err(format!("{}: the shell's command .{name} is not supported", origin(number))),
        }
    }
    add_statements(steps, &text[start..], first_line, &origin).map(|()| true)
}

fn is_complete(sql: &str) -> bool {
    tokens(sql).is_ok_and(|tokens| tokens.places().last().is_none_or(|last| *tokens.at(last) == Token::SemiColon))
}

fn add_statements(
    steps: &mut Vec<(String, Step)>,
    sql: &str,
    mut line: usize,
    origin: &impl Fn(usize) -> String,
) -> Outcome<()> {
    let mut counted = 0;
    for statement in tokens(sql).map_err(|fault| format!("{}: {fault}", origin(line)))?.statements() {
        let start = statement.as_ptr().addr() - sql.as_ptr().addr();
        line += sql[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        steps.push((origin(line), Step::Sql(statement.into())));
    }
    Ok(())
}
