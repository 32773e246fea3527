//! Turns a terminal's screen into a picture, and several into an animated one.

use ab_glyph::{Font, FontRef, ScaleFont, point};

use super::Pty;

const CELL: (usize, usize) = (12, 24);
const FONT_SIZE: f32 = 23.2;
const MARGIN: usize = 12;

pub struct Picture {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// A `caption` gets a line under the screen.
    pub async fn of(pty: &Pty, caption: &str) -> Picture {
        // Lets the rest of the frame arrive.
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        let screen = pty.screen();
        let fonts = [dejavu::sans_mono::regular(), dejavu::sans_mono::bold()]
            .map(|font| FontRef::try_from_slice(font).unwrap());
        let (rows, cols) = (screen.size().0.get(), screen.size().1.get());
        let (width, bottom) = (usize::from(cols) * CELL.0 + 2 * MARGIN, usize::from(rows) * CELL.1 + 2 * MARGIN);
        let strip = if caption.is_empty() { 0 } else { CELL.1 + 2 * MARGIN };
        let mut picture =
            Picture { width, pixels: vec![rgb(screen.cell(0, 0).unwrap().bgcolor()); width * (bottom + strip)] };
        let cells = (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col)));
        let cells = cells.map(|(row, col)| {
            ((MARGIN + usize::from(col) * CELL.0, MARGIN + usize::from(row) * CELL.1), screen.cell(row, col).unwrap())
        });
        cells.clone().for_each(|(at, cell)| picture.fill(at, CELL, rgb(cell.bgcolor())));
        for (at, cell) in cells {
            let (font, colour) = (&fonts[usize::from(cell.bold())], rgb(cell.fgcolor()));
            cell.contents().chars().for_each(|character| picture.glyph(at, font, character, colour));
            picture.fill((at.0, at.1 + CELL.1 - 2), (CELL.0, cell.underline().into()), colour);
        }
        picture.fill((0, bottom), (width, strip), [235; 3]);
        for (at, character) in caption.chars().enumerate() {
            picture.glyph((2 * MARGIN + at * CELL.0, bottom + MARGIN), &fonts[1], character, [20; 3]);
        }
        picture
    }

    /// Several `frames` make an animation, which shows each for its `seconds`.
    pub fn save(frames: &[(Picture, u16)], path: &str) {
        let Picture { width, pixels } = &frames[0].0;
        let mut png =
            png::Encoder::new(std::fs::File::create(path).unwrap(), *width as u32, (pixels.len() / width) as u32);
        png.set_color(png::ColorType::Rgb);
        png.set_compression(png::Compression::High);
        let moves = frames.len() > 1;
        moves.then(|| png.set_animated(frames.len() as u32, 0).unwrap());
        let mut png = png.write_header().unwrap();
        for (picture, seconds) in frames {
            moves.then(|| png.set_frame_delay(*seconds, 1).unwrap());
            png.write_image_data(picture.pixels.as_flattened()).unwrap();
        }
    }

    fn blend(&mut self, x: usize, y: usize, colour: [u8; 3], cover: f32) {
        if let Some(pixel) = self.pixels.get_mut(y * self.width + x) {
            *pixel =
                std::array::from_fn(|at| (f32::from(pixel[at]) * (1.0 - cover) + f32::from(colour[at]) * cover) as u8);
        }
    }

    fn fill(&mut self, (left, top): (usize, usize), (width, height): (usize, usize), colour: [u8; 3]) {
        (top..top + height).for_each(|y| (left..left + width).for_each(|x| self.blend(x, y, colour, 1.0)));
    }

    fn glyph(&mut self, (left, top): (usize, usize), font: &FontRef, character: char, colour: [u8; 3]) {
        let mut glyph = font.as_scaled(FONT_SIZE).scaled_glyph(character);
        glyph.position = point(left as f32, top as f32 + font.as_scaled(FONT_SIZE).ascent());
        if let Some(outline) = font.outline_glyph(glyph) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| {
                self.blend(corner.x as usize + x as usize, corner.y as usize + y as usize, colour, cover.min(1.0))
            });
        }
    }
}

fn rgb(colour: vt100::Color) -> [u8; 3] {
    match colour {
        vt100::Color::Rgb(red, green, blue) => [red, green, blue],
        _ => [128; 3],
    }
}
