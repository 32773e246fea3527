//! Makes the pictures in `screenshots/` from the real demo: `cargo test screenshots -- --ignored`.

use ab_glyph::{Font, FontRef, ScaleFont, point};

use crate::support::*;

const CELL: (usize, usize) = (12, 24);
const FONT_SIZE: f32 = 23.2;
const MARGIN: usize = 12;

struct Picture {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Picture {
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

async fn shoot(pty: &Pty, name: &str) {
    // Lets the rest of the frame arrive.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    let screen = pty.screen();
    let fonts =
        [dejavu::sans_mono::regular(), dejavu::sans_mono::bold()].map(|font| FontRef::try_from_slice(font).unwrap());
    let (rows, cols) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) = (usize::from(cols) * CELL.0 + 2 * MARGIN, usize::from(rows) * CELL.1 + 2 * MARGIN);
    let mut picture = Picture { width, pixels: vec![rgb(screen.cell(0, 0).unwrap().bgcolor()); width * height] };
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
    let mut png = png::Encoder::new(
        std::fs::File::create(format!("screenshots/{name}.png")).unwrap(),
        width as u32,
        height as u32,
    );
    png.set_color(png::ColorType::Rgb);
    png.set_compression(png::Compression::High);
    png.write_header().unwrap().write_image_data(picture.pixels.as_flattened()).unwrap();
}

async fn demo(theme: &str, size: (u16, u16)) -> Pty {
    let pty = Pty::start(&["demo", "--theme", theme], Vec::new(), size);
    pty.sees("Remedies").await;
    pty
}

#[tokio::test]
#[ignore = "it rewrites the pictures"]
async fn make() {
    let mut pty = demo("dark", (120, 36)).await;
    shoot(&pty, "confirmation").await;
    pty.press("j", "Sends the 3 steps").await;
    shoot(&pty, "plan").await;
    pty.press("2", "It did not").await;
    shoot(&pty, "in-doubt").await;
    pty.choose("x", "It did not?").await;
    pty.press("\x1b[B", "●").await;
    pty.press("\r", "this run's next case").await;
    pty.press("f", "Skip it").await;
    shoot(&pty, "compensation").await;
    pty.choose("c", "Skip it?").await;
    pty.press("y", "ended as partial").await;
    shoot(&pty, "decided").await;
    pty.press("4", "Sample: 0").await;
    for opened in 1..=4 {
        pty.press("\r", &format!("Sample: {opened} of")).await;
    }
    pty.press("d", "left out").await;
    shoot(&pty, "batch").await;
    pty.press("5/state:partial three\r", "1 run").await;
    pty.press("\r", "Event 1 of").await;
    pty.press("]", "sending → in doubt").await;
    pty.sees("verified · anchored").await;
    shoot(&pty, "replay").await;
    pty.press("?", "A failed undo").await;
    shoot(&pty, "help").await;

    for (theme, size, name) in [("light", (120, 36), "mismatch-light"), ("colour-blind", (80, 24), "mismatch-80x24")] {
        let mut pty = demo(theme, size).await;
        pty.press("2", "It did not").await;
        pty.press("jj", "Adopt theirs").await;
        shoot(&pty, name).await;
    }
    a_guarded_write().await;
}

async fn a_guarded_write() {
    let Some(node) = node_folder() else { return };
    let (home, notes) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/tmp").unwrap());
    let plan = |day| format!("# Launch\n\nShip on {day}\nTell the carrier a day before\n");
    let (file, mut command) = (notes.path().join("plan.md"), indoubt(home.path()));
    std::fs::write(&file, plan("Monday")).unwrap();
    command.env("PATH", std::env::var("PATH").unwrap()).env("USER", "mei").args(["mcp", "--"]);
    let mut guard = Talk::to(command.arg(format!("{node}/node_modules/.bin/mcp-server-filesystem")).arg(notes.path()));
    guard.call("write_file", json!({ "path": file, "content": plan("Friday") + "Book the van\n" })).await;
    let variables = vec![("INDOUBT_HOME".into(), home.path().display().to_string())];
    let pty = Pty::start(&["--theme", "dark"], variables, (120, 36));
    pty.sees("Remedies").await;
    shoot(&pty, "guard").await;
}
