//! The bytes of a compressed file, or of one file in a zip archive.

use std::io::{self, BufReader, Read};

use serde_json::json;
use sqlmoat_contract::Result;
use zip::ZipArchive;

use super::origin::Origin;
use super::pipe::pipe;
use crate::error::in_file;
use crate::format::{Compression, FileName, Format, may_be_no_table};
use crate::tree::Opened;

/// A file may unpack to this many times its size, which tables of real data stay far below.
const MAX_RATIO: u64 = 200;
/// However small it is, it may unpack to this.
const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;
/// Enough for what `xz -9` makes.
const MAX_XZ_MEMORY_KIB: u32 = 80 << 10;

pub(super) type Archive = ZipArchive<BufReader<Opened>>;

pub(super) struct Unpacked {
    pub(super) bytes: Box<dyn Read + Send>,
    /// The name that says what the bytes are: the file's, or that of its member.
    pub(super) name: String,
}

pub(super) fn unpack(file: Opened, path: &str, member: Option<&str>, origin: &Origin) -> Result<Unpacked> {
    let room = room_for(&file);
    let mut name = path.to_owned();
    let buffered = |file| BufReader::with_capacity(1 << 16, file);
    let bytes: Box<dyn Read + Send> = match FileName::parse(path).map_or(Compression::None, |name| name.compression) {
        Compression::None => return Ok(Unpacked { bytes: Box::new(file), name }),
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(file))),
        Compression::Zstd => Box::new(zstd::Decoder::new(file).map_err(|error| in_file(path, error))?),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(file))),
        Compression::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(buffered(file), true, MAX_XZ_MEMORY_KIB)),
        Compression::Zip => {
            let mut archive = open_archive(file, path)?;
            name = choose_member(&archive, member, origin)?;
            let name = name.clone();
            pipe(move |out| io::copy(&mut archive.by_name(&name)?, out).map(drop))
        }
    };
    Ok(Unpacked { bytes: Box::new(Bounded { bytes, room }), name })
}

/// Refuses a bomb by the sizes that it declares.
pub(super) fn open_archive(file: Opened, path: &str) -> Result<Archive> {
    let room = room_for(&file);
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|error| in_file(path, error))?;
    let sizes = (0..archive.len()).map(|index| archive.by_index_raw(index).map_or(0, |member| member.size()));
    if sizes.fold(0, u64::saturating_add) > room {
        return Err(in_file(path, too_large()));
    }
    Ok(archive)
}

/// Whether the member that would be read is JSON or delimited text.
pub(super) fn format_in_archive(file: Opened, path: &str, member: Option<&str>, origin: &Origin) -> Result<Format> {
    let member = choose_member(&open_archive(file, path)?, member, origin)?;
    Ok(FileName::parse(&member).map_or(Format::Csv, |name| name.format))
}

fn choose_member(archive: &Archive, wanted: Option<&str>, origin: &Origin) -> Result<String> {
    let is_text = |path: &String| {
        let is_hidden = path.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
        let is_plain = |name: FileName<'_>| {
            matches!(name.format, Format::Csv | Format::Json) && name.compression == Compression::None
        };
        !is_hidden && FileName::parse(path).is_some_and(is_plain)
    };
    let mut members: Vec<_> = archive.file_names().flatten().map(String::from).filter(is_text).collect();
    if let Some(member) = members.iter().find(|member| Some(member.as_str()) == wanted) {
        return Ok(member.clone());
    }
    if !members.iter().all(|member| may_be_no_table(member)) {
        members.retain(|member| !may_be_no_table(member));
    }
    match (members.as_slice(), wanted) {
        ([only], None) => Ok(only.clone()),
        ([], _) => Err(in_file(&origin.name, "it holds no CSV or JSON file; unpack it to read any other")),
        ([first, ..], _) => {
            let listed = members[..members.len().min(20)].join(", ");
            let sql = origin.sql(json!({"member": first}));
            Err(in_file(&origin.name, format!("it holds {listed}; name one, as in {sql}")))
        }
    }
}

fn room_for(file: &Opened) -> u64 {
    file.version.length.saturating_mul(MAX_RATIO).max(ALWAYS_ALLOWED_BYTES)
}

fn too_large() -> io::Error {
    io::Error::other(format!("it unpacks to more than {MAX_RATIO} times its size; if that is right, unpack it first"))
}

struct Bounded {
    bytes: Box<dyn Read + Send>,
    room: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.room = self.room.checked_sub(length as u64).ok_or_else(too_large)?;
        Ok(length)
    }
}
