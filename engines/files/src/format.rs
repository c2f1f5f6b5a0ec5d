//! What a file's name, and its first bytes, say about it.

/// The extensions of data files. Those of text may be followed by that of a compression.
pub const EXTENSIONS: &str = "parquet, csv, tsv, tab, psv, txt, json, jsonl, ndjson, geojson, arrow, arrows, feather, \
                              ipc, xlsx, xlsm, xlsb, xls, ods, zip";

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Format {
    Parquet,
    Arrow,
    Csv,
    Json,
    /// A workbook of any kind.
    Xlsx,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Zip,
}

pub(crate) struct FileName<'a> {
    /// The path without its extensions.
    pub(crate) stem: &'a str,
    /// In lower case, and not that of the compression. It is empty for a name like `sales.zip`.
    pub(crate) extension: String,
    pub(crate) format: Format,
    pub(crate) compression: Compression,
}

impl Format {
    /// Whether its types must be worked out from its values.
    pub(crate) fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Arrow)
    }
}

impl<'a> FileName<'a> {
    /// None if this is not the name of a data file.
    pub(crate) fn parse(path: &'a str) -> Option<Self> {
        let (rest, last) = split_extension(path);
        let compression = match last.as_str() {
            "gz" => Compression::Gzip,
            "zst" | "zstd" => Compression::Zstd,
            "bz2" => Compression::Bzip2,
            "xz" => Compression::Xz,
            "zip" => Compression::Zip,
            _ => Compression::None,
        };
        let (stem, extension) = if compression == Compression::None { (rest, last) } else { split_extension(rest) };
        let format = match (extension.as_str(), compression) {
            ("csv" | "tsv" | "tab" | "psv" | "txt", _) => Format::Csv,
            ("json" | "jsonl" | "ndjson" | "geojson", _) => Format::Json,
            ("parquet", Compression::None) => Format::Parquet,
            ("arrow" | "arrows" | "feather" | "ipc", Compression::None) => Format::Arrow,
            ("xlsx" | "xlsm" | "xlsb" | "xls" | "ods", Compression::None) => Format::Xlsx,
            // The reader of text asks the archive whether it holds JSON instead.
            (_, Compression::Zip) => {
                return Some(Self { stem: rest, extension: String::new(), format: Format::Csv, compression });
            }
            _ => return None,
        };
        Some(Self { stem, extension, format, compression })
    }
}

fn split_extension(path: &str) -> (&str, String) {
    let parts = path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/'));
    parts.map_or((path, String::new()), |(rest, extension)| (rest, extension.to_ascii_lowercase()))
}

/// Whether a file of this name can be queried.
pub fn is_data_file(name: &str) -> bool {
    FileName::parse(name).is_some()
}

/// Whether a file of this name often holds no table, as `README.txt` and `photos.zip` do not.
pub(crate) fn may_be_no_table(path: &str) -> bool {
    FileName::parse(path).is_some_and(|name| matches!(name.extension.as_str(), "txt" | ""))
}

/// Why a file that is no data file is left out, if its name suggests data.
pub(crate) fn why_left_out(name: &str) -> Option<&'static str> {
    let (stem, extension) = split_extension(name);
    Some(match extension.as_str() {
        "db" | "db3" | "sqlite" | "sqlite3" | "gpkg" | "duckdb" | "ddb" => {
            "it is a database, which must be granted as a connection of its own"
        }
        "avro" | "orc" | "dbf" | "shp" | "sav" | "dta" | "sas7bdat" | "xpt" | "rds" | "rda" | "rdata" | "h5"
        | "hdf5" | "nc" | "mat" | "npy" | "npz" | "pkl" | "pickle" | "mdb" | "accdb" | "numbers" | "fods" | "xml" => {
            "its format is not read; convert it to Parquet or CSV"
        }
        "7z" | "rar" | "tar" | "tgz" | "lz4" | "br" | "snappy" | "gz" | "zst" | "bz2" | "xz" => {
            "it is packed in a way that is not read; unpack it"
        }
        "dat" | "data" | "pq" | "parq" => "its ending does not say its format; rename it",
        "" if stem.starts_with("part-") || stem.ends_with("_0") => "it has no ending to say its format; rename it",
        _ => return None,
    })
}

/// What a file is and the ending that suits it, if its first bytes give that away.
pub(crate) fn recognise(start: &[u8]) -> Option<&'static str> {
    let opens_with = |tag: &str| {
        start.trim_ascii_start().get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()))
    };
    Some(match start {
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => "a Parquet file; rename it to end in .parquet",
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => "an Arrow file; rename it to end in .arrow",
        [b'P', b'K', 3, 4, ..] => "a workbook or a zip archive; rename it to end in .xlsx or .zip",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an .xls workbook; rename it to end in .xls",
        [0x1f, 0x8b, ..] => "packed with gzip; add .gz to its name",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "packed with Zstandard; add .zst to its name",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => "packed with bzip2; add .bz2 to its name",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "packed with xz; add .xz to its name",
        [_, _, _, _, _, _, _, _, b'D', b'U', b'C', b'K', _, 0, ..] => {
            "a DuckDB database, which must be granted as a connection of its own"
        }
        _ if opens_with("SQLite format 3\0") => "a SQLite database, which must be granted as a connection of its own",
        _ if opens_with("%PDF-") => "a PDF document; save its table as CSV",
        _ if ["<!doctype", "<html", "<table", "<?xml"].into_iter().any(opens_with) => {
            "HTML or XML; save its table as CSV or .xlsx"
        }
        _ if opens_with("version https://git-lfs") => "a Git LFS pointer; fetch the file with git lfs pull",
        _ => return None,
    })
}

/// The same for a file that should not be text, and may be.
pub(crate) fn recognise_any(start: &[u8]) -> Option<&'static str> {
    let is_text = !start.is_empty() && start.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace());
    let is_utf16 = start.starts_with(b"\xff\xfe");
    match recognise(start) {
        None if is_text || is_utf16 => Some("plain text; rename it to end in .csv or .json"),
        format => format,
    }
}
