//! Several granted directories as one tree. The first is its top, and each other one is a folder there.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};
use sqlmoat_contract::Call;
use sqlmoat_contract::policy::ANY_TABLE;
use sqlmoat_contract::types::{Scope, TableName};

use crate::catalog::Catalog;
use crate::tree::{Root, Tree};
use crate::{Settings, policy};

/// What the operator granted to a DuckDB file's connection.
#[derive(Clone, Serialize, Deserialize)]
pub struct Directories {
    pub(super) settings: Settings,
    /// Whether the connection has any rule, if only on the database's own tables.
    pub(super) has_policy: bool,
    /// The rules that hold for files, as the operator named them.
    rules: Vec<String>,
    /// Each real directory, and its folder in the tree.
    tops: Vec<(PathBuf, String)>,
    /// Each directory as the operator wrote it, and where it really is.
    spellings: Vec<(PathBuf, PathBuf)>,
}

impl Directories {
    /// Of the policy in `settings` it keeps the rules that name a file or a folder now, and holds them from then on.
    pub fn new(granted: &[String], hidden: &[PathBuf], settings: Settings, call: &Call) -> io::Result<Self> {
        let spellings = granted.iter().map(|path| Ok((path.into(), Path::new(path).canonicalize()?)));
        let spellings: Vec<(PathBuf, PathBuf)> = spellings.collect::<io::Result<_>>()?;
        let mut tops = Vec::<(PathBuf, String)>::new();
        for (_, real) in &spellings {
            let is_within_another = spellings.iter().any(|(_, other)| other != real && real.starts_with(other));
            if !is_within_another && !tops.iter().any(|(known, _)| known == real) {
                tops.push((real.clone(), folder_for(real, &tops)));
            }
        }
        let mut all =
            Self { has_policy: !settings.policy.tables.is_empty(), rules: Vec::new(), settings, tops, spellings };
        all.settings.root_name = all.tops.first().map_or(String::new(), |(first, _)| last_part(first));
        all.settings.hidden = hidden.iter().filter_map(|path| all.path_in_tree(path)).collect();

        let tree = all.open()?;
        let Settings { root_name, policy, .. } = &mut all.settings;
        let catalog = Catalog::of(&tree, root_name, call);
        for (name, rules) in std::mem::take(&mut policy.tables) {
            let path = if name == ANY_TABLE { Some(name.clone()) } else { path_of_rule(&catalog, &name) };
            if let Some(path) = path {
                policy.tables.entry(path).or_default().add(&rules);
                all.rules.push(name);
            }
        }
        call.check().map_err(|_| io::Error::other("looking for the files that the rules name took too long"))?;
        Ok(all)
    }

    /// The names of the rules that hold for files.
    pub fn rules(&self) -> Vec<String> {
        self.rules.clone()
    }

    /// Whether DuckDB's own readers may open the files. They know no rule, so they get none if a rule holds for any.
    /// Under any other policy only what is listed as safe has a use for them.
    pub fn are_open_to_duckdb(&self) -> bool {
        !self.has_policy || (self.rules.is_empty() && !self.settings.policy.safe.is_empty())
    }

    pub(super) fn open(&self) -> io::Result<Tree> {
        let open = |path| Dir::open_ambient_dir(path, ambient_authority()).map(Dir::into_std_file);
        let ((first, _), others) = self.tops.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut root = Root::under(open(first)?, &self.settings);
        for (path, folder) in others {
            root.mount(folder.clone(), open(path)?);
        }
        Ok(Tree::Directory(Arc::new(root)))
    }

    /// Goes by the words of an absolute path alone. The tree judges where it leads.
    pub(super) fn path_in_tree(&self, path: &Path) -> Option<String> {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                _ => plain.push(part),
            }
        }
        let real =
            self.spellings.iter().find_map(|(written, real)| Some(real.join(plain.strip_prefix(written).ok()?)))?;
        let (folder, rest) = self.tops.iter().find_map(|(top, folder)| Some((folder, real.strip_prefix(top).ok()?)))?;
        let path = format!("{folder}/{}", rest.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"));
        Some(path.trim_matches('/').into())
    }
}

/// A rule names a file as it would a table of the database, so by its listed name too, and after `main.` or not.
fn path_of_rule(catalog: &Catalog<'_>, rule: &str) -> Option<String> {
    [Some(rule), rule.strip_prefix("main.")].into_iter().flatten().find_map(|name| {
        let (book, name) = name.rsplit_once('.').map_or((None, name), |(book, sheet)| (Some(book.into()), sheet));
        let table = TableName { scope: Scope { catalog: None, schema: book }, name: name.into() };
        Some(policy::rule_name(catalog, &table).ok()?.to_ascii_lowercase())
    })
}

/// Its own name, with a number if that is taken. The first directory has none.
fn folder_for(directory: &Path, earlier: &[(PathBuf, String)]) -> String {
    let Some((first, _)) = earlier.first() else { return String::new() };
    let name = last_part(directory).trim_start_matches('.').to_owned();
    let is_free =
        |name: &String| first.join(name).symlink_metadata().is_err() && earlier.iter().all(|(_, other)| other != name);
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.clone()).chain(numbered).find(is_free).expect("numbers never run out")
}

fn last_part(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().into()
}
