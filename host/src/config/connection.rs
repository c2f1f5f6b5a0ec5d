//! A named connection, from the command line or the file.

use std::ffi::OsStr;
use std::path::Path;

use sqlmoat_files::{FileOptions, Pattern};

use super::faults::Faults;
use super::section::Section;
use super::target::Target;

const MAX_NAME_CHARS: usize = 64;

/// The connection of saved results, which is always there.
pub const SAVED: &str = "saved";

/// Options for the data files that each pattern matches.
pub type PerFile = Vec<(Pattern, FileOptions)>;

pub struct ConnectionConfig {
    pub name: String,
    pub target: Target,
    /// Whether it takes writes. Until the settings are merged: whether it would, with `--allow-writes`.
    pub writable: bool,
    pub per_file: PerFile,
}

impl ConnectionConfig {
    pub fn sample() -> Self {
        Self::new("shop".into(), Target::Sample)
    }

    pub fn saved() -> Self {
        Self::new(SAVED.into(), Target::Saved)
    }

    fn new(name: String, target: Target) -> Self {
        Self { name, target, writable: true, per_file: PerFile::new() }
    }

    /// Reads `[NAME=]TARGET`.
    pub fn from_argument(argument: &OsStr, faults: &mut Faults) -> Option<Self> {
        // A file or directory may have `=` in its own name.
        let named = argument.to_str().filter(|text| !Path::new(text).exists()).and_then(|text| text.split_once('='));
        let (name, location) = match named {
            Some((name, location)) if is_name(name) => (Some(name.to_owned()), OsStr::new(location)),
            _ => (None, argument),
        };
        let target = faults.check("target", Target::parse(location, Path::new("")))?;
        Some(Self::new(name.unwrap_or_else(|| to_name(&target.default_name())), target))
    }

    pub fn from_file(name: String, mut section: Section, directory: &Path, faults: &mut Faults) -> Option<Self> {
        if !is_name(&name) {
            faults.add(
                &format!("connection \"{name}\""),
                format!("a name is 1 to {MAX_NAME_CHARS} letters, digits and ._-"),
            );
        }
        let url = section.require::<String>("url", faults);
        let target = url.and_then(|url| faults.check(&section.origin("url"), Target::parse(url.as_ref(), directory)));
        let writable = !section.take("read_only", faults).unwrap_or(false);
        let takes_files = matches!(target, None | Some(Target::Directory(_) | Target::DataFile { .. }));
        let per_file = if takes_files { per_file(section.section("files", faults), faults) } else { PerFile::new() };
        section.refuse_not_built(&["block", "mask", "rows", "username", "password_env"], faults);
        section.finish(faults);
        Some(Self { name, target: target?, writable, per_file })
    }
}

fn per_file(mut files: Section, faults: &mut Faults) -> PerFile {
    let globs = files.keys();
    let entry = |glob: String| {
        let options = files.take(&glob, faults);
        faults.check(&files.origin(&glob), Pattern::try_from(glob.clone())).zip(options)
    };
    globs.into_iter().filter_map(entry).collect()
}

fn fits_name(letter: char) -> bool {
    letter.is_alphanumeric() || "._-".contains(letter)
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && text.chars().all(fits_name)
}

fn to_name(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).map(|letter| if fits_name(letter) { letter } else { '_' }).collect()
}
