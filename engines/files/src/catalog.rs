//! Finds the files that a table's name means. The tree is read afresh on each call.

pub(crate) mod closed;
pub(crate) mod lake;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::error::in_file;
use crate::format::{EXTENSIONS, FileName, Format, may_be_no_table, recognise_any, why_left_out};
use crate::tables::Note;
use crate::tree::{Children, Tree, Version, outside};
use crate::{Context, FileOptions, Pattern, Settings};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 100_000;

/// The usual name of the column that `filename` adds.
const FILENAME: &str = "filename";

/// One or more files of one format that make a table.
#[derive(Clone)]
pub(crate) struct Location {
    /// The path, folder or glob, for messages.
    pub(crate) label: String,
    pub(crate) format: Format,
    pub(crate) paths: Vec<String>,
    /// Whether folders named `key=value` add columns.
    pub(crate) partitioned: bool,
    pub(crate) sheet: Option<String>,
    /// Columns, in lower case, whose type is not to be worked out.
    pub(crate) as_text: Vec<String>,
    /// Those of them that are blocked.
    pub(crate) blocked: Vec<String>,
    /// The policy's condition on its rows. With one, no type may be worked out from the values.
    pub(crate) filter: Option<String>,
    /// Whether it is read only for the types that it would have with no policy, which its filter is to see.
    pub(crate) is_survey: bool,
    /// What the query says about the files, as in `read_csv(..., header = false)`. It outranks the configuration.
    pub(crate) options: FileOptions,
    /// The column for each row's file that the configuration asks for.
    pub(crate) filename: Option<String>,
    /// Files of its folder or glob that look like data and are not part of it.
    pub(crate) left_out: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Item {
    File(String),
    Folder(String),
}

/// The names that items answer to, in lower case: first their paths, then the last parts of those.
#[derive(Default)]
struct Index([HashMap<String, Vec<Item>>; 2]);

pub(crate) struct Catalog<'a> {
    tree: &'a Tree,
    root_name: &'a str,
    call: &'a Call,
    settings: Option<&'a Settings>,
    top: OnceCell<Result<Index>>,
    whole: OnceCell<Result<Index>>,
    closed: OnceCell<Vec<closed::Closed>>,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        let settings = &context.shared.settings;
        Self { settings: Some(settings), ..Self::of(&context.tree, &settings.root_name, &context.call) }
    }

    pub(crate) fn of(tree: &'a Tree, root_name: &'a str, call: &'a Call) -> Self {
        Self {
            tree,
            root_name,
            call,
            settings: None,
            top: OnceCell::new(),
            whole: OnceCell::new(),
            closed: OnceCell::new(),
        }
    }

    /// `book.sheet` names a sheet, and `sales.csv` without quotes arrives in two parts too.
    pub(crate) fn locate(&self, parts: &[&str]) -> Result<Location> {
        match (self.locate_name(&parts.join(".")), parts) {
            (Err(missing @ Error::NotFound(_)), [book @ .., sheet]) if !book.is_empty() => {
                match self.locate_name(&book.join(".")) {
                    Ok(book) if book.format == Format::Xlsx => Ok(Location { sheet: Some(sheet.to_string()), ..book }),
                    _ => Err(missing),
                }
            }
            (located, _) => located,
        }
    }

    fn locate_name(&self, name: &str) -> Result<Location> {
        let path = name.trim_start_matches("./").trim_end_matches('/');
        if name.contains("://") || name.starts_with(['/', '~']) || path.split('/').any(|part| part.starts_with('.')) {
            return Err(outside(name));
        }
        self.refuse_within_closed(path)?;
        if FileName::parse(path).is_some() {
            match self.tree.open(path) {
                Err(Error::NotFound(_)) => {}
                opened => return opened.and_then(|_| self.location(&Item::File(path.into()))),
            }
        }
        let candidates = self.candidates(path)?;
        if candidates.is_empty() {
            self.explain_if_left_out(path)?;
        }
        match candidates.as_slice() {
            [item] => self.location(item),
            [] if path.contains(WILDCARDS) => self.expand(path),
            [] if path.contains('.') && FileName::parse(path).is_none() => {
                Err(Error::NotFound(format!("there is no table {name}, and a data file ends in one of: {EXTENSIONS}")))
            }
            [] => Err(Error::NotFound(format!("there is no table or file {name}"))),
            several => {
                let paths: Vec<_> = several.iter().take(5).map(|item| format!("'{}'", item.spelled())).collect();
                Err(Error::Invalid(format!("{name} is ambiguous; name one of {}", paths.join(", "))))
            }
        }
    }

    fn explain_if_left_out(&self, name: &str) -> Result<()> {
        let left_out = self.tree.children(lake::parent(name)).unwrap_or_default().left_out;
        let is_meant = |path: &&String| {
            path.eq_ignore_ascii_case(name)
                || path.rsplit_once('.').is_some_and(|(stem, _)| stem.eq_ignore_ascii_case(name))
        };
        match left_out.iter().find(is_meant).and_then(|path| Some((path, why_left_out(last_part(path))?))) {
            Some((path, reason)) => Err(in_file(path, format!("this is left out: {reason}"))),
            None => Ok(()),
        }
    }

    /// The items that a name could mean.
    pub(crate) fn candidates(&self, name: &str) -> Result<Vec<Item>> {
        let is_root = !name.is_empty() && name.to_lowercase() == self.root_name.to_lowercase();
        if self.is_closed("") {
            return Ok(if is_root { vec![Item::Folder(String::new())] } else { Vec::new() });
        }
        // Most names are at the top, and then the rest need not be walked.
        let top = self.top.get_or_init(|| Ok(Index::of(&self.tree.children("")?))).as_ref().map_err(Clone::clone)?;
        let mut found = top.find(name);
        if found.is_empty() {
            found =
                self.whole.get_or_init(|| Ok(Index::of(&self.walk("")?))).as_ref().map_err(Clone::clone)?.find(name);
        }
        if found.is_empty() && is_root {
            found.push(Item::Folder(String::new()));
        }
        Ok(found)
    }

    pub(crate) fn location(&self, item: &Item) -> Result<Location> {
        match item {
            Item::File(path) => self.table_of(path, vec![path.clone()], Vec::new(), false),
            Item::Folder(folder) => {
                let label = if folder.is_empty() { self.root_name } else { folder };
                self.refuse_around_closed(folder, label)?;
                if lake::format_of(self.tree, folder).is_some() {
                    lake::refuse_within(self.tree, label, [folder.as_str()].into_iter())?;
                }
                // Spark and others keep what is not data under names like `_SUCCESS` and `_temporary`.
                let is_data = |path: &String| {
                    !path[folder.len()..].split('/').any(|part| part.starts_with('_') && !part.contains('='))
                };
                let Children { mut files, mut left_out, .. } = self.walk(folder)?;
                files.retain(is_data);
                left_out.retain(is_data);
                // A README, or the archive that the other files came from, is no part of their table.
                if !files.iter().all(|path| may_be_no_table(path)) {
                    left_out.extend(files.extract_if(.., |path| may_be_no_table(path)));
                }
                self.table_of(label, files, left_out, true).map_err(|error| match error {
                    // It may name the files.
                    Error::Invalid(_) if self.is_closed(folder) => crate::policy::unreadable(label),
                    _ => error,
                })
            }
        }
    }

    fn table_of(&self, label: &str, paths: Vec<String>, left_out: Vec<String>, partitioned: bool) -> Result<Location> {
        let parquet = paths.iter().filter(|path| lake::could_hold_rows(path));
        let real: Vec<_> = parquet.map(|path| self.tree.resolve(path)).collect::<Result<_>>()?;
        lake::refuse_within(self.tree, label, real.iter().map(|path| lake::parent(path)))?;
        let mut location = Location::of(label, paths, partitioned)?;
        self.confirm_ending(&location)?;
        let configured = self.settings.and_then(|settings| settings.options_for(&location.paths[0]).filename);
        location.filename = configured.and_then(|column| column.name(FILENAME));
        Ok(Location { left_out, ..location })
    }

    /// The readers of text and workbooks check for themselves. Those of Parquet and Arrow would only find the file broken.
    fn confirm_ending(&self, location: &Location) -> Result<()> {
        let (path, magic): (_, &[u8]) = match (location.paths.as_slice(), location.format) {
            ([path], Format::Parquet) => (path, b"PAR1"),
            ([path], Format::Arrow) => (path, b"ARROW1"),
            _ => return Ok(()),
        };
        let start = self.tree.open(path)?.start().map_err(|error| in_file(path, error))?;
        match recognise_any(&start) {
            Some(truth) if !start.starts_with(magic) => Err(in_file(path, format!("this is {truth}"))),
            _ => Ok(()),
        }
    }

    fn expand(&self, glob: &str) -> Result<Location> {
        let pattern = Pattern::try_from(glob.to_owned()).map_err(|error| Error::Invalid(error.to_string()))?;
        let fixed = &glob[..glob.find(WILDCARDS).unwrap_or(0)];
        let folder = fixed.rsplit_once('/').map_or("", |(folder, _)| folder);
        let flat = !glob[fixed.len()..].contains('/') && !glob.contains("**");
        let below = if flat { self.tree.children(folder)? } else { self.walk(folder)? };
        let matching = |paths: Vec<String>| paths.into_iter().filter(|path| pattern.matches(path)).collect();
        self.table_of(glob, matching(below.files), matching(below.left_out), true)
    }

    /// All that is below `folder`. A folder that cannot be read counts as empty, and so does one that has a rule.
    fn walk(&self, folder: &str) -> Result<Children> {
        let mut all = self.tree.children(folder)?;
        let mut visited = 0;
        while let Some(next) = all.folders.get(visited) {
            self.call.check()?;
            visited += 1;
            if next.matches('/').count() < MAX_DEPTH && !self.is_closed(next) {
                let children = self.tree.children(next).unwrap_or_default();
                all.files.extend(children.files);
                all.folders.extend(children.folders);
                all.left_out.extend(children.left_out);
            }
            if all.files.len() + all.folders.len() + all.left_out.len() > MAX_FILES {
                return Err(Error::TooLarge(format!(
                    "there are more than {MAX_FILES} files and folders to look through"
                )));
            }
        }
        all.files.sort();
        Ok(all)
    }
}

impl Index {
    fn of(children: &Children) -> Self {
        let mut index = Self::default();
        let files = children.files.iter().map(|path| Item::File(path.clone()));
        for item in files.chain(children.folders.iter().map(|path| Item::Folder(path.clone()))) {
            let mut paths = vec![item.path(), item.stem()];
            paths.dedup();
            for path in paths {
                index.0[0].entry(path.to_lowercase()).or_default().push(item.clone());
                index.0[1].entry(last_part(path).to_lowercase()).or_default().push(item.clone());
            }
        }
        index
    }

    fn find(&self, name: &str) -> Vec<Item> {
        let found = self.0.iter().find_map(|names| names.get(&name.to_lowercase())).cloned().unwrap_or_default();
        // A folder can be told from a file of the same stem only by its exact name.
        let exact: Vec<_> = found.iter().filter(|item| item.path() == name).cloned().collect();
        // `sales.txt` and `sales.zip` do not compete with `sales.csv`.
        let likely = found.iter().filter(|item| !may_be_no_table(item.path())).cloned().collect();
        [exact, likely].into_iter().find(|items| !items.is_empty()).unwrap_or(found)
    }
}

impl Item {
    pub(crate) fn path(&self) -> &str {
        let (Self::File(path) | Self::Folder(path)) = self;
        path
    }

    pub(crate) fn stem(&self) -> &str {
        match self {
            Self::File(path) => FileName::parse(path).map_or(path, |name| name.stem),
            Self::Folder(path) => path,
        }
    }

    pub(crate) fn spelled(&self) -> String {
        format!("{}{}", self.path(), if matches!(self, Self::Folder(_)) { "/" } else { "" })
    }
}

pub(crate) fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Location {
    fn of(label: &str, paths: Vec<String>, partitioned: bool) -> Result<Self> {
        let format_of = |path: &String| FileName::parse(path).map(|name| name.format);
        let format =
            paths.first().and_then(format_of).ok_or_else(|| Error::NotFound(format!("{label} holds no data file")))?;
        if let Some(other) = paths.iter().find(|path| format_of(path) != Some(format)) {
            return Err(in_file(
                label,
                format!("{} and {other} differ in format, so they are not one table", paths[0]),
            ));
        }
        Ok(Self {
            label: label.into(),
            format,
            paths,
            partitioned,
            sheet: None,
            as_text: Vec::new(),
            blocked: Vec::new(),
            filter: None,
            is_survey: false,
            options: FileOptions::default(),
            filename: None,
            left_out: Vec::new(),
        })
    }

    pub(crate) fn versions(&self, context: &Context) -> Result<Vec<Version>> {
        self.paths.iter().map(|path| Ok(context.tree.open(path)?.version)).collect()
    }

    /// The options that hold for one of its files.
    pub(crate) fn options_for(&self, context: &Context, path: &str) -> FileOptions {
        let configured = context.shared.settings.options_for(path);
        FileOptions {
            protected: self.as_text.clone(),
            blocked: self.blocked.clone(),
            filter: self.filter.clone(),
            ..self.options.clone().or(configured)
        }
    }

    /// Whether `path` is one of its files, or anything else in its folder.
    pub(crate) fn covers(&self, path: &str) -> bool {
        let is_below = |path: &str| path.strip_prefix(&self.label).is_some_and(|rest| rest.starts_with('/'));
        // The granted directory's label is no part of its paths.
        if self.partitioned {
            is_below(path) || !self.paths.iter().all(|own| is_below(own))
        } else {
            self.paths[0] == path
        }
    }

    /// The note on the files that are left out, if there are any.
    pub(crate) fn notes(&self) -> Vec<Note> {
        let named =
            |path: &String| format!("{path} ({})", why_left_out(last_part(path)).unwrap_or("query it by itself"));
        let listed: Vec<_> = self.left_out.iter().take(3).map(named).collect();
        let text = format!("{} leaves out {} file(s): {}.", self.label, self.left_out.len(), listed.join(", "));
        (!listed.is_empty()).then_some(Note { column: None, text }).into_iter().collect()
    }

    /// The name of the column that holds each row's file, if there is to be one.
    pub(crate) fn filename_column(&self) -> Option<String> {
        self.options.filename.as_ref().map_or_else(|| self.filename.clone(), |column| column.name(FILENAME))
    }

    /// The columns that a file's path gives: its `key=value` folders, and the path itself if that is asked for.
    pub(crate) fn partitions(&self, path: &str) -> Vec<(String, String)> {
        let folders = if self.partitioned { lake::parent(path) } else { "" };
        // Hive writes NULL as a word of its own.
        let decode = |text| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().replace("__HIVE_DEFAULT_PARTITION__", "")
        };
        folders
            .split('/')
            .filter_map(|folder| folder.split_once('='))
            .map(|(key, value)| (decode(key), decode(value)))
            .chain(self.filename_column().map(|column| (column, path.into())))
            .collect()
    }

    /// Checks a file's own columns. Files are alike if more than half of the narrower one's columns are in the other.
    pub(crate) fn confirm_alike(
        &self,
        (first_path, first): (&str, &[String]),
        (path, columns): (&str, &[String]),
    ) -> Result<()> {
        if let Some(added) =
            self.filename_column().filter(|added| columns.iter().any(|own| own.eq_ignore_ascii_case(added)))
        {
            return Err(in_file(
                path,
                format!("it has a column {added} already; give another name, as in filename = 'source'"),
            ));
        }
        let known: HashSet<_> = first.iter().map(|name| name.to_ascii_lowercase()).collect();
        let shared = columns.iter().filter(|name| known.contains(&name.to_ascii_lowercase())).count();
        let narrower = first.len().min(columns.len());
        if narrower == 0 || shared * 2 > narrower {
            return Ok(());
        }
        Err(in_file(&self.label, format!("{first_path} and {path} have different columns, so they are not one table")))
    }
}
