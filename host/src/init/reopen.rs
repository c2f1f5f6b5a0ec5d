//! What of a script's session must be set up again, and granted, when its database is reopened for the agent.

use std::path::{Path, PathBuf};

use sqlmoat_adbc::Product;
use sqlmoat_contract::types::Fact;
use sqlmoat_sql::script::{ScriptTokens, Token};

use super::{Outcome, Run, literal, target};
use crate::config::Config;

/// These would keep our own confinement from being set, or are only for the script's connection.
const NOT_REPEATED: &str = "allowed_directories allowed_paths enable_external_access enable_progress_bar lock_configuration \
    schema search_path session variable";

#[derive(Default)]
pub struct Reopening {
    private: PathBuf,
    setup: Vec<String>,
    /// Strings in views, macros and published SQL, which may be files.
    strings: Vec<String>,
    in_memory: usize,
}

pub struct Survey {
    attached: Vec<PathBuf>,
    libraries: Vec<PathBuf>,
    extensions: String,
}

impl Reopening {
    /// The script writes to the operator's own file only if writes are granted.
    pub fn prepare(config: &mut Config) -> Self {
        let allow_writes = config.allow_writes && !config.connections[0].read_only;
        let target = target(config);
        let private = target.settings.private.clone();
        target.keeps_working_directory = true;
        let Product::Duckdb { path, setup, scripted, .. } = &mut target.settings.product else {
            unreachable!("the profile has checked it")
        };
        *scripted = true;
        if path.as_os_str().is_empty() || !allow_writes {
            // This name makes the catalog `memory`, as it is in duckdb_mcp.
            let own = std::mem::replace(path, private.join("memory.duckdb"));
            if !own.as_os_str().is_empty() {
                let name = sqlmoat_sql::dialect::DUCKDB.quoted(&target.default_name);
                setup.push(format!("ATTACH {} AS {name} (READ_ONLY)", literal(&own.to_string_lossy())));
                target.settings.search_path = Some(format!("memory.main,{name}.main"));
            }
        }
        Self { private, ..Self::default() }
    }

    /// A database in memory would be lost with the script's worker.
    pub fn keep_in_a_file(&mut self, tokens: &ScriptTokens<'_>) -> Option<String> {
        let is_memory = |place: &usize| matches!(tokens.at(*place), Token::SingleQuotedString(path) if path.starts_with(":memory:") || path.is_empty());
        if tokens.word(0) != "attach" {
            return None;
        }
        let place = tokens.places().find(is_memory)?;
        self.in_memory += 1;
        let path = self.private.join(format!("memory{}.duckdb", self.in_memory));
        Some(format!(
            "{} {} {}",
            tokens.text(0..place),
            literal(&path.to_string_lossy()),
            tokens.text(place + 1..tokens.places().end)
        ))
    }

    pub fn note(&mut self, tokens: &ScriptTokens<'_>) {
        let has = |words: &str| (1..5).any(|place| words.split_whitespace().any(|word| word == tokens.word(place)));
        match tokens.word(0).as_str() {
            "create" if has("view macro function") => self.note_files(tokens),
            "set" | "reset" if has(NOT_REPEATED) => {}
            "attach" | "detach" | "load" | "set" | "reset" => self.setup.push(tokens.text(tokens.places()).into()),
            _ => {}
        }
    }

    /// Only a string that stands where a table or a reader's first argument does.
    pub fn note_files(&mut self, tokens: &ScriptTokens<'_>) {
        let mut may_be_file = false;
        for place in tokens.places() {
            match (tokens.at(place), tokens.word(place).as_str()) {
                (Token::SingleQuotedString(text), _) if may_be_file => self.strings.push(text.clone()),
                (Token::Word(word), _) if may_be_file && word.quote_style.is_some() => {
                    self.strings.push(word.value.clone())
                }
                (Token::LParen | Token::LBracket | Token::Comma, _) => {}
                (_, word) => {
                    may_be_file =
                        ["from", "glob", "join"].contains(&word) || word.starts_with("read_") || word.ends_with("_scan")
                }
            }
        }
    }

    pub fn survey(&self, run: &Run) -> Outcome<Survey> {
        let paths = |sql| {
            Ok::<_, String>(
                run.sql(sql)?.rows().filter_map(|row| Path::new(&row.name(0)).canonicalize().ok()).collect(),
            )
        };
        run.sql("CHECKPOINT")?;
        let extensions = "SELECT to_json(list({name: extension_name, loaded: loaded, installed: installed, description: description, \
            version: extension_version})) FROM duckdb_extensions() WHERE loaded";
        Ok(Survey {
            attached: paths("SELECT path FROM duckdb_databases() WHERE path IS NOT NULL")?,
            libraries: paths("SELECT install_path FROM duckdb_extensions() WHERE loaded")?,
            extensions: run.sql(extensions)?.rows().map(|row| row.name(0)).collect(),
        })
    }

    pub fn confine(self, config: &mut Config, survey: Survey) {
        config.options.push(Fact::new("extensions", survey.extensions));
        let settings = &mut target(config).settings;
        settings.files.extend(survey.libraries);
        for text in &self.strings {
            let fixed = text
                .find(['*', '?', '['])
                .map(|wild| text[..wild].rsplit_once('/').map_or(".", |(directory, _)| directory));
            let real = Path::new(fixed.unwrap_or(text)).canonicalize().ok();
            match fixed {
                Some(_) => {
                    if let Some(directory) = real {
                        // DuckDB asks whether the pattern itself is allowed.
                        settings.files.extend(std::path::absolute(text).ok());
                        settings.directories.push(directory);
                    }
                }
                None => settings.files.extend(real.filter(|path| path.is_file())),
            }
        }
        let Product::Duckdb { setup, attached, scripted, .. } = &mut settings.product else {
            unreachable!("the profile has checked it")
        };
        setup.extend(self.setup);
        (*attached, *scripted) = (survey.attached, false);
    }
}
