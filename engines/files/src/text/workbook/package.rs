//! What an `.xlsx` file says about its sheets and Excel Tables, found without reading a cell.

use std::io::{self, BufReader, Read};

use calamine::Dimensions;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::text::unpack::Archive;

/// The sheet's own part of the archive.
pub(super) struct SheetPart {
    pub(super) name: String,
    pub(super) path: String,
    pub(super) tables: Vec<ExcelTable>,
}

#[derive(Clone)]
pub(super) struct ExcelTable {
    pub(super) name: String,
    /// Its header and its rows, without its row of totals.
    pub(super) cells: Dimensions,
    pub(super) has_header: bool,
}

/// An element's attributes, by their names without a prefix.
struct Element(Vec<(String, String)>);

impl Element {
    fn of(tag: &BytesStart<'_>) -> Self {
        let attributes = tag.attributes().flatten().filter_map(|attribute| {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
            Some((attribute.key.local_name().as_ref().to_owned(), value.into_owned()))
        });
        Self(attributes.collect())
    }

    fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

/// The visible worksheets. It is empty if the archive is not laid out as usual, and then the library must be asked.
pub(super) fn sheets(archive: &mut Archive) -> Vec<SheetPart> {
    const WORKBOOK: &str = "xl/workbook.xml";
    let parts = related(archive, WORKBOOK, "/worksheet");
    let mut sheets = Vec::new();
    for sheet in elements(archive, WORKBOOK, "sheet") {
        let is_visible = matches!(sheet.get("state"), "" | "visible");
        if let Some((_, path)) = parts.iter().find(|(id, _)| is_visible && id == sheet.get("id")) {
            let tables = related(archive, path, "/table");
            let tables =
                tables.iter().filter_map(|(_, path)| table(elements(archive, path, "table").first()?)).collect();
            sheets.push(SheetPart { name: sheet.get("name").into(), path: path.clone(), tables });
        }
    }
    sheets
}

fn table(element: &Element) -> Option<ExcelTable> {
    let (start, end) = element.get("ref").split_once(':')?;
    let start = position(start)?;
    let mut end = position(end)?;
    end.0 = end.0.checked_sub(element.get("totalsRowCount").parse().unwrap_or(0))?;
    let name = element.get("displayName").into();
    let has_header = element.get("headerRowCount") != "0";
    Some(ExcelTable { name, cells: Dimensions { start, end }, has_header })
}

/// The row and column of a cell such as `B7`, counted from 0.
fn position(cell: &str) -> Option<(u32, u32)> {
    let (letters, digits) =
        cell.split_at(cell.find(|letter: char| !letter.is_ascii_uppercase()).filter(|at| *at <= 3)?);
    let column = letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A') + 1);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

/// The identifier and path of each part of one kind that the part at `path` refers to.
fn related(archive: &mut Archive, path: &str, kind: &str) -> Vec<(String, String)> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let resolve = |target: &str| match (target.strip_prefix('/'), target.strip_prefix("../")) {
        (Some(from_top), _) => from_top.into(),
        (_, Some(beside)) => format!("{}/{beside}", folder.rsplit_once('/').unwrap_or_default().0),
        _ => format!("{folder}/{target}"),
    };
    let all = elements(archive, &format!("{folder}/_rels/{name}.rels"), "Relationship");
    let of_kind = all.iter().filter(|relation| relation.get("Type").ends_with(kind));
    of_kind.map(|relation| (relation.get("Id").into(), resolve(relation.get("Target")))).collect()
}

fn elements(archive: &mut Archive, path: &str, name: &str) -> Vec<Element> {
    let Ok(part) = archive.by_name(path) else { return Vec::new() };
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(part));
    let mut buffer = Vec::new();
    let mut found = Vec::new();
    loop {
        buffer.clear();
        match xml.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) if tag.local_name().as_ref() == name => {
                found.push(Element::of(&tag))
            }
            Ok(Event::Eof) | Err(_) => return found,
            Ok(_) => {}
        }
    }
}

/// Whether the first `most_bytes` of a sheet's part may list merged cells. A search is much quicker than a parse.
pub(super) fn may_have_merges(archive: &mut Archive, path: &str, most_bytes: u64) -> io::Result<bool> {
    const TAG: &[u8] = b"mergeCell";
    let Ok(part) = archive.by_name(path) else { return Ok(true) };
    let mut part = part.take(most_bytes);
    let mut window = Vec::new();
    while part.by_ref().take(1 << 16).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, TAG).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(TAG.len()));
    }
    Ok(false)
}
