//! The pixels that plotters draws on. Its own bitmap has no fonts under WASI.

use std::convert::Infallible;

use ab_glyph::{Font, FontRef, Glyph, GlyphId, ScaleFont, point};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontTransform,
};

pub const TEXT_HEIGHT: u32 = 30;

type Drawn<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

pub struct Canvas<'a> {
    pub width: u32,
    pub pixels: &'a mut [[u8; 3]],
}

/// Each letter of the font that `build.rs` makes, in order, with its glyph.
const LETTERS: &[(char, u16)] = include!(concat!(env!("OUT_DIR"), "/letters.rs"));

thread_local! {
    static FONT: FontRef<'static> = FontRef::try_from_slice(include_bytes!(concat!(env!("OUT_DIR"), "/font.ttf"))).expect("it is a font");
}

/// The letters on their line, and the width of them all.
fn laid_out(text: &str) -> (Vec<Glyph>, u32) {
    FONT.with(|font| {
        let font = font.as_scaled(TEXT_HEIGHT as f32);
        let mut width = 0.0;
        let place = |letter| {
            let id = GlyphId(LETTERS.binary_search_by_key(&letter, |(own, _)| *own).map_or(0, |at| LETTERS[at].1));
            let glyph = id.with_scale_and_position(font.scale(), point(width, font.ascent()));
            width += font.h_advance(glyph.id);
            glyph
        };
        (text.chars().map(place).collect(), width as u32)
    })
}

pub fn width_of(text: &str) -> u32 {
    laid_out(text).1
}

impl Canvas<'_> {
    /// The pixels of a row from `left` to before `right`, as far as they are on the canvas.
    fn paint(&mut self, y: i32, left: i32, right: i32, BackendColor { alpha, rgb }: BackendColor) {
        let [left, right] = [left, right].map(|x| x.clamp(0, self.width as i32) as usize);
        let row = usize::try_from(y).ok().and_then(|y| self.pixels.chunks_exact_mut(self.width as usize).nth(y));
        let colour: [u8; 3] = rgb.into();
        let weight = (alpha.clamp(0.0, 1.0) * 256.0) as i32;
        for pixel in row.and_then(|row| row.get_mut(left..right)).into_iter().flatten() {
            *pixel = std::array::from_fn(|at| {
                ((i32::from(colour[at]) * weight + i32::from(pixel[at]) * (256 - weight)) >> 8) as u8
            });
        }
    }
}

impl DrawingBackend for Canvas<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (self.width, self.pixels.len() as u32 / self.width)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.paint(y, x, x + 1, colour);
        Ok(())
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        one: BackendCoord,
        other: BackendCoord,
        style: &S,
        _filled: bool,
    ) -> Drawn {
        for y in one.1.min(other.1)..=one.1.max(other.1) {
            self.paint(y, one.0.min(other.0), one.0.max(other.0) + 1, style.color());
        }
        Ok(())
    }

    fn draw_circle<S: BackendStyle>(&mut self, (x, y): BackendCoord, radius: u32, style: &S, _filled: bool) -> Drawn {
        let radius = radius as i32;
        for down in -radius..=radius {
            let across = (radius * radius + radius - down * down).isqrt();
            self.paint(y + down, x - across, x + across + 1, style.color());
        }
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(&self, text: &str, _: &S) -> Drawn<(u32, u32)> {
        Ok((width_of(text), TEXT_HEIGHT))
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> Drawn {
        let (glyphs, width) = laid_out(text);
        let anchor = style.anchor();
        let turn: FontTransform = style.transform();
        let left = width as i32
            * [HPos::Left, HPos::Center].iter().position(|at| *at as u8 == anchor.h_pos as u8).unwrap_or(2) as i32
            / 2;
        let top = TEXT_HEIGHT as i32
            * [VPos::Top, VPos::Center].iter().position(|at| *at as u8 == anchor.v_pos as u8).unwrap_or(2) as i32
            / 2;
        for outline in glyphs.into_iter().filter_map(|glyph| FONT.with(|font| font.outline_glyph(glyph))) {
            let corner = outline.px_bounds().min;
            outline.draw(|across, down, cover| {
                let (across, down) =
                    turn.transform(corner.x as i32 + across as i32 - left, corner.y as i32 + down as i32 - top);
                self.paint(y + down, x + across, x + across + 1, BackendColor { alpha: cover.into(), ..style.color() });
            });
        }
        Ok(())
    }
}
