//! The configuration file.

use std::path::Path;

use crate::callers::Callers;
use crate::drafts::{self, Draft};
use crate::faults::Faults;
use crate::given::Given;
use crate::section::Section;
use crate::setting::{CONFIG, TOKEN, every_setting};

/// What the file holds. After a fault, it is as much as could be read.
pub struct File<Connection> {
    /// Its options.
    pub given: Vec<Given>,
    /// Its `[connections]`.
    pub connections: Vec<Connection>,
    /// Its `[tools]`, `[resources]` and `[prompts]`.
    pub drafts: Vec<Draft>,
    /// Its `[callers]`.
    pub callers: Callers,
    /// All of it, as it is written.
    pub text: String,
}

impl<Connection> Default for File<Connection> {
    fn default() -> Self {
        let (callers, text) = Default::default();
        Self { given: Vec::new(), connections: Vec::new(), drafts: Vec::new(), callers, text }
    }
}

/// `read_connection` gets each connection's name, its keys and the file's directory.
pub fn read<Connection>(
    path: &Path,
    read_connection: fn(String, Section, &Path, &mut Faults) -> Option<Connection>,
    faults: &mut Faults,
) -> File<Connection> {
    let name = path.display().to_string();
    let Some(text) = faults.check(&name, std::fs::read_to_string(path)) else { return File::default() };
    let Some(table) = faults.check(&name, parse(&text)) else { return File::default() };
    let mut top = Section::new(format!("{name}: "), table);
    let mut limits = top.section("limits", faults);

    let directory = path.parent().unwrap_or(Path::new(""));
    let mut given = Vec::new();
    for setting in every_setting().filter(|setting| setting.flag != CONFIG.flag) {
        let key = setting.key();
        let section = match setting.section {
            Some(home) => {
                top.refuse(&key, &format!("belongs under [{home}]"), faults);
                &mut limits
            }
            None => {
                limits.refuse(&key, "belongs at the top of the file, before any [table]", faults);
                &mut top
            }
        };
        if setting.secret || setting.flag == TOKEN.flag {
            section.refuse(
                &key,
                &format!("a secret is not written here; use {} or {key}_file", setting.variable()),
                faults,
            );
        } else if let Some(value) = section.take::<toml::Value>(&key, faults) {
            let text = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let items =
                value.as_array().filter(|_| setting.repeatable).map_or(std::slice::from_ref(&value), Vec::as_slice);
            given.extend(items.iter().map(|item| Given {
                setting,
                value: text(item),
                origin: section.origin(&key),
                directory: directory.into(),
            }));
        }
    }

    let sections = top.section("connections", faults).named_sections(faults).into_iter();
    let connections =
        sections.filter_map(|(name, section)| read_connection(name, section, directory, faults)).collect();
    let drafts = drafts::read(&mut top, faults);
    let callers = Callers::read(top.section("callers", faults), directory, faults);
    limits.finish(faults);
    top.finish(faults);
    File { given, connections, drafts, callers, text }
}

fn parse(text: &str) -> Result<toml::Table, String> {
    // toml's own message quotes the line, which may hold a password.
    text.parse().map_err(|error: toml::de::Error| {
        let line =
            text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line} is not TOML: {}", error.message())
    })
}
