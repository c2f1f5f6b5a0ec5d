//! Delta, Iceberg and Hudi tables. Their folders keep deleted rows, and only a log says which files still count.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use sqlmoat_contract::Result;

use crate::catalog::last_part;
use crate::error::in_file;
use crate::format::{FileName, Format};
use crate::tree::{Root, Tree};

/// The format of the table that `folder` is the top of, if it is one.
pub(crate) fn format_of(tree: &Tree, folder: &str) -> Option<&'static str> {
    let inside = |name: &str| if folder.is_empty() { name.into() } else { format!("{folder}/{name}") };
    let lists_snapshots = |folder: &str| {
        tree.children(folder).is_ok_and(|children| children.files.iter().any(|path| is_snapshot_list(path)))
    };
    if tree.has_folder(&inside("_delta_log")) {
        Some("a Delta")
    } else if tree.has_folder(&inside(".hoodie")) {
        Some("a Hudi")
    } else if tree.has_folder(&inside("metadata")) && lists_snapshots(&inside("metadata")) {
        Some("an Iceberg")
    } else {
        None
    }
}

/// The format of a table that a grant lies within. A worker cannot see above its grant, so the host asks this.
pub fn lake_table_above(granted: &Path) -> Option<&'static str> {
    if !granted.is_dir() && !could_hold_rows(&granted.file_name()?.to_string_lossy()) {
        return None;
    }
    granted.ancestors().skip(1).find_map(|folder| {
        let opened = Dir::open_ambient_dir(folder, ambient_authority()).ok()?.into_std_file();
        format_of(&Tree::Directory(Arc::new(Root::new(opened, Vec::new()))), "")
    })
}

/// Iceberg names them `v1.metadata.json` or `00001-UUID.metadata.json`.
fn is_snapshot_list(path: &str) -> bool {
    let name = last_part(path);
    let after_number = name.trim_start_matches('v').trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_numbered = name.len() > after_number.len() + 1 && (name.starts_with('v') || after_number.starts_with('-'));
    is_numbered && name.contains(".metadata.json")
}

/// Whether a file of this format could hold such a table's rows.
pub(crate) fn could_hold_rows(path: &str) -> bool {
    FileName::parse(path).is_some_and(|name| name.format == Format::Parquet)
}

/// Fails if one of the folders is such a table or lies in one.
pub(crate) fn refuse_within<'a>(tree: &Tree, label: &str, folders: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    for folder in folders {
        for above in std::iter::successors(Some(folder), |path| (!path.is_empty()).then(|| parent(path))) {
            if !seen.insert(above) {
                break;
            }
            if let Some(format) = format_of(tree, above) {
                let relation = if above == label { "this is" } else { "this reads files of" };
                let fault = format!("{relation} {format} table, whose files include deleted rows; it is not supported");
                return Err(in_file(label, fault));
            }
        }
    }
    Ok(())
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
