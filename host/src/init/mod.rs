//! `--init`: runs a duckdb_mcp script once, and turns what it published into configuration.
//!
//! The script is the operator's own, so its worker is not confined. That worker ends before any agent is served.

mod arguments;
mod calls;
mod introspection;
mod keys;
mod reopen;
mod source;
mod tally;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_catalog::Grid;
use sqlmoat_contract::{Call, ipc};
use sqlmoat_sql::dialect::DUCKDB;
use sqlmoat_sql::script::{ScriptTokens, Token};
use sqlmoat_worker::WorkerSource;

pub use self::introspection::{Introspection, Started};
pub use self::keys::ScriptKeys;
use self::reopen::Reopening;
use self::source::Step;
pub use self::tally::{Ending, Tallied};
use crate::config::{AdbcTarget, Config};
use crate::grants::Grants;

const NO_TIMEOUT: Duration = Duration::from_secs(86_400);

type Outcome<T> = Result<T, String>;

struct Run {
    config: Config,
    worker: WorkerSource,
    reopening: Reopening,
    /// What the script printed and selected.
    output: Vec<String>,
    /// The calls that gave the script an error as text.
    errors: Vec<String>,
    /// Whether status texts are silenced, after `mcp_config_begin`.
    quiet: bool,
    serving_disabled: bool,
    has_tested: bool,
    /// The server that `mcp_server_send_request` asks, until something more is published.
    server: Option<Arc<Grants>>,
}

/// None if the script only tested itself, and there is nothing to serve.
pub fn run(mut config: Config, script: &Path) -> Result<Option<Config>, Vec<String>> {
    let steps = source::read(script).map_err(|fault| vec![fault])?;
    config.introspection = Some(Arc::default());
    ScriptKeys::default().apply(&mut config);
    let reopening = Reopening::prepare(&mut config);
    let worker =
        crate::workers::adbc::source(target(&mut config.clone()), &config).map_err(|error| vec![error.to_string()])?;
    let (output, errors) = Default::default();
    let mut run = Run {
        config,
        worker,
        reopening,
        output,
        errors,
        quiet: false,
        serving_disabled: false,
        has_tested: false,
        server: None,
    };

    let outcome = run.all(&steps);
    let only_tested = run.has_tested && run.transport().is_none_or(|transport| transport == "memory");
    for text in &run.output {
        // Once it serves, standard output is the client's.
        if only_tested { _ = crate::commands::print(text) } else { eprintln!("{text}") }
    }
    outcome.map_err(|fault| vec![fault])?;
    if only_tested {
        return Ok(None);
    }
    run.finish().map(Some)
}

/// All of a script's reading that needs no database.
#[cfg(test)]
pub fn parse_only(script: &Path) {
    for (_, step) in source::read(script).unwrap_or_default() {
        let Step::Sql(sql) = step else { continue };
        let Ok(tokens) = tokens(&sql) else { continue };
        let calls = tokens
            .places()
            .filter(|place| *tokens.at(*place) == Token::LParen)
            .filter_map(|place| tokens.arguments(place));
        calls
            .flat_map(|(places, _)| places)
            .for_each(|places| _ = ScriptKeys::parse(tokens.text(places).trim_matches('\'')));
        calls::is_write(&tokens);
    }
}

fn target(config: &mut Config) -> &mut AdbcTarget {
    config.connections[0].adbc_mut().expect("the profile has checked that it is DuckDB")
}

impl Run {
    fn all(&mut self, steps: &[(String, Step)]) -> Outcome<()> {
        for (origin, step) in steps {
            match step {
                Step::Print(text) => self.output.push(text.clone()),
                Step::Sql(sql) => self.statement(sql, origin).map_err(|fault| format!("{origin}: {fault}"))?,
            }
            // In duckdb_mcp such a start blocks.
            if self.transport().is_some_and(|transport| transport != "memory") && !self.keys().is_on("background") {
                break;
            }
        }
        Ok(())
    }

    fn statement(&mut self, sql: &str, origin: &str) -> Outcome<()> {
        let tokens = tokens(sql)?;
        let named = |place| match tokens.at(place) {
            Token::Word(word) => word.value.to_ascii_lowercase(),
            Token::SingleQuotedString(text) => text.clone(),
            _ => String::new(),
        };
        let first = tokens.word(0);
        let subject = named(if ["force", "set"].contains(&tokens.word(0).as_str()) && tokens.word(1) == "global" {
            2
        } else {
            1
        });
        match first.as_str() {
            "load" | "install" | "force" if sql.contains("duckdb_mcp") => Ok(()),
            "set" | "reset" if subject.starts_with("mcp_") || subject.starts_with("allowed_mcp_") => {
                self.serving_disabled |=
                    subject == "mcp_disable_serving" && tokens.places().any(|place| named(place) == "true");
                Ok(())
            }
            "pragma" if subject.starts_with("mcp_") => self.pragma(&tokens, &subject),
            _ => {
                let sql = self.reopening.keep_in_a_file(&tokens).unwrap_or_else(|| sql.into());
                let sql = self.make_calls(sql, origin)?;
                self.reopening.note(&self::tokens(&sql)?);
                let rows = self.sql(&sql)?;
                let shown = rows.rows().map(|row| {
                    (0..rows.first().map_or(0, |batch| batch.num_columns()))
                        .map(|column| row.name(column))
                        .collect::<Vec<_>>()
                        .join("\t")
                });
                self.output.extend(shown.filter(|line| !line.is_empty()));
                Ok(())
            }
        }
    }

    fn sql(&self, sql: &str) -> Outcome<Grid> {
        let run = || {
            let sql = self.introspection().describe(&self.config.published).expand(sql);
            let mut grid = Grid::default();
            let written = self.worker.operate(&Call::new(NO_TIMEOUT), &sql)?;
            if let Some(batch) = written.returned {
                grid.push(ipc::decode(&batch)?)?;
            }
            Ok::<_, sqlmoat_contract::types::Error>(grid)
        };
        run().map_err(|error| error.reason().into())
    }

    fn introspection(&self) -> &Introspection {
        self.config.introspection.as_ref().expect("it is set before the script runs")
    }

    fn transport(&self) -> Option<&str> {
        self.introspection().started.as_ref().map(|started| started.transport.as_str())
    }

    fn keys(&self) -> ScriptKeys {
        self.introspection().started.as_ref().map(|started| started.keys.clone()).unwrap_or_default()
    }

    fn finish(mut self) -> Result<Config, Vec<String>> {
        if self.transport().is_none() {
            self.start("stdio", None, None, "{}").map_err(|fault| vec![fault])?;
        }
        if !self.errors.is_empty() {
            return Err(self.errors);
        }
        let facts = self.reopening.survey(&self).map_err(|fault| vec![fault])?;
        let Self { mut config, reopening, worker, server, .. } = self;
        // The file is locked until they are gone.
        drop((worker, server));
        reopening.confine(&mut config, facts);
        let introspection = config.introspection.clone().unwrap_or_default();
        config.with_script(introspection.started.as_ref().expect("it was started above"))
    }
}

fn tokens(sql: &str) -> Outcome<ScriptTokens<'_>> {
    ScriptTokens::of(sql, &DUCKDB).map_err(|refusal| refusal.message)
}

fn literal(text: &str) -> String {
    (DUCKDB.spelling.string)(text).unwrap_or_default()
}
