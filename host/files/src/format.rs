//! What a file's name says about it.

/// The extensions of data files. Those of text may be followed by `.gz` or `.zst`.
pub const EXTENSIONS: &str = "parquet, csv, tsv, json, jsonl, ndjson, arrow, arrows, feather, ipc, xlsx";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Parquet,
    Arrow,
    Csv,
    Json,
    Xlsx,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

pub(crate) struct FileName<'a> {
    /// The path without its extensions.
    pub(crate) stem: &'a str,
    pub(crate) extension: &'a str,
    pub(crate) format: Format,
    pub(crate) compression: Compression,
}

impl<'a> FileName<'a> {
    /// None if this is not the name of a data file.
    pub(crate) fn parse(path: &'a str) -> Option<Self> {
        let (rest, last) = path.rsplit_once('.')?;
        let compression = match last.to_ascii_lowercase().as_str() {
            "gz" => Compression::Gzip,
            "zst" | "zstd" => Compression::Zstd,
            _ => Compression::None,
        };
        let (stem, extension) = if compression == Compression::None { (rest, last) } else { rest.rsplit_once('.')? };
        let format = match (extension.to_ascii_lowercase().as_str(), compression) {
            ("csv" | "tsv", _) => Format::Csv,
            ("json" | "jsonl" | "ndjson", _) => Format::Json,
            ("parquet", Compression::None) => Format::Parquet,
            ("arrow" | "arrows" | "feather" | "ipc", Compression::None) => Format::Arrow,
            ("xlsx", Compression::None) => Format::Xlsx,
            _ => return None,
        };
        Some(Self { stem, extension, format, compression })
    }
}

/// Whether a file of this name can be queried.
pub fn is_data_file(name: &str) -> bool {
    FileName::parse(name).is_some()
}
