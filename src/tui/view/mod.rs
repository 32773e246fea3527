//! Draws the model. Nothing here changes it.

mod bars;
mod case;
mod pane;
mod queue;
mod replay;

use pane::Pane;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::layout::{Text, Wrap, text};
use super::model::{Mode, Model, Overlay, Subject};
use super::theme::Role;

const SMALLEST: (u16, u16) = (80, 24);
/// Narrower than this, the queue goes above the case.
const SIDE_BY_SIDE: u16 = 110;
const STACKED_QUEUE_ROWS: u16 = 5;
const SHOP_ROWS: u16 = 9;

/// Where each part of the screen lies.
pub struct Geometry {
    pub stacked: bool,
    header: Rect,
    banner: Rect,
    main: Rect,
    queue: Rect,
    shop: Rect,
    case: Rect,
    /// A replay's list, and its selected event.
    events: Rect,
    frame: Rect,
    footer: Rect,
}

impl Geometry {
    pub fn of(model: &Model) -> Geometry {
        use Constraint::{Fill, Length};
        let screen = Rect::from(((0, 0).into(), model.size));
        let (banner, footer) = (bars::banner_lines(model).len() as u16, bars::footer_lines(model).len() as u16);
        let [header, banner, main, footer] =
            screen.layout(&Layout::vertical([Length(1), Length(banner), Fill(1), Length(footer)]));
        let stacked = screen.width < SIDE_BY_SIDE;
        let [side, case] = match stacked {
            true => main.layout(&Layout::vertical([Length(STACKED_QUEUE_ROWS.max(main.height / 5)), Fill(1)])),
            false => main.layout(&Layout::horizontal([Length((screen.width * 3 / 10).min(56)), Fill(1)])),
        };
        let shop = if model.shop.is_some() && !stacked { SHOP_ROWS } else { 0 };
        let [queue, shop] = side.layout(&Layout::vertical([Fill(1), Length(shop)]));
        let [events, frame] = match stacked {
            true => main.layout(&Layout::vertical([Length(main.height / 3), Fill(1)])),
            false => main.layout(&Layout::horizontal([Length((screen.width * 9 / 20).min(90)), Fill(1)])),
        };
        Geometry { stacked, header, banner, main, queue, shop, case, events, frame, footer }
    }

    pub fn frame_width(&self) -> usize {
        pane::text_width(self.frame)
    }

    pub fn case_width(&self) -> usize {
        pane::text_width(self.case)
    }

    /// How many of a batch's items are listed at a time.
    pub fn items_in_view(&self) -> usize {
        usize::from(self.case.height).saturating_sub(24).max(3)
    }

    pub fn overlay_width(&self) -> usize {
        pane::text_width(self.main)
    }
}

/// Returns how many rows the case or the overlay had for the part that scrolls.
pub fn draw(model: &Model, frame: &mut Frame) -> usize {
    let (area, theme) = (frame.area(), model.theme());
    let buffer = frame.buffer_mut();
    buffer.set_style(area, theme.style(Role::Text));
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 || area.as_size() != model.size {
        let words = format!(
            "The terminal is too small: {}×{}. indoubt needs {}×{}. q quits.",
            area.width, area.height, SMALLEST.0, SMALLEST.1
        );
        pane::put_lines(buffer, area, &text(Role::Text, words).wrapped(area.width.into(), Wrap::Words), theme);
        return 0;
    }
    let geometry = Geometry::of(model);
    bars::draw(model, &geometry, buffer);
    if let Mode::Overlay(overlay) = &model.mode {
        return draw_overlay(model, overlay, Pane::new(model, geometry.main, buffer, true));
    }
    if model.in_replay {
        return replay::draw(model, &geometry, buffer);
    }
    queue::draw(model, &geometry, buffer);
    case::draw(model, &geometry, buffer)
}

fn draw_overlay(model: &Model, overlay: &Overlay, mut pane: Pane) -> usize {
    let title = match (&overlay.subject, &model.open) {
        (Subject::Help, _) => "Keys".to_owned(),
        (Subject::Raw(_), Some(open)) => format!("Raw · {}", open.page.title),
        (Subject::Raw(_), None) => "Raw".to_owned(),
        (Subject::Policies(_), _) => "Standing policies".to_owned(),
        (Subject::Reveal(_), _) => "Masked values".to_owned(),
        (Subject::Page(place), _) => {
            let line = model.player.as_ref().and_then(|player| player.replay.as_ref()?.lines.get(*place));
            line.map(|line| format!("What {} saw, as signed in event {}", line.who, line.n)).unwrap_or_default()
        }
        (Subject::Event, _) => "The event's fields".to_owned(),
        (Subject::Timeline, _) => "Where the time went".to_owned(),
        (Subject::Shop, _) => "The shop's own record".to_owned(),
    };
    pane.title(text(Role::Title, title), Text::default());
    let rows = pane.height();
    let below = pane.scrolled(&overlay.body.rows, overlay.scroll, rows);
    pane.foot(pane::more_below(below));
    rows
}
