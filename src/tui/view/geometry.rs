//! Where each part of the screen lies.

use ratatui::layout::{Constraint, Layout, Rect};

use super::bars::SMALLEST;
use crate::tui::model::Model;

/// Narrower than this, the queue goes above the case.
pub(super) const SIDE_BY_SIDE: u16 = 110;

pub(super) const STACKED_QUEUE_ROWS: u16 = 5;

const LEAST_WRITE_ROWS: u16 = 10;
const BATCH_REMEDY_ROWS: usize = 3;
pub(super) const SHOP_ROWS: u16 = 9;

/// Where each part of the screen lies.
pub struct Geometry {
    pub stacked: bool,
    pub(super) header: Rect,
    pub(super) banner: Rect,
    pub(super) main: Rect,
    pub(super) queue: Rect,
    pub(super) shop: Rect,
    pub(super) case: Rect,
    /// A replay's list, and its selected event.
    pub(super) events: Rect,
    pub(super) frame: Rect,
    /// The table of writes, and the selected one.
    pub(super) writes: Rect,
    pub(super) write: Rect,
    /// The list of incidents, which is left out for a single one, and the selected one.
    pub(super) incidents: Rect,
    pub(super) incident: Rect,
    pub(super) footer: Rect,
}

impl Geometry {
    pub fn of(model: &Model) -> Geometry {
        use Constraint::{Fill, Length};
        // Nothing is drawn on a smaller screen, so no layout has to cope with one.
        let screen = Rect::new(0, 0, model.size.width.max(SMALLEST.0), model.size.height.max(SMALLEST.1));
        let banner = super::bars::banner_lines(model).len() as u16;
        let footer = super::bars::footer_lines(model).len() as u16;
        let [header, banner, main, footer] =
            screen.layout(&Layout::vertical([Length(1), Length(banner), Fill(1), Length(footer)]));
        let stacked = screen.width < SIDE_BY_SIDE;
        let [side, case] = match stacked {
            _ if model.is_in_items() => [Rect::default(), main],
            true => main.layout(&Layout::vertical([Length(STACKED_QUEUE_ROWS.max(main.height / 5)), Fill(1)])),
            false => main.layout(&Layout::horizontal([Length((screen.width * 3 / 10).min(56)), Fill(1)])),
        };
        let shop = if model.shop.is_some() && !stacked { SHOP_ROWS } else { 0 };
        let [queue, shop] = side.layout(&Layout::vertical([Fill(1), Length(shop)]));
        let [events, frame] = match stacked {
            true => main.layout(&Layout::vertical([Length(main.height / 3), Fill(1)])),
            false => main.layout(&Layout::horizontal([Length((screen.width * 9 / 20).min(90)), Fill(1)])),
        };
        let write = if model.writes.grouping.is_some() { 0 } else { (main.height * 2 / 5).max(LEAST_WRITE_ROWS) };
        let [writes, write] = main.layout(&Layout::vertical([Fill(1), Length(write)]));
        let incidents = match model.incidents.rows().len() {
            0 | 1 => 0,
            several => several.min(usize::from(main.height / 6)) as u16 + 2,
        };
        let [incidents, incident] = main.layout(&Layout::vertical([Length(incidents), Fill(1)]));
        Geometry {
            stacked,
            header,
            banner,
            main,
            queue,
            shop,
            case,
            events,
            frame,
            writes,
            write,
            incidents,
            incident,
            footer,
        }
    }

    pub fn frame_width(&self) -> usize {
        super::pane::text_width(self.frame)
    }

    pub fn case_width(&self) -> usize {
        super::pane::text_width(self.case)
    }

    /// How many rows of a batch are in view, between the borders and above its remedies.
    pub fn batch_height(&self) -> usize {
        usize::from(self.case.height).saturating_sub(2 + BATCH_REMEDY_ROWS)
    }

    pub fn overlay_width(&self) -> usize {
        super::pane::text_width(self.main)
    }
}
