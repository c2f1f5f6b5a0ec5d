//! Cuts the font down to the alphabets that need no shaping, since the guest's data is copied at every start.

use std::error::Error;
use std::path::PathBuf;

use ab_glyph::{Font, FontRef};
use subsetter::GlyphRemapper;

/// Latin, Greek, Cyrillic, punctuation, currencies, arrows and the commonest signs.
const KEPT: [(char, char); 6] =
    [(' ', '\u{24f}'), ('\u{370}', '\u{3ff}'), ('Ѐ', 'ӹ'), ('Ạ', 'ỹ'), ('\u{2010}', '\u{2199}'), ('−', '≥')];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let whole = dejavu::sans::regular();
    let mut glyphs = GlyphRemapper::new();
    let mut letters = Vec::new();
    let font = FontRef::try_from_slice(whole)?;
    for letter in KEPT.into_iter().flat_map(|(first, last)| first..=last) {
        letters.push(format!("({letter:?}, {})", glyphs.remap(font.glyph_id(letter).0)));
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("font.ttf"), subsetter::subset(whole, 0, &glyphs)?)?;
    Ok(std::fs::write(out.join("letters.rs"), format!("&[{}]", letters.join(",")))?)
}
